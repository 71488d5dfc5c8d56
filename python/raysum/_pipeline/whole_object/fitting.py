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

from ..._arrays import Reals
from ..._arrays.noise import median_difference
from .outline import Ellipse, Lines, Outline, Rectangle

#: The largest mean radius of an outline. The chords of a wider cylinder cannot be told from a constant.
LARGEST_RADIUS = 4.0
#: A fit starts from this radius.
_FIRST_RADIUS = 1.5
#: A dense wall drives the fit of a solid to its largest radius. If it then still misses, this one is the safer guess.
_SAFE_RADIUS = 2.0
#: The steps of a fit, for each outline in it. During the first few, no ray loses weight for its error.
_STEPS, _UNWEIGHTED_STEPS = 25, 5
#: The step of the finite differences, in each parameter.
_NUDGE = 1e-4
#: This share of the rays is expected to miss every inclusion, so their errors are the noise.
_CLEAN_RAYS = 0.3
#: An error below this share of the largest line integral counts as none.
_NEGLIGIBLE_ERROR = 1e-3
#: Anything but a solid cylinder must cut the error this many times. With less it may only mimic details.
_LEAST_GAIN = 3
#: Outer rays that are missed by this share of the largest line integral leave the level in doubt. A pair has half.
_DOUBTFUL_ERROR = 0.009
#: The views are judged in this many groups of neighbours.
_SECTORS = 12
#: Where an inclusion is first looked for, along x and y, and its radius.
_INCLUSION_PLACES, _INCLUSION_RADIUS = np.linspace(-1.2, 1.2, 9), 0.3
#: The angles at which a block is first looked for.
_BLOCK_ANGLES = np.radians(np.arange(-90, 90, 10))


def _circle(radius: float, x: float = 0, y: float = 0) -> Ellipse:
    return Ellipse(x, y, radius**2, 0, 0)


def _is_solid_cylinder(outlines: Sequence[Outline]) -> bool:
    return len(outlines) == 1 and isinstance(outlines[0], Ellipse)


def description_of(outlines: Sequence[Outline]) -> str:
    if len(outlines) > 1:
        return "a cylinder with a bore or an inclusion"
    return "a solid cylinder" if _is_solid_cylinder(outlines) else "a block"


