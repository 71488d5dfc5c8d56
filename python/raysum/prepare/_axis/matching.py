"""The column about which two sets of profiles are mirror images.

A `mirror` is twice a column, so that column j is opposite to column ``mirror - j``. Whole ones need no resampling.
"""

from typing import NamedTuple

import numpy as np

from ..._arrays import Array

#: Two sets of lines, each of shape (lines, cols), that would be mirror images about the right column.
Pair = tuple[Array, Array]
#: A better mirror within this many others belongs to the same match.
SAME_PEAK = 12
#: A match whose `rival` exceeds this is in doubt.
MOST_RIVAL = 0.75
#: Noise alone reaches about this score.
_CHANCE_SCORE = 4.5
#: Slopes are compared over 1, 2, 4 and so on up to this many pixels.
_COARSEST_SCALE = 64


class Match(NamedTuple):
    """A mirror, and how sure it is.

    Attributes:
        mirror: Twice the axis column.
        spread: The standard deviation of `mirror`, if it is the right match.
        rival: The score of the next best match, or of chance, as a share of this one's.
    """

    mirror: float
    spread: float
    rival: float = 0.0

    def widened(self, spread: float) -> "Match":
        """This match with at least that spread."""
        return self._replace(spread=max(self.spread, spread))

    def rivalled(self) -> "Match":
        """This match, given that another mirror fits as well."""
        return self._replace(rival=max(self.rival, 1))


def spread_about(best: float, candidates: Array, cost: Array) -> float:
    """The root mean square distance of `candidates` from `best`, where each has the likelihood exp(-cost)."""
    return float(np.sqrt(np.average((candidates - best) ** 2, weights=np.exp(cost.min() - cost))))


class OverlapRule(NamedTuple):
    """A match over n independent values counts n^exponent times, and in full from n = `least` on."""

    exponent: float
    least: int


#: A few lines can match by chance over a short overlap, but many cannot.
FEW_LINES, MANY_LINES = OverlapRule(0.5, 10), OverlapRule(0.15, 4)


