"""Choosing the way through a scan."""

from .. import slabs
from ..buffering import Store
from ..file_run import FileRun
from ..prepare.pipeline import Pipeline
from .at_once import reconstruct_at_once
from .by_slabs import reconstruct_by_slabs
from .problem import Problem


def reconstruct_slices(run: FileRun, problem: Problem, pipeline: Pipeline, store: Store) -> str:
    """Hands the slices that were asked for to `store`, counted from the first of them. Every rank calls this.

    Returns the description of the device.
    """
    method, is_stack = problem.method.name, slabs.is_stack(problem.whole_object.grid, problem.scan)
    # A solver couples the slices through the rays that cross them, and `tv` also through its smoothing.
    if method == "fbp" or (is_stack and method != "tv"):
        with run.ranks.together():
            device = reconstruct_by_slabs(run, problem, pipeline, store)
    else:
        device = reconstruct_at_once(run, problem, pipeline, store)
    return str(next(filter(None, run.ranks.gather(device))))  # A rank without slices has used none.
