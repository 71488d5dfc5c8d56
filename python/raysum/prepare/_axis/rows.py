"""The sinograms in which the axis is sought: choosing their rows, and taking out what would mislead."""

from collections.abc import Callable, Iterable

import numpy as np

from .._rings import stripes
from .matching import Array

FEWEST_COLUMNS = 16
_MOST_VALUES = 1 << 22  # Rows are taken up to this many values, but from 4 to 16 of them.
_STRIPES = 5  # Stripes under half as wide are taken out. More would take a thin pin or wall on the axis too.
_BAND = 16  # rows that are averaged for a second try


def chosen_rows(stack: Array, central: bool) -> Array:
    """Rows that show something, spread evenly. A cone beam's are opposite only near the middle."""
    views, rows, cols = stack.shape
    wanted = int(np.clip(_MOST_VALUES // (views * cols), 4, 8 if central else 16))
    if rows <= wanted or cols < FEWEST_COLUMNS:
        return np.arange(min(rows, wanted))
    candidates = np.unique(np.linspace(0, rows - 1, min(rows, 257)).round().astype(int))
    sample = np.array([stack[view, candidates] for view in np.linspace(0, views - 1, 7).astype(int)], np.float32)
    coarse = np.add.reduceat(np.nan_to_num(sample, posinf=0, neginf=0), np.arange(0, cols, -(-cols // 48)), axis=2)
    strength = abs(np.diff(coarse[..., :-1], 2)).mean(axis=(0, 2), dtype=np.float64)
    shown = candidates[strength >= (strength.min() + np.sort(strength)[-min(wanted, 3)]) / 2]
    if central:
        shown = np.sort(shown[np.argsort(abs(shown - (rows - 1) / 2), kind="stable")[: max(wanted, len(shown) // 16)]])
    return np.asarray(shown[np.unique(((np.arange(wanted) + 0.5) * len(shown) / wanted).astype(int))])


def cleaned(rows: Array) -> Array:
    """These rows without spikes and thin stripes, which would match themselves, and scaled to about 1."""
    sinograms = np.array(rows, np.float32, order="C")
    if not np.isfinite(sinograms.sum()):
        np.nan_to_num(sinograms, copy=False, nan=np.inf, posinf=np.inf, neginf=np.inf)
    sample = sinograms[:: max(len(sinograms) // 32, 1)]
    sample = sample[np.isfinite(sample)]
    low, high = np.quantile(sample, [0.002, 0.998]) if sample.size else (0, 0)
    span = np.float32(high - low or (np.ptp(sample) if sample.size else 0) or 1)
    sinograms -= np.float32(low)
    sinograms /= span
    view, row, col = np.unravel_index(np.flatnonzero((sinograms > 1.25) | (sinograms < -0.25)), sinograms.shape)
    around = abs(col[:, None] + np.arange(-2, 3))
    around = np.minimum(around, 2 * sinograms.shape[2] - 2 - around)
    medians = np.sort(sinograms[view[:, None], row[:, None], around], axis=1)[:, 2]
    sinograms[view, row, col] = np.where(np.isfinite(medians), medians, 0)
    if len(sinograms) >= 16:
        rest = sinograms - stripes(sinograms.mean(axis=0), _STRIPES)
        if rest.var() > 0.1 * sinograms.var() or _has_detail(rest):  # Or they are the object, a thin pin on the axis.
            return np.asarray(rest, np.float32)
    return sinograms


def _has_detail(sinograms: Array) -> bool:
    """Whether neighbouring columns have more in common than those of noise."""
    values = sinograms - sinograms.mean(axis=2, keepdims=True)
    return bool(np.mean(values[..., 1:] * values[..., :-1]) > 0.1 * np.mean(values**2) + 1e-12)


def band_means(read: Callable[[range], Array], rows: Iterable[int], count: int) -> Array:
    """The means of the rows around each of these, among `count`. A mean of sinograms is one too, with less noise."""
    height = min(max(count // 4, 1), _BAND)
    firsts = sorted({min(row // height * height, count - height) for row in rows})
    return np.stack([read(range(first, first + height)).mean(axis=1, dtype=np.float32) for first in firsts], axis=1)


def without_rings(sinograms: Array) -> Array:
    """Wide stripes go too, and with them what is thin and lies on the axis or in a circle around it."""
    return np.asarray(sinograms - stripes(sinograms.mean(axis=0), max(sinograms.shape[2] // 40, 15) | 1))
