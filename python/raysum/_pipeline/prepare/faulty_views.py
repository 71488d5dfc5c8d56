"""Views that are blank, or in which something else than the object blocks the beam.

A plate seen edge-on is dark too, and an object may leave the detector. So a view is only suspect if it changes the sum
over the detector, which a turning object keeps or changes smoothly. Each test returns a mask of the faulty views.

`means` holds line integrals that are averaged over runs of columns, as (views, rows, runs).
"""

import numpy as np

from ..._arrays import Array, Indices, Mask, Reals
from ..._arrays.noise import noise
from ...io._inspection.appearance import spaced

#: A view is dark if the line integral of its brightest part lies this far above that of the next darkest view.
_DARKER = 1.5
#: A view is dark too if that line integral lies this far above that of the clearest views.
_BLACK = 6
#: A view without the object has a mean line integral below this.
_NOTHING = 0.02
#: An opaque shadow adds this line integral to the object's thickest part, or doubles that part.
_OPAQUE = 1.5
#: A faint shadow adds at least this share of the object's thickest part to the mean of a view.
_FAINTEST = 0.1
#: A sudden shadow covers the views whose sums exceed the median by this many median deviations.
_ODD = 5
#: A passing shadow reaches at least this many median deviations.
_FOREIGN = 10
#: A faint shadow that comes and goes suddenly lasts for at most this share of the views.
_LONGEST = 0.25
#: A faint and an opaque shadow pass within this many degrees. What takes longer is part of the object, near the axis.
_FAINT_PASSAGE, _OPAQUE_PASSAGE = 30, 45
#: A passing shadow is compared with the views that span this many degrees around it.
_SURROUNDINGS = 120
#: Views that lie more degrees apart than this do not show the shape of a passing shadow.
_COARSEST = 5
#: From 3 to 18 degrees beyond a shadow, the sum falls by at most a fifth.
_BEYOND, _FALL = (3, 18), 0.2


def unwritten(raw: Array) -> Mask:
    """The views that hold one value, rows of zeros or NaN where the others have noise. `raw` is as stored."""
    finite = np.isfinite(raw)
    lost = finite.mean(axis=(1, 2)) < min(0.9, finite.mean(axis=(1, 2)).max() - 0.1)
    varying = ((raw[..., 1:] != raw[..., :-1]) & finite[..., 1:]).mean(axis=2) if raw.shape[2] > 1 else 0 * raw[..., 0]
    still = varying == 0
    suspect = still & (still.all(axis=1, keepdims=True) | (raw[..., 0] == 0))
    for row in np.flatnonzero(suspect.any(axis=0) & ~still.all(axis=0)):
        if np.percentile(varying[~still[:, row], row], 10) > 0.8:
            lost |= suspect[:, row]
    return np.asarray(lost)


