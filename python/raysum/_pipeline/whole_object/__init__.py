"""The stage that finds the whole object, of which the volume is a part.

A solver puts all that a ray has met into the voxels that it has. So those must hold everything in the beam, or the rest
must first be taken out of the data. `fbp` needs only the right padding, and a tilt series its levels.
"""

from ..._geometry.grid import Grid
from ..._geometry.scan import Scan
from ..._operator.projector import Projector
from ..file_run import FileRun
from ..methods import Method
from ..prepare.survey import Read, Survey
from . import grids, padding, tilt_series
from .overhang import Overhang
from .rays import Rays, is_limited_arc
from .whole import WholeObject

__all__ = ["WholeObject", "find_whole_object"]

#: The most bytes of images that are read at a time.
_BAND_BYTES = 1 << 28
#: A flat specimen may be this many times as thick as the caller says.
_THICKNESS_MARGIN = 1.5


def find_whole_object(
    run: FileRun,
    method: Method,
    survey: Survey,
    scan: Scan,
    *,
    read_binned: Read,
    binning: tuple[int, int],
    volume: Grid,
    default_volume: Grid,
    is_tilt_series: bool,
    has_thickness: bool,
) -> WholeObject:
    """Surveys the images, and says on which voxels and data `method` is to work. One rank does so for all.

    Args:
        run: Gives the memory budget, and the device for trial reconstructions.
        method: The one that will reconstruct.
        survey: Reads the images before binning.
        scan: The rays before binning, with the axis in its place.
        read_binned: Gives the line integrals of some views and rows after binning.
        binning: The factors for rows and columns.
        volume: The voxels that were asked for, with all slices.
        default_volume: The voxels without the options `size` and `thickness`. They hold what fits the detector.
        is_tilt_series: Whether the files say so.
        has_thickness: Whether the caller has given `thickness`.
    """
    binned_scan = scan.binned(binning) if binning[1] > 1 else scan
    is_limited = is_limited_arc(binned_scan)
    _, depth, width = grids.lengths(default_volume)
    if is_limited and has_thickness:  # It says what no view shows. Over a longer arc, a thickness only crops.
        depth = min(_THICKNESS_MARGIN * grids.lengths(volume)[1], depth)

    whole = None
    if is_tilt_series or is_limited:
        rows = tilt_series.read_some_rows(survey, binning[1], min(run.budget, _BAND_BYTES))
        whole = tilt_series.with_levels(rows, binned_scan, volume, is_flat=has_thickness)
        if whole is not None and method.name != "fbp":
            whole = tilt_series.for_solver(whole, rows, binned_scan, depth, method, run)
    if method.name == "fbp":
        if whole is None and "padding" not in method.given:
            whole = padding.for_fbp(survey, scan, volume, binning[1])
        return whole or WholeObject(volume, volume)
    if whole is None:
        overhang = Overhang(Rays(binned_scan), read_binned, min(run.budget // 2, _BAND_BYTES))
        whole = grids.for_solver(overhang, volume, depth, width, method.name)
    if (supersampling := Projector(whole.grid, binned_scan, device="cpu", threads=1).supersampling) != 1:
        whole.notes.append(f"Voxels would fall between the rays, so the supersampling is {supersampling}.")
    return whole
