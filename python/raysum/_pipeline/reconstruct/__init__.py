"""The stage that makes slices of the line integrals: slab by slab where it can, and else all at once."""

from ..buffering import WriteSlices
from ..file_run import FileRun
from .at_once import reconstruct_at_once
from .by_slabs import reconstruct_by_slabs
from .problem import Problem


def reconstruct_slices(run: FileRun, problem: Problem, store: WriteSlices) -> str:
    """Hands the slices that were asked for to `store`, counted from the first of them. Every rank calls this.

    Returns the description of the device.
    """
    # A solver couples the slices through the rays that cross them, and through its smoothing.
    if problem.method.name == "fbp" or (problem.slices_match_rows and not problem.method.smooths):
        with run.ranks.together():
            device = reconstruct_by_slabs(run, problem, store)
    else:
        device = reconstruct_at_once(run, problem, store)
    return str(next(filter(None, run.ranks.gather(device))))  # A rank without slices has used none.
