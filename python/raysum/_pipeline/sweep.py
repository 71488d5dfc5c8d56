"""A picture of one slice for several columns of the rotation axis, in place of a volume."""

import numpy as np

from .._operator.projector import Projector
from ..prepare import axis_sweep
from . import memory, slabs
from .file_run import FileRun
from .options import Options
from .prepare import PreparedScan
from .reconstruct.problem import Problem
from .report import FileReport
from .tasks import wait_for

#: The columns of a sweep around the axis that was found, in binned pixels from it.
_OFFSETS = np.arange(-4, 5)


def write_sweep(run: FileRun, options: Options, prepared: PreparedScan, problem: Problem) -> FileReport:
    """Sweeps the middle one of the slices that were asked for. Every rank calls this, and the first does the work."""
    scan, slices = problem.scan, problem.slices
    columns = problem.axis_column + options.binning * _OFFSETS if options.sweep is True else options.sweep
    grid = slabs.slab_of(problem.whole_object.volume, slices[len(slices) // 2 :][:1])
    rows = slabs.rows_for(grid, scan, problem.model)
    run.log.say("Sweep", f"{len(columns)} columns from {min(columns):.2f} to {max(columns):.2f}")
    with run.ranks.together():
        run.wait_for_device()
        if run.ranks.rank == 0:
            band = memory.allocate((scan.views, len(rows), scan.shape[2]), run.budget, run.scratch)
            wait_for(prepared.pipeline.start(rows, band, room=run.budget - band.nbytes))
            problem.whole_object.reduce(band, rows)
            axis_sweep(
                band,
                lambda column: slabs.band_of(prepared.scan(column), rows),
                columns,
                run.out,
                grid=grid,
                force=run.force,
                device=run.projector_options["device"],
                padding=problem.method.options.get("padding"),
            )
    device = Projector(grid, scan, model=problem.model, **run.projector_options).describe()
    return run.report(grid, scan, problem.axis_column, device, run.out)
