"""The progress bar of a long run."""

import contextlib
import importlib
import sys
import time
from typing import Any

#: A bar that was not asked for appears after this many seconds.
_DELAY = 2.0
#: The least time between two drawings.
_INTERVAL = 0.1


def is_watched() -> bool:
    """Whether standard error goes to a terminal or a notebook."""
    if type(sys.stderr).__module__.startswith("ipykernel."):
        return True
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # There is none, or it is closed.
        return False


class Bar:
    """tqdm's bar if that is installed, and else one plain line on standard error."""

    def __init__(self, title: str, total: int, *, at_once: bool, unit: str = "iterations") -> None:
        self.done = 0
        self._title, self._total, self._unit = title, total, unit
        self._start = time.monotonic()
        self._next_drawing = self._start if at_once else self._start + _DELAY
        self._is_shown = False
        self._tqdm: Any = None

    def refresh(self) -> None:
        """Shows `done`, if a drawing is due."""
        if time.monotonic() < self._next_drawing:
            return
        if not self._is_shown:
            self._is_shown = True
            with contextlib.suppress(ImportError):
                tqdm = importlib.import_module("tqdm").tqdm
                self._tqdm = tqdm(desc=self._title, total=self._total, initial=self.done)
        self._draw()

    def close(self) -> None:
        if not self._is_shown:
            return
        self._draw()
        if self._tqdm is None:
            print(file=sys.stderr, flush=True)
        else:
            self._tqdm.close()

    def _draw(self) -> None:
        now = time.monotonic()
        self._next_drawing = now + _INTERVAL
        if self._tqdm is None:
            line = f"{self._title}: {self.done}/{self._total} {self._unit}, {now - self._start:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        else:
            self._tqdm.n = self.done
            self._tqdm.refresh()
