"""The steps from a scan file to a volume file."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .. import _arguments, _core, io, prepare
from .._geometry.grid import Grid
from .._geometry.scan import Scan
from .._operator.projector import Projector
from ..io import _inputs, _settings
from ..io._images import checked_column
from ..io.writers.formats import format_of
from . import geometry, memory, slabs
from .calibrate import axis
from .conveyor import Array, finish, pool
from .job import Job, grid_text, scan_text
from .methods import Method
from .model.model import Model
from .model.modelling import Modelling
from .prepare import blanks
from .read import survey
from .read.source import Source
from .reconstruct import solving
from .reconstruct.streaming import Stream
from .report import FileReport

#: Of a sweep, in the pixels after binning.
_SWEEP_OFFSETS = np.arange(-4, 5)
_MOST_SWEPT = 100


@dataclass
class Choices:
    """The options of `reconstruct_file` that are not those of `io.open_scan`, a method or a projector."""

    rows: Any
    binning: int
    remove_rings: bool
    screening: bool
    size: int | None
    thickness: int | None
    preview: bool
    sweep: Any
    trust_geometry: bool

    def __post_init__(self) -> None:
        self.binning = _arguments.count("binning", self.binning)
        self.remove_rings = _arguments.flag("remove_rings", self.remove_rings)
        self.screening = _arguments.flag("screening", self.screening)
        self.preview = _arguments.flag("preview", self.preview)
        self.trust_geometry = _arguments.flag("trust_geometry", self.trust_geometry)
        self.size = None if self.size is None else _arguments.count("size", self.size)
        self.thickness = None if self.thickness is None else _arguments.count("thickness", self.thickness)
        self.sweep = (self.sweep or None) if isinstance(self.sweep, bool | None) else _columns(self.sweep)


def _columns(sweep: Any) -> list[float]:
    expected = f"FIRST:LAST, FIRST:LAST:STEP or a list, of 1 to {_MOST_SWEPT} columns"
    columns = sweep
    if isinstance(sweep, str):
        columns = []
        with contextlib.suppress(ValueError, ZeroDivisionError):
            numbers = [float(each) for each in sweep.split(":" if ":" in sweep else ",")]
            if ":" not in sweep:
                columns = numbers
            else:
                start, stop, step = numbers if len(numbers) == 3 else (*numbers, (numbers[1] - numbers[0]) / 8)
                columns = np.arange(start, stop + step / 2, step) if (stop - start) / step < _MOST_SWEPT else []
    values = _arguments.reals("sweep", columns)
    if values.ndim != 1 or not 1 <= len(values) <= _MOST_SWEPT or not np.isfinite(values).all():
        raise ValueError(_arguments.complaint("sweep=", sweep, expected))
    return [checked_column("sweep", value) for value in values]


class Reconstruction:
    """Every rank runs one."""

    def __init__(self, job: Job, method: Method, choices: Choices, reading: dict[str, Any]) -> None:
        self._job, self._method, self._choices, self._reading = job, method, choices, reading
        if choices.sweep is not None and method.name != "fbp":  # Its trial slices are always those of fbp.
            self._method = Method("fbp", {})
        self._picture = job.picture if choices.preview else None

    def run(self) -> FileReport:
        job, choices = self._job, self._choices
        with contextlib.ExitStack() as stack:
            with job.ranks.together():
                self._check_targets()
                with job.watch.timing("opening"), _inputs.recorded() as inputs:
                    self._file = file = stack.enter_context(io.open_scan(job.path, **self._reading))
                    unbinned = self._unbinned(file.axis_column)
                self._check_targets(*inputs)
                if choices.binning > unbinned.shape[2]:
                    raise ValueError(f"binning= is {choices.binning}, but the images have {unbinned.shape[2]} columns.")
                threads = stack.enter_context(pool(job.readers))
                job.watch.say("Scan", f"{job.path}: {scan_text(unbinned)}")
                blanks.check_quantity(file, unbinned)
                for note in file.notes:
                    job.watch.note(note)
                if file._alignment is not None:
                    job.watch.note("The alignment is applied to the images by cubic interpolation.")
                if choices.screening:
                    self._file = file = blanks.screened(file, unbinned, threads, job.watch)
                self._source = Source(file, threads, choices.binning, choices.remove_rings)
                self._sample = survey.Sample(self._unbinned(file.axis_column), Source(file, threads).read)
                with job.watch.timing("finding the axis"):
                    found = self._axis() if job.ranks.rank == 0 else None
            column = job.ranks.gather(found)[0]
            return self._volume(column) if choices.sweep is None else self._sweep(column)

    def _check_targets(self, *found: object) -> None:
        job, inputs = self._job, [*self._reading.values(), *found]
        if self._choices.sweep is not None:
            if job.out.suffix.lower() != ".png":
                raise ValueError(f"sweep= writes a picture instead of a volume, so {job.out} must end in .png.")
            return job.check_target(job.out, *inputs)
        format_of(job.out)
        for target in filter(None, [job.out, self._picture]):
            job.check_target(target, *inputs)

    def _axis(self) -> float:
        sweep, trusting = self._choices.sweep, self._choices.trust_geometry
        if isinstance(sweep, list):
            return float(sweep[len(sweep) // 2])
        return axis.settle(
            self._file, self._sample, self._reading, self._job, sweeping=sweep is not None, trusting=trusting
        )

    def _model(self, column: float, volume: Grid) -> Model:
        """Collective. It also settles the options of the method that follow from it."""
        job, method, choices, scan = self._job, self._method, self._choices, self._scan(column)
        default, found = self._grid(scan, sized=False)[0], None
        with job.ranks.together(), job.watch.timing("surveying the object"):
            if job.ranks.rank == 0:
                kind = self._file._is_tilt_series, choices.thickness is not None
                images = self._source, scan, self._sample, self._unbinned(column)
                found = Modelling(job, method, *images, volume, default, *kind).choose()
        model = cast(Model, job.ranks.gather(found)[0])
        method.options |= model.options
        for note in model.notes:
            job.watch.note(note)
        for warning in model.warnings:
            job.watch.warn(warning)
        return model

    def _unbinned(self, column: float | None) -> Scan:
        """`Source` aligns the images."""
        return (self._file._alignment or self._file).scan(column)

    def _scan(self, column: float) -> Scan:
        scan = self._unbinned(column)
        return scan.binned(self._source.factors) if self._choices.binning > 1 else scan

    def _grid(self, scan: Scan, *, sized: bool = True) -> tuple[Grid, range]:
        """The whole one, and the slices that were asked for. Unless `sized`, size and thickness are left out."""
        choices, factors = self._choices, self._source.factors
        stored = (_settings.read(self._job.path) or {}).get("volume_shape") if self._reading["scan"] is None else None
        nz, ny, nx = stored or [None] * 3
        if sized:
            ny, nx = choices.thickness or choices.size or ny, choices.size or nx
        grid = geometry.volume_grid(scan, (nz, ny, nx), factors)
        return grid, geometry.chosen_rows(choices.rows, grid.shape[0], factors[0])

    def _volume(self, column: float) -> FileReport:
        job, file, choices = self._job, self._file, self._choices
        scan = self._scan(column)
        whole, slices = self._grid(scan)
        grid = slabs.slab_of(whole, slices)
        if self._method.is_default and (fault := solving.fault_of_fbp(grid, scan)):
            raise ValueError(f"{fault} Choose one with method=, or accept the errors with method=fbp.")
        job.watch.say("Volume", grid_text(grid, file.length_unit))
        model = self._model(column, whole)
        job.watch.say("Method", str(self._method))
        settings = {
            "raysum": _core.version,
            "input": os.path.abspath(job.path),
            "method": self._method.name,
            **self._method.options,
            "axis_column": column,
            "binning": choices.binning,
            "remove_rings": choices.remove_rings,
            "screening": choices.screening,
            "slices": [slices.start, slices.stop],
            "center": grid.center,
            "solved_shape": model.grid.shape,
            "notes": job.watch.notes,
        }
        preview = prepare.Preview(grid.shape, grid.voxel_size) if self._picture else None
        with job.writing(
            grid.shape, grid.voxel_size, file.length_unit, settings, has_picture=choices.preview
        ) as writer:

            def store(first: int, slab: Array) -> None:
                writer.write(first, slab)
                if preview is not None:
                    preview.add(first, slab)

            device = Stream(job, self._source, self._method, model, scan, slices).run(store)
        device = next(filter(None, job.ranks.gather(device)))
        if preview is not None and self._picture is not None:
            first, *others = job.ranks.gather(preview)
            with job.ranks.together(), job.watch.timing("the preview"):
                if job.ranks.rank == 0:
                    for other in others:
                        first._merge(other)
                    first.save(self._picture, force=job.force)
        return job.report(grid, scan, column, device, *filter(None, [job.out, self._picture]))

    def _sweep(self, column: float) -> FileReport:
        """Of the middle one of the slices."""
        job, choices, scan = self._job, self._choices, self._scan(column)
        columns = column + choices.binning * _SWEEP_OFFSETS if choices.sweep is True else choices.sweep
        whole, slices = self._grid(scan)
        model = self._model(column, whole)
        grid = slabs.slab_of(whole, slices[len(slices) // 2 :][:1])
        rows = slabs.rows_for(grid, scan)
        job.watch.say("Sweep", f"{len(columns)} columns from {min(columns):.2f} to {max(columns):.2f}")
        with job.ranks.together():
            job.wait_for_device()
            if job.ranks.rank == 0:
                band = memory.allocate((scan.views, len(rows), scan.shape[2]), job.budget, job.scratch)
                finish(self._source.start(rows, band))
                model.reduce(band, rows)
                options = {name: value for name, value in self._method.options.items() if name == "padding"}
                prepare.axis_sweep(
                    band,
                    lambda each: slabs.band_of(self._scan(each), rows),
                    columns,
                    job.out,
                    grid=grid,
                    force=job.force,
                    device=job.options["device"],
                    **options,
                )
        return job.report(grid, scan, column, Projector(grid, scan, **job.options).describe(), job.out)
