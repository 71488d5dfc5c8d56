"""Uniform cylinders and blocks, and the lines along which they are seen.

Lengths are in radii of the field of view, from its centre.
"""

import abc
import math
from dataclasses import dataclass

import numpy as np

from ..._arrays import Reals


@dataclass(frozen=True)
class Lines:
    """Rays as seen along the axis: the points (x, y) with x cos + y sin = offset. The fields broadcast.

    A place on a line is counted from its nearest point to the centre, towards (-sin, cos).

    Attributes:
        slant: The length of a ray over that of its line.
    """

    cos: Reals
    sin: Reals
    offset: Reals
    slant: Reals

    def broadcast(self) -> tuple[Reals, ...]:
        """The four fields, all in one shape."""
        return tuple(np.broadcast_arrays(self.cos, self.sin, self.offset, self.slant))

    def through_box(self, half_x: float, half_y: float) -> tuple[Reals, Reals]:
        """The place at which each line enters a centred box, and that at which it leaves."""
        sin, cos = (np.where(abs(each) < 1e-9, 1e-9, each) for each in (self.sin, self.cos))
        x, y = self.offset * cos / sin, -self.offset * sin / cos  # These are the places with x = 0 and with y = 0.
        reach_x, reach_y = half_x / abs(sin), half_y / abs(cos)
        return np.maximum(x - reach_x, y - reach_y), np.minimum(x + reach_x, y + reach_y)

    def outer_error(self, errors: Reals) -> float:
        """The median size of `errors` among the lines in the outer half of the field of view."""
        return float(np.median(abs(errors[abs(self.offset) >= 0.5 * abs(self.offset).max()])))


class Outline(abc.ABC):
    """A convex cross-section of one density.

    It is fitted as five parameters, all values of which give a valid outline: x and y of its centre, the logarithm of
    its squared mean radius, and two for its shape.
    """

    density: float

    @classmethod
    @abc.abstractmethod
    def from_parameters(cls, parameters: Reals, density: float = 1.0) -> "Outline": ...

    @abc.abstractmethod
    def parameters(self) -> list[float]: ...

    @property
    @abc.abstractmethod
    def reach(self) -> float:
        """A distance from the centre of the field of view that no part of the outline exceeds."""

    @abc.abstractmethod
    def _depth(self, x: Reals, y: Reals) -> Reals:
        """About how far these points lie inside it."""

    @abc.abstractmethod
    def _chords(self, lines: Lines) -> tuple[Reals, Reals]:
        """The place of the middle of each line's chord, and half its length."""

    @property
    def radius(self) -> float:
        """The mean radius."""
        return math.exp(self.parameters()[2] / 2)

    def integrals(self, lines: Lines) -> Reals:
        return 2 * self.density * self._chords(lines)[1] * lines.slant

    def outside(self, lines: Lines, half_x: float, half_y: float) -> Reals:
        """The line integrals of what lies outside a centred box."""
        enters, leaves = lines.through_box(half_x, half_y)
        middle, half = self._chords(lines)
        inside = np.maximum(np.minimum(middle + half, leaves) - np.maximum(middle - half, enters), 0)
        return np.asarray(self.density * (2 * half - inside) * lines.slant)

    def sampled(self, x: Reals, y: Reals, blur: float) -> Reals:
        """The density at these points, with an edge that is `blur` wide."""
        return np.asarray(self.density * np.clip(self._depth(x, y) / blur + 0.5, 0, 1))


@dataclass(frozen=True)
class Ellipse(Outline):
    """An ellipse around (x, y).

    Its shadow on the direction (cos t, sin t) has the half width sqrt(mean + along cos 2t + skew sin 2t).
    """

    x: float
    y: float
    mean: float
    along: float
    skew: float
    density: float = 1.0

    @classmethod
    def from_parameters(cls, parameters: Reals, density: float = 1.0) -> "Ellipse":
        x, y, size, along, skew = parameters.tolist()
        scale = math.exp(size) / math.hypot(1, along, skew)
        return cls(x, y, math.exp(size), along * scale, skew * scale, density)

    def parameters(self) -> list[float]:
        scale = math.sqrt(self._determinant)
        return [self.x, self.y, math.log(self.mean), self.along / scale, self.skew / scale]

    @property
    def reach(self) -> float:
        return math.hypot(self.x, self.y) + math.sqrt(self.mean + math.hypot(self.along, self.skew))

    def _depth(self, x: Reals, y: Reals) -> Reals:
        # With r = 1 on the outline and r = 0 at its centre, the depth is (1 - r) / |grad r|.
        x, y = x - self.x + 1e-9, y - self.y
        slope_x = ((self.mean - self.along) * x - self.skew * y) / self._determinant
        slope_y = ((self.mean + self.along) * y - self.skew * x) / self._determinant
        radius = np.sqrt(x * slope_x + y * slope_y)
        return np.asarray((1 - radius) * radius / np.hypot(slope_x, slope_y))

    @property
    def _determinant(self) -> float:
        return self.mean**2 - self.along**2 - self.skew**2

    def _chords(self, lines: Lines) -> tuple[Reals, Reals]:
        # half chord = sqrt(width^2 - miss^2) a b / width^2, with the shadow's half width and the semi-axes a and b.
        cos2, sin2 = lines.cos**2 - lines.sin**2, 2 * lines.cos * lines.sin
        width_squared = self.mean + self.along * cos2 + self.skew * sin2
        miss = lines.offset - self.x * lines.cos - self.y * lines.sin
        middle = self.y * lines.cos - self.x * lines.sin + miss * (self.skew * cos2 - self.along * sin2) / width_squared
        return middle, np.sqrt(np.maximum(width_squared - miss**2, 0) * self._determinant) / width_squared


@dataclass(frozen=True)
class Rectangle(Outline):
    """A rectangle around (x, y), with these half sides before it is turned by `angle`."""

    x: float
    y: float
    half_x: float
    half_y: float
    angle: float
    density: float = 1.0

    @classmethod
    def from_parameters(cls, parameters: Reals, density: float = 1.0) -> "Rectangle":
        x, y, size, stretch, angle = parameters.tolist()
        return cls(x, y, math.exp((size + stretch) / 2), math.exp((size - stretch) / 2), angle, density)

    def parameters(self) -> list[float]:
        return [self.x, self.y, math.log(self.half_x * self.half_y), math.log(self.half_x / self.half_y), self.angle]

    @property
    def reach(self) -> float:
        return math.hypot(self.x, self.y) + math.hypot(self.half_x, self.half_y)

    def _turned_back(self, x: Reals, y: Reals) -> tuple[Reals, Reals]:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return x * cos + y * sin, y * cos - x * sin

    def _depth(self, x: Reals, y: Reals) -> Reals:
        x, y = self._turned_back(x - self.x, y - self.y)
        return np.minimum(self.half_x - abs(x), self.half_y - abs(y))

    def _chords(self, lines: Lines) -> tuple[Reals, Reals]:
        miss = lines.offset - self.x * lines.cos - self.y * lines.sin
        own = Lines(*self._turned_back(lines.cos, lines.sin), miss, lines.slant)
        enters, leaves = own.through_box(self.half_x, self.half_y)
        return self.y * lines.cos - self.x * lines.sin + (enters + leaves) / 2, np.maximum(leaves - enters, 0) / 2
