"""What is to be reconstructed, and how."""

from dataclasses import dataclass

from ..._geometry.grid import Grid
from ..._geometry.scan import Scan
from ...io.readers.formats import read_settings
from .. import geometry, slabs
from ..file_run import FileRun, grid_text
from ..first_rank import on_first_rank
from ..methods import Method
from ..options import Options
from ..prepare.preparation import PreparedScan
from ..whole_object import WholeObject, find_whole_object
from .fbp_limits import check_fbp


@dataclass(frozen=True)
class Problem:
    """All that the reconstruction needs beside the line integrals.

    Attributes:
        axis_column: Counted before binning.
        scan: The rays, after alignment and binning.
        volume: The voxels that were asked for, with all slices.
        slices: The slices of `volume` that were asked for.
        whole_object: The voxels that the method works on, and what is known of the object beforehand.
        method: With the options that follow from the object.
    """

    axis_column: float
    scan: Scan
    volume: Grid
    slices: range
    whole_object: WholeObject
    method: Method

    @property
    def output_grid(self) -> Grid:
        return slabs.slab_of(self.volume, self.slices)

    @property
    def solved_slices(self) -> range:
        """`slices`, counted in the grid of the whole object."""
        first = self.whole_object.first_slice
        return range(first + self.slices.start, first + self.slices.stop)


def set_up_problem(run: FileRun, options: Options, prepared: PreparedScan, axis_column: float) -> Problem:
    """Every rank calls this. The first one surveys the object for all."""
    file, scan, method, is_sweep = prepared.file, prepared.scan(axis_column), options.method, options.sweep is not None
    # A scan that `project_file` made has the shape of its volume, which holds unless another geometry is given.
    stored = read_settings(run.path) if options.reading.get("scan") is None else None
    nz, ny, nx = (stored or {}).get("volume_shape") or (None, None, None)
    default_volume = geometry.volume_grid(scan, (nz, ny, nx), prepared.binning)
    shape = nz, options.thickness or options.size or ny, options.size or nx
    volume = default_volume if shape == (nz, ny, nx) else geometry.volume_grid(scan, shape, prepared.binning)
    slices = geometry.chosen_rows(options.rows, volume.shape[0], prepared.binning[0])
    output_grid = slabs.slab_of(volume, slices)
    if method.name == "fbp":
        check_fbp(output_grid, scan, must_be_right=method.is_default and not is_sweep)
    if not is_sweep:
        run.log.say("Volume", grid_text(output_grid, file.length_unit))

    def survey_the_object() -> WholeObject:
        return find_whole_object(
            run,
            method,
            prepared.survey,
            file.aligned_scan(axis_column),
            read_binned=prepared.read_binned,
            binning=prepared.binning,
            volume=volume,
            default_volume=default_volume,
            is_tilt_series=file.is_tilt_series,
            has_thickness=options.thickness is not None,
        )

    whole_object = on_first_rank(run, "surveying the object", survey_the_object)
    for note in whole_object.notes:
        run.log.note(note)
    for warning in whole_object.warnings:
        run.log.warn(warning)
    method = method.with_options(whole_object.options)
    if not is_sweep:
        run.log.say("Method", str(method))
    return Problem(axis_column, scan, volume, slices, whole_object, method)
