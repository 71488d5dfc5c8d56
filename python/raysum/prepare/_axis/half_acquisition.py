"""How sure the axis of a half acquisition is, whose two sides share only a few columns.

Those hold little detail, and noise that happens to be even would pass for some. So each harmonic is expanded in sine
waves across the overlap, and a wave counts only as far as its neighbours show that it exceeds the noise. About the
right axis, the waves of one parity hold nothing else.
"""

import numpy as np

from ..._arrays import Array

#: The columns within this distance of a guess are tried.
_REACH = 1.5
_OFFSETS = np.linspace(-_REACH, _REACH, 61)
#: The weights come from the same noisy data, which overrates the likelihood. This is fitted so that spreads come true.
_EVIDENCE = 0.4
#: The usual tilt of the air's level across the detector, as a share of the values' range.
_AIR_TILT = 0.3
#: The median power of complex noise is about this share of its mean, ln 2.
_MEDIAN_POWER = 0.7


def _running_mean(power: Array, axis: int) -> Array:
    """The mean of each value and its two neighbours along an axis."""
    index = np.arange(power.shape[axis])
    near = abs(index - index[:, None]) <= 1
    return np.moveaxis(np.tensordot(near / near.sum(axis=1, keepdims=True), power, (1, axis)), 0, axis)


def _cost(harmonics: Array, column: float, noise: float) -> Array:
    """Minus the log likelihood of the columns that lie `_OFFSETS` from this one.

    It is the sum of power max(1 - 1.5 noise / signal, 0) / noise over the waves that should vanish.
    """
    cols = harmonics.shape[2]
    half = min(column, cols - 1 - column) + 1 - _REACH
    columns = np.arange(max(int(column - half - _REACH), 0), min(int(column + half + _REACH) + 2, cols))
    waves = np.arange(1, int(half) + 1)
    place = np.clip((columns[:, None] - column - _OFFSETS[:, None, None]) / (2 * half) + 0.5, 0, 1)
    basis = np.sin(np.pi * waves * place) / np.sqrt(half)  # (offsets, columns, waves)
    power = (abs(harmonics[:, None, :, columns] @ basis) ** 2).mean(axis=2) / 2  # (harmonics, offsets, waves)
    should_vanish = (np.arange(len(harmonics))[:, None] + waves) % 2 == 0
    middle, cost = len(_OFFSETS) // 2, np.zeros(len(_OFFSETS))
    for _ in range(2):  # The noise is measured about the best offset so far.
        # Flicker is noise in the longest waves. In the mean view, so are stripes and the air's tilt.
        residue = np.where(should_vanish, power[:, middle], np.nan)
        noises = np.tile(np.maximum(np.nanmedian(residue[1:], axis=0) / _MEDIAN_POWER, noise), (len(harmonics), 1))
        noises[0] = max(2 * np.nanmean(residue[0, 2:]), noise) + (_AIR_TILT / cols * columns @ basis[middle]) ** 2
        signal = _running_mean(power.mean(axis=1), 1)
        signal[1:] = _running_mean(signal[1:], 0)
        weights = should_vanish * np.maximum(1 - 1.5 * noises / (signal + 1e-30), 0) / (noises + 1e-12)
        cost = _EVIDENCE * harmonics.shape[1] * np.einsum("kow,kw->o", power, weights)
        middle = int(cost.argmin())
    return cost


def spread(harmonics: Array, mirror: float, noise: float) -> float:
    """The standard deviation of `mirror` that the noise bears out.

    `harmonics` are those of a parallel beam, and `noise` is the variance of their real parts.
    """
    if min(mirror / 2, harmonics.shape[2] - 1 - mirror / 2) < _REACH + 3:
        return 0.0
    cost = _cost(harmonics, mirror / 2, noise)
    likelihood = np.exp(cost.min() - cost)
    offset = np.average(_OFFSETS, weights=likelihood)
    # This estimate is the cruder one, so only a third of its distance from `mirror` counts.
    return 2 * float(np.sqrt(np.average((_OFFSETS - offset) ** 2, weights=likelihood) + (offset / 3) ** 2))