def dark(means: Reals) -> Mask:
    """The views of a scan of counts that the beam reaches nowhere, or the few that show nothing but the beam."""
    clearest = np.percentile(means.reshape(len(means), -1), 5, axis=1)
    ordered = np.sort(clearest)
    usual = ordered[min(len(ordered) // 20, 3)]
    # The path through a slab grows with the tilt too, but by steps that are smaller than all that went before.
    gaps = np.flatnonzero((np.diff(ordered) > _DARKER) & (np.diff(ordered) > ordered[:-1] - usual))
    gaps = gaps[ordered[gaps] >= usual]
    found = clearest > (min(ordered[gaps[0]], usual + _BLACK) if len(gaps) else usual + _BLACK)
    sums = means.mean(axis=(1, 2))
    if found.mean() > 0.5 and np.median(clearest[found]) < _BLACK and means[~found].clip(0).mean() < _NOTHING:
        return np.asarray(~found)  # These few are saturated, or missed a dense object that is wider than the detector.
    # A dense plate may cover the whole detector in some views, but they do not hold more than the others.
    return np.asarray(found & (sums > np.percentile(sums[~found], 90) + _DARKER / 2))


def empty(means: Reals) -> Mask:
    """The views that show no object, if none of the others comes near to that."""
    structure, sums = means.std(axis=2).mean(axis=1), means.mean(axis=(1, 2))
    faint = np.flatnonzero(structure < 0.25 * np.percentile(structure, 90))
    plain = structure < 0.05 * np.median(structure)
    plain[faint] |= structure[faint] <= np.array([2 * noise(means[view]) for view in faint])
    if plain.all() or not plain.any():
        return np.zeros(len(means), bool)
    low, usual, high = np.percentile(sums[~plain], [0, 50, 100])
    if not low > usual / 2 > 0:
        return np.zeros(len(means), bool)
    # A wide plate is plain too when it faces the beam, but it is neither as clear as air nor darker than ever.
    clear, black = plain & (sums < 0.05 * usual), plain & (sums > high + usual)
    return np.asarray(black | (clear & ~np.any(plain & ~clear & (sums < low))))


def shadowed(means: Reals, angles: Reals, air: Reals | None, *, on_a_circle: bool, lacks_air: bool) -> Mask:
    """The runs of views in which something from outside, such as a post, covers a part.

    Unless the scan is `on_a_circle`, the object itself comes and goes, and only a sudden, opaque shadow counts.
    Likewise if it `lacks_air`, and then each image has a level of its own. `air` is the line integral beside the
    object in each view, where that shows a beam that changes.
    """
    orders = np.arange(len(means)), np.argsort(angles % (2 * np.pi), kind="stable")
    order = min(orders, key=lambda each: np.median(abs(np.diff(means[each], axis=0)).sum(axis=(1, 2))))
    degrees, is_steady = np.degrees(np.unwrap(angles[order])), on_a_circle and not lacks_air

    def shadows(ordered: Reals) -> Mask:
        views = _ShadowSearch(ordered, degrees, lacks_air)
        return views.sudden(also_faint=is_steady) | (views.passing() if is_steady else False)

    found = shadows(means[order])
    if air is not None:
        # Views in a dimmer beam are sound. A wide post dims the air too, but comes in from one side.
        levelled = (means - air[:, None, None])[order]
        sums, dimming = levelled.mean(axis=(1, 2)), air[order] - np.median(air)
        for run in runs_of(found):
            found[run] = (sums[run] - np.median(sums)).max() > _FAINTEST * dimming[run].max()
        found |= shadows(levelled)
    return found[np.argsort(order)]


def runs_of(chosen: Mask) -> list[Indices]:
    """The indices of each run of True."""
    return [np.arange(*ends) for ends in np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)]


class _ShadowSearch:
    """Finds shadows in views that are sorted, by time or by angle, so that neighbours are most alike."""

    def __init__(self, means: Reals, degrees: Reals, lacks_air: bool) -> None:
        self._step = max(float(np.median(abs(np.diff(degrees)))), 180 / len(degrees) / 8)
        arc = np.ptp(degrees) + self._step
        self._is_closed = arc > 90 and abs(arc - 180 * round(arc / 180)) <= 2 * _COARSEST
        self._sides, whole_sums = means[..., [0, -1]].mean(axis=1), means.mean(axis=(1, 2))
        self._means = means = means - np.percentile(means, 10, axis=(1, 2), keepdims=True) if lacks_air else means
        self._sums = means.mean(axis=(1, 2))
        self._steps = np.minimum(abs(np.diff(self._sums)), abs(np.diff(whole_sums)))
        self._thickest = float(np.median(means.max(axis=(1, 2))))
        self._contrast = self._thickest - float(np.median(means.min(axis=(1, 2))))

    def sudden(self, *, also_faint: bool) -> Mask:
        """Shadows that set in within one step."""
        excess, steps, found = self._sums - np.median(self._sums), self._steps, np.zeros(len(self._sums), bool)
        odd = excess > max(_ODD * np.median(abs(excess)), 0.02 * self._contrast)
        for run in runs_of(odd):
            peak, first, last = excess[run].max(), run[0], run[-1]
            is_sudden = steps[max(first - 1, 0) : last + 1].max() > max(peak / 2, 10 * np.median(steps))
            # A fainter shadow shows by both coming and going within one step.
            borders = steps[[each for each in (first - 1, last) if 0 <= each < len(steps)]]
            is_switched = borders.min() > max(peak / 2, 20 * np.median(steps), _FAINTEST * self._thickest)
            is_brief = len(run) <= _LONGEST * len(odd)
            if (is_sudden and self._is_opaque(run)) or (also_faint and is_switched and is_brief):
                found[run] = self._is_foreign(run, peak, odd)
        return found

    def passing(self) -> Mask:
        """Shadows that sweep over the detector much faster than a part of the object does."""
        sums, found = self._sums, np.zeros(len(self._sums), bool)
        if self._step > _COARSEST:
            return found
        reach, places = round(_SURROUNDINGS / 2 / self._step), spaced(len(sums), 180)
        usual = [np.median(self._sums_at(np.arange(k - reach, k + reach + 1))) for k in places]
        excess = sums - np.interp(np.arange(len(sums)), places, usual)
        scatter = float(np.median(abs(excess)))
        odd = excess > max(3 * scatter, 0.01 * self._contrast)
        runs = runs_of(odd)
        if self._is_closed and len(runs) > 1 and odd[0] and odd[-1]:
            runs[0] = np.concatenate([runs.pop(), runs[0]])
        for whole in runs:
            peak = excess[whole].max()
            # The object's own sum may rise a little beside the shadow.
            first, last = np.flatnonzero(excess[whole] >= _FAINTEST * peak)[[0, -1]]
            run = whole[first : last + 1]
            is_brief = len(run) * self._step <= (_OPAQUE_PASSAGE if self._is_opaque(run) else _FAINT_PASSAGE)
            stands_out = peak > max(_FOREIGN * scatter, _FAINTEST * self._thickest, _NOTHING)
            if is_brief and stands_out:
                found[run] = self._is_foreign(run, peak, odd)
        # The rim of a shadow shows in its steep steps.
        steep, views = max(10 * np.median(self._steps), 0.02 * self._contrast), np.arange(len(sums))
        for way in (1, -1):
            goes_on = sums - self._sums_at(views + way) > steep
            for _ in range(reach // 4):
                found |= goes_on & found.take(views - way, mode="wrap" if self._is_closed else "clip")
        return found

    def _sums_at(self, views: Indices) -> Reals:
        """The sums of these views, whose indices may lie beyond the ends of the scan."""
        return np.asarray(self._sums.take(views, mode="wrap" if self._is_closed else "clip"))

    def _is_opaque(self, run: Indices) -> bool:
        """Whether the run is far darker than the object, on a share of the detector that grows with its length."""
        covered = (self._means[run] > self._thickest + min(_OPAQUE, self._contrast)).mean(axis=(1, 2)).max()
        return bool(covered >= len(run) / len(self._means) / 2)

    def _is_foreign(self, run: Indices, peak: float, odd: Mask) -> bool:
        """Whether the object itself cannot have caused the run. `peak` is the most that it adds to the usual sum."""
        # A plate that is wider than the detector uncovers the sides as it turns edge-on. A post uncovers nothing.
        margin = max(np.median(abs(self._sums - np.median(self._sums))), 0.02 * peak, noise(self._sides.T))
        uncovers = (self._sides[run] < self._sides[~odd].min(axis=0) - margin).any()
        # An object that turns only piles up what it had, so that its sum hardly grows.
        piled_up = np.maximum(self._means[run] - self._thickest, 0).mean(axis=(1, 2)).max()
        # A wide plate darkens as 1 / cos, so its sum goes on falling on both sides of the run.
        feet, ways = np.array([run[0] - 1, run[-1] + 1]), np.array([-1, 1])
        near, far = (self._sums_at(feet + ways * round(degrees / self._step)) for degrees in _BEYOND)
        falls = (near - far).mean() > _FALL * abs(np.median(self._sums))
        return bool(peak > piled_up / 2 and not uncovers and not falls)
