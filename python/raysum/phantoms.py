"""Test objects made of ellipsoids, with exact projections.

phantom = rs.phantoms.shepp_logan(grid)
volume = rs.phantoms.sample(phantom, grid)
projections = rs.phantoms.project(phantom, scan)
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments
from ._arrays import Reals
from ._errors import ArgumentError
from ._geometry import pixels as _pixels
from ._geometry.grid import Grid
from ._geometry.scan import Scan

__all__ = ["Ellipsoid", "project", "sample", "shepp_logan"]

#: This many values are worked on at a time, which keeps their temporaries in the cache.
_BLOCK = 2**15

# Original and modified density, semi-axes, centre, and degrees about z. 2D leaves out z.
_SHEPP_LOGAN = [
    (2.0, 1.0, (0.69, 0.92, 0.81), (0, 0, 0), 0),
    (-0.98, -0.8, (0.6624, 0.874, 0.78), (0, -0.0184, 0), 0),
    (-0.02, -0.2, (0.11, 0.31, 0.22), (0.22, 0, 0), -18),
    (-0.02, -0.2, (0.16, 0.41, 0.28), (-0.22, 0, 0), 18),
    (0.01, 0.1, (0.21, 0.25, 0.41), (0, 0.35, -0.15), 0),
    (0.01, 0.1, (0.046, 0.046, 0.05), (0, 0.1, 0.25), 0),
    (0.01, 0.1, (0.046, 0.046, 0.05), (0, -0.1, 0.25), 0),
    (0.01, 0.1, (0.046, 0.023, 0.05), (-0.08, -0.605, 0), 0),
    (0.01, 0.1, (0.023, 0.023, 0.02), (0, -0.605, 0), 0),
    (0.01, 0.1, (0.023, 0.046, 0.02), (0.06, -0.605, 0), 0),
]


@dataclasses.dataclass(frozen=True, init=False)
class Ellipsoid:
    """An ellipsoid of even density, or an ellipse in 2D: an immutable value. A phantom is a list of them.

    Args:
        semi_axes: Along (x, y, z) before the rotation, or (x, y) in 2D.
        center: (x, y, z), or (x, y) in 2D. The origin by default.
        density: Attenuation per unit length. Where ellipsoids overlap, their densities add.
        rotation: An angle in radians about z, from x towards y, or a matrix whose columns are the directions of the
            semi-axes. It is kept as a matrix.
    """

    semi_axes: tuple[float, ...]
    center: tuple[float, ...]
    density: float
    rotation: tuple[tuple[float, ...], ...]

    def __init__(
        self, semi_axes: ArrayLike, center: ArrayLike | None = None, *, density: float = 1.0, rotation: ArrayLike = 0.0
    ) -> None:
        lengths = _finite("semi_axes", semi_axes)
        if lengths.shape not in [(2,), (3,)] or lengths.min() <= 0:
            raise _arguments.refusal("semi_axes", semi_axes, "three positive lengths, or two in 2D")
        point = np.zeros_like(lengths) if center is None else _finite("center", center)
        if point.shape != lengths.shape:
            raise _arguments.refusal("center", center, f"{len(lengths)} numbers, like semi_axes")
        object.__setattr__(self, "semi_axes", tuple(lengths.tolist()))
        object.__setattr__(self, "center", tuple(point.tolist()))
        object.__setattr__(self, "density", _arguments.number("density", _finite("density", density)))
        object.__setattr__(self, "rotation", tuple(map(tuple, _rotation_matrix(rotation, len(lengths)).tolist())))


def shepp_logan(grid: Grid, *, modified: bool = True) -> list[Ellipsoid]:
    """The Shepp-Logan head in 2D or 3D, stretched so that its cube from -1 to 1 is the grid's box.

    Args:
        grid: Gives the number of dimensions, the size and the centre.
        modified: The higher contrast of Toft, with densities from 0 to 1. The original's are from 0 to 2.
    """
    _arguments.instance("grid", grid, Grid)
    modified = _arguments.flag("modified", modified)
    ndim, half = grid.ndim, np.multiply(grid.shape, grid.voxel_size)[::-1] / 2
    phantom = []
    for original, higher, semi_axes, center, degrees in _SHEPP_LOGAN:
        rotation, lengths = _rotation_matrix(np.radians(degrees), ndim), half * semi_axes[:ndim]
        if degrees:  # Stretching a turned ellipsoid gives it other axes.
            rotation, lengths, _ = np.linalg.svd(half[:, None] * rotation * semi_axes[:ndim])
        point = half * center[:ndim] + grid.center
        phantom.append(Ellipsoid(lengths, point, density=higher if modified else original, rotation=rotation))
    return phantom


def sample(phantom: Ellipsoid | Iterable[Ellipsoid], grid: Grid, *, supersampling: int = 1) -> NDArray[np.float32]:
    """The density at the centre of each voxel, with the grid's shape.

    Args:
        phantom: One ellipsoid or several.
        grid: The voxels.
        supersampling: Averages n evenly spaced points along each axis of a voxel.
    """
    _arguments.instance("grid", grid, Grid)
    ellipsoids = _checked_ellipsoids(phantom, "grid", grid.ndim)
    offsets = _offsets(supersampling, grid.ndim) * grid.voxel_size
    axes = [_pixels.centered(n) * h + c for n, h, c in zip(grid.shape, grid.voxel_size, grid.center[::-1], strict=True)]
    rounding = 1e-15 * sum(abs(ellipsoid.density) for ellipsoid in ellipsoids)
    volume = np.empty(grid.shape, np.float32)
    for block in _blocks(grid.shape):
        total = np.zeros(volume[block].shape)
        for ellipsoid in ellipsoids:
            _add_density(total, ellipsoid, [axis[part] for axis, part in zip(axes, block, strict=True)], offsets)
        volume[block] = np.where(abs(total) > rounding, total, 0)  # Densities that cancel leave 0, not -1e-17.
    return volume


def project(phantom: Ellipsoid | Iterable[Ellipsoid], scan: Scan, *, supersampling: int = 1) -> NDArray[np.float32]:
    """The exact line integrals, with the scan's shape. They involve no grid.

    A cone ray counts what lies ahead of the source, and does not stop at the detector.

    Args:
        phantom: One ellipsoid or several.
        scan: The rays.
        supersampling: Averages n x n evenly spaced rays per pixel, or n in 2D, as a `Projector` does.
    """
    _arguments.instance("scan", scan, Scan)
    ellipsoids = _checked_ellipsoids(phantom, "scan", scan.ndim)
    offsets = np.pad(_offsets(supersampling, scan.ndim - 1), [(0, 0), (3 - scan.ndim, 0)])
    pixels, ray, source = _pixels.Pixels(scan), scan.ray, scan.source
    projections = np.empty(scan.shape, np.float32)
    images = projections.reshape(scan.views, -1, scan.shape[-1])
    all_rows, all_cols = map(_pixels.centered, images.shape[1:])
    for views, rows, cols in _blocks(images.shape):
        total = np.zeros(images[views, rows, cols].shape)
        for row, col in offsets:
            start = step = pixels.at(views, all_rows[rows] + row, all_cols[cols] + col)
            if ray is not None:
                step = ray[views].T[..., None, None]
            if source is not None:
                start = source[views].T[..., None, None]
                step = step - start
            step = step / np.sqrt(_dot(step, step))
            for ellipsoid in ellipsoids:
                total += ellipsoid.density * _chords(ellipsoid, start, step, ahead_only=source is not None)
        images[views, rows, cols] = total / len(offsets)
    return projections


def _finite(name: str, value: object) -> Reals:
    array = _arguments.reals(name, value)
    if not np.isfinite(array).all():
        raise _arguments.refusal(name, value, "finite")
    return array


def _rotation_matrix(rotation: ArrayLike, ndim: int) -> Reals:
    given, matrix = _finite("rotation", rotation), np.eye(ndim)
    if given.ndim == 0:
        if abs(given) > 2 * np.pi and given % 0.5 == 0:
            raise ArgumentError(
                "rotation",
                f"is {given:g}, which looks like degrees, but must be in radians. "
                "Multiply by pi / 180, or if these are radians, take off the whole turns.",
            )
        matrix[:2, :2] = [[np.cos(given), 0 - np.sin(given)], [np.sin(given), np.cos(given)]]
        return matrix
    if given.shape != matrix.shape or abs(given.T @ given - matrix).max() > 1e-5:
        raise _arguments.refusal("rotation", rotation, f"an angle or an orthogonal {ndim}x{ndim} matrix")
    return given


def _checked_ellipsoids(phantom: object, name: str, ndim: int) -> list[Ellipsoid]:
    ellipsoids = []
    for index, part in enumerate(phantom if isinstance(phantom, Iterable) else [phantom]):
        if not isinstance(part, Ellipsoid):
            raise _arguments.wrong_type("phantom", phantom, "an Ellipsoid or a list of them")
        if len(part.center) != ndim:
            raise ValueError(f"Ellipsoid {index} of phantom is {len(part.center)}D, but {name} is {ndim}D.")
        ellipsoids.append(part)
    return ellipsoids


def _offsets(supersampling: int, ndim: int) -> Reals:
    """Evenly spaced points in a cell of size 1, from its centre."""
    count = _arguments.count("supersampling", supersampling)
    if count > 64:
        raise _arguments.refusal("supersampling", count, "from 1 to 64")
    return np.array(list(itertools.product(_pixels.centered(count) / count, repeat=ndim)))


def _blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Cuts an array into parts of at most _BLOCK values."""
    cuts, room = [], _BLOCK
    for size in reversed(shape):
        step = min(size, room)
        cuts.append([slice(first, first + step) for first in range(0, size, step)])
        room //= step
    return itertools.product(*reversed(cuts))


