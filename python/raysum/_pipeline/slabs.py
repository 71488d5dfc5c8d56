"""The grid of a scan, its slabs, and the detector rows that each of them needs."""

import itertools
import math

import numpy as np

from .._geometry import pixels
from .._geometry.grid import Grid
from .._geometry.scan import Scan, cone_vectors, parallel_vectors

#: Vectors that differ by less than this share of a pixel, across the whole detector, count as equal.
_SAME = 1e-6
#: The axis of a half acquisition lies further than this share of the width from the middle.
_HALF_ACQUISITION = 0.1
#: Rows on each side of a shadow, for the interpolation.
_MARGIN = 2


def view_angles(scan: Scan) -> pixels.Reals:
    """Around z, as `parallel_beam` and `cone_beam` take them."""
    beam = scan.ray if scan.source is None else scan.source
    assert beam is not None
    return np.arctan2(beam[:, 0], -beam[:, 1])


def largest_gap(angles: pixels.Reals) -> float:
    """On the full circle."""
    ordered = np.sort(angles % (2 * np.pi))
    return float(np.diff(ordered, append=ordered[0] + 2 * np.pi).max())


def is_half_acquisition(scan: Scan, covering: Grid) -> bool:
    is_wider = covering.shape[-1] > (1 + 2 * _HALF_ACQUISITION) * scan.shape[-1]
    return is_wider and largest_gap(view_angles(scan)) < np.pi / 4


def rows_are_level(scan: Scan) -> bool:
    """Whether the rows, and not the columns, run across z."""
    assert scan.v is not None
    return bool((abs(pixels.unit(scan.u)[:, 2]) < abs(pixels.unit(scan.v)[:, 2])).all())


def is_parallel_helix(scan: Scan) -> bool:
    """Whether the detector of a parallel beam moves along z by over half its height."""
    if scan.source is not None or not rows_are_level(scan):
        return False
    return bool(np.ptp(scan.center[:, 2]) > max(scan.shape[1] / 2, 4) * np.linalg.norm(np.asarray(scan.v)[0]))


def natural_grid(scan: Scan) -> Grid:
    """As wide and as high as one image, since what only some views see is spoilt. A half acquisition sees more."""
    covering = Grid.covering(scan)
    beam = scan.ray if scan.source is None else scan.source
    assert beam is not None
    if abs(pixels.unit(beam)[:, 2]).max() > 0.02 or is_parallel_helix(scan):  # tilted, helical, or around another axis
        return covering
    height, width = scan.detector if rows_are_level(scan) else scan.detector[::-1]
    if rows_are_level(scan) and is_half_acquisition(scan, covering):
        width = covering.shape[-1]
    x, y, z = covering.center
    if np.ptp(scan.center[:, 2]) > _SAME * covering.voxel_size[0] and abs(z) < height * covering.voxel_size[0] / 8:
        z = 0  # Images that were aligned are centred on the origin, whatever their shifts.
    return Grid((height, width, width), covering.voxel_size, (x, y, z))


def slab_of(grid: Grid, slices: range) -> Grid:
    x, y, z = grid.center
    z += (slices.start + slices.stop - grid.shape[0]) / 2 * grid.voxel_size[0]
    return Grid((len(slices), *grid.shape[1:]), grid.voxel_size, (x, y, z))


def band_of(scan: Scan, rows: range) -> Scan:
    assert scan.v is not None
    detector = len(rows), scan.shape[2]
    center = scan.center + (rows.start + rows.stop - scan.shape[1]) / 2 * scan.v
    if scan.source is not None:
        return cone_vectors(detector, source=scan.source, center=center, u=scan.u, v=scan.v, radius=scan.radius)
    assert scan.ray is not None
    return parallel_vectors(detector, ray=scan.ray, center=center, u=scan.u, v=scan.v)


def is_stack(grid: Grid, scan: Scan) -> bool:
    """Whether slice k needs row k and no other."""
    if scan.ray is None or scan.v is None or grid.shape[0] != scan.shape[1]:
        return False
    height, reach = grid.voxel_size[0], max(*scan.detector, *grid.shape)
    strays = (
        pixels.unit(scan.ray)[:, 2] * grid.voxel_size[2] * reach,
        scan.u[:, 2] * reach,
        (scan.v - [0, 0, height]) * reach,
        scan.center[:, 2] - grid.center[2],
    )
    return all(abs(stray).max() <= _SAME * height for stray in strays)


def one_slice(grid: Grid, scan: Scan) -> tuple[Grid, Scan]:
    """The 2D geometry of a stack."""
    assert scan.ray is not None
    flat = parallel_vectors(scan.shape[2], ray=scan.ray[:, :2], center=scan.center[:, :2], u=scan.u[:, :2])
    return Grid(grid.shape[1:], grid.voxel_size[1:], grid.center[:2]), flat


def _can_be_cropped(scan: Scan) -> bool:
    """`fbp` weighs opposite rays by where the middle row lies, so a band must see the axis as the whole does."""
    assert scan.v is not None
    if scan.radius is not None or not rows_are_level(scan):
        return False
    if scan.source is not None:
        return bool(max(abs(pixels.unit(scan.u)[:, 2]).max(), abs(pixels.unit(scan.v)[:, :2]).max()) < _SAME)
    skew = np.sum(pixels.unit(scan.u) * pixels.unit(scan.v), axis=1)
    is_square = max(abs(pixels.unit(scan.u)[:, 2]).max(), abs(skew).max()) < _SAME
    return bool(is_square) or largest_gap(view_angles(scan)) > np.radians(200)  # No ray has an opposite.


def rows_for(slab: Grid, scan: Scan) -> range:
    """Holds every row that filtered back projection reads for this slab."""
    everything = range(scan.shape[1])
    if not _can_be_cropped(scan):
        return everything
    assert scan.v is not None
    # The shadow of a box on a plane ends where those of its corners do.
    half = np.multiply(slab.shape, slab.voxel_size)[::-1] / 2
    corners = (slab.center + half * list(itertools.product((-1, 1), repeat=3)))[:, None]
    normal = np.cross(scan.u, scan.v)
    rays = np.asarray(scan.ray if scan.source is None else corners - scan.source)
    slant = np.sum(rays * normal, axis=-1, keepdims=True)
    if scan.source is not None and (slant[..., 0] * np.sum((scan.center - scan.source) * normal, axis=-1) <= 0).any():
        return everything  # The slab reaches behind the source.
    offsets = corners - scan.center
    offsets = offsets - np.sum(offsets * normal, axis=-1, keepdims=True) / slant * rays
    dual = np.cross(normal, scan.u)
    rows = np.sum(offsets * dual, axis=-1) / np.sum(scan.v * dual, axis=-1) + (len(everything) - 1) / 2
    first = min(max(math.floor(rows.min()) - _MARGIN, 0), len(everything) - 1)
    return everything[first : max(math.ceil(rows.max()) + _MARGIN, first) + 1]
