"""The model in float64, written from its definition. It shares nothing with the library but the geometry's numbers."""

import itertools

import numpy as np
from scipy import sparse

AHEAD = 1e-9  # in voxels: what is no further ahead of a source than this is behind it


def centered(count):
    return np.arange(count) - (count - 1) / 2


def voxel_centers(grid):
    """One (x, y, z) per voxel, in C order."""
    axes = np.meshgrid(*(centered(n) * h for n, h in zip(grid.shape, grid.voxel_size, strict=True)), indexing="ij")
    return np.stack(axes[::-1], axis=-1).reshape(-1, grid.ndim) + grid.center


def detector_axes(scan, view):
    """v and u, or u alone in 2D."""
    return np.array([scan.u[view]] if scan.ndim == 2 else [scan.v[view], scan.u[view]])


def detector_normal(scan, view):
    """Of length 1, pointing away from the source."""
    normal = np.linalg.svd(detector_axes(scan, view))[2][-1]
    return normal * np.sign(normal @ (scan.center[view] - scan.source[view]))


def pixel_centers(scan, view, offset=0):
    """In C order. `offset` moves them along the detector by that many (rows, cols)."""
    steps = np.stack(np.meshgrid(*map(centered, scan.detector), indexing="ij"), axis=-1)
    steps, axes, center = steps.reshape(-1, scan.ndim - 1) + offset, detector_axes(scan, view), scan.center[view]
    if scan.radius is not None:
        radius, du = scan.radius[view], np.linalg.norm(axes[-1])
        phi = steps[:, -1] * du / radius
        steps[:, -1] = radius * np.sin(phi) / du
        center = center - np.outer(radius * (1 - np.cos(phi)), detector_normal(scan, view))
    return center + steps @ axes


def rays(scan, view, offset=0):
    """For each pixel, a point of its ray and the ray's direction. A cone ray starts at that point."""
    pixels = pixel_centers(scan, view, offset)
    if scan.beam == "parallel":
        return pixels, np.broadcast_to(scan.ray[view], pixels.shape)
    return np.broadcast_to(scan.source[view], pixels.shape), pixels - scan.source[view]


def neighbours(positions, sizes):
    """Linear interpolation with zeros outside: for each corner, which points have it, its indices and its weights."""
    floors = [np.floor(position) for position in positions]
    for corner in itertools.product((0, 1), repeat=len(sizes)):
        indices = [floor + step for floor, step in zip(floors, corner, strict=True)]
        weight = 1.0
        for position, index, size in zip(positions, indices, sizes, strict=True):
            weight = weight * (1 - abs(position - index)) * ((index >= 0) & (index < size))
        where = np.nonzero(weight)
        yield where, [index[where].astype(np.int64) for index in indices], weight[where]


def joseph(grid, points, directions, beam="parallel"):
    """The sparse weights of the rays through `points`, with one direction each or one for all."""
    size = np.array(grid.shape[::-1])
    voxel = np.array(grid.voxel_size[::-1])
    stride = np.cumprod([1, *size[:-1]])
    start = (points - grid.center) / voxel + (size - 1) / 2
    direction = np.broadcast_to(directions / np.linalg.norm(directions, axis=-1, keepdims=True) / voxel, start.shape)
    dominant = np.argmax(abs(direction) >= (1 - 1e-9) * abs(direction).max(axis=1, keepdims=True), axis=1)

    def entries(axis):
        others = [other for other in range(grid.ndim) if other != axis]

        def crossings(rays, planes):
            distance = (planes - start[rays, axis, None]) / direction[rays, axis, None]
            return [start[rays, other, None] + distance * direction[rays, other, None] for other in others]

        near = np.flatnonzero(dominant == axis)
        ends = zip(crossings(near, np.array([0, size[axis] - 1])), size[others], strict=True)
        near = near[np.all([(end.max(axis=1) > -1) & (end.min(axis=1) < n) for end, n in ends], axis=0)]
        along, first = direction[near, axis], start[near, axis]
        for (rays, planes), indices, weight in neighbours(crossings(near, np.arange(size[axis])), size[others]):
            keep = (planes - first[rays]) * np.sign(along)[rays] > AHEAD if beam == "cone" else ...
            voxels = planes * stride[axis] + stride[others] @ indices
            yield (weight / abs(along)[rays])[keep], near[rays][keep], voxels[keep]

    found = [entry for axis in np.unique(dominant) for entry in entries(axis)]
    weights, rows, columns = map(np.concatenate, zip(*found, strict=True))
    return sparse.coo_array((weights, (rows, columns)), shape=(len(points), size.prod()))


def view_matrix(grid, scan, view, supersampling=1):
    """One view of the forward projection, as pixels x voxels."""
    offsets = list(itertools.product(centered(supersampling) / supersampling, repeat=scan.ndim - 1))
    first, *rest = (joseph(grid, *rays(scan, view, offset), scan.beam) for offset in offsets)
    return sum(rest, first) / len(offsets) if rest else first


