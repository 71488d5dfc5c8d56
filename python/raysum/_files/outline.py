"""Uniform elliptic cylinders, and the lines along which they are seen.

Lengths are in radii of the field of view, from its centre.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._pixels import Reals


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


@dataclass(frozen=True)
class Outline:
    """An ellipse around (x, y). Across the direction t, its squared half width is mean + along cos 2t + skew sin 2t."""

    x: float
    y: float
    mean: float
    along: float
    skew: float
    density: float = 1.0

    @property
    def reach(self) -> float:
        """No part of it lies further from the centre."""
        return math.hypot(self.x, self.y) + math.sqrt(self.mean + math.hypot(self.along, self.skew))

    def integrals(self, lines: Lines) -> Reals:
        return 2 * self.density * self._crossing(lines)[1] * lines.slant

    def overhangs(self, lines: Lines) -> Reals:
        """How far it reaches beyond each line, away from the centre."""
        cos2, sin2 = lines.cos**2 - lines.sin**2, 2 * lines.cos * lines.sin
        shift = (self.x * lines.cos + self.y * lines.sin - lines.offset) * np.sign(lines.offset)
        return np.maximum(np.sqrt(self.mean + self.along * cos2 + self.skew * sin2) + shift, 0)

    def outside(self, lines: Lines, half_x: float, half_y: float) -> Reals:
        """The line integrals of what lies outside a centred box."""
        (enters, leaves), (middle, half) = lines.through_box(half_x, half_y), self._crossing(lines)
        inside = np.maximum(np.minimum(middle + half, leaves) - np.maximum(middle - half, enters), 0)
        return np.asarray(self.density * (2 * half - inside) * lines.slant)

    def sampled(self, x: Reals, y: Reals, blur: float) -> Reals:
        """The density at these points, with an edge that is `blur` wide."""
        x, y = x - self.x + 1e-9, y - self.y
        slope_x = ((self.mean - self.along) * x - self.skew * y) / self.determinant
        slope_y = ((self.mean + self.along) * y - self.skew * x) / self.determinant
        radius = np.sqrt(x * slope_x + y * slope_y)
        depth = (1 - radius) * radius / np.hypot(slope_x, slope_y)
        return np.asarray(self.density * np.clip(depth / blur + 0.5, 0, 1))

    @property
    def determinant(self) -> float:
        return self.mean**2 - self.along**2 - self.skew**2

    def _crossing(self, lines: Lines) -> tuple[Reals, Reals]:
        """The middle of each line's chord, and half its length."""
        cos2, sin2 = lines.cos**2 - lines.sin**2, 2 * lines.cos * lines.sin
        squared = self.mean + self.along * cos2 + self.skew * sin2
        miss = lines.offset - self.x * lines.cos - self.y * lines.sin
        middle = self.y * lines.cos - self.x * lines.sin + miss * (self.skew * cos2 - self.along * sin2) / squared
        return middle, np.sqrt(np.maximum(squared - miss**2, 0) * self.determinant) / squared
