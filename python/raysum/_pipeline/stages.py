"""The way from a scan file to a volume file, stage by stage."""

import contextlib

from .calibrate import settle_axis
from .file_run import FileRun
from .options import Options
from .prepare import prepare_scan
from .read import check_input, open_input
from .reconstruct import reconstruct_slices
from .reconstruct.problem import set_up_problem
from .report import FileReport
from .sweep import write_sweep
from .tasks import thread_pool
from .write import check_targets, targets_of, volume_writer


def reconstruct(run: FileRun, options: Options) -> FileReport:
    """Every rank calls this, and gets the same value from each stage."""
    with contextlib.ExitStack() as resources:
        # Read
        with run.ranks.together():
            check_targets(run, options)
            file, inputs = open_input(run, options, resources)
            check_targets(run, options, *inputs)
            check_input(run, options, file)
        threads = resources.enter_context(thread_pool(run.readers))

        # Prepare
        prepared = prepare_scan(run, options, file, threads)

        # Calibrate
        axis_column = run.on_first_rank("finding the axis", lambda: settle_axis(run, options, prepared))

        # Reconstruct and write
        problem = set_up_problem(run, options, prepared, axis_column)
        if options.sweep is not None:
            return write_sweep(run, options, prepared, problem)
        with volume_writer(run, options, problem, file.length_unit) as output:
            device = reconstruct_slices(run, problem, output)
        return run.report(problem.output_grid, problem.scan, axis_column, device, *targets_of(run, options))
