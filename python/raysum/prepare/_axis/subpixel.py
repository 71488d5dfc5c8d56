"""A mirror to a fraction of a pixel, as the likeliest delay between two noisy copies of a signal.

Each frequency counts by how well the two sides agree in it. So noisy fine detail does no harm, and sharp detail helps.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from . import matching
from .matching import Match, Pair, overlap

#: For frequencies in cycles per pixel, it gives the share of the signal's power by which the sides differ in any case.
Disagreement = Callable[[Array], Array]

#: The usual tilt of the air's level across an overlap, as a share of the values' range.
_AIR_TILT = 0.02
#: Mirrors are tried in this many steps a pixel, and a parabola does the rest.
_STEPS = 8
#: The whole mirror from which the offset is measured moves at most so often.
_MOST_MOVES = 6


class _Spectra(NamedTuple):
    """The spectra of the slopes of one pair, summed over its lines."""

    cross: Array  # A B*
    power: Array  # |A|^2 + |B|^2
    lines: int


class _Means(NamedTuple):
    """What the spectra leave out. Off the axis, each line's two sides differ by gap = -slope offset."""

    gap: Array
    slope: Array
    air_variance: float  # This much of sum gap^2 may come from tilted air.


def _window(length: int) -> Array:
    """Tukey's window. It rises over a sixteenth of the length, or over 4 pixels if that is more."""
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    rise = max(length / 16, min(length / 4, 4))
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_end / rise, 1)) ** 2, np.float32)


def _measured(sides: Array, window: Array, size: int, *, has_air: bool) -> tuple[_Spectra, _Means]:
    """`sides` has the shape (2, lines, columns of the overlap), and `size` is that of the FFT."""
    slopes = np.diff(sides)
    mean_slopes = slopes @ window / window.sum()
    a, b = np.fft.rfft((slopes - mean_slopes[..., None]) * window, size)
    spectra = _Spectra((a * b.conj()).sum(axis=0), (abs(a) ** 2 + abs(b) ** 2).sum(axis=0), len(a))
    if has_air:  # The air shifts the values, and may tilt them. So the slopes stand in for them, and count little.
        bends = slopes.mean(axis=0) @ -np.gradient(np.pad(window, 1))[1:-1] / window.sum()
        return spectra, _Means(mean_slopes[0] - mean_slopes[1], bends, (_AIR_TILT / len(window)) ** 2 * len(a))
    gaps = sides[0] - sides[1]
    return spectra, _Means((gaps[:, 1:] + gaps[:, :-1]) @ window / (2 * window.sum()), mean_slopes.mean(axis=0), 0.0)


def _smoothed(power: Array, least: int) -> tuple[Array, Array]:
    """Means over about an octave of frequencies and at least 2 `least` + 1 of them, and how many that is."""
    index = np.arange(len(power))
    reach = np.maximum(index // 3, least)
    first, end = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(power))
    running = np.concatenate([[0], np.cumsum(power, dtype=np.float64)])
    return (running[end] - running[first]) / (end - first), end - first


def _weighted(spectra: _Spectra, frequencies: Array, offset: float, disagreement: Disagreement | None) -> Array:
    """The cross spectrum times signal / (|A + B|^2 |A - B|^2), with the sides aligned by `offset`."""
    cross, power, lines = spectra
    agreement = 2 * (cross * np.exp(2j * np.pi * frequencies * offset)).real
    same, count = _smoothed(power + agreement, 2 + 12 // lines)
    differing = _smoothed(np.maximum(power - agreement, 0), 2 + 12 // lines)[0]
    signal = np.maximum(same - differing * (1 + 2 / np.sqrt(count * lines)), 0)  # It is what exceeds chance.
    differing += same * (1e-3 + (disagreement(frequencies) if disagreement else 0)) + 1e-6 * same.max()
    return np.asarray(lines * cross * signal / (same * differing + 1e-300))


def _offset(pairs: Sequence[Pair], mirror: int, disagreement: Disagreement | None) -> tuple[float, float]:
    """By how much `mirror` is too small, and the standard deviation of that."""
    length = overlap(*pairs[0], mirror)[0].shape[1] - 1
    if length < 4:
        return 0.0, np.inf
    size = 2 * length + -2 * length % 64  # It is rounded up to a multiple of 64, for a quick FFT.
    window, frequencies = _window(length), np.fft.rfftfreq(size)
    measured = [_measured(np.array(overlap(*pair, mirror)), window, size, has_air=pair is pairs[0]) for pair in pairs]
    reach = int(_STEPS * max(length / 16, 1.5)) + 1
    steps, offset, spread = np.arange(-reach, reach + 1), 0.0, np.inf
    for _ in range(2):  # The weights depend on the offset.
        weighted = np.zeros(len(frequencies), complex)
        for spectra, _ in measured:
            weighted += _weighted(spectra, frequencies, offset, disagreement)
        log_likelihood = _STEPS * length * np.fft.irfft(weighted, _STEPS * size)[steps]
        for _, (gap, slope, air_variance) in measured:
            misfit = ((gap + slope * steps[:, None] / _STEPS) ** 2).sum(axis=1)
            weight = 1 if air_variance else len(gap) / 2
            log_likelihood -= weight * np.log(misfit + air_variance + 1e-4 * (slope @ slope) + 1e-300)
        if not np.ptp(log_likelihood) > 0:
            break
        best = 1 + log_likelihood[1:-1].argmax()
        before, peak, after = log_likelihood[best - 1 : best + 2]
        bend = 2 * peak - before - after
        offset = (steps[best] + (np.clip((after - before) / (2 * bend), -1, 1) if bend > 0 else 0)) / _STEPS
        spread = matching.spread_about(offset, steps / _STEPS, -log_likelihood)
    return float(offset), float(spread)


def refined(pairs: Sequence[Pair], mirror: int, disagreement: Disagreement | None = None) -> Match:
    """The mirror near a first guess. Each pair is a group of lines that are alike.

    Only the first pair's lines may have an air level.
    """
    tried: set[int] = set()
    while mirror not in tried and len(tried) < _MOST_MOVES:
        tried.add(mirror)
        offset, spread = _offset(pairs, mirror, disagreement)
        found = mirror + offset
        mirror = int(np.clip(round(found), 0, 2 * pairs[0][0].shape[1] - 2))
    return Match(found, spread)


def best_match(pair: Pair, disagreement: Disagreement | None = None) -> Match | None:
    """The best of all mirrors for a few lines, which may have an air level. None if they are blank."""
    score = matching.scores(*pair, matching.FEW_LINES)
    if not score.max() > 0:
        return None
    return refined([pair], int(score.argmax()), disagreement)._replace(rival=matching.rival(score))
