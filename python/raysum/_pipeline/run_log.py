"""What a run tells of itself: notes, progress and where its time went."""

import contextlib
import contextvars
import sys
import time
import warnings
from collections.abc import Callable, Iterator

from .._distributed.ranks import Ranks
from .._reconstruct import progress as _progress
from .._reconstruct.filtering import ReconstructionWarning

#: Between two lines of progress in a log.
_LOG_SECONDS = 10

#: Rewrites what is printed. The command line puts its flags in place of the names of options.
wording: contextvars.ContextVar[Callable[[str], str]] = contextvars.ContextVar("wording", default=str)


class RunLog:
    """Only the first rank speaks."""

    def __init__(self, ranks: Ranks, verbose: bool) -> None:
        self.notes: list[str] = []
        self.seconds: dict[str, float] = {}
        self._ranks, self._speaks = ranks, verbose and ranks.rank == 0
        self._start = self._logged = time.perf_counter()
        self._bar: _progress.Bar | None = None
        self._done, self._total, self._unit = 0, 0, ""

    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def say(self, label: str, text: str) -> None:
        if self._speaks:
            print(f"{label + ':':<9}{wording.get()(text)}", flush=True)

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.say("Note", text)

    def warn(self, text: str) -> None:
        """A note that even a quiet run shows."""
        self.notes.append(text)
        warnings.warn(text, ReconstructionWarning, stacklevel=1)

    @contextlib.contextmanager
    def timing(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] = self.seconds.get(step, 0) + time.perf_counter() - start

    @contextlib.contextmanager
    def progress(self, title: str, total: int, unit: str) -> Iterator[None]:
        """A bar in a terminal, and else a line now and then. Neither appears in a short run."""
        self._done, self._total, self._unit = 0, total, unit
        if self._speaks and _progress.is_watched():
            self._bar = _progress.Bar(title, total, at_once=False, unit=unit)
        try:
            yield
        finally:
            if self._bar is not None:
                self._bar.close()
            self._bar = None

    def advance(self, count: int, under_way: float = 0) -> None:
        """`under_way` is shown, but not added up."""
        self._ranks.poll()
        self._done += count
        shown = self._done + int(under_way)
        if self._bar is not None:
            self._bar.done = shown
            self._bar.refresh()
        elif self._speaks and time.perf_counter() > self._logged + _LOG_SECONDS:
            self._logged = time.perf_counter()
            print(f"{shown}/{self._total} {self._unit}, {self.elapsed():.0f} s", file=sys.stderr, flush=True)
