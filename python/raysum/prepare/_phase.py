"""Paganin's phase retrieval."""

import math
from dataclasses import dataclass
from typing import Any

from ..io import _units


@dataclass(frozen=True)
class PaganinFilter:
    """1 / (1 + (ly ky)^2 + (lx kx)^2) on transmissions, with k in radians per pixel.

    Attributes:
        lengths: (ly, lx), in rows and in columns.
    """

    lengths: tuple[float, float]

    @classmethod
    def of(cls, delta_beta: float, energy: float, distance: float, pixel_size: tuple[float, float]) -> "PaganinFilter":
        """For keV, and metres in a parallel beam."""
        length = fringe_width(energy, distance) * math.sqrt(delta_beta / (4 * math.pi))
        return cls((length / pixel_size[0], length / pixel_size[1]))

    @property
    def halo_rows(self) -> int:
        """With this many more rows on each side, a band gets the values that it has in the whole image."""
        length = self.lengths[0]
        ripple = length**2 / (1 + (math.pi * length) ** 2) ** 2
        return math.ceil(math.hypot(11 * length, math.sqrt(ripple / 1e-5)))

    def __call__(self, values: Any, out: Any = None, **running: Any) -> Any:
        """Filters line integrals. `running` may hold ``device`` and ``threads``."""
        raise NotImplementedError("The core has no phase retrieval yet.")


def fringe_width(energy: float, distance: float) -> float:
    """sqrt(wavelength x distance), in metres."""
    return math.sqrt(_units.KEV_METRES / energy * distance)
