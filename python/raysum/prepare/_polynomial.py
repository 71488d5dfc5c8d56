"""The polynomial that corrects beam hardening."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arguments, _core
from .._arrays import borrowing


def linearize(
    projections: Any,
    coefficients: float | Sequence[float],
    *,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
    memory_limit: float | None = None,
) -> Any:
    """Corrects beam hardening: ``p + C2 p^2 + C3 p^3 + ...`` for each line integral p.

    The options that are not listed here are those of `line_integrals`.

    Args:
        projections: Line integrals, of shape (views, rows, cols) or (views, cols).
        coefficients: C2, C3 and so on, up to 8 of them.
    """
    terms = _arguments.numbers("coefficients", coefficients) if np.size(coefficients) else []
    running = {"out": out, "device": device, "threads": threads, "memory_limit": memory_limit}
    return borrowing.step(
        lambda images, result, options: _core.linearize(images, result, options, terms),
        "projections",
        projections,
        **running,
    )
