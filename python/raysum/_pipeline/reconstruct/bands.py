"""Waiting for line integrals that are prepared all at once, before the reconstruction begins."""

from .. import memory
from ..file_run import FileRun
from ..prepare.pipeline import Pipeline
from ..tasks import Array, Tasks
from ..whole_object import WholeObject


def wait_for_views(run: FileRun, tasks: Tasks, views: int) -> None:
    """Waits for the tasks of a `Pipeline`, and shows their progress."""
    with run.log.timing("waiting for reading"), run.log.progress("reading", views, "views"):
        for task in tasks:
            run.log.advance(task.result())


def reduced_band(run: FileRun, pipeline: Pipeline, whole_object: WholeObject, rows: range, most_bytes: int) -> Array:
    """These rows of all views, as `whole_object` reduces them. A band of over `most_bytes` lies in a file."""
    views, _, cols = pipeline.shape
    band = memory.allocate((views, len(rows), cols), most_bytes, run.scratch)
    wait_for_views(run, pipeline.start(rows, band, room=most_bytes), views)
    whole_object.reduce(band, rows)
    return band
