"""The axis from the symmetry of a mean view, for objects with too little detail to match, such as plain cylinders."""

import numpy as np

from .._binning import binned
from . import matching as matching
from .arc import leverage
from .matching import MOST_RIVAL, Array, Match

_GROUPS = 32
#: A misfit that only noise leaves, in the mean of many views.
EXACTLY_EVEN = 1e-3
#: Changes under this share of the mean view's variance may be only a rough surface, such as the steps of voxels.
_ROUGHNESS = 0.003
_STEEPEST_AIR = 1.5  # across the detector, as a share of the values' range


def _changes(sinograms: Array, angles: Array) -> Array:
    """How groups of neighbouring views differ from the mean view, besides their levels."""
    groups = np.array_split(np.argsort(angles), min(len(angles), _GROUPS))
    means = np.array([sinograms[group].mean(axis=0) for group in groups])
    changes = means - means.mean(axis=0)
    return np.asarray(changes - changes.mean(axis=2, keepdims=True))


def is_plain(sinograms: Array, angles: Array) -> bool:
    """Whether the views change in hardly more than one way, as those of a cylinder do, which only shift."""
    changes = _changes(sinograms, angles)
    if np.mean(changes**2) < _ROUGHNESS * sinograms.mean(axis=0).var(axis=1).mean():
        return True
    width = max(changes.shape[2] // 32, 2)
    coarse = binned(changes, (1, width)).reshape(len(changes), -1)
    powers = np.linalg.svd(coarse, compute_uv=False) ** 2 / coarse.size
    noise = (np.median(abs(np.diff(changes))) / 0.6745) ** 2 / 2 / width
    return bool(powers[1:].sum() <= 1.3 * noise + 0.08 * powers[0] + 1e-12)


def is_still(sinograms: Array, angles: Array) -> bool:
    """Whether the views differ only by noise and by their levels."""
    changes = _changes(sinograms, angles)
    # Specks that jump between views pass for noise, but their mean is fainter than they are.
    if np.mean(changes**2) > sinograms.mean(axis=0).var(axis=1).mean() / 2:
        return False
    noise = np.mean(np.diff(changes) ** 2) / 2
    widths = 4, max(changes.shape[2] // 16, 4)  # The variance of noise falls with the width over which it is averaged.
    return all(np.mean(binned(changes, (1, width)) ** 2) <= 1.4 * noise / width + 1e-12 for width in widths)


def stays_in_place(sinograms: Array, angles: Array) -> bool:
    """Whether the views differ only as those of a rough cylinder do that lies within half a pixel of the axis."""
    changes, mean = _changes(sinograms, angles), sinograms.mean(axis=0)
    slopes = np.gradient(mean, axis=1)
    shifts = np.tensordot(changes, slopes) / np.sum(slopes**2)
    return bool(np.mean(changes**2) < _ROUGHNESS * mean.var(axis=1).mean() and shifts.std() < leverage(angles) / 2)


def _misfit(profiles: Array, mirror: float, degree: int, scale: float | None = None) -> float:
    """The mean square of what differs from the mirror image, besides a polynomial, over `scale` or the variance."""
    columns = np.arange(profiles.shape[1])
    shared = columns[(mirror - columns >= 0) & (mirror - columns <= columns[-1])]
    if len(shared) < 8:
        return np.inf
    differences = np.array([line[shared] - np.interp(mirror - shared, columns, line) for line in profiles])
    terms = np.vander(shared - mirror / 2, degree + 1)
    left = differences.T - terms @ np.linalg.lstsq(terms, differences.T, rcond=None)[0]
    return float((np.mean(left**2) + 1e-12) / ((scale or profiles[:, shared].var(axis=1).mean()) + 1e-12))


def summit(profiles: Array, rough: float | None, most_misfit: float = 0.05) -> float | None:
    """Twice the column about which the values themselves are even, if they are, and `rough` is no better.

    Matching allows for air that is tilted. But a tilt can stand in for any shift of a smooth summit, so matching goes
    astray on a cylinder whose edges are out of view. `most_misfit` is a share of the values' variance.
    """
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    differing, length = matching.differences(centred, centred)
    whole = int(np.where(length >= max(profiles.shape[1] / 8, 8), differing, np.inf).argmin())
    mirror = float(min(whole + np.linspace(-1, 1, 21), key=lambda each: _misfit(profiles, each, 0)))
    if _misfit(profiles, mirror, 0) > most_misfit:
        return None
    if rough is not None and (
        abs(rough - mirror) < 0.5 or _misfit(profiles, mirror, 1) > 4 * _misfit(profiles, rough, 1)
    ):
        return None
    return mirror


def favours(profiles: Array, mirror: float, other: float) -> bool:
    """Whether these profiles, of data that range over about 1, side with `mirror` against `other`.

    They do if they are clearly more even about it, with tilted air and without, or if they are flat about both.
    """
    here, there, tilted_here, tilted_there = (_misfit(profiles, at, k, 1) for k in (0, 1) for at in (mirror, other))
    return (here < 0.7 * there and tilted_here < tilted_there) or here < min(1e-4, 3 * there)


def needs_no_tilt_elsewhere(profiles: Array, mirror: float) -> bool:
    """Whether `mirror` fits only if the air is tilted, although one at the thickest part fits as well without that."""
    cols = profiles.shape[1]
    level, tilted = (_misfit(profiles, mirror, degree, 1) for degree in (0, 1))
    if not level > 2 * tilted:
        return False
    width = max(cols // 16, 3)
    top = 2 * int(np.convolve(profiles.mean(axis=0), np.ones(width), "valid").argmax()) + width - 1
    others = [each for each in top + np.linspace(-4, 4, 81) * width if 7 <= each <= 2 * cols - 9]
    other = min(others, key=lambda each: _misfit(profiles, each, 0, 1), default=mirror)
    return abs(other - mirror) > 2 and _misfit(profiles, other, 0, 1) < 1.5 * tilted


def speaks_against(profiles: Array, match: Match) -> bool:
    """Whether these profiles, which should be even about the axis and range over about 1, cast doubt on `match`."""
    cols = profiles.shape[1]
    shared = matching.overlap(profiles, profiles, int(np.clip(round(match.mirror), 1, 2 * cols - 3)))[0].mean(axis=0)
    if len(shared) >= 8:
        (slope, _), scatter = np.polyfit(np.arange(len(shared)), shared, 1), np.median(abs(np.diff(shared, 2)))
        if abs(slope) > _STEEPEST_AIR / cols + 10 * scatter / len(shared):
            return True
    exact, near = summit(profiles, match.mirror, EXACTLY_EVEN), summit(profiles, match.mirror)
    if exact is not None and abs(exact - match.mirror) > 2:
        return True
    return near is not None and abs(near - match.mirror) > max(cols / 12, 6) and match.rival > MOST_RIVAL / 2
