"""Spots where a stray photon or particle has hit the sensor."""

from typing import Any

from .. import _arguments, _core
from .._arrays import borrowing

#: A pixel's result depends on this many rows on each side. Images of no more rows need all views instead.
ZINGER_HALO = 2


def remove_zingers(
    projections: Any,
    threshold: float = _core.zinger_threshold,
    *,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
    memory_limit: float | None = None,
) -> Any:
    """Replaces spots of up to 2 x 2 pixels that are brighter than all around them. Lines and edges stay.

    The options that are not listed here are those of `line_integrals`.

    Args:
        projections: Line integrals, of shape (views, rows, cols) or (views, cols). In images of one or two rows, the
            neighbouring views take the place of the neighbouring rows.
        threshold: A spot's line integral is lower by at least this much, and by several times the noise around it.
    """
    least = _arguments.number("threshold", threshold)
    running = {"out": out, "device": device, "threads": threads, "memory_limit": memory_limit}
    return borrowing.step(
        lambda images, result, options: _core.remove_zingers(images, result, options, least),
        "projections",
        projections,
        **running,
    )
