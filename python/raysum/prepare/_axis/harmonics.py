"""The axis from views that have opposite ones, as all of a full turn do.

The ray at angle b and fan angle g is measured again at b + pi - 2 g and -g. So the k-th harmonic over the angle, times
exp(-i k g), is even about the axis for even k and odd for odd k. Stripes and the air's level are all in harmonic 0. A
parallel beam has g = 0; for a fan, its opening is fitted with the axis.
"""

import numpy as np

from ..._arrays import Array
from ..._arrays.noise import noise_variance
from . import half_acquisition, matching, subpixel
from .coverage import EVEN_ANGLES, Coverage
from .matching import MANY_LINES, Match, Pair

#: The highest harmonic that is used.
_HIGHEST = 48
#: The harmonics are refined in these groups, within each of which they are about equally strong.
_GROUPS = [(1, 4), (4, 12), (12, _HIGHEST + 1)]
#: The values of this many first harmonics stand out of noise that drowns their slopes.
_STRONG = 12
#: Noise alone does not reach this sum of their symmetries.
_CLEAR_SYMMETRY = 12
#: Over fewer shared columns than this, refining keeps close to where it starts, so it must start at the right mirror.
_SHORT_OVERLAP = 64
#: That start is sought among this many mirrors on either side of the rough one.
_NEAR = 3
#: The widest opening that is tried. A fan's opening is the detector's signed width over its source distance.
_WIDEST_FAN = 1.2
#: Where a smaller share of the turn has opposite views, an opening could stand in for a shift of the axis.
_MOST_OF_A_TURN = 0.7