def matrix(grid, scan, supersampling=1):
    return sparse.vstack([view_matrix(grid, scan, view, supersampling) for view in range(scan.views)], format="csr")


def landing(scan, view, points, least_depth=0):
    """Where points are projected, as (row, col) from the detector's middle, and their magnification.

    The magnification is 0 for a point that is not projected, or not more than `least_depth` ahead of the source.
    """
    axes = detector_axes(scan, view)
    if scan.beam == "parallel":
        along = (points - scan.center[view]) @ np.linalg.inv(np.vstack([axes, scan.ray[view]]))
        return along[:, :-1], np.ones(len(points))
    # Coordinates from the detector's centre: rows, columns of the flat detector, and length along the normal.
    frame = np.linalg.inv(np.vstack([axes, detector_normal(scan, view)]))
    source, steps = (scan.source[view] - scan.center[view]) @ frame, (points - scan.source[view]) @ frame
    seen = steps[:, -1] > least_depth
    steps[~seen] = 1
    if scan.radius is None:
        magnification = -source[-1] / steps[:, -1]
        return (source + magnification[:, None] * steps)[:, :-1], magnification * seen
    # Seen along v, the cylinder is a circle. The detector is where source + M step leaves it.
    radius, du = scan.radius[view], np.linalg.norm(axes[-1])
    p, q = source[-2:] * [du, 1] + [0, radius], steps[:, -2:] * [du, 1]
    discriminant = (q @ p) ** 2 - (q**2).sum(axis=1) * (p @ p - radius**2)
    magnification = (np.sqrt(discriminant.clip(0)) - q @ p) / (q**2).sum(axis=1)
    positions = (source + magnification[:, None] * steps)[:, :-1]
    positions[:, -1] = np.arctan2(*(p + magnification[:, None] * q).T) * radius / du
    return positions, magnification * (seen & (discriminant > 0) & (magnification > 0))


def interpolating_matrix(grid, scan):
    """The interpolating back projection, as voxels x measurements."""
    blocks = []
    voxels = voxel_centers(grid)
    for view in range(scan.views):
        axes = detector_axes(scan, view)
        along, magnification = landing(scan, view, voxels, AHEAD * min(grid.voxel_size))
        positions = [along[:, axis] + (n - 1) / 2 for axis, n in enumerate(scan.detector)]
        scale = np.prod(grid.voxel_size) * magnification ** len(axes) / np.sqrt(np.linalg.det(axes @ axes.T))
        entries = [
            (scale[rows] * weight, rows, np.ravel_multi_index(indices, scan.detector))
            for (rows,), indices, weight in neighbours(positions, scan.detector)
        ]
        weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        blocks.append(sparse.coo_array((weights, (rows, columns)), shape=(len(voxels), np.prod(scan.detector))))
    return sparse.hstack(blocks, format="csr")


def apply(weights, array, shape):
    """A matrix times an array with batch axes; one result has `shape`."""
    result = weights @ np.asarray(array, np.float64).reshape(-1, weights.shape[1]).T
    return result.T.reshape(*array.shape[: -len(shape)], *shape)


def forward(grid, scan, volume, supersampling=1):
    return apply(matrix(grid, scan, supersampling), volume, scan.shape)


def adjoint(grid, scan, projections, supersampling=1):
    return apply(matrix(grid, scan, supersampling).T, projections, grid.shape)


def interpolating(grid, scan, projections):
    return apply(interpolating_matrix(grid, scan), projections, grid.shape)


def squared_row_norms(weights, shape):
    return np.asarray(weights.multiply(weights).sum(axis=1)).reshape(shape)


class Ellipsoid:
    """Density 1 within `radii` of `center`, both as (x, y, z), or (x, y) for an ellipse."""

    def __init__(self, center, radii):
        self.center = np.array(center, float)
        self.radii = np.broadcast_to(radii, self.center.shape)

    def radius_of(self, grid):
        """For each voxel: 0 at the centre and 1 on the surface."""
        return np.linalg.norm((voxel_centers(grid) - self.center) / self.radii, axis=1).reshape(grid.shape)

    def volume(self, grid):
        """With an edge that is about one voxel wide."""
        voxels = np.mean(self.radii / grid.voxel_size[::-1])
        return np.clip(0.5 + (1 - self.radius_of(grid)) * voxels, 0, 1).astype(np.float32)

    def chords(self, scan):
        result = np.empty(scan.shape)
        for view in range(scan.views):
            points, directions = rays(scan, view)
            start = (points - self.center) / self.radii
            step = directions / np.linalg.norm(directions, axis=1, keepdims=True) / self.radii
            a, b, c = (step**2).sum(axis=1), (start * step).sum(axis=1), (start**2).sum(axis=1) - 1
            ends = (np.outer([-1, 1], np.sqrt((b**2 - a * c).clip(0))) - b) / a
            enter, leave = ends.clip(0) if scan.beam == "cone" else ends
            result[view] = (leave - enter).reshape(scan.detector)
        return result
