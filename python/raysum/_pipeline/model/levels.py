"""The grey level of each image of a tilt series.

It is the sum of the dose, the detector's offset and the path through a slab that is wider than the images. No box of
voxels explains it, so a solver would pile it up at the box's sides. Only what varies within an image is reconstructed.
"""

from dataclasses import dataclass

import numpy as np

from ..._geometry.scan import Scan
from .. import slabs
from ..conveyor import Array
from .fitting import Fit
from .rays import Rays, in_cells, thickest

#: The views of a tilt series span less than this, unless its files say that it is one.
_WIDEST_ARC = np.radians(162)
#: The sides show air if their root mean square is under this share of the thickest part.
_AIR = 0.02
#: The sides show no specimen if they vary by less than this share of what the whole images do.
_EMPTY = 0.3
#: An outline that leaves less than this share of the error explains the images better than their levels do.
_BETTER = 0.25


def is_limited(scan: Scan) -> bool:
    return bool(2 * np.pi - slabs.largest_gap(slabs.view_angles(scan)) < _WIDEST_ARC)


@dataclass(frozen=True)
class Levels:
    """Those of one series.

    Attributes:
        values: One for each image.
        lowest: How far the images fall below their levels.
        is_of_sides: Whether they are those of the empty sides, beside a specimen that is narrower than the images.
    """

    values: Array
    lowest: float
    is_of_sides: bool

    def density(self, scan: Scan, thickness: float) -> float:
        """That of a uniform slab which gives these levels, taking it to face the middle view."""
        angles = slabs.view_angles(scan)
        tilts = angles - np.angle(np.exp(1j * angles).mean())
        return float(np.median(self.values * abs(np.cos(tilts)))) / thickness


def measure(images: Array, rays: Rays, *, is_flat: bool) -> Levels | None:
    """From some rows of all views. None where the images are line integrals as they stand.

    Args:
        images: Those rows.
        rays: Of the whole scan.
        is_flat: Whether the caller has said that the specimen is flat.
    """
    cells, cols = in_cells(rays.upright(images))
    if np.sqrt(np.mean(cells[..., [0, -1]] ** 2)) <= _AIR * thickest(cells):
        return None
    if not is_flat and rays.is_level:
        profiles, lines = cells.mean(axis=1), rays.lines((rays.rows - 1) / 2, cols)
        left = lines.typical(profiles - np.median(profiles, axis=1, keepdims=True))
        fit = Fit(profiles, lines, rays.widest)
        if lines.typical(fit.errors([fit.solid])) < _BETTER * left:
            return None
    sides = cells[..., [1, -2]] if len(cols) > 2 else cells
    is_of_sides = bool(np.mean(sides.var(axis=(1, 2))) < _EMPTY**2 * np.mean(cells.var(axis=(1, 2))))
    values = (sides if is_of_sides else images).mean(axis=(1, 2), dtype=np.float64).astype(np.float32)
    return Levels(values, float((values - images.min(axis=(1, 2))).max()), is_of_sides)
