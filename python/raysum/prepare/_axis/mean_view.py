"""The axis from the symmetry of a mean view, for objects with too little detail to match, such as plain cylinders."""

import functools

import numpy as np

from ..._arrays import Array
from ..._arrays.noise import median_difference, noise_variance
from .._binning import binned
from . import matching
from .centres_of_mass import blur_per_pixel
from .matching import MOST_RIVAL, Match

#: The views are averaged in this many groups of neighbours.
_GROUPS = 32
#: Misfits, as shares of the values' variance. Only noise leaves the first, in the mean of many views.
EXACTLY_EVEN, ROUGHLY_EVEN = 1e-3, 0.05
#: Changes under this share of the mean view's variance may be only a rough surface, such as the steps of voxels.
_ROUGHNESS = 0.003
#: Air tilts by no more than this across the detector, as a share of the values' range.
_STEEPEST_AIR = 1.5
#: Fewer shared columns than these tell nothing.
_FEWEST_SHARED = 8


def _contrast(sinograms: Array) -> float:
    """The variance of the mean view along its rows."""
    return float(sinograms.mean(axis=0).var(axis=1).mean())


def _changes(sinograms: Array, angles: Array) -> Array:
    """How groups of neighbouring views differ from the mean view, besides their levels."""
    groups = np.array_split(np.argsort(angles), min(len(angles), _GROUPS))
    means = np.array([sinograms[group].mean(axis=0) for group in groups])
    changes = means - means.mean(axis=0)
    return np.asarray(changes - changes.mean(axis=2, keepdims=True))