def _harmonics(sinograms: Array, angles: Array, paired: Array) -> Array:
    """(harmonics, rows, cols): the mean of view(t) exp(-i k t) over the even angles t, with the weights `paired`.

    Views that fall between the same two even angles are averaged, and the sinogram is linear between those means.
    """
    bins = (angles * (len(EVEN_ANGLES) / (2 * np.pi))).astype(int)
    _, label, count = np.unique(bins, return_inverse=True, return_counts=True)
    known = np.bincount(label, angles) / count
    around = [known[-1] - 2 * np.pi, *known, known[0] + 2 * np.pi]
    place = np.interp(EVEN_ANGLES, around, np.arange(-1, len(known) + 1))
    before, share = np.floor(place).astype(int), (place % 1)[:, None]
    window = paired / paired.sum()
    waves = np.exp(-1j * np.outer(EVEN_ANGLES, np.arange(min(_HIGHEST, max(len(known) // 3, 2)) + 1)))
    waves[:, 1:] -= window @ waves[:, 1:]  # So what stands still is only in harmonic 0, even over a part of the turn.
    waves *= window[:, None]
    weights = np.zeros((len(known), waves.shape[1]), complex)
    np.add.at(weights, before % len(known), waves * (1 - share))
    np.add.at(weights, (before + 1) % len(known), waves * share)
    # The real and imaginary parts stand side by side, so that one real matrix product gives both.
    parts = (weights / count[:, None])[label].astype(np.complex64).view(np.float32)
    sums = (parts.T @ sinograms.reshape(len(sinograms), -1)).reshape(-1, 2, *sinograms.shape[1:])
    return np.asarray(sums[:, 0] + np.complex64(1j) * sums[:, 1])


def _without_flicker(harmonics: Array) -> Array:
    """Subtracts, in place, what is seen at an edge that shows only air.

    In air, the lowest harmonics are no stronger than the rest, and the columns differ only by noise.
    """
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
    """The real and imaginary parts of harmonic k times exp(-i k g), and the same times (-1)^k. `fan` is the opening."""
    cols, order = harmonics.shape[2], np.array(orders)[:, None, None]
    position = fan / cols * (np.arange(cols) - (column or 0))
    # Without the arc tangent, the axis only adds a phase that both sides share.
    a = harmonics[orders] * np.exp(-1j * order * (position if column is None else np.arctan(position))).astype("c8")
    b = a * (1 - 2 * (order % 2)).astype(np.float32)
    a, b = (np.concatenate([each.real, each.imag]).reshape(-1, cols) for each in (a, b))
    return a, b


def _orders(harmonics: Array, first: int, end: int) -> range:
    """The orders from `first` to `end`, as far as `harmonics` has them."""
    return range(first, min(end, len(harmonics)))


def _noise(harmonics: Array) -> float:
    """The variance of a real part, from the finest detail of the highest harmonics."""
    return float(noise_variance(harmonics[len(harmonics) // 2 :].real, 3))


def _rough_fan(harmonics: Array) -> float:
    """The best of 13 openings at any mirror, judged by 6 harmonics of 4 rows that are binned to 128 columns."""
    factor = -(-harmonics.shape[2] // 128)
    orders = _orders(harmonics, 1, 7)
    part = harmonics[: orders.stop, :4, : harmonics.shape[2] // factor * factor]
    small = part.reshape(*part.shape[:2], -1, factor).mean(axis=3)
    fans = sorted(np.linspace(-_WIDEST_FAN, _WIDEST_FAN, 13), key=abs)
    return float(max(fans, key=lambda fan: matching.scores(*_pair(small, orders, fan), MANY_LINES).max()))


def _fitted_fan(harmonics: Array, mirror: int) -> float:
    """The opening that maximises Re sum (-1)^k a b* exp(-2 i k g), over the slopes a and b about this mirror."""
    cols = harmonics.shape[2]
    a, b = matching.overlap(harmonics[1:], harmonics[1:], mirror)
    lag = max(a.shape[2] // 64, 1)
    order = np.arange(1, len(harmonics))
    a, b = (each[..., lag:] - each[..., :-lag] for each in (a, b))
    power = (abs(a) ** 2 + abs(b) ** 2).mean(axis=(1, 2)) / 2 + 1e-30
    noise = 4 * _noise(harmonics)  # A slope has two pixels, and each of those has two parts.
    weights = np.maximum(1 - noise / power, 0.01)
    products = (a * b.conj()).sum(axis=1) * (weights * (-1.0) ** order)[:, None]
    # Noise alone would favour some opening by about this much, so a wide one has to gain more.
    chance = np.linalg.norm(weights * np.minimum(power, noise)) * np.sqrt(a[0].size)
    # The products are summed in runs of `lag` columns, each at its mean position from the axis.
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
    """Whether these harmonics hold more than noise, whose sums of 4 pixels have only 4 times the power of one."""
    pixels = harmonics[..., : harmonics.shape[2] // 4 * 4]
    fours = np.diff(pixels.reshape(*pixels.shape[:2], -1, 4).sum(axis=3))
    fine, coarse = np.mean(abs(np.diff(pixels)) ** 2), np.mean(abs(fours) ** 2, axis=0, dtype=np.float64) / 4
    if coarse.mean() < 1e-12:  # Rounding errors have the object's pattern.
        return False
    # Most of the noise may be behind a thin, dense pin. So the values count by their power: (sum p)^2 / sum p^2.
    values = len(fours) * coarse.sum() ** 2 / (coarse**2).sum()
    return bool(coarse.mean() > fine * (1 + 4 / np.sqrt(values)))


def _symmetry(harmonics: Array, fan: float, noise: float) -> Array:
    """For each mirror, the sum of `matching.symmetry` over the strong harmonics.

    Flicker is the same in all columns, so what it adds in even harmonics it takes away in odd ones.
    """
    pairs = (_pair(harmonics, range(order, order + 1), fan) for order in _orders(harmonics, 1, _STRONG + 1))
    return np.asarray(sum(matching.symmetry(*pair, noise) for pair in pairs))


def _rough_match(harmonics: Array, *, fit_fan: bool) -> Match | None:
    """The best whole mirror for what moves. None if too little does, as with a cylinder on the axis."""
    orders = range(1, len(harmonics))
    fans, noise = sorted({0.0, _rough_fan(harmonics) if fit_fan else 0.0}), _noise(harmonics)
    score = np.zeros(2 * harmonics.shape[2] - 1)
    if _moves(harmonics[orders]):
        tries = [matching.scores(*_pair(harmonics, orders, fan), MANY_LINES, noise) for fan in fans]
        score = max(tries, key=lambda each: each.max())
    # Near an edge, the few shared columns may hold no detail above the noise. Then only their values tell.
    symmetry = np.max([_symmetry(harmonics, fan, noise) for fan in fans], axis=0)
    is_clear = symmetry.max() > _CLEAR_SYMMETRY
    if is_clear and symmetry[score.argmax()] < symmetry.max() / 3:
        return Match(int(symmetry.argmax()), 0, matching.rival(symmetry))
    if not score.max() > 0:
        return None
    both_agree = is_clear and abs(int(symmetry.argmax()) - int(score.argmax())) <= matching.SAME_PEAK / 2
    return Match(int(score.argmax()), 0, 0 if both_agree else matching.rival(score))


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


def match(sinograms: Array, coverage: Coverage, guess: Match | None) -> Match | None:
    """The mirror near `guess`, or anywhere if there is none. None if the views are blank."""
    harmonics = _without_flicker(_harmonics(sinograms, coverage.angles, coverage.paired))
    mean_view, cols = (harmonics[0].real, harmonics[0].real), harmonics.shape[2]
    is_most_of_a_turn = coverage.paired.mean() > _MOST_OF_A_TURN
    guess = guess or _rough_match(harmonics, fit_fan=is_most_of_a_turn)
    if guess is None:
        return subpixel.best_match(mean_view)
    mirror = round(guess.mirror)
    is_half_acquisition = is_most_of_a_turn and 8 <= min(mirror, 2 * cols - 2 - mirror) < _SHORT_OVERLAP
    if is_half_acquisition:
        mirror = _least_different(harmonics, mirror)

    groups = [orders for first, end in _GROUPS if (orders := _orders(harmonics, first, end))]
    for _ in range(2):  # The opening depends on the mirror, so it is fitted again if that moves far.
        fan = _fitted_fan(harmonics, mirror) if is_most_of_a_turn else 0.0
        found = subpixel.refined([mean_view, *(_pair(harmonics, each, fan, mirror / 2) for each in groups)], mirror)
        if abs(found.mirror - mirror) <= 1:
            break
        mirror = int(np.clip(round(found.mirror), 2, 2 * cols - 4))
    if is_half_acquisition:
        phases = np.arange(len(harmonics))[:, None, None] * np.arctan(fan * (np.arange(cols) - found.mirror / 2) / cols)
        found = found.widened(
            half_acquisition.spread(harmonics * np.exp(-1j * phases), found.mirror, _noise(harmonics))
        )

    # Where little moves, the mean view may bear the match out.
    second = subpixel.best_match(mean_view) if guess.rival else None
    if second is not None and abs(second.mirror - found.mirror) <= 2:
        return found._replace(rival=min(guess.rival, second.rival))
    return found._replace(rival=guess.rival)
