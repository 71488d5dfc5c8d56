"""The level of noise, from the median of differences between neighbours. A few edges or spikes do not raise it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The median of |x| for a normal x with a standard deviation of 1.
_MEDIAN_OF_NORMAL = 0.6745


def median_difference(values: NDArray[Any], order: int, *, over: tuple[int, ...] | None = None) -> Any:
    """The median size of the differences of this order along the last axis.

    It is one number, or an array if the median is taken only `over` some axes.
    """
    return np.median(abs(np.diff(values, order)), axis=over)


def noise_variance(values: NDArray[Any], order: int, *, over: tuple[int, ...] | None = None) -> Any:
    """The variance of white noise in `values`: (median_difference / 0.6745)^2 / C(2 order, order).

    Differences of order 1, 2 and 3 multiply that variance by 2, 6 and 20, and remove a level, a slope and a bend.
    """
    return (median_difference(values, order, over=over) / _MEDIAN_OF_NORMAL) ** 2 / math.comb(2 * order, order)
