"""Stripes in sinograms, which become rings."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from ._inputs import output, projection_array

_LEVELS = 16  # The groups of equal rank into which a column's values are put.


def _running_median(lines: NDArray[Any], width: int) -> NDArray[Any]:
    """Along the last axis, over an odd width. The ends are mirrored."""
    padded = np.pad(lines, [(0, 0)] * (lines.ndim - 1) + [(width // 2, width // 2)], "reflect")
    return np.sort(sliding_window_view(padded, width, axis=-1), axis=-1)[..., width // 2]


def stripes(lines: NDArray[Any], width: int) -> NDArray[Any]:
    """What stands out of each line over less than half of `width`.

    A plain median keeps edges, but clips summits, and on a slope a stripe shifts it. One that follows the slope has the
    opposite faults. The smaller of their corrections is taken.
    """
    trend = np.cumsum(_running_median(np.diff(lines, prepend=lines[:, :1]), width), axis=1)
    plain, sloped = (each - _running_median(each, width) for each in (lines, lines - trend))
    return np.asarray(np.where(abs(sloped) < abs(plain), sloped, plain))


def _beyond_repair(columns: NDArray[np.float32], spread: NDArray[Any], width: int) -> NDArray[np.bool_]:
    """Columns that barely answer, or that flicker against their neighbours. `spread` is the range of their levels."""
    bends = np.diff(np.pad(columns, [(1, 1), (0, 0)], "reflect"), 2, axis=0)
    flicker = abs(bends - bends.mean(axis=1, keepdims=True)).mean(axis=1)
    beside = np.pad(flicker, 1)  # A flickering column lends each neighbour half as much.
    erratic = flicker > np.maximum(4 * _running_median(flicker, width), 0.75 * np.maximum(beside[:-2], beside[2:]))
    return np.asarray(erratic | (spread < 0.25 * _running_median(spread, width)))


def _levelled(sinogram: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """A column's k-th smallest value should lie among its neighbours' k-th smallest.

    The offset is measured on the means of groups of ranks, which are far less noisy, and is linear in between.
    """
    views = len(sinogram)
    columns = np.ascontiguousarray(sinogram.T, np.float32)
    ranked = np.sort(columns, axis=1)
    ends = np.linspace(0, views, min(_LEVELS, max(views // 8, 1)) + 1).astype(int)
    levels = (np.add.reduceat(ranked, ends[:-1], axis=1) / np.diff(ends)).T
    offsets = stripes(levels, width).T
    result = np.empty_like(columns)
    for column, (values, level, offset) in enumerate(zip(columns, levels.T, offsets, strict=True)):
        result[column] = values - np.interp(values, level, offset)
    broken = _beyond_repair(columns, levels[-1] - levels[0], width)
    if broken.any() and not broken.all():
        sound, lost = np.flatnonzero(~broken), np.flatnonzero(broken)
        place = np.interp(lost, sound, np.arange(len(sound)))
        before, after = sound[np.floor(place).astype(int)], sound[np.ceil(place).astype(int)]
        share = ((lost - before) / np.maximum(after - before, 1))[:, None]
        result[lost] = result[before] * (1 - share) + result[after] * share
    return result.T


def remove_rings(
    projections: ArrayLike, width: int = 21, *, out: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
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
    result = output(out, array.shape)
    stack, target = (array, result) if array.ndim == 3 else (array[:, None], result[:, None])
    for row in range(stack.shape[1]):
        sinogram = np.asarray(stack[:, row], np.float32)
        if not np.isfinite(sinogram).all():
            raise ValueError(f"projections holds NaN or infinity in row {row}, but must be finite line integrals.")
        target[:, row] = _levelled(sinogram, width)
    return result