class OutlineFit:
    """Fits outlines to the line integrals `values`, of shape (views, cells), along `lines`.

    Attributes:
        solid: The best single cylinder.
    """

    def __init__(self, values: Reals, lines: Lines, largest_radius: float) -> None:
        self._values, self._lines, self._largest_radius = values, lines, largest_radius
        self._peak = float(abs(values).max()) or 1.0
        angles = np.arctan2(lines.sin, lines.cos)[:, 0]
        self._sectors = np.array_split(np.argsort(angles), min(_SECTORS, len(angles)))
        (self.solid,) = self._refined([_circle(_FIRST_RADIUS)])

    def errors(self, outlines: Sequence[Outline]) -> Reals:
        """The values, less the line integrals of `outlines`."""
        return np.asarray(self._values - sum(each.integrals(self._lines) for each in outlines))

    def best(self) -> list[Outline]:
        """`solid`, unless a pair of cylinders or a block is far better."""
        if self._is_plainly_solid():
            return [self.solid]
        other = min(map(self._refined, self._first_guesses()), key=self._misfit)
        if _LEAST_GAIN * self._misfit(other) < self._misfit([self.solid]):
            return other
        return self._safe_solid() if self._misses_outer_rays([self.solid]) else [self.solid]

    def best_like(self, outlines: Sequence[Outline]) -> list[Outline]:
        """The best outlines of the same kind as those of other rows, so that the level does not jump between slices."""
        if self._is_plainly_solid():
            return [self.solid]
        if _is_solid_cylinder(outlines):
            return [self.solid] if outlines[0].radius > 1.01 * _SAFE_RADIUS else self._safe_solid()
        return min(self._refined(outlines), [self.solid], key=self._misfit)

    def leaves_doubt(self, outlines: Sequence[Outline]) -> bool:
        """Whether `outlines` miss the outer rays, or have no end that can be told."""
        return self._misses_outer_rays(outlines) or max(each.radius for each in outlines) > 0.99 * LARGEST_RADIUS

    def equivalent_overhang(self, outlines: Sequence[Outline], edges: list[int]) -> float:
        """How far beyond the cells `edges` a centred cylinder reaches that gives `fbp` the same level as `outlines`.

        What a view holds at a distance s from the centre lowers the level there in proportion to 1 / s^2. So this is
        the overhang with the same sum of p(s) / (p(edge) s^2) beyond the edge. A cylinder has p(s) = sqrt(r^2 - s^2).
        """
        cos, sin, offset, slant = (each[:, edges, None] for each in self._lines.broadcast())
        overhangs, edge = np.linspace(0, 2 * LARGEST_RADIUS, 800), float(abs(offset).mean())
        beyond = Lines(cos, sin, offset + np.sign(offset) * overhangs, slant)
        profile = np.sum([each.integrals(beyond) for each in outlines], axis=(0, 1, 2))
        distances, radii = edge + overhangs, edge + overhangs[1:, None]
        cylinders = np.sqrt(np.maximum(radii**2 - distances**2, 0) / (radii**2 - edge**2))
        return float(np.interp(profile @ distances**-2 / (profile[0] or 1), cylinders @ distances**-2, overhangs[1:]))

    def _is_plainly_solid(self) -> bool:
        """Whether `solid` leaves so little more than noise that nothing else could gain enough."""
        # Between views that lie far apart, a block's own changes pass for noise. Those along the rows do not.
        noise = min(self._noise(between_views=True), self._noise(between_views=False))
        return self._misfit([self.solid]) < _LEAST_GAIN * max(noise, 0.05 * _NEGLIGIBLE_ERROR * self._peak)

    def _safe_solid(self) -> list[Outline]:
        """`solid`, or a smaller cylinder if it has run into the largest radius."""
        if self.solid.radius > 0.99 * self._largest_radius:
            return self._refined([_circle(_FIRST_RADIUS)], _SAFE_RADIUS)
        return [self.solid]

    def _misses_outer_rays(self, outlines: Sequence[Outline]) -> bool:
        tolerance = _DOUBTFUL_ERROR / len(outlines) * self._peak + self._noise(between_views=True)
        return self._misfit(outlines) > tolerance

    def _misfit(self, outlines: Sequence[Outline]) -> float:
        """The median error of the outer rays, in the means of sectors, which have less noise than single views."""
        errors = self.errors(outlines)
        for sector in self._sectors:
            errors[sector] = errors[sector].mean(axis=0)
        return self._lines.outer_error(errors)

    def _noise(self, *, between_views: bool) -> float:
        """The `_misfit` of noise alone: median |second difference| / sqrt(6 n), for sectors of n views."""
        errors = self.errors([self.solid])[np.concatenate(self._sectors)]
        if between_views:
            errors = errors.T
        if errors.shape[1] < 3:
            return math.inf
        return float(median_difference(errors, 2) / math.sqrt(6 * len(self._sectors[0])))

    def _first_guesses(self) -> list[list[Outline]]:
        """Two tubes, the inclusion most like what `solid` leaves, and the block most like the values."""

        def correlation(values: Reals, outline: Outline) -> float:
            chords = outline.integrals(self._lines)
            return float(abs(np.vdot(chords, values)) / (np.linalg.norm(chords) + 1e-9))

        inclusions = (_circle(_INCLUSION_RADIUS, x, y) for x in _INCLUSION_PLACES for y in _INCLUSION_PLACES)
        inclusion = max(inclusions, key=partial(correlation, self.errors([self.solid])))
        blocks = (Rectangle(0, 0, _FIRST_RADIUS, side, angle) for side in (0.5, 1, 1.5) for angle in _BLOCK_ANGLES)
        block = max(blocks, key=partial(correlation, self._values))
        bore = Ellipse.from_parameters(np.subtract(self.solid.parameters(), [0, 0, 0.3, 0, 0]))  # 86% of the radius
        return [[_circle(1.3), _circle(1.1)], [self.solid, bore], [_circle(_FIRST_RADIUS), inclusion], [block]]

    def _refined(self, start: Sequence[Outline], largest_radius: float = LARGEST_RADIUS) -> list[Outline]:
        """Minimises sum w (value - sum density chord)^2 from `start`, by Levenberg and Marquardt's method.

        The densities are linear, so they are solved for anew with each set of parameters.
        """
        lines = Lines(*(np.ravel(each) for each in self._lines.broadcast()))
        values, count, kind = np.ravel(self._values) / self._peak, len(start), type(start[0])
        radius = min(largest_radius, self._largest_radius)
        upper = np.array([radius, radius, 2 * math.log(radius), 5, 5])
        lower = np.array([-radius, -radius, -6, -5, -5])
        # The outer rays count most, since they see the least of what is inside the field of view.
        weights = first_weights = lines.offset**4 + 0.01

        def chords_of(parameters: Reals) -> list[Reals]:
            return [kind.from_parameters(each).integrals(lines) for each in parameters]

        def densities_for(chords: Reals) -> Reals:
            weighted = weights * chords
            return np.asarray(np.linalg.solve(weighted @ chords.T + 1e-9 * np.eye(count), weighted @ values))

        def errors_of(chords: list[Reals]) -> Reals:
            stacked = np.array(chords)
            return np.asarray(values - densities_for(stacked) @ stacked)

        parameters = np.clip([each.parameters() for each in start], lower, upper)
        chords, damping = chords_of(parameters), 1e-2
        longest_step = 1 / count**2  # Two cylinders easily jump past each other.
        for step in range(count * _STEPS):
            if step >= count * _UNWEIGHTED_STEPS:
                # Cauchy's weights, 1 / (1 + (error / noise)^2), discount the rays that meet a detail.
                errors = errors_of(chords)
                noise = np.quantile(abs(errors), _CLEAN_RAYS) + _NEGLIGIBLE_ERROR
                weights = first_weights / (1 + (errors / noise) ** 2)
            errors = errors_of(chords)
            nudged = [
                errors_of([*chords[:part], changed, *chords[part + 1 :]])
                for part in range(count)
                for changed in chords_of(parameters[part] + _NUDGE * np.eye(5))
            ]
            # (J' W J + damping diag(J' W J)) change = J' W errors
            jacobian = (errors - np.array(nudged)) / _NUDGE
            normal = (weights * jacobian) @ jacobian.T
            damped = normal + np.diag(damping * normal.diagonal() + 1e-9)
            change = np.linalg.solve(damped, (weights * jacobian) @ errors).clip(-longest_step, longest_step)
            trial = np.clip(parameters + change.reshape(count, 5), lower, upper)
            trial_chords = chords_of(trial)
            if weights @ errors_of(trial_chords) ** 2 < weights @ errors**2:
                parameters, chords, damping = trial, trial_chords, max(damping * 0.3, 1e-6)
            else:
                damping *= 10
        densities = densities_for(np.array(chords)) * self._peak
        return [kind.from_parameters(each, float(density)) for each, density in zip(parameters, densities, strict=True)]
