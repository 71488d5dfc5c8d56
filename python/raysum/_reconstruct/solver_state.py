"""What a solver's callback sees."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core


class SolverState:
    """Where a run stands after an iteration. Solvers make it and pass it to their ``callback``."""

    __slots__ = ("_copy_volume", "_iteration", "_residuals", "_shape", "_thread")

    def __init__(
        self,
        iteration: int,
        residuals: NDArray[np.float64],
        shape: tuple[int, ...],
        copy_volume: Callable[[_core.Borrowed], None],
    ) -> None:
        self._iteration, self._residuals, self._shape = iteration, residuals, shape
        self._residuals.flags.writeable = False
        self._copy_volume: Callable[[_core.Borrowed], None] | None = copy_volume
        self._thread = threading.get_ident()

    @property
    def iteration(self) -> int:
        """The number of iterations done: 1 in the first callback."""
        return self._iteration

    @property
    def residual(self) -> Any:
        """The root of the sum of ``data_weights * (A(x) - y)**2``: a float, or a NumPy array of the batch's shape.

        `sart` and `osem` take each subset's share of it just before they visit that subset.
        """
        return self._residuals if self._residuals.ndim else float(self._residuals)

    def volume(self) -> NDArray[np.float32]:
        """A NumPy copy of the present volume. Call it within the callback; the copy may be kept."""
        if self._copy_volume is None or threading.get_ident() != self._thread:
            raise RuntimeError(
                f"volume() was called outside the callback of iteration {self._iteration}, but works only during that "
                "callback and in its thread. Call it there and keep the array."
            )
        volume = np.empty(self._shape, np.float32)
        self._copy_volume(_core.borrow_buffer(volume))
        return volume

    def _expire(self) -> None:
        """Called when the callback has returned, after which the library's volume may no longer be read."""
        self._copy_volume = None

    def __repr__(self) -> str:
        return f"SolverState(iteration={self._iteration}, residual={self.residual!r})"
