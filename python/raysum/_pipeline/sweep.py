"""A picture of one slice for several axis columns, or several values of a preparing step, in place of a volume."""

import functools
from dataclasses import replace

import numpy as np

from .._arrays import Floats
from .._geometry.grid import Grid
from .._operator.projector import Projector
from ..prepare._sweep import TrialSlice, axis_sweep, save_sweep
from . import slabs
from .file_run import FileRun
from .options import Options
from .prepare import PreparedScan
from .reconstruct.problem import Problem
from .report import FileReport
from .sweep_values import ValueSweep

#: The columns of a sweep around the axis that was found, in binned pixels from it.
_OFFSETS = np.arange(-4, 5)
_TITLES = {"delta_beta": "delta/beta", "ring_width": "ring width"}


def write_sweep(run: FileRun, options: Options, prepared: PreparedScan, problem: Problem) -> FileReport:
    """Sweeps the middle one of the slices that were asked for. Every rank calls this, and the first does the work."""
    scan, middle = problem.scan, len(problem.slices) // 2
    grid = slabs.slab_of(problem.output_grid, range(middle, middle + 1))
    rows = slabs.rows_for(grid, scan, problem.model)
    with run.ranks.together():
        run.wait_for_device()
        if run.ranks.rank == 0:
            sweep = _sweep_values if isinstance(options.sweep, ValueSweep) else _sweep_axis
            sweep(run, options, prepared, problem, grid, rows)
    device = Projector(grid, scan, model=problem.model, **run.projector_options).describe()
    return run.report(grid, scan, problem.axis_column, device, run.out)


def _sweep_axis(
    run: FileRun, options: Options, prepared: PreparedScan, problem: Problem, grid: Grid, rows: range
) -> None:
    columns = options.sweep if isinstance(options.sweep, list) else problem.axis_column + options.binning * _OFFSETS
    run.log.say("Sweep", f"{len(columns)} columns from {min(columns):.2f} to {max(columns):.2f}")
    axis_sweep(
        problem.read_band(run, rows, run.budget // 2),
        lambda column: slabs.band_of(prepared.scan(column), rows),
        columns,
        run.out,
        grid=grid,
        force=run.force,
        device=run.projector_options["device"],
        padding=problem.method.options.get("padding"),
    )


def _sweep_values(
    run: FileRun, options: Options, prepared: PreparedScan, problem: Problem, grid: Grid, rows: range
) -> None:
    """Each slice is that of a run with its value. Of a large one, the part is shown that the value changes most."""
    assert isinstance(options.sweep, ValueSweep)
    name, values = options.sweep
    run.log.say("Sweep", f"{_TITLES[name]} {', '.join(f'{value:g}' for value in values)}")
    trial_slice = TrialSlice(grid, run.projector_options["device"], problem.method.options)

    @functools.lru_cache(2)
    def whole_slice(value: float) -> Floats:
        pipeline = prepared.pipeline_for(replace(options, **{name: value or None}))  # type: ignore[arg-type]
        band = replace(problem, pipeline=pipeline).read_band(run, rows, run.budget // 2)
        return trial_slice(band, slabs.band_of(problem.scan, rows))

    window = trial_slice.window(lambda: whole_slice(max(values)) - whole_slice(min(values)))
    (y, x), (height, width) = window or ([0, 0], grid.shape[1:])
    slices = [whole_slice(value)[y : y + height, x : x + width].copy() for value in values]
    labels = [f"{_TITLES[name]} {value:g}" if value else "off" for value in values]
    save_sweep(run.out, slices, labels, force=run.force)
