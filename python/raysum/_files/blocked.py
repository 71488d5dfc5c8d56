"""Views that are blank, or in which something else than the object blocks the beam.

A plate seen edge-on is dark too, and an object may leave the detector. So a view is only suspect if it changes the sum
over the detector, which a turning object keeps or changes smoothly. `parts` holds the means of runs of columns
of line integrals, as (views, rows, runs).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io._air import Reals, noise

Mask = NDArray[np.bool_]

#: Line integrals by which even the brightest part of a view is darker than elsewhere: after a gap, and in any case.
_DARKER, _BLACK = 1.5, 6
#: The mean line integral of a view without the object.
_NOTHING = 0.02
#: A shadow adds this line integral to the object's thickest part, or doubles that.
_OPAQUE = 1.5
#: In median deviations of the views' sums: where the run of a shadow begins, and what it reaches if it sets in slowly.
_ODD, _FOREIGN = 5, 20
#: The share of the views over which a shadow that sets in slowly can last. Longer ones are parts of the object.
_LONGEST = 0.25


def unwritten(raw: NDArray[Any]) -> Mask:
    """Of (views, rows, cols) as stored: those that hold one value, rows of zeros or NaN where the others have noise."""
    finite = np.isfinite(raw)
    lost = finite.mean(axis=(1, 2)) < min(0.9, finite.mean(axis=(1, 2)).max() - 0.1)
    varying = ((raw[..., 1:] != raw[..., :-1]) & finite[..., 1:]).mean(axis=2) if raw.shape[2] > 1 else 0 * raw[..., 0]
    still = varying == 0
    suspect = still & (still.all(axis=1, keepdims=True) | (raw[..., 0] == 0))
    for row in np.flatnonzero(suspect.any(axis=0) & ~still.all(axis=0)):
        if np.percentile(varying[~still[:, row], row], 10) > 0.8:
            lost |= suspect[:, row]
    return np.asarray(lost)


def dark(parts: Reals) -> Mask:
    """Of a scan of counts: the views in which no part has the beam, or a few that have nothing else."""
    clearest = np.percentile(parts.reshape(len(parts), -1), 5, axis=1)
    ordered = np.sort(clearest)
    usual = ordered[min(len(ordered) // 20, 3)]
    # The path through a slab grows with the tilt too, but by steps that are smaller than all that went before.
    gaps = np.flatnonzero((np.diff(ordered) > _DARKER) & (np.diff(ordered) > ordered[:-1] - usual))
    gaps = gaps[ordered[gaps] >= usual]
    found = clearest > (min(ordered[gaps[0]], usual + _BLACK) if len(gaps) else usual + _BLACK)
    sums = parts.mean(axis=(1, 2))
    if found.mean() > 0.5 and np.median(clearest[found]) < _BLACK and abs(parts[~found]).mean() < _NOTHING:
        return np.asarray(~found)  # These few missed the object, which is dense and wider than the detector.
    # A dense plate may cover the whole detector in some views, but they do not hold more than the others.
    return np.asarray(found & (sums > np.percentile(sums[~found], 90) + _DARKER / 2))


def empty(parts: Reals) -> Mask:
    """The views that show no object, if none of the others comes near to that."""
    structure, sums = parts.std(axis=2).mean(axis=1), parts.mean(axis=(1, 2))
    faint = np.flatnonzero(structure < 0.25 * np.percentile(structure, 90))
    plain = structure < 0.05 * np.median(structure)
    plain[faint] |= structure[faint] <= np.array([2 * noise(parts[view]) for view in faint])
    if plain.all() or not plain.any():
        return np.zeros(len(parts), bool)
    low, usual, high = np.percentile(sums[~plain], [0, 50, 100])
    if not low > usual / 2 > 0:
        return np.zeros(len(parts), bool)
    # A wide plate is plain too when it faces the beam, but it is neither as clear as air nor darker than ever.
    clear, black = plain & (sums < 0.05 * usual), plain & (sums > high + usual)
    return np.asarray(black | (clear & ~np.any(plain & ~clear & (sums < low))))


def shadowed(parts: Reals, angles: Reals, *, on_a_circle: bool, tilted: bool) -> Mask:
    """The runs of views in which something from outside, such as a post, covers a part.

    Unless the scan is `on_a_circle`, the object itself comes and goes, and only a sudden shadow counts. Likewise
    if it is `tilted`, and then each image has a level of its own.
    """
    found = np.zeros(len(parts), bool)
    orders = np.arange(len(parts)), np.argsort(angles % (2 * np.pi), kind="stable")
    order = min(orders, key=lambda each: np.median(abs(np.diff(parts[each], axis=0)).sum(axis=(1, 2))))
    parts = parts[order]
    sides, whole_steps = parts[..., [0, -1]].mean(axis=1), abs(np.diff(parts.mean(axis=(1, 2))))
    if tilted:
        parts -= np.percentile(parts, 10, axis=(1, 2), keepdims=True)
    sums, thickest = parts.mean(axis=(1, 2)), float(np.median(parts.max(axis=(1, 2))))
    contrast = thickest - float(np.median(parts.min(axis=(1, 2))))
    excess = sums - np.median(sums)
    scatter = float(np.median(abs(excess)))
    odd = excess > max(_ODD * scatter, 0.02 * contrast)
    if not odd.any():
        return found
    steps, clearest_sides = abs(np.diff(sums)), sides[~odd].min(axis=0)
    for first, end in np.flatnonzero(np.diff(odd, prepend=False, append=False)).reshape(-1, 2):
        run, peak, share = parts[first:end], excess[first:end].max(), (end - first) / len(parts)
        covered = (run > thickest + min(_OPAQUE, contrast)).mean(axis=(1, 2)).max()
        sudden = np.minimum(steps, whole_steps)[max(first - 1, 0) : end].max() > max(peak / 2, 10 * np.median(steps))
        slow = on_a_circle and not tilted and peak > _FOREIGN * scatter and share <= _LONGEST
        # A plate that is wider than the detector uncovers the sides as it turns edge-on. A post uncovers nothing.
        uncovers = (sides[first:end] < clearest_sides - max(scatter, 0.02 * peak)).any()
        # An object that turns only piles up what it had, so that its sum hardly grows.
        is_added = peak > np.maximum(run - thickest, 0).mean(axis=(1, 2)).max() / 2
        is_opaque = covered >= share / 2 and (sudden or slow)
        # A fainter shadow shows by coming and going within one step.
        borders = steps[[each - 1 for each in (first, end) if 0 < each < len(parts)]]
        is_switched = borders.min() > max(peak / 2, 20 * np.median(steps), 0.1 * thickest) and share <= _LONGEST
        if is_added and not uncovers and (is_opaque or (is_switched and on_a_circle and not tilted)):
            found[order[first:end]] = True
    return found
