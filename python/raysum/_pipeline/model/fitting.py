"""The simple object that best explains some rays.

Rays that all cross the field of view leave the level inside it open, since matter outside can stand in for it. How the
line integrals fall towards the detector's edges tells where a solid object ends, and that settles the level. A second
cylinder stands for the bore of a tube, or for a large inclusion. A block may fit better than either.

Lengths are in radii of the field of view, from its centre.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._geometry.pixels import Reals
from .outline import Ellipse, Lines, Outline, Rectangle

#: The largest mean radius. The chords of a wider cylinder cannot be told from a constant.
WIDEST = 4.0
#: Of the fit, for each cylinder. The first ones give no ray less weight for its error.
_STEPS, _PLAIN_STEPS = 25, 5
#: This share of the rays is expected to miss every inclusion, so their errors are the noise.
_CLEAN = 0.3
#: An error below this share of the largest line integral counts as none.
_EXACT = 1e-3
#: Anything but a solid cylinder must cut the error so many times. With less it may only mimic details.
_GAIN = 3
#: Outer rays that are missed by this share of the largest line integral leave the level in doubt. A pair has half.
_DOUBT = 0.009
#: A dense wall drives the fit of a solid to its largest radius. If it then still misses, this one is the safer guess.
_USUAL = 2.0
#: The views are judged in so many groups of neighbours.
_SECTORS = 12
#: Where an inclusion is first looked for, along x and y, and its radius.
_PLACES, _INCLUSION = np.linspace(-1.2, 1.2, 9), 0.3
#: The angles at which a block is first looked for.
_TURNS = np.radians(np.arange(-90, 90, 10))


def _circle(radius: float, x: float = 0, y: float = 0) -> Ellipse:
    return Ellipse(x, y, radius**2, 0, 0)


def _is_solid(outlines: Sequence[Outline]) -> bool:
    """Whether they are one cylinder."""
    return len(outlines) == 1 and isinstance(outlines[0], Ellipse)


def name_of(outlines: Sequence[Outline]) -> str:
    if len(outlines) > 1:
        return "a cylinder with a bore or an inclusion"
    return "a solid cylinder" if _is_solid(outlines) else "a block"


class Fit:
    """To the line integrals `values`, of shape (views, cells), along `lines`. No mean radius exceeds `widest`.

    Attributes:
        solid: The best single cylinder.
    """

    def __init__(self, values: Reals, lines: Lines, widest: float) -> None:
        self._values, self._lines, self._widest = values, lines, widest
        self._peak = float(abs(values).max()) or 1.0
        angles = np.arctan2(lines.sin, lines.cos)[:, 0]
        self._sectors = np.array_split(np.argsort(angles), min(_SECTORS, len(angles)))
        (self.solid,) = self._refined([_circle(1.5)])

    def errors(self, outlines: Sequence[Outline]) -> Reals:
        return np.asarray(self._values - sum(each.integrals(self._lines) for each in outlines))

    def best(self) -> list[Outline]:
        """`solid`, unless a pair or a block is far better."""
        if self._is_plainly_solid():
            return [self.solid]
        other = min(map(self._refined, self._guesses()), key=self._miss)
        if _GAIN * self._miss(other) < self._miss([self.solid]):
            return other
        return self._held_back() if self._is_missed([self.solid]) else [self.solid]

    def like(self, outlines: Sequence[Outline]) -> list[Outline]:
        """The best of the same kind as those of other rows, so that the level does not jump between slices."""
        if self._is_plainly_solid():
            return [self.solid]
        if _is_solid(outlines):
            return [self.solid] if outlines[0].radius > 1.01 * _USUAL else self._held_back()
        return min(self._refined(outlines), [self.solid], key=self._miss)

    def _is_plainly_solid(self) -> bool:
        """Between views that lie far apart, a block's own changes pass for noise. Those along the rows do not."""
        noise = min(self._noise(), self._noise(axis=1))
        return self._miss([self.solid]) < _GAIN * max(noise, 0.05 * _EXACT * self._peak)

    def _held_back(self) -> list[Outline]:
        return self._refined([_circle(1.5)], _USUAL) if self.solid.radius > 0.99 * self._widest else [self.solid]

    def overhang(self, outlines: Sequence[Outline], ends: list[int]) -> float:
        """That beyond the cells `ends` of a centred cylinder which gives `fbp` the same level as the outlines.

        What a view holds at a distance s from the centre lowers the level there in proportion to 1 / s^2.
        """
        cos, sin, offset, slant = (each[:, ends, None] for each in np.broadcast_arrays(*vars(self._lines).values()))
        steps, edge = np.linspace(0, 2 * WIDEST, 800), float(abs(offset).mean())
        beyond = Lines(cos, sin, offset + np.sign(offset) * steps, slant)
        fall = np.sum([each.integrals(beyond) for each in outlines], axis=(0, 1, 2))
        places, radii = edge + steps, edge + steps[1:, None]
        falls = np.sqrt(np.maximum(radii**2 - places**2, 0) / (radii**2 - edge**2))
        return float(np.interp(fall @ places**-2 / (fall[0] or 1), falls @ places**-2, steps[1:]))

    def leaves_doubt(self, outlines: Sequence[Outline]) -> bool:
        """Whether they miss the outer rays, or have no end that can be told."""
        return self._is_missed(outlines) or max(each.radius for each in outlines) > 0.99 * WIDEST

    def _is_missed(self, outlines: Sequence[Outline]) -> bool:
        return self._miss(outlines) > _DOUBT / len(outlines) * self._peak + self._noise()

    def _miss(self, outlines: Sequence[Outline]) -> float:
        """The usual error of the outer rays, in the mean of neighbouring views, which has less noise."""
        errors = self.errors(outlines)
        for sector in self._sectors:
            errors[sector] = errors[sector].mean(axis=0)
        return self._lines.typical(errors)

    def _noise(self, axis: int = 0) -> float:
        """What noise alone adds to `_miss`, from second differences between neighbouring views, or cells."""
        bends = np.diff(self.errors([self.solid])[np.concatenate(self._sectors)], 2, axis=axis)
        return float(np.median(abs(bends)) / math.sqrt(6 * len(self._sectors[0]))) if bends.size else math.inf

    def _guesses(self) -> list[list[Outline]]:
        """Tubes, the inclusion that best matches what `solid` leaves, and the block that best matches the values."""
        errors = self.errors([self.solid])

        def match(values: Reals, outline: Outline) -> float:
            chords = outline.integrals(self._lines)
            return float(abs(np.vdot(chords, values)) / (np.linalg.norm(chords) + 1e-9))

        inclusion = max((_circle(_INCLUSION, x, y) for x in _PLACES for y in _PLACES), key=partial(match, errors))
        bore = Ellipse.of(np.subtract(self.solid.numbers(), [0, 0, 0.3, 0, 0]))
        block = max(
            (Rectangle(0, 0, 1.5, side, turn) for side in (0.5, 1, 1.5) for turn in _TURNS),
            key=partial(match, self._values),
        )
        return [[_circle(1.3), _circle(1.1)], [self.solid, bore], [_circle(1.5), inclusion], [block]]

    def _refined(self, start: Sequence[Outline], widest: float = WIDEST) -> list[Outline]:
        """This is Levenberg and Marquardt's method, with Cauchy's weights against the rays that meet a detail."""
        lines = Lines(*(np.ravel(each) for each in np.broadcast_arrays(*vars(self._lines).values())))
        values, widest, count = np.ravel(self._values) / self._peak, min(widest, self._widest), len(start)
        kind = type(start[0])
        most = np.array([widest, widest, 2 * math.log(widest), 5, 5])
        least = np.array([-widest, -widest, -6, -5, -5])
        # The outer rays see the least of what is inside the field of view.
        weights = trust = lines.offset**4 + 0.01

        def chords_of(numbers: Reals) -> list[Reals]:
            return [kind.of(each).integrals(lines) for each in numbers]

        def misfit(each: list[Reals]) -> tuple[Reals, Reals]:
            """The errors, and the best densities."""
            chords = np.array(each)
            weighted = weights * chords
            densities = np.linalg.solve(weighted @ chords.T + 1e-9 * np.eye(count), weighted @ values).astype(
                np.float64
            )
            return values - densities @ chords, densities

        numbers, damping = np.clip([each.numbers() for each in start], least, most), 1e-2
        chords, stride = chords_of(numbers), 1 / count**2  # Two cylinders easily jump past each other.
        for step in range(count * _STEPS):
            if step >= count * _PLAIN_STEPS:
                errors = misfit(chords)[0]
                weights = trust / (1 + (errors / (np.quantile(abs(errors), _CLEAN) + _EXACT)) ** 2)
            errors = misfit(chords)[0]
            nudged = [
                misfit([*chords[:part], changed, *chords[part + 1 :]])[0]
                for part in range(count)
                for changed in chords_of(numbers[part] + 1e-4 * np.eye(5))
            ]
            slopes = (errors - np.array(nudged)) / 1e-4
            normal = (weights * slopes) @ slopes.T
            change = np.linalg.solve(normal + np.diag(damping * normal.diagonal() + 1e-9), (weights * slopes) @ errors)
            trial = np.clip(numbers + change.clip(-stride, stride).reshape(count, 5), least, most)
            if weights @ misfit(tried := chords_of(trial))[0] ** 2 < weights @ errors**2:
                numbers, chords, damping = trial, tried, max(damping * 0.3, 1e-6)
            else:
                damping *= 10
        densities = misfit(chords)[1] * self._peak
        return [kind.of(each, float(density)) for each, density in zip(numbers, densities, strict=True)]