def _to_ball(ellipsoid: Ellipsoid) -> Reals:
    """The matrix that makes the ellipsoid a ball of radius 1."""
    return np.asarray(np.divide(ellipsoid.rotation, ellipsoid.semi_axes).T)


def _add_density(total: Reals, ellipsoid: Ellipsoid, axes: list[Reals], offsets: Reals) -> None:
    """Adds the mean density at `offsets` from each voxel. `axes` has the voxels' coordinates. Both are (z, y, x)."""
    axes = [axis - center for axis, center in zip(axes, ellipsoid.center[::-1], strict=True)]
    reach = np.linalg.norm(np.multiply(ellipsoid.rotation, ellipsoid.semi_axes), axis=1)[::-1] + offsets[-1]
    box = tuple(
        slice(axis.searchsorted(-r), axis.searchsorted(r, "right")) for axis, r in zip(axes, reach, strict=True)
    )
    if total[box].size == 0:
        return
    coordinates = np.ix_(*(axis[part] for axis, part in zip(axes, box, strict=True)))
    matrix = _to_ball(ellipsoid)[:, ::-1]
    centers = np.array([sum(factor * x for factor, x in zip(row, coordinates, strict=True)) for row in matrix])
    steps, radii = offsets @ matrix.T, np.sqrt(_dot(centers, centers))
    share = (radii <= 1).astype(np.float64)
    # Only a voxel near the surface can have points on both sides of it.
    cut = abs(radii - 1) < np.linalg.norm(steps, axis=1).max()
    near = centers[:, cut]
    share[cut] = sum(_dot(points, points) <= 1 for points in (near + step[:, None] for step in steps)) / len(steps)
    total[box] += ellipsoid.density * share


def _dot(a: Reals, b: Reals) -> Reals:
    """The dot products of vectors whose components lie along the first axis."""
    return np.asarray(np.einsum("i...,i...->...", a, b))


def _chords(ellipsoid: Ellipsoid, start: Reals, step: Reals, *, ahead_only: bool) -> Reals:
    """The lengths within the ellipsoid of the lines start + t step, with |step| = 1, or of their parts with t > 0."""
    matrix = _to_ball(ellipsoid)
    start = np.einsum("ij,j...->i...", matrix, start - np.reshape(ellipsoid.center, (-1, 1, 1, 1)))
    step = np.einsum("ij,j...->i...", matrix, step)
    squared = _dot(step, step)
    middle = -_dot(start, step) / squared
    nearest = start + middle * step  # The quadratic's discriminant would cancel for a distant source.
    half = np.sqrt(np.maximum(1 - _dot(nearest, nearest), 0) / squared)
    return np.asarray(np.clip(middle + half, 0, 2 * half) if ahead_only else 2 * half)
