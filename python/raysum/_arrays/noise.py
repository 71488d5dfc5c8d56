"""The level of noise, from the median of differences between neighbours. A few edges or spikes do not raise it."""

import math
from typing import Any

import numpy as np

from . import Array, Reals

#: The median of |x| for a normal x with a standard deviation of 1.
_MEDIAN_OF_NORMAL = 0.6745
#: Into this many runs of columns a row is averaged, to bring its shape out of the noise.
BLOCKS = 32


def median_difference(values: Array, order: int, *, over: tuple[int, ...] | None = None) -> Any:
    """The median size of the differences of this order along the last axis.

    It is one number, or an array if the median is taken only `over` some axes.
    """
    return np.median(abs(np.diff(values, order)), axis=over)


def noise_variance(values: Array, order: int, *, over: tuple[int, ...] | None = None) -> Any:
    """The variance of white noise in `values`: (median_difference / 0.6745)^2 / C(2 order, order).

    Differences of order 1, 2 and 3 multiply that variance by 2, 6 and 20, and remove a level, a slope and a bend.
    """
    return (median_difference(values, order, over=over) / _MEDIAN_OF_NORMAL) ** 2 / math.comb(2 * order, order)


def blocks(lines: Array, count: int = BLOCKS) -> Reals:
    """Cuts the last axis into at most `count` runs of about equal length, and returns their means."""
    if lines.shape[-1] and lines.shape[-1] % count == 0:  # This needs no copy of the lines in float64.
        runs = lines.reshape(*lines.shape[:-1], count, lines.shape[-1] // count)
        return np.asarray(runs.mean(axis=-1, dtype=np.float64))
    ends = np.linspace(0, lines.shape[-1], min(count, lines.shape[-1]) + 1).astype(int)
    return np.asarray(np.add.reduceat(lines, ends[:-1], axis=-1, dtype=np.float64) / np.diff(ends))


def noise(lines: Array) -> float:
    """The standard deviation of the noise along the last axis, from the median of the second differences.

    Slopes and a few edges do not change it. For Gaussian noise that median is 0.6745 sqrt(6) sigma, or sigma / 0.6.
    """
    return 0.6 * float(median_difference(lines, 2)) if lines.shape[-1] > 2 else 0.0
