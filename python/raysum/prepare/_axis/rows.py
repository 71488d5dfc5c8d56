"""The sinograms in which the axis is sought: choosing their rows, and taking out what would mislead."""

from collections.abc import Callable, Iterable

import numpy as np

from ..._arrays import Array
from .stripes import stripes

#: Fewer columns cannot be matched with their mirror images.
FEWEST_COLUMNS = 16
#: Rows are taken up to this many values, but from 4 to 16 of them.
_MOST_VALUES = 1 << 22
#: Stripes under half this width are always taken out. More would take a thin pin or wall on the axis too.
_STRIPE_WINDOW = 5
#: With fewer views, the mean view holds too much of the object's detail to show the stripes.
_FEWEST_VIEWS_FOR_STRIPES = 16
#: A value is a spike if it lies beyond the usual range by this share of that range.
_SPIKE = 0.25
#: For a second try, at most this many rows are averaged.
_BAND_ROWS = 16


def chosen_rows(stack: Array, *, near_middle: bool) -> Array:
    """Rows that show something, spread evenly or `near_middle`, since only there a cone beam has opposite rays."""
    views, rows, cols = stack.shape
    wanted = int(np.clip(_MOST_VALUES // (views * cols), 4, 8 if near_middle else 16))
    if rows <= wanted or cols < FEWEST_COLUMNS:
        return np.arange(min(rows, wanted))
    # A row's strength is the mean size of its second differences, in about 48 blocks of columns of 7 views.
    candidates = np.unique(np.linspace(0, rows - 1, min(rows, 257)).round().astype(int))
    sample = np.array([stack[view, candidates] for view in np.linspace(0, views - 1, 7).astype(int)], np.float32)
    coarse = np.add.reduceat(np.nan_to_num(sample, posinf=0, neginf=0), np.arange(0, cols, -(-cols // 48)), axis=2)
    strength = abs(np.diff(coarse[..., :-1], 2)).mean(axis=(0, 2), dtype=np.float64)
    shown = candidates[strength >= (strength.min() + np.sort(strength)[-min(wanted, 3)]) / 2]
    if near_middle:
        shown = np.sort(shown[np.argsort(abs(shown - (rows - 1) / 2), kind="stable")[: max(wanted, len(shown) // 16)]])
    return np.asarray(shown[np.unique(((np.arange(wanted) + 0.5) * len(shown) / wanted).astype(int))])


def cleaned(rows: Array) -> Array:
    """These rows without spikes and thin stripes, which would match themselves, and scaled to about 0 to 1."""
    sinograms = np.array(rows, np.float32, order="C")
    if not np.isfinite(sinograms.sum()):
        np.nan_to_num(sinograms, copy=False, nan=np.inf, posinf=np.inf, neginf=np.inf)  # They are spikes too.
    sample = sinograms[:: max(len(sinograms) // 32, 1)]
    sample = sample[np.isfinite(sample)]
    low, high = np.quantile(sample, [0.002, 0.998]) if sample.size else (0, 0)
    span = np.float32(high - low or (np.ptp(sample) if sample.size else 0) or 1)
    sinograms -= np.float32(low)
    sinograms /= span
    _remove_spikes(sinograms)
    if len(sinograms) >= _FEWEST_VIEWS_FOR_STRIPES:
        rest = sinograms - stripes(sinograms.mean(axis=0), _STRIPE_WINDOW)
        # If only faint noise is left, the stripes were the object: a thin pin on the axis.
        if rest.var() > 0.1 * sinograms.var() or _has_detail(rest):
            return np.asarray(rest, np.float32)
    return sinograms


def _remove_spikes(sinograms: Array) -> None:
    """Replaces each value that lies far outside 0 to 1 by the median of the five around it in its row."""
    is_spike = (sinograms > 1 + _SPIKE) | (sinograms < -_SPIKE)
    view, row, col = np.unravel_index(np.flatnonzero(is_spike), sinograms.shape)
    around = abs(col[:, None] + np.arange(-2, 3))
    around = np.minimum(around, 2 * sinograms.shape[2] - 2 - around)  # The row is mirrored at its ends.
    medians = np.sort(sinograms[view[:, None], row[:, None], around], axis=1)[:, 2]
    sinograms[view, row, col] = np.where(np.isfinite(medians), medians, 0)


def _has_detail(sinograms: Array) -> bool:
    """Whether neighbouring columns have a correlation of over 0.1, which noise has not."""
    values = sinograms - sinograms.mean(axis=2, keepdims=True)
    return bool(np.mean(values[..., 1:] * values[..., :-1]) > 0.1 * np.mean(values**2) + 1e-12)


def band_means(read: Callable[[range], Array], rows: Iterable[int], count: int) -> Array:
    """The mean of a band around each of `rows`, among `count`. A mean of sinograms is a sinogram with less noise."""
    height = min(max(count // 4, 1), _BAND_ROWS)
    firsts = sorted({min(row // height * height, count - height) for row in rows})
    return np.stack([read(range(first, first + height)).mean(axis=1, dtype=np.float32) for first in firsts], axis=1)


def without_wide_stripes(sinograms: Array) -> Array:
    """This also takes out what is thin and lies on the axis, or in a circle around it."""
    return np.asarray(sinograms - stripes(sinograms.mean(axis=0), max(sinograms.shape[2] // 40, 15) | 1))
