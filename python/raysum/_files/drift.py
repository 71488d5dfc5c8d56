"""A beam that was not the same in the views as in the flats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io._air import Reals, Stretch, blocks, level_stretch, noise

#: Less is left alone: a line integral, and a share of the object's contrast.
_LEAST, _LEAST_SHARE = 0.02, 0.05
#: Over half the width, the chords of a cylinder six times as wide as the detector fall by this share.
_WIDE_OBJECT = 0.03
#: A stretch that slopes by more than this share of the contrast holds the object in some views.
_STEEPEST = 0.02


def flats_in_time(flats: Reals, views: Reals) -> NDArray[np.int64] | None:
    """For flats whose files do not tell it: the number of views before each, if the views bear that out.

    Flats that change once or twice may be from before, halfway through and after the scan. Both arrays are counts above
    the dark, as (frames, rows, runs of columns).
    """
    if len(flats) < 2:
        return None
    flats, views = (np.maximum(np.nan_to_num(each), 1e-6 * abs(np.nan_to_num(flats)).max()) for each in (flats, views))
    changes = np.median(abs(np.diff(np.log(flats), axis=0)), axis=(1, 2))
    starts = np.flatnonzero(changes > (4 * changes.min() if len(flats) > 3 else 0)) + 1
    if not 1 <= len(starts) <= 2:
        return None
    beams = np.array([np.median(each, axis=0) for each in np.split(flats, starts)])
    times = np.linspace(0, len(views), len(beams)).round().astype(np.int64)
    shares = np.transpose([np.interp(np.arange(len(views)), times - 0.5, each) for each in np.eye(len(beams))])

    def unrest(values: Reals) -> float:
        """Of what a turning object changes least: the sum, and the sides."""
        steady = np.stack([values.mean(axis=2), values[..., 0], values[..., -1]]).mean(axis=2)
        return float(np.median(abs(steady - np.median(steady, axis=1, keepdims=True)), axis=1).sum())

    if 2 * unrest(np.log(views / np.tensordot(shares, beams, 1))) >= unrest(np.log(views)):
        return None
    return times[np.searchsorted(starts, np.arange(len(flats)), "right")]


def _air_stretch(profile: Reals, clearest: float, contrast: float) -> Stretch | None:
    """One that darkens outwards is inside a thin tube around the sample, which adds nothing to the volume."""
    loose = level_stretch(profile, clearest, contrast)
    return loose if loose and loose.slope < -3 * loose.error else level_stretch(profile, clearest, contrast, _STEEPEST)


def _slope(profiles: Reals, stretches: list[Stretch], contrast: float) -> tuple[float, float]:
    """Over half the width, and its error. All sides that are as clear count, since noise has chosen the stretches."""
    third = int(np.median([stretch.columns for stretch in stretches])) // 3
    sides = np.concatenate([profiles, profiles[:, ::-1]])[:, : 3 * third].reshape(-1, 3, third).mean(axis=2)
    clear = sides[sides[:, 1] <= max(sides[:, 1].min(), *(stretch.level for stretch in stretches)) + 0.05 * contrast]
    span = 4 * third / profiles.shape[1]
    error = noise(profiles) * (2 / third / len(clear)) ** 0.5
    return float(np.median(clear[:, 2] - clear[:, 0])) / span, error / span


def air_in_views(values: NDArray[Any]) -> Reals | None:
    """The line integral of air in each of (views, rows, cols). None if it is about 0, or if not all views show air."""
    parts, profiles, cols = blocks(values), values.mean(axis=0, dtype=np.float64), values.shape[2]
    contrast = float(np.median(np.ptp(parts, axis=(1, 2))))
    clearest = float(np.percentile(blocks(profiles), 1))
    sides = [
        (way, values[:, row, ::way][:, : stretch.columns].mean(axis=1, dtype=np.float64), stretch)
        for row, profile in enumerate(profiles)
        for way in (1, -1)
        if (stretch := _air_stretch(profile[::way], clearest, contrast))
    ]
    pixels = sum(stretch.columns for *_, stretch in sides)
    scatter = noise(values[:: max(len(values) // 16, 1)])
    if not sides or contrast <= 10 * scatter / max(cols // 32, 1) ** 0.5:
        return None
    # A shadow may lie on one side.
    ways = {way for way, *_ in sides}
    air = np.min([np.median([levels for each, levels, _ in sides if each == way], axis=0) for way in ways], axis=0)
    sums = parts.mean(axis=(1, 2))
    # What is left must be an object that stays in view, and not the difference between the parts of a larger one.
    if np.ptp(sums - air) > np.median(sums - air):
        return None
    if air.std() < 3 * scatter / pixels**0.5 or (sums - air).std() >= sums.std():
        air = np.full(len(air), np.median(air))
    # A level stretch above 0 may also be the inside of a wide object, which only its slope tells from air.
    least, lowest = min(_LEAST, _LEAST_SHARE * contrast), float(air.min())
    slope, error = _slope(profiles, [stretch for *_, stretch in sides], contrast)
    if lowest > least and (slope > _WIDE_OBJECT * lowest + 2 * error or error > 5 * _WIDE_OBJECT * lowest):
        air -= lowest
    elif slope < -4 * error:
        air -= max(air.mean() - clearest, 0)
    return air if abs(air).max() > least else None
