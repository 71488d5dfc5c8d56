"""The axis from views that have opposite ones, as all of a full turn do.

The ray at angle b and fan angle g is measured again at b + pi - 2 g and -g. So the k-th harmonic over the angle, times
exp(-i k g), is even about the axis for even k and odd for odd k. Stripes and the air's level are all in harmonic 0. A
parallel beam has g = 0; for a fan, its opening is fitted with the axis.
"""

import numpy as np

from . import matching as matching
from . import overlap
from .matching import Array, Match, Pair

SAMPLES = 1440  # of a turn
_HARMONICS = 48
_STRONG = 12  # The first harmonics, whose values stand out of noise that drowns their slopes.
_CLEAR = 12  # The least sum of their symmetries that noise does not reach.
#: Over fewer shared columns than this, refining keeps close to where it starts, so it must start at the right mirror.
_SHORT_OVERLAP = 64
_NEAR = 3
_WIDEST_FAN = 1.2  # The detector's width over its distance from the source.


def _harmonics(sinograms: Array, angles: Array, paired: Array) -> Array:
    """(harmonics, rows, cols), over the `paired` ones of SAMPLES even angles. The views are linear in between."""
    _, label, count = np.unique((angles * (SAMPLES / (2 * np.pi))).astype(int), return_inverse=True, return_counts=True)
    known, even = np.bincount(label, angles) / count, np.arange(SAMPLES) * (2 * np.pi / SAMPLES)
    place = np.interp(even, [known[-1] - 2 * np.pi, *known, known[0] + 2 * np.pi], np.arange(-1, len(known) + 1))
    before, share = np.floor(place).astype(int), (place % 1)[:, None]
    window = paired / paired.sum()
    waves = np.exp(-1j * np.outer(even, np.arange(min(_HARMONICS, max(len(known) // 3, 2)) + 1)))
    waves[:, 1:] -= window @ waves[:, 1:]
    waves *= window[:, None]
    weights = np.zeros((len(known), waves.shape[1]), complex)
    np.add.at(weights, before % len(known), waves * (1 - share))
    np.add.at(weights, (before + 1) % len(known), waves * share)
    parts = (weights / count[:, None])[label].astype(np.complex64).view(np.float32)
    sums = (parts.T @ sinograms.reshape(len(sinograms), -1)).reshape(-1, 2, *sinograms.shape[1:])
    return np.asarray(sums[:, 0] + np.complex64(1j) * sums[:, 1])


def _without_flicker(harmonics: Array) -> Array:
    """Less what is seen at an edge where nothing moves. In air, the lowest harmonics are no stronger than the rest."""
    width = max(harmonics.shape[2] // 32, 2)
    blocks = np.stack([harmonics[1:, :, :width], harmonics[1:, :, -width:]])
    edges = blocks.mean(axis=3)
    power = abs(edges) ** 2
    if len(harmonics) > 16:
        is_air = power[:, :4].mean(axis=1) < 3 * power[:, len(harmonics) // 2 :].mean(axis=1)
        is_air &= blocks.var(axis=3).mean(axis=1) < 3 * _noise(harmonics)  # A passing speck is not air.
        harmonics[1:] -= ((edges * is_air[:, None]).sum(axis=0) / np.maximum(is_air.sum(axis=0), 1))[..., None]
    return harmonics


def _pair(harmonics: Array, orders: range, fan: float = 0.0, column: float | None = None) -> Pair:
    """Real lines and their would-be mirror images. `fan` is the signed width over the distance."""
    cols, order = harmonics.shape[2], np.array(orders)[:, None, None]
    position = fan / cols * (np.arange(cols) - (column or 0))
    # Without the arc tangent, the axis only adds a phase that both sides share.
    a = harmonics[orders] * np.exp(-1j * order * (position if column is None else np.arctan(position))).astype("c8")
    b = a * (1 - 2 * (order % 2)).astype(np.float32)
    a, b = (np.concatenate([each.real, each.imag]).reshape(-1, cols) for each in (a, b))
    return a, b


def _orders(harmonics: Array, first: int, end: int) -> range:
    return range(first, min(end, len(harmonics)))


def _noise(harmonics: Array) -> float:
    """The variance of a real part, from the finest detail of the highest harmonics."""
    detail = np.diff(harmonics[len(harmonics) // 2 :].real, 3)
    return float((np.median(abs(detail)) / 0.6745) ** 2 / 20)


def _rough_fan(harmonics: Array) -> float:
    factor = -(-harmonics.shape[2] // 128)
    orders = _orders(harmonics, 1, 7)
    part = harmonics[: orders.stop, :4, : harmonics.shape[2] // factor * factor]
    small = part.reshape(*part.shape[:2], -1, factor).mean(axis=3)
    fans = sorted(np.linspace(-_WIDEST_FAN, _WIDEST_FAN, 13), key=abs)
    return float(max(fans, key=lambda fan: matching.scores(*_pair(small, orders, fan), *matching.MANY_LINES).max()))


def _fitted_fan(harmonics: Array, mirror: int) -> float:
    """The opening with which the slopes agree best about this mirror."""
    cols = harmonics.shape[2]
    a, b = matching.overlap(harmonics[1:], harmonics[1:], mirror)
    lag = max(a.shape[2] // 64, 1)
    order = np.arange(1, len(harmonics))
    a, b = (each[..., lag:] - each[..., :-lag] for each in (a, b))
    power = (abs(a) ** 2 + abs(b) ** 2).mean(axis=(1, 2)) / 2 + 1e-30
    weights = np.maximum(1 - 4 * _noise(harmonics) / power, 0.01)  # Noise alone would favour some opening by chance.
    products = (a * b.conj()).sum(axis=1) * (weights * (-1.0) ** order)[:, None]
    chance = np.linalg.norm(weights * np.minimum(power, 4 * _noise(harmonics))) * np.sqrt(a[0].size)
    starts = np.arange(0, a.shape[2], lag)
    position = (np.add.reduceat(np.arange(a.shape[2]), starts) / np.diff(starts, append=a.shape[2])) / cols
    position -= (a.shape[2] - 1) / 2 / cols
    products = np.add.reduceat(products, starts, axis=1)
    fan = 0.0
    for reach in (_WIDEST_FAN, _WIDEST_FAN / 20):
        fans = fan + np.linspace(-reach, reach, 41)
        phases = (2 * order[:, None] * np.arctan(fans[:, None, None] * position)).astype(np.float32)
        agreement = (products.real * np.cos(phases) + products.imag * np.sin(phases)).sum(axis=(1, 2))
        fan = fans[(agreement - chance * fans**2).argmax()]
    return float(fan)


def _moves(harmonics: Array) -> bool:
    """Whether they hold more than noise, which has as much power in means of 4 pixels as in single ones."""
    pixels = harmonics[..., : harmonics.shape[2] // 4 * 4]
    fours = np.diff(pixels.reshape(*pixels.shape[:2], -1, 4).sum(axis=3))
    fine, coarse = np.mean(abs(np.diff(pixels)) ** 2), np.mean(abs(fours) ** 2, axis=0, dtype=np.float64) / 4
    if coarse.mean() < 1e-12:  # Rounding errors have the object's pattern.
        return False
    values = len(fours) * coarse.sum() ** 2 / (coarse**2).sum()  # Most of the noise may be behind a thin, dense pin.
    return bool(coarse.mean() > fine * (1 + 4 / np.sqrt(values)))


def _symmetry(harmonics: Array, fan: float, noise: float) -> Array:
    """Flicker is the same in all columns, so what it adds in even harmonics it takes away in odd ones."""
    pairs = (_pair(harmonics, range(order, order + 1), fan) for order in _orders(harmonics, 1, _STRONG + 1))
    return np.asarray(sum(matching.symmetry(*pair, noise) for pair in pairs))


def _rough_match(harmonics: Array, whole: bool) -> Match | None:
    """From what moves. None if too little does, as with a cylinder on the axis."""
    orders = range(1, len(harmonics))
    fans, noise = sorted({0.0, _rough_fan(harmonics) if whole else 0.0}), _noise(harmonics)
    score = np.zeros(2 * harmonics.shape[2] - 1)
    if _moves(harmonics[orders]):
        tries = [matching.scores(*_pair(harmonics, orders, fan), *matching.MANY_LINES, noise) for fan in fans]
        score = max(tries, key=lambda each: each.max())
    # Near an edge, the few shared columns may hold no detail above the noise. Then only their values tell.
    values = np.max([_symmetry(harmonics, fan, noise) for fan in fans], axis=0)
    if values.max() > _CLEAR and values[score.argmax()] < values.max() / 3:
        score = values
    if not score.max() > 0:
        return None
    agree = values.max() > _CLEAR and abs(int(values.argmax()) - int(score.argmax())) <= 6 and score is not values
    return Match(int(score.argmax()), 0, 0 if agree else matching.rival(score))


def _least_different(harmonics: Array, mirror: int) -> int:
    """The mirror near this one about which the values differ least. Harmonics count as far as they exceed the noise."""
    mirrors = range(max(mirror - _NEAR, 4), min(mirror + _NEAR, 2 * harmonics.shape[2] - 6) + 1)
    orders = range(1, len(harmonics))
    a, b = _pair(harmonics, orders, _fitted_fan(harmonics, mirror), mirror / 2)
    power = matching.overlap(a, b, mirror)[0].var(axis=1)
    weights = np.maximum(1 - 1.5 * _noise(harmonics) / (power + 1e-30), 0.01)

    def difference(each: int) -> float:
        return float(weights @ np.mean(np.subtract(*matching.overlap(a, b, each)) ** 2, axis=1))

    return min(mirrors, key=difference, default=mirror)


def mirror_from_turn(sinograms: Array, angles: Array, paired: Array, guess: Match | None) -> Match | None:
    """Twice the axis column, near `guess` if there is one. `angles` are from 0 to 2 pi."""
    harmonics = _without_flicker(_harmonics(sinograms, angles, paired))
    still = (harmonics[0].real, harmonics[0].real)
    whole = paired.mean() > 0.7  # Over a part of the turn, an opening could stand in for a shift of the axis.
    guess = guess or _rough_match(harmonics, whole)
    if guess is None:
        return matching.best(still)
    mirror, cols = round(guess.mirror), harmonics.shape[2]
    is_half_acquisition = whole and 8 <= min(mirror, 2 * cols - 2 - mirror) < _SHORT_OVERLAP
    if is_half_acquisition:
        mirror = _least_different(harmonics, mirror)
    for _ in range(2):
        fan = _fitted_fan(harmonics, mirror) if whole else 0.0
        groups = [_orders(harmonics, first, end) for first, end in [(1, 4), (4, 12), (12, _HARMONICS + 1)]]
        found = matching.refined([still, *(_pair(harmonics, each, fan, mirror / 2) for each in groups if each)], mirror)
        if abs(found.mirror - mirror) <= 1:
            break
        mirror = int(np.clip(round(found.mirror), 2, 2 * harmonics.shape[2] - 4))
    if is_half_acquisition:
        turns = np.arange(len(harmonics))[:, None, None] * np.arctan(fan * (np.arange(cols) - found.mirror / 2) / cols)
        spread = overlap.spread(harmonics * np.exp(-1j * turns), found.mirror, _noise(harmonics))
        found = found._replace(spread=max(found.spread, spread))
    witness = matching.best(still) if guess.rival else None  # Where little moves, the mean view may bear it out.
    if witness is not None and abs(witness.mirror - found.mirror) <= 2:
        return found._replace(rival=min(guess.rival, witness.rival))
    return found._replace(rival=guess.rival)