def _correlations(a: Array, b: Array, *, centred: bool) -> tuple[Array, Array, Array]:
    """For each mirror: the correlation of a with the mirrored b where they overlap, their power, and that length.

    correlation = 2 sum a[j] b[mirror - j] / sum (a^2 + b^2), and the power is the mean square of a value.
    If `centred`, each line's mean over the overlap is left out.
    """
    cols = a.shape[1]
    size = 1 << (2 * cols - 2).bit_length()
    product = np.fft.irfft((np.fft.rfft(a, size) * np.fft.rfft(b, size)).sum(axis=0), size)[: 2 * cols - 1]

    def over_overlaps(lines: Array) -> Array:
        """For each mirror, the sum over the columns that have an opposite one."""
        running = np.cumsum(lines, axis=-1)
        return np.concatenate([running, running[..., -1:] - running[..., :-1]], axis=-1)

    def dot(x: Array, y: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", x, y), np.float64)

    length, energy = over_overlaps(np.ones(cols)), over_overlaps(dot(a, a) + dot(b, b))
    energy += 1e-5 * energy.max() + 1e-30  # Rounding errors in empty air must not count as a match.
    if centred:
        sums_a, sums_b = over_overlaps(a), over_overlaps(b)
        energy -= (dot(sums_a, sums_a) + dot(sums_b, sums_b)) / length
        product = product - dot(sums_a, sums_b) / length
    return 2 * product / energy, energy / (2 * len(a) * length), length


def differences(a: Array, b: Array) -> Pair:
    """For each mirror: how much a and the mirrored b differ, from 0 to 2, and the length of their overlap."""
    correlation, _, length = _correlations(a, b, centred=True)
    return 1 - correlation, length


def _without_noise(correlation: Array, noise_share: Array, values: Array) -> Array:
    """The correlation that the signal alone would have, and 0 for what chance could give among this many values."""
    # This is the standard deviation by chance. It has a 3 since each product comes twice, and slopes share pixels.
    chance = np.sqrt(3 / values)
    signal = np.clip(np.maximum(1 - noise_share, correlation), 0.3, 1)  # The floor keeps air from matching perfectly.
    return np.asarray(correlation * np.clip(correlation / chance - 3.5, 0, 1) / (signal + chance * (1 - signal)))


def _level_fit(a: Array, b: Array, noise: float, least: int) -> Array:
    """For each mirror, (least excess / excess)^0.4. The excess is by how much more than noise the values differ."""
    correlation, power, length = _correlations(a, b, centred=False)
    excess = np.maximum(power * (1 - correlation) - noise * (1 + 2 / np.sqrt(len(a) * length)), 0) + 0.1 * noise
    return np.asarray(np.clip(excess[length >= least].min() / excess, 0.1, 1) ** 0.4)


def scores(a: Array, b: Array, rule: OverlapRule, noise: float = 0.0) -> Array:
    """How well each mirror fits: sqrt(sum over the scales of (artanh(correlation) n^exponent)^2).

    Slopes are compared, at several scales: they are blind to the air's level, and an overlap's mean slope to its tilt.

    The variance of the `noise` is for lines that have no air level. With it, weak detail that fits beats strong detail
    that nearly does, and the values count besides the slopes.
    """
    mirrors = np.arange(2 * a.shape[1] - 1)
    total = np.zeros(len(mirrors))
    level = _level_fit(a, b, noise, 2 * rule.least) if noise else 1
    spacing, origin, scale = 1, 0.0, 1  # Value j is the sum of `scale` pixels around origin + j spacing.
    while a.shape[1] >= (rule.least + 2) * scale // spacing and scale <= _COARSEST_SCALE:
        lag = scale // spacing
        # A mirror reverses the slopes, so those of b are taken backwards.
        correlation, power, length = _correlations(a[:, lag:] - a[:, :-lag], b[:, :-lag] - b[:, lag:], centred=True)
        places = 2 * origin + scale + spacing * np.arange(len(length))
        values = length / lag
        if noise:
            correlation = _without_noise(correlation, 2 * scale * noise / power, len(a) * values)
        correlation *= np.clip(values / rule.least * 2 - 1, 0, 1)
        score = np.arctanh(np.clip(correlation, 0, 0.995)) * values**rule.exponent
        total += np.interp(mirrors, places, score**2, 0, 0)
        a, b, origin = a[:, lag:] + a[:, :-lag], b[:, lag:] + b[:, :-lag], origin + scale / 2
        scale *= 2
        if scale > 2:
            a, b, spacing = a[:, ::2], b[:, ::2], spacing * 2
    return np.asarray(np.sqrt(total) * level)


def symmetry(a: Array, b: Array, noise: float) -> Array:
    """For each mirror, the logarithm of how much more power the two sides share than they differ in, besides noise."""
    correlation, power, length = _correlations(a, b, centred=False)
    floor = 3 * noise / np.sqrt(len(a) * length) + 1e-4 * power.max() + 1e-30
    shared, differing = (np.maximum(power * (1 + sign * correlation) - noise, 0) + floor for sign in (1, -1))
    return np.asarray(np.log(shared / differing) * (length >= 8))


def rival(score: Array) -> float:
    """The score of the best peak that lies apart from the highest, or that of chance, as a share of the highest."""
    peaks = (score >= np.roll(score, 1)) & (score >= np.roll(score, -1))
    peaks &= abs(np.arange(len(score)) - score.argmax()) > SAME_PEAK
    return float(score.max(initial=_CHANCE_SCORE, where=peaks) / score.max())


def overlap(a: Array, b: Array, mirror: int) -> Pair:
    """The parts of a and of the mirrored b that would be equal."""
    first, end = max(mirror - a.shape[-1] + 1, 0), min(mirror + 1, a.shape[-1])
    return a[..., first:end], b[..., first:end][..., ::-1]
