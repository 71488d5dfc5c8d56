"""Stripes in sinograms, which become rings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from .. import _arguments
from .._arrays import Array, Floats, Mask
from .._errors import ArgumentError
from ._checks import output_array, projection_array

#: A column's sorted values are averaged in at most this many groups, each of at least this many views.
_MOST_GROUPS, _FEWEST_VIEWS = 16, 8
#: A broken column flickers this many times as much as its neighbours, or has under this share of their range.
_FLICKERING, _STUCK = 4, 0.25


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


def _broken_columns(columns: Floats, ranges: Array, width: int) -> Mask:
    """Which of the (cols, views) are stuck, or flicker against their neighbours. `ranges` are those of their values."""
    bends = np.diff(np.pad(columns, [(1, 1), (0, 0)], "reflect"), 2, axis=0)
    flicker = abs(bends - bends.mean(axis=1, keepdims=True)).mean(axis=1)
    beside = np.pad(flicker, 1)  # A flickering column lends each neighbour half as much, which must not count.
    limit = np.maximum(_FLICKERING * _running_median(flicker, width), 0.75 * np.maximum(beside[:-2], beside[2:]))
    return np.asarray((flicker > limit) | (ranges < _STUCK * _running_median(ranges, width)))


def _without_stripes(sinogram: Floats, width: int) -> Floats:
    """Shifts each column's k-th smallest value so that it lies among its neighbours' k-th smallest.

    The offset is measured on the means of groups of ranks, which are far less noisy, and is linear in between.
    """
    views = len(sinogram)
    columns = np.ascontiguousarray(sinogram.T, np.float32)
    ranked = np.sort(columns, axis=1)
    ends = np.linspace(0, views, min(_MOST_GROUPS, max(views // _FEWEST_VIEWS, 1)) + 1).astype(int)
    levels = (np.add.reduceat(ranked, ends[:-1], axis=1) / np.diff(ends)).T
    offsets = stripes(levels, width).T
    result = np.empty_like(columns)
    for column, (values, level, offset) in enumerate(zip(columns, levels.T, offsets, strict=True)):
        result[column] = values - np.interp(values, level, offset)
    broken = _broken_columns(columns, levels[-1] - levels[0], width)
    if broken.any() and not broken.all():  # They are interpolated between the nearest sound ones.
        sound, lost = np.flatnonzero(~broken), np.flatnonzero(broken)
        place = np.interp(lost, sound, np.arange(len(sound)))
        before, after = sound[np.floor(place).astype(int)], sound[np.ceil(place).astype(int)]
        share = ((lost - before) / np.maximum(after - before, 1))[:, None]
        result[lost] = result[before] * (1 - share) + result[after] * share
    return result.T


def remove_rings(projections: ArrayLike, width: int = 21, *, out: Floats | None = None) -> Floats:
    """Evens out detector columns that answer differently from their neighbours, and fills in dead or flickering ones.

    Each detector row is treated alone, with all its views in any order. A thin feature that lies on the axis, or is a
    circle around it, looks like a faulty column and is weakened too.

    Args:
        projections: Finite line integrals of shape (views, rows, cols) or (views, cols).
        width: The columns that are compared. Stripes up to half as wide are removed.
        out: A float32 array to write, which may be ``projections`` itself.
    """
    array = projection_array(projections)
    width = min(_arguments.count("width", width, least=3), 2 * array.shape[-1] - 1) | 1
    result = output_array(out, array.shape)
    stack, target = (array, result) if array.ndim == 3 else (array[:, None], result[:, None])
    for row in range(stack.shape[1]):
        sinogram = np.asarray(stack[:, row], np.float32)
        if not np.isfinite(sinogram).all():
            raise ArgumentError(
                "projections", f"holds NaN or infinity in row {row}, but must be finite line integrals."
            )
        target[:, row] = _without_stripes(sinogram, width)
    return result
