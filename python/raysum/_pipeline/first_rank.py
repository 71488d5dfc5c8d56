"""Work that one rank does for all."""

from collections.abc import Callable
from typing import TypeVar, cast

from .file_run import FileRun

_Result = TypeVar("_Result")


def on_first_rank(run: FileRun, title: str, work: Callable[[], _Result]) -> _Result:
    """Every rank calls this. The first does the work, timed under `title`, and all get its result and its notes."""
    result, notes, earlier = None, run.log.notes, len(run.log.notes)
    with run.ranks.together(), run.log.timing(title):
        if run.ranks.rank == 0:
            result = work()
    result, notes[earlier:] = run.ranks.gather((result, notes[earlier:]))[0]
    return cast(_Result, result)