def is_plain(sinograms: Array, angles: Array) -> bool:
    """Whether the views change in hardly more than one way, as those of a cylinder do, which only shift."""
    changes = _changes(sinograms, angles)
    if np.mean(changes**2) < _ROUGHNESS * _contrast(sinograms):
        return True
    width = max(changes.shape[2] // 32, 2)
    coarse = binned(changes, (1, width)).reshape(len(changes), -1)
    powers = np.linalg.svd(coarse, compute_uv=False) ** 2 / coarse.size
    noise = noise_variance(changes, 1) / width
    # All singular vectors but the first must hold no more than the noise, and a small share of the first.
    return bool(powers[1:].sum() <= 1.3 * noise + 0.08 * powers[0] + 1e-12)


def is_still(sinograms: Array, angles: Array) -> bool:
    """Whether the views differ only by noise and by their levels."""
    changes = _changes(sinograms, angles)
    # Specks that jump between views pass for noise, but their mean is fainter than they are.
    if np.mean(changes**2) > _contrast(sinograms) / 2:
        return False
    noise = np.mean(np.diff(changes) ** 2) / 2
    widths = 4, max(changes.shape[2] // 16, 4)  # The variance of noise falls with the width over which it is averaged.
    return all(np.mean(binned(changes, (1, width)) ** 2) <= 1.4 * noise / width + 1e-12 for width in widths)


def stays_in_place(sinograms: Array, angles: Array) -> bool:
    """Whether the views differ only as those of a rough cylinder do that lies within half a pixel of the axis."""
    changes, slopes = _changes(sinograms, angles), np.gradient(sinograms.mean(axis=0), axis=1)
    shifts = np.tensordot(changes, slopes) / np.sum(slopes**2)  # This solves change = shift slope, by least squares.
    return bool(np.mean(changes**2) < _ROUGHNESS * _contrast(sinograms) and shifts.std() < blur_per_pixel(angles) / 2)


def _misfit(profiles: Array, mirror: float, *, tilted: bool = False, relative: bool = False) -> float:
    """The mean of (p[j] - p[mirror - j] - air)^2. The air is a constant, or a straight line if it may be `tilted`.

    If `relative`, it is divided by the variance of the values.
    """
    columns = np.arange(profiles.shape[1])
    shared = columns[(mirror - columns >= 0) & (mirror - columns <= columns[-1])]
    if len(shared) < _FEWEST_SHARED:
        return np.inf
    differences = np.array([line[shared] - np.interp(mirror - shared, columns, line) for line in profiles])
    terms = np.vander(shared - mirror / 2, 2 if tilted else 1)
    residue = differences.T - terms @ np.linalg.lstsq(terms, differences.T, rcond=None)[0]
    scale = profiles[:, shared].var(axis=1).mean() if relative else 1
    return float((np.mean(residue**2) + 1e-12) / (scale + 1e-12))


def summit(profiles: Array, most_misfit: float, *, against: Match | None = None) -> float | None:
    """The mirror about which the values themselves are even. None if they are not, or the match `against` is as good.

    Matching allows for air that is tilted. But a tilt can stand in for any shift of a smooth summit, so matching goes
    astray on a cylinder whose edges are out of view. `most_misfit` is a share of the values' variance.
    """
    misfit = functools.partial(_misfit, profiles, relative=True)
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    differing, length = matching.differences(centred, centred)
    whole = int(np.where(length >= max(profiles.shape[1] / 8, _FEWEST_SHARED), differing, np.inf).argmin())
    mirror = float(min(whole + np.linspace(-1, 1, 21), key=misfit))
    if misfit(mirror) > most_misfit:
        return None
    if against is None:
        return mirror
    is_same = abs(against.mirror - mirror) < 0.5
    return None if is_same or misfit(mirror, tilted=True) > 4 * misfit(against.mirror, tilted=True) else mirror


def favours(profiles: Array, mirror: float, other: float) -> bool:
    """Whether these profiles, of data that range over about 1, side with `mirror` against `other`.

    They do if they are clearly more even about it, with tilted air and without, or if they are flat about both.
    """
    here, there = (_misfit(profiles, each) for each in (mirror, other))
    tilted_here, tilted_there = (_misfit(profiles, each, tilted=True) for each in (mirror, other))
    return (here < 0.7 * there and tilted_here < tilted_there) or here < min(1e-4, 3 * there)


def rests_on_tilted_air(profiles: Array, mirror: float) -> bool:
    """Whether `mirror` fits only if the air is tilted, although one at the thickest part fits as well without that."""
    cols = profiles.shape[1]
    level, tilted = _misfit(profiles, mirror), _misfit(profiles, mirror, tilted=True)
    if not level > 2 * tilted:
        return False
    width = max(cols // 16, 3)
    thickest = 2 * int(np.convolve(profiles.mean(axis=0), np.ones(width), "valid").argmax()) + width - 1
    others = [each for each in thickest + np.linspace(-4, 4, 81) * width if 7 <= each <= 2 * cols - 9]
    other = min(others, key=lambda each: _misfit(profiles, each), default=mirror)
    return abs(other - mirror) > 2 and _misfit(profiles, other) < 1.5 * tilted


def speaks_against(profiles: Array, match: Match) -> bool:
    """Whether these profiles, which should be even about the axis and range over about 1, cast doubt on `match`."""
    cols = profiles.shape[1]
    shared = matching.overlap(profiles, profiles, int(np.clip(round(match.mirror), 1, 2 * cols - 3)))[0].mean(axis=0)
    if len(shared) >= _FEWEST_SHARED:  # An even profile has no slope, other than the air's and the noise's.
        slope = np.polyfit(np.arange(len(shared)), shared, 1)[0]
        if abs(slope) > _STEEPEST_AIR / cols + 10 * median_difference(shared, 2) / len(shared):
            return True
    # An exact summit elsewhere is enough. A rough one must lie far off, and the match must have a rival.
    exact = summit(profiles, EXACTLY_EVEN, against=match)
    if exact is not None and abs(exact - match.mirror) > 2:
        return True
    rough = summit(profiles, ROUGHLY_EVEN, against=match)
    return rough is not None and abs(rough - match.mirror) > max(cols / 12, 6) and match.rival > MOST_RIVAL / 2
