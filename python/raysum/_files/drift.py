"""A beam that was brighter or dimmer in the views than in the flats, as the air beside the object shows it."""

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
        (values[:, row, ::way][:, : stretch.columns], stretch)
        for row, profile in enumerate(profiles)
        for way in (1, -1)
        if (stretch := _air_stretch(profile[::way], clearest, contrast))
    ]
    pixels = sum(stretch.columns for _, stretch in sides)
    scatter = noise(values[:: max(len(values) // 16, 1)])
    if not sides or contrast <= 10 * scatter / max(cols // 32, 1) ** 0.5:
        return None
    air = np.median([side.mean(axis=1, dtype=np.float64) for side, _ in sides], axis=0)
    sums = parts.mean(axis=(1, 2))
    # What is left must be an object that stays in view, and not the difference between the parts of a larger one.
    if np.ptp(sums - air) > np.median(sums - air):
        return None
    if air.std() < 3 * scatter / pixels**0.5 or (sums - air).std() >= sums.std():
        air = np.full(len(air), np.median(air))
    # A level stretch above 0 may also be the inside of a wide object, which only its slope tells from air.
    least, lowest = min(_LEAST, _LEAST_SHARE * contrast), float(air.min())
    slope, error = _slope(profiles, [stretch for _, stretch in sides], contrast)
    if lowest > least and (slope > _WIDE_OBJECT * lowest + 2 * error or error > 5 * _WIDE_OBJECT * lowest):
        air -= lowest
    elif slope < -4 * error:
        air -= max(air.mean() - clearest, 0)
    return air if abs(air).max() > least else None
