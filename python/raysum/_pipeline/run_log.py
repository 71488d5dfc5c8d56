"""The log of a run on files: its notes, its progress and where its time went."""

import contextlib
import functools
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError

from .._distributed.ranks import Ranks
from .._errors import ReconstructionWarning
from .._reconstruct import progress as _progress

#: The time between two lines of progress, where there is no terminal for a bar.
_LOG_SECONDS = 10


class RunLog:
    """Keeps the notes and the times of a run. Rank 0 of a verbose run also prints them."""

    def __init__(self, ranks: Ranks, verbose: bool) -> None:
        self.notes: list[str] = []
        self.seconds: dict[str, float] = {}
        self._ranks, self._prints = ranks, verbose and ranks.rank == 0
        self._start = self._logged = time.perf_counter()
        self._bar: _progress.Bar | None = None
        self._done, self._total, self._unit = 0, 0, ""
        self._held: list[Callable[[], None]] | None = None
        self._is_cancelled = False

    def hold(self) -> None:
        """Shows nothing until `release`, since another scan has the turn."""
        self._held = []

    def release(self) -> None:
        """Shows what was held back. The time in which the run has only waited for its turn does not count."""
        held, self._held = self._held, None
        if held is not None:
            self._logged = time.perf_counter()
            self._start = self._logged - sum(self.seconds.values())
            for show in held:
                show()

    def cancel(self) -> None:
        """From another thread, stops the run at its next step."""
        self._is_cancelled = True

    def _show(self, show: Callable[[], None]) -> None:
        if self._held is None:
            show()
        else:
            self._held.append(show)

    def _stop_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise CancelledError

    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def say(self, label: str, text: str) -> None:
        """Prints a line that the report does not keep."""
        if self._prints:
            self._show(functools.partial(print, f"{label + ':':<9}{text}", flush=True))

    def note(self, text: str) -> None:
        """Prints an assumption, and keeps it for the report and the output's settings."""
        self.notes.append(text)
        self.say("Note", text)

    def warn(self, text: str) -> None:
        """A note that even a quiet run shows."""
        self.notes.append(text)
        self._show(functools.partial(warnings.warn, text, ReconstructionWarning, stacklevel=1))

    @contextlib.contextmanager
    def timing(self, step: str) -> Iterator[None]:
        self._stop_if_cancelled()
        start = time.perf_counter()
        yield
        self.seconds[step] = self.seconds.get(step, 0) + time.perf_counter() - start

    @contextlib.contextmanager
    def progress(self, title: str, total: int, unit: str) -> Iterator[None]:
        """A bar in a terminal, and else a line now and then. Neither appears in a short run."""
        self._done, self._total, self._unit = 0, total, unit
        if self._prints and self._held is None and _progress.is_watched():
            self._bar = _progress.Bar(title, total, at_once=False, unit=unit)
        try:
            yield
        finally:
            if self._bar is not None:
                self._bar.close()
            self._bar = None

    def advance(self, count: int, under_way: float = 0) -> None:
        """Counts finished units of work. Those `under_way` are shown too. Stops the work if another rank has failed."""
        self._ranks.poll()
        self._stop_if_cancelled()
        self._done += count
        shown = self._done + int(under_way)
        if self._bar is not None:
            self._bar.done = shown
            self._bar.refresh()
        elif self._prints and self._held is None and time.perf_counter() > self._logged + _LOG_SECONDS:
            self._logged = time.perf_counter()
            print(f"{shown}/{self._total} {self._unit}, {self.elapsed():.0f} s", file=sys.stderr, flush=True)
