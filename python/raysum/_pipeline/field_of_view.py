"""The circle outside of which the option `mask` sets the voxels of every slice to zero."""

from typing import NamedTuple

import numpy as np

from .._errors import ArgumentError
from .._geometry import pixels
from .._geometry.grid import Grid
from .._geometry.scan import Scan, beam_vectors
from .whole_object.rays import Rays

#: A beam that turns around z keeps the sine of its angle with the slices to within this.
_MOST_WOBBLE = 0.1


class Circle(NamedTuple):
    """In voxels, from the centre of a slice's first voxel."""

    y: float
    x: float
    radius: float


def check_mask(scan: Scan) -> None:
    if np.ptp(pixels.unit(beam_vectors(scan))[:, 2]) > _MOST_WOBBLE:
        raise ArgumentError(
            "mask", "needs a scan that turns around z, but this one's field of view is no circle there."
        )


def field_of_view(scan: Scan, grid: Grid) -> Circle:
    """It lies around the axis, and is as wide as the scan's default volume unless the outermost rays pass nearer."""
    rays = Rays(scan)
    edges = rays.lines(rays.middle_row, np.array([-0.5, rays.cols - 0.5])).offset  # in radii of the default volume
    radius = rays.radius * min(float(abs(edges).max()), 1)
    (_, ny, nx), (_, hy, hx) = grid.shape, grid.voxel_size
    x, y, _ = np.subtract(rays.natural_grid.center, grid.center)
    return Circle(y / hy + (ny - 1) / 2, x / hx + (nx - 1) / 2, radius / hx)
