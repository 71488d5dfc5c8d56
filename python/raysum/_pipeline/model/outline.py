"""Uniform cylinders and blocks, and the lines along which they are seen.

Lengths are in radii of the field of view, from its centre.
"""

import abc
import math
from dataclasses import dataclass

import numpy as np

from ..._geometry.pixels import Reals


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

    def through_box(self, half_x: float, half_y: float) -> tuple[Reals, Reals]:
        """Where each enters a centred box, and where it leaves."""
        sin, cos = (np.where(abs(each) < 1e-9, 1e-9, each) for each in (self.sin, self.cos))
        x, y, reach_x, reach_y = self.offset * cos / sin, -self.offset * sin / cos, half_x / abs(sin), half_y / abs(cos)
        return np.maximum(x - reach_x, y - reach_y), np.minimum(x + reach_x, y + reach_y)

    def typical(self, errors: Reals) -> float:
        """The usual size of these among the outer rays."""
        return float(np.median(abs(errors[abs(self.offset) >= 0.5 * abs(self.offset).max()])))


class Outline(abc.ABC):
    """A convex cross-section of one density.

    It is fitted as five numbers, any of which give a valid one: the centre, the logarithm of its squared mean radius,
    and two for its shape.
    """

    density: float

    @classmethod
    @abc.abstractmethod
    def of(cls, numbers: Reals, density: float = 1.0) -> "Outline": ...

    @abc.abstractmethod
    def numbers(self) -> list[float]: ...

    @property
    @abc.abstractmethod
    def reach(self) -> float:
        """No part of it lies further from the centre of the field of view."""

    @abc.abstractmethod
    def _depth(self, x: Reals, y: Reals) -> Reals:
        """About how far these points lie inside it."""

    @abc.abstractmethod
    def _crossing(self, lines: Lines) -> tuple[Reals, Reals]:
        """The middle of each line's chord, and half its length."""

    @property
    def radius(self) -> float:
        """The mean one."""
        return math.exp(self.numbers()[2] / 2)

    def integrals(self, lines: Lines) -> Reals:
        return 2 * self.density * self._crossing(lines)[1] * lines.slant

    def outside(self, lines: Lines, half_x: float, half_y: float) -> Reals:
        """The line integrals of what lies outside a centred box."""
        (enters, leaves), (middle, half) = lines.through_box(half_x, half_y), self._crossing(lines)
        inside = np.maximum(np.minimum(middle + half, leaves) - np.maximum(middle - half, enters), 0)
        return np.asarray(self.density * (2 * half - inside) * lines.slant)

    def sampled(self, x: Reals, y: Reals, blur: float) -> Reals:
        """The density at these points, with an edge that is `blur` wide."""
        return np.asarray(self.density * np.clip(self._depth(x, y) / blur + 0.5, 0, 1))


@dataclass(frozen=True)
class Ellipse(Outline):
    """Around (x, y). Across the direction t, its squared half width is mean + along cos 2t + skew sin 2t."""

    x: float
    y: float
    mean: float
    along: float
    skew: float
    density: float = 1.0

    @classmethod
    def of(cls, numbers: Reals, density: float = 1.0) -> "Ellipse":
        x, y, size, along, skew = numbers.tolist()
        scale = math.exp(size) / math.hypot(1, along, skew)
        return cls(x, y, math.exp(size), along * scale, skew * scale, density)

    def numbers(self) -> list[float]:
        scale = math.sqrt(self._determinant)
        return [self.x, self.y, math.log(self.mean), self.along / scale, self.skew / scale]

    @property
    def reach(self) -> float:
        return math.hypot(self.x, self.y) + math.sqrt(self.mean + math.hypot(self.along, self.skew))

    def _depth(self, x: Reals, y: Reals) -> Reals:
        x, y = x - self.x + 1e-9, y - self.y
        slope_x = ((self.mean - self.along) * x - self.skew * y) / self._determinant
        slope_y = ((self.mean + self.along) * y - self.skew * x) / self._determinant
        radius = np.sqrt(x * slope_x + y * slope_y)
        return np.asarray((1 - radius) * radius / np.hypot(slope_x, slope_y))

    @property
    def _determinant(self) -> float:
        return self.mean**2 - self.along**2 - self.skew**2

    def _crossing(self, lines: Lines) -> tuple[Reals, Reals]:
        cos2, sin2 = lines.cos**2 - lines.sin**2, 2 * lines.cos * lines.sin
        squared = self.mean + self.along * cos2 + self.skew * sin2
        miss = lines.offset - self.x * lines.cos - self.y * lines.sin
        middle = self.y * lines.cos - self.x * lines.sin + miss * (self.skew * cos2 - self.along * sin2) / squared
        return middle, np.sqrt(np.maximum(squared - miss**2, 0) * self._determinant) / squared


@dataclass(frozen=True)
class Rectangle(Outline):
    """Around (x, y), with these half sides before it is turned by the angle `turn`."""

    x: float
    y: float
    half_x: float
    half_y: float
    turn: float
    density: float = 1.0

    @classmethod
    def of(cls, numbers: Reals, density: float = 1.0) -> "Rectangle":
        x, y, size, stretch, turn = numbers.tolist()
        return cls(x, y, math.exp((size + stretch) / 2), math.exp((size - stretch) / 2), turn, density)

    def numbers(self) -> list[float]:
        return [self.x, self.y, math.log(self.half_x * self.half_y), math.log(self.half_x / self.half_y), self.turn]

    @property
    def reach(self) -> float:
        return math.hypot(self.x, self.y) + math.hypot(self.half_x, self.half_y)

    def _turned_back(self, x: Reals, y: Reals) -> tuple[Reals, Reals]:
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        return x * cos + y * sin, y * cos - x * sin

    def _depth(self, x: Reals, y: Reals) -> Reals:
        x, y = self._turned_back(x - self.x, y - self.y)
        return np.minimum(self.half_x - abs(x), self.half_y - abs(y))

    def _crossing(self, lines: Lines) -> tuple[Reals, Reals]:
        miss = lines.offset - self.x * lines.cos - self.y * lines.sin
        own = Lines(*self._turned_back(lines.cos, lines.sin), miss, lines.slant)
        enters, leaves = own.through_box(self.half_x, self.half_y)
        return self.y * lines.cos - self.x * lines.sin + (enters + leaves) / 2, np.maximum(leaves - enters, 0) / 2
