"""Merging detector pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arguments, _core
from .._arrays import borrowing


def binned(
    projections: Any,
    factor: int | Sequence[int],
    *,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
    memory_limit: float | None = None,
) -> Any:
    """The means of ``factor`` pixels, which is the data for ``scan.binned(factor)``.

    The options that are not listed here are those of `line_integrals`.

    Args:
        projections: (views, rows, cols), or (views, cols) in 2D.
        factor: (rows, cols), or one number for both. Bins start at pixel 0, and what is left at the end is dropped.
    """
    shape, factors = tuple(np.shape(projections)), _arguments.sizes("factor", factor)
    detector = shape[1:][-2:]
    if len(factors) == 1:
        factors *= len(detector)
    fits = len(factors) == len(detector) and all(1 <= n <= size for n, size in zip(factors, detector, strict=True))
    if detector and all(shape) and not fits:  # The core refuses the other shapes.
        raise _arguments.refusal("factor", factor, f"from 1 to the detector's size, {detector}")
    merged = [size // n for size, n in zip(detector, factors, strict=True)] if fits else detector
    return borrowing.step(
        lambda images, result, options: _core.binned(images, result, options, factors),
        "projections",
        projections,
        out=out,
        shape=(*shape[: len(shape) - len(detector)], *merged),
        device=device,
        threads=threads,
        memory_limit=memory_limit,
    )
