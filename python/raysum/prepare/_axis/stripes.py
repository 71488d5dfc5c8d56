"""Stripes in the mean view, which would pass for the axis."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._arrays import Array


def _running_median(lines: Array, width: int) -> Array:
    """The median of an odd number of neighbours along the last axis. The ends are mirrored."""
    padded = np.pad(lines, [(0, 0)] * (lines.ndim - 1) + [(width // 2, width // 2)], "reflect")
    return np.sort(sliding_window_view(padded, width, axis=-1), axis=-1)[..., width // 2]


def stripes(lines: Array, width: int) -> Array:
    """What stands out of each line over less than half of `width`.

    A plain median keeps edges, but clips summits, and on a slope a stripe shifts it. One that follows the slope has the
    opposite faults. The smaller of their corrections is taken.
    """
    trend = np.cumsum(_running_median(np.diff(lines, prepend=lines[:, :1]), width), axis=1)
    plain, sloped = (each - _running_median(each, width) for each in (lines, lines - trend))
    return np.asarray(np.where(abs(sloped) < abs(plain), sloped, plain))
