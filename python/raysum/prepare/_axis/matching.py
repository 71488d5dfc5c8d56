"""The column about which two sets of profiles are mirror images.

A `mirror` is twice a column, so that column j is opposite to column ``mirror - j``. Whole ones need no resampling.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[Array, Array]  # each (lines, cols)
#: `favour` and `least` for `scores`. A few lines can match by chance over a short overlap; many cannot.
_FEW_LINES, MANY_LINES = (0.5, 10), (0.15, 4)
_TILT = 0.02  # The usual tilt of the air's level across an overlap, as a share of the values' range.
_FINE = 8  # Mirrors are tried in steps of 1 / _FINE, and a parabola does the rest.
_CHANCE = 4.5  # Noise alone reaches about this score.
SAME_PEAK = 12  # A better mirror within so many others belongs to the same match.
MOST_RIVAL = 0.75  # A match whose `rival` exceeds this is in doubt.


class Match(NamedTuple):
    mirror: float
    spread: float  # its standard deviation, if it is the right match
    rival: float = 0.0  # the score of the next best match, or of chance, as a share of this one's


def _correlations(a: Array, b: Array, *, centred: bool) -> tuple[Array, Array, Array]:
    """For each mirror: the correlation of a with the mirrored b where they overlap, their power, and that length.

    If `centred`, each line's mean over the overlap is left out.
    """
    cols = a.shape[1]
    size = 1 << (2 * cols - 2).bit_length()
    product = np.fft.irfft((np.fft.rfft(a, size) * np.fft.rfft(b, size)).sum(axis=0), size)[: 2 * cols - 1]

    def over_overlaps(lines: Array) -> Array:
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
    """What the signal alone would have, and 0 for what chance could give among so many values."""
    chance = np.sqrt(3 / values)  # Its standard deviation: each product comes twice, and slopes share their pixels.
    signal = np.clip(np.maximum(1 - noise_share, correlation), 0.3, 1)  # Or a chance match in air would be perfect.
    return np.asarray(correlation * np.clip(correlation / chance - 3.5, 0, 1) / (signal + chance * (1 - signal)))


def _level_fit(a: Array, b: Array, noise: float, least: int) -> Array:
    """From 0 to 1: how the difference between the values themselves compares with the least at any mirror."""
    correlation, power, length = _correlations(a, b, centred=False)
    excess = np.maximum(power * (1 - correlation) - noise * (1 + 2 / np.sqrt(len(a) * length)), 0) + 0.1 * noise
    return np.asarray(np.clip(excess[length >= least].min() / excess, 0.1, 1) ** 0.4)


def scores(a: Array, b: Array, favour: float, least: int, noise: float = 0.0) -> Array:
    """How well each mirror fits.

    Slopes are compared, at several scales: they are blind to the air's level, and an overlap's mean slope to its tilt.
    A match over n independent values counts n^favour times, and in full from n = `least` on.

    The variance of the `noise` is for lines that have no air level. With it, weak detail that fits beats strong detail
    that nearly does, and the values count besides the slopes.
    """
    mirrors = np.arange(2 * a.shape[1] - 1)
    total = np.zeros(len(mirrors))
    level = _level_fit(a, b, noise, 2 * least) if noise else 1
    spacing, origin, scale = 1, 0.0, 1  # Value j is the sum of `scale` pixels around origin + j spacing.
    while a.shape[1] >= (least + 2) * scale // spacing and scale <= 64:
        lag = scale // spacing
        correlation, power, length = _correlations(a[:, lag:] - a[:, :-lag], b[:, :-lag] - b[:, lag:], centred=True)
        places = 2 * origin + scale + spacing * np.arange(len(length))
        values = length / lag
        if noise:
            correlation = _without_noise(correlation, 2 * scale * noise / power, len(a) * values)
        correlation *= np.clip(values / least * 2 - 1, 0, 1)
        score = np.arctanh(np.clip(correlation, 0, 0.995)) * values**favour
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
    """See `Match`."""
    peaks = (score >= np.roll(score, 1)) & (score >= np.roll(score, -1))
    peaks &= abs(np.arange(len(score)) - score.argmax()) > SAME_PEAK
    return float(score.max(initial=_CHANCE, where=peaks) / score.max())


def overlap(a: Array, b: Array, mirror: int) -> Pair:
    """The parts that would be equal."""
    first, end = max(mirror - a.shape[-1] + 1, 0), min(mirror + 1, a.shape[-1])
    return a[..., first:end], b[..., first:end][..., ::-1]


def _smoothed(power: Array, least: int) -> tuple[Array, Array]:
    """Means over about an octave of frequencies and at least 2 `least` + 1 of them, and how many that is."""
    index = np.arange(len(power))
    reach = np.maximum(index // 3, least)
    first, end = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(power))
    running = np.concatenate([[0], np.cumsum(power, dtype=np.float64)])
    return (running[end] - running[first]) / (end - first), end - first


def _offset(pairs: Sequence[Pair], mirror: int, doubt: Callable[[Array], Array] | None) -> tuple[float, float]:
    """By how much `mirror` is too small, and the standard deviation of that.

    Each frequency counts by how well the two sides agree in it, which is the likeliest delay between two noisy copies
    of a signal. `doubt` gives, by frequency in cycles per pixel, a least disagreement as a share of the signal's power.
    """
    length = overlap(*pairs[0], mirror)[0].shape[1] - 1
    if length < 4:
        return 0.0, np.inf
    size = 2 * length + -2 * length % 64
    edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    window = (np.sin(np.pi / 2 * np.minimum(edge / max(length / 16, min(length / 4, 4)), 1)) ** 2).astype(np.float32)
    frequencies = np.fft.rfftfreq(size)
    spectra, levels = [], []
    for pair in pairs:
        parts = np.array(overlap(*pair, mirror))
        slopes = np.diff(parts)
        tilts = slopes @ window / window.sum()
        a, b = np.fft.rfft((slopes - tilts[..., None]) * window, size)
        spectra.append(((a * b.conj()).sum(axis=0), (abs(a) ** 2 + abs(b) ** 2).sum(axis=0), len(a)))
        if pair is not pairs[0]:
            gaps = parts[0] - parts[1]
            levels.append(((gaps[:, 1:] + gaps[:, :-1]) @ window / (2 * window.sum()), tilts.mean(axis=0), 0.0))
        else:  # The air shifts the values, and may tilt them. So the slopes stand in for them, and count little.
            bends = slopes.mean(axis=0) @ -np.gradient(np.pad(window, 1))[1:-1] / window.sum()
            levels.append((tilts[0] - tilts[1], bends, (_TILT / length) ** 2 * len(a)))
    reach, offset, spread = max(length / 16, 1.5), 0.0, np.inf
    for _ in range(2):
        weighted = np.zeros(len(frequencies), complex)
        for cross, power, lines in spectra:
            agreement = 2 * (cross * np.exp(2j * np.pi * frequencies * offset)).real
            same, count = _smoothed(power + agreement, 2 + 12 // lines)
            differing = _smoothed(np.maximum(power - agreement, 0), 2 + 12 // lines)[0]
            signal = np.maximum(same - differing * (1 + 2 / np.sqrt(count * lines)), 0)
            differing += same * (1e-3 + (doubt(frequencies) if doubt else 0)) + 1e-6 * same.max()
            weighted += lines * cross * signal / (same * differing + 1e-300)
        steps = np.arange(-int(_FINE * reach) - 1, int(_FINE * reach) + 2)
        likelihood = _FINE * length * np.fft.irfft(weighted, _FINE * size)[steps]  # its logarithm
        for gap, tilt, slack in levels:  # Off the axis, a line's two sides differ by its slope times the offset.
            misfit = ((gap + tilt * steps[:, None] / _FINE) ** 2).sum(axis=1)
            likelihood -= (1 if slack else len(gap) / 2) * np.log(misfit + slack + 1e-4 * (tilt @ tilt) + 1e-300)
        if not np.ptp(likelihood) > 0:
            break
        best = 1 + likelihood[1:-1].argmax()
        before, peak, after = likelihood[best - 1 : best + 2]
        bend = 2 * peak - before - after
        offset = (steps[best] + (np.clip((after - before) / (2 * bend), -1, 1) if bend > 0 else 0)) / _FINE
        spread = np.sqrt(np.average((steps / _FINE - offset) ** 2, weights=np.exp(likelihood - likelihood.max())))
    return float(offset), float(spread)


def refined(pairs: Sequence[Pair], mirror: int, doubt: Callable[[Array], Array] | None = None) -> Match:
    """The mirror near a first guess, to a fraction of a pixel. Each pair is a group of lines that are alike.

    Only the first pair's lines may have an air level.
    """
    tried: set[int] = set()
    while mirror not in tried and len(tried) < 6:
        tried.add(mirror)
        offset, spread = _offset(pairs, mirror, doubt)
        found = mirror + offset
        mirror = int(np.clip(round(found), 0, 2 * pairs[0][0].shape[1] - 2))
    return Match(found, spread)


def best(pair: Pair, doubt: Callable[[Array], Array] | None = None) -> Match | None:
    """Of a few lines, which may have an air level. None if they are blank."""
    score = scores(*pair, *_FEW_LINES)
    return refined([pair], int(score.argmax()), doubt)._replace(rival=rival(score)) if score.max() > 0 else None
