"""The range of a volume's values, from some of its slices, for the types that cannot hold every value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Floats

Interval = tuple[float, float]

#: At most this many slices are reconstructed ahead of the others.
SAMPLE_SLICES = 12
#: What reaches a value in no more than this many rows of a slice is an outlier, and not a feature.
_OUTLIER_ROWS = 2
#: For the slices in between, the samples' range is widened at each end by this share. uint8 has few levels to spare.
_MARGINS = {"uint16": 0.2, "uint8": 0.05}


def extremes(slices: Floats) -> Interval:
    """The least and the largest value of (count, ny, nx), without the outliers of each slice."""
    skipped = min(_OUTLIER_ROWS, slices.shape[1] // 8)
    lows, highs = np.sort(slices.min(axis=2)), np.sort(slices.max(axis=2))
    return float(lows[:, skipped].min()), float(highs[:, -1 - skipped].max())


def integer_range(samples: Interval, dtype: np.dtype[Any]) -> Interval:
    """The values that 0 and the largest integer stand for. They are round, so that small errors seldom change them."""
    low, high = samples
    span = max(high - low, 1e-3 * max(-low, high)) or 1.0
    margin, digits = _MARGINS[dtype.name] * span, 2 - math.floor(math.log10(span))
    return round(low - margin, digits), round(high + margin, digits)


def float16_fault(samples: Interval) -> str | None:
    """Why float16 cannot hold such values, as a clause, or None if it can."""
    peak, limits = max(map(abs, samples)), np.finfo(np.float16)
    if peak > float(limits.max):
        return f"the values reach {peak:.3g}, and float16 ends at {limits.max:.0f}"
    if 0 < peak < float(limits.smallest_normal):
        return f"the values reach only {peak:.3g}, and float16 loses its digits below {limits.smallest_normal:.1e}"
    return None


def hull(intervals: Sequence[Interval]) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)
