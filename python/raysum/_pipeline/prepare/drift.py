"""Measuring a beam that was not the same in the views as in the flats.

Here `flats` and `views` are counts above the dark, as (images, rows, runs of columns).
"""

import numpy as np

from ..._arrays import Array, Indices, Mask, Reals
from ..._arrays.noise import blocks, noise
from ...io._inspection.air import bright_air, level_stretch

#: Air is corrected if its line integral exceeds the first, or the second as a share of the object's contrast.
_LEAST_DRIFT, _LEAST_DRIFT_SHARE = 0.02, 0.05
#: A stretch of columns that slopes by more than this share of the contrast holds the object in some views.
_STEEPEST = 0.02
#: Flats saw the object if they leave under this share of the structure that other flats leave in their nearest views.
_FAINTER = 0.3


def _positive(flats: Reals, views: Reals) -> tuple[Reals, Reals]:
    least = 1e-6 * abs(np.nan_to_num(flats)).max()
    return np.maximum(np.nan_to_num(flats), least), np.maximum(np.nan_to_num(views), least)


def infer_views_before(flats: Reals, views: Reals) -> Indices | None:
    """For flats whose files do not tell it: the number of views before each, if the views bear that out.

    Flats that change once or twice may be from before, halfway through and after the scan. That is accepted if
    interpolating them so makes the views at least twice as steady.
    """
    if len(flats) < 2:
        return None
    flats, views = _positive(flats, views)
    changes = np.median(abs(np.diff(np.log(flats), axis=0)), axis=(1, 2))
    starts = np.flatnonzero(changes > (4 * changes.min() if len(flats) > 3 else 0)) + 1
    if not 1 <= len(starts) <= 2:
        return None
    beams = np.array([np.median(each, axis=0) for each in np.split(flats, starts)])
    times = np.linspace(0, len(views), len(beams)).round().astype(np.int64)
    shares = np.transpose([np.interp(np.arange(len(views)), times - 0.5, each) for each in np.eye(len(beams))])

    def unsteadiness(values: Reals) -> float:
        """The scatter over the views of what a turning object changes least: the mean, and the two sides."""
        steady = np.stack([values.mean(axis=2), values[..., 0], values[..., -1]]).mean(axis=2)
        return float(np.median(abs(steady - np.median(steady, axis=1, keepdims=True)), axis=1).sum())

    if 2 * unsteadiness(np.log(views / np.tensordot(shares, beams, 1))) >= unsteadiness(np.log(views)):
        return None
    return times[np.searchsorted(starts, np.arange(len(flats)), "right")]


def saw_the_object(flats: Reals, views: Reals, before: Indices) -> Mask:
    """Which flats look like the views next to them, because the object had stayed in the beam.

    `before` is the number of views before each flat. Flats with the same number are a set, and are judged together.
    """
    flats, views = _positive(flats, views)
    times, sets = np.unique(before, return_inverse=True)
    structure = np.zeros(len(times))
    for k, time in enumerate(times):
        nearest = np.argsort(abs(np.arange(len(views)) + 0.5 - time), kind="stable")[:3]
        structure[k] = np.median(np.log(views[nearest] / flats[sets == k].mean(axis=0)).std(axis=2).mean(axis=1))
    # The views of an aborted scan look like no flat, so only the dimmer sets are suspect.
    levels = np.array([flats[sets == k].mean() for k in range(len(times))])
    return np.asarray(structure < _FAINTER * structure[levels.argmax()])[sets]


def all_flats_match_the_air(flats: Reals, views: Reals, sound: Mask) -> bool:
    """Whether the mean of all flats is the air beside the object, and that of the `sound` ones is plainly not."""
    flats, views = _positive(flats, views)
    ratios = np.log(flats / flats[sound].mean(axis=0))
    if ratios.std(axis=(1, 2)).max() > max(_LEAST_DRIFT, 2 * noise(ratios)):
        return False  # They differ by more than their levels.
    air = bright_air(views / flats.mean(axis=0))
    return air is not None and abs(air.level - 1) < _LEAST_DRIFT < abs(np.log(flats.mean() / flats[sound].mean())) / 4


def air_in_views(values: Array) -> Reals | None:
    """The line integral of air in each of (views, rows, cols). None if it is about 0, or if no air is proven.

    A level stretch that is always darker than the flats may be a wide tube or a cell of liquid. So it counts as air
    only if it is as bright as the flats in some views.
    """
    means, profiles, cols = blocks(values), values.mean(axis=0, dtype=np.float64), values.shape[2]
    contrast = float(np.median(np.ptp(means, axis=(1, 2))))
    clearest = float(np.percentile(blocks(profiles), 1))
    sides = [
        (way, values[:, row, ::way][:, : stretch.columns].mean(axis=1, dtype=np.float64), stretch.columns)
        for row, profile in enumerate(profiles)
        for way in (1, -1)
        if (stretch := level_stretch(profile[::way], clearest, contrast, _STEEPEST))
    ]
    pixels = sum(columns for *_, columns in sides)
    scatter = noise(values[:: max(len(values) // 16, 1)])
    if not sides or contrast <= 10 * scatter / max(cols // 32, 1) ** 0.5:
        return None
    # A shadow may lie on one side, so the brighter side counts.
    ways = {way for way, *_ in sides}
    air = np.min([np.median([levels for each, levels, _ in sides if each == way], axis=0) for way in ways], axis=0)
    sums = means.mean(axis=(1, 2))
    # What is left must be an object that stays in view, and not the difference between the parts of a larger one.
    if np.ptp(sums - air) > np.median(sums - air):
        return None
    # Changes from view to view are kept only if they exceed the noise, and make the object's sum steadier.
    if air.std() < 3 * scatter / pixels**0.5 or (sums - air).std() >= sums.std():
        air = np.full(len(air), np.median(air))
    least = min(_LEAST_DRIFT, _LEAST_DRIFT_SHARE * contrast)
    return air if air.min() <= least < abs(air).max() else None
