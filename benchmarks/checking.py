"""Float64 values of randomly chosen outputs, from the definitions alone: no code is shared with Raysum."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from arrays import Array, HostArrays, Sampler
from footprints import Footprints
from workloads import Model, Operator, Workload

#: (x, y, z), each an array.
Triple = list[Array]


class Reference:
    """What `operator` makes of `source` (a volume, or contiguous (views, rows, cols)) at `count` of its outputs."""

    def __init__(
        self, arrays: HostArrays, workload: Workload, model: Model, operator: Operator, source: Array, count: int
    ) -> None:
        step = arrays.chunk // max(*workload.volume, workload.views)
        scan: Footprints | _Model
        if model == "footprint":
            scan = Footprints(arrays, workload)
            count, step = min(count, arrays.footprint_samples), step // scan.taps
        else:
            scan = (_Cone if workload.cone else _Parallel)(arrays, workload)
        shape = workload.projections if operator == "forward" else workload.volume
        size = math.prod(shape)
        chosen = np.random.default_rng(1).choice(size, min(count, size), replace=False)
        where = np.stack(np.unravel_index(chosen, shape))
        sample = scan.projector(source) if operator == "forward" else scan.back_projector(source, operator)
        step = max(1, step)
        parts = [sample(where[:, first : first + step]) for first in range(0, len(chosen), step)]
        self._expected = arrays.xp.concatenate(parts)
        self._where = tuple(arrays.put(index) for index in where)

    def error(self, result: Array) -> float:
        """The relative L2 error of the samples. Infinite if any output at all is not finite."""
        if not math.isfinite(float(result.sum())):
            return math.inf
        difference = result[self._where] - self._expected
        return math.sqrt(float((difference**2).sum() / (self._expected**2).sum()))


class SliceMatrix:
    """The forward projection of any one slice of an upright parallel beam, with every weight in memory."""

    def __init__(self, arrays: HostArrays, workload: Workload) -> None:
        self._xp = arrays.xp
        _, ny, nx = workload.volume
        self._voxels = ny * nx
        model = _Parallel(arrays, replace(workload, volume=(1, ny, nx)))
        (xs, ys, _), lengths = model.crossings(np.indices((workload.views, 1, nx)).reshape(3, -1))
        self._entries = [(y * nx + x, a * b * lengths) for (x, a), (y, b) in itertools.product(xs, ys)]

    def forward(self, image: Array) -> Array:
        """Flat, as are the arguments of both."""
        return sum((image[voxels] * weights).sum(1) for voxels, weights in self._entries)

    def adjoint(self, sinogram: Array) -> Array:
        return sum(
            self._xp.bincount(voxels.reshape(-1), (weights * sinogram[:, None]).reshape(-1), minlength=self._voxels)
            for voxels, weights in self._entries
        )


class _Model(ABC):
    """The scan in coordinates that put voxel centres on the integers. A source must lie well outside the grid."""

    def __init__(self, arrays: HostArrays, workload: Workload) -> None:
        self.xp, self.put = arrays.xp, arrays.put
        self.views, self.rows, self.cols = workload.projections
        self.sizes = workload.volume[::-1]
        self.ray_or_source, center, self.u, self.v = workload.vectors()
        self.grid_middle = (np.array(self.sizes) - 1) / 2
        self.center = center + self.grid_middle

    @abstractmethod
    def _rays(self, view: Array, row: Array, col: Array) -> tuple[Triple, Triple]:
        """A point of each ray, and its direction."""

    @abstractmethod
    def back_projector(self, projections: Array, operator: Operator) -> Sampler: ...

    def _hat(self, distance: Array) -> Array:
        return self.xp.clip(1 - abs(distance), 0, 1)

    def _index(self, position: Array, size: Array) -> tuple[Array, Array]:
        """A safe index for a whole-numbered position, and whether the position is inside."""
        inside = (position >= 0) & (position < size)
        return self.xp.asarray(position * inside, dtype=self.xp.int64), inside

    def _pixels(self, values: Array, row: Array, col: Array) -> Array:
        """Of flattened projections, at (samples, views) whole-numbered positions; 0 outside."""
        (row, has_row), (col, has_col) = self._index(row, self.rows), self._index(col, self.cols)
        return values[(self.put(np.arange(self.views)) * self.rows + row) * self.cols + col] * (has_row & has_col)

    def _along_dominant(self, direction: Triple) -> Callable[[Triple], Array]:
        """What picks, from any triple, the component along each ray's dominant axis."""
        x, y, z = (abs(each) for each in direction)
        least = (1 - 1e-9) * self.xp.maximum(self.xp.maximum(x, y), z)
        is_x, is_y = x >= least, y >= least
        return lambda triple: self.xp.where(is_x, triple[0], self.xp.where(is_y, triple[1], triple[2]))

    def crossings(self, where: NDArray[np.int64]) -> tuple[list[list[tuple[Array, Array]]], Array]:
        """For rays (view, row, col): the neighbours along x, y and z in each plane, and the length between planes."""
        planes = self.put(np.arange(max(self.sizes), dtype=np.float64))
        view, row, col = where[:, :, None]
        point, direction = self._rays(self.put(view), self.put(1.0 * row), self.put(1.0 * col))
        dominant = self._along_dominant(direction)
        travel = (planes - dominant(point)) / dominant(direction)
        # Trilinear weights are bilinear ones, since every crossing lies in a plane of voxel centres.
        neighbours = [
            self._neighbours(start + travel * step, size)
            for start, step, size in zip(point, direction, self.sizes, strict=True)
        ]
        return neighbours, _length(direction) / abs(dominant(direction))

    def projector(self, volume: Array) -> Sampler:
        values = volume.reshape(-1)
        nx, ny, _ = self.sizes

        def sample(where: NDArray[np.int64]) -> Array:
            (xs, ys, zs), lengths = self.crossings(where)
            total = sum(
                sum(values[(z * ny + y) * nx + x] * x_weight for x, x_weight in xs) * (y_weight * z_weight)
                for (y, y_weight), (z, z_weight) in itertools.product(ys, zs)
            )
            return (total * lengths).sum(1)

        return sample

    def _neighbours(self, position: Array, size: int) -> list[tuple[Array, Array]]:
        """The indices and weights of linear interpolation."""
        below = self.xp.floor(position)
        found = ((voxel, *self._index(voxel, size)) for voxel in (below, below + 1))
        return [(index, self._hat(position - voxel) * inside) for voxel, index, inside in found]


class _Parallel(_Model):
    def _rays(self, view: Array, row: Array, col: Array) -> tuple[Triple, Triple]:
        ray, center, u, v = (self.put(each.T)[:, view] for each in (self.ray_or_source, self.center, self.u, self.v))
        return list(center + (col - (self.cols - 1) / 2) * u + (row - (self.rows - 1) / 2) * v), list(ray)

    def back_projector(self, projections: Array, operator: Operator) -> Sampler:
        put, ray = self.put, self.ray_or_source
        values = projections.reshape(-1)
        # A point is first_pixel + col u + row v + t ray. Solve that for (col, row), as a function of (x, y, z).
        first_pixel = self.center - (self.cols - 1) / 2 * self.u - (self.rows - 1) / 2 * self.v
        solve = np.linalg.inv(np.stack([self.u, self.v, ray], axis=2))[:, :2]
        at_origin = put(-np.einsum("vij,vj->iv", solve, first_pixel))
        per_voxel = put(solve.transpose(1, 2, 0))
        # `distances` takes a ray's (col, row) offset from the voxel's projection to the arguments of the two hats.
        if operator == "adjoint":
            dominant = np.argmax(abs(ray) >= (1 - 1e-9) * abs(ray).max(axis=1, keepdims=True), axis=1)
            axes = (dominant[:, None] + np.arange(3)) % 3
            ray, u, v = (np.take_along_axis(each, axes, 1) for each in (ray, self.u, self.v))
            slope = ray / ray[:, :1]
            distances = np.stack([(step - step[:, :1] * slope)[:, 1:] for step in (u, v)], axis=2)
            view_weights = put(np.linalg.norm(slope, axis=1))
        else:
            distances = np.tile(np.eye(2), (self.views, 1, 1))
            view_weights = put(1 / np.linalg.norm(np.cross(self.u, self.v), axis=1))
        col_reach, row_reach = (float(each) for each in abs(np.linalg.inv(distances)).sum(axis=2).max(axis=0))
        (a_col, a_row), (b_col, b_row) = put(distances.transpose(1, 2, 0))

        def within(center: Array, reach: float) -> list[tuple[Array, Array]]:
            first = self.xp.floor(center - reach) + 1
            return [(first + k, first + k - center) for k in range(math.ceil(2 * reach - 1e-9))]

        def sample(where: NDArray[np.int64]) -> Array:
            points = put(where[::-1].T.astype(np.float64))
            cols = within(at_origin[0] + points @ per_voxel[0], col_reach)
            rows = within(at_origin[1] + points @ per_voxel[1], row_reach)
            total = sum(
                self._pixels(values, row, col) * self._hat(a_col * dc + a_row * dr) * self._hat(b_col * dc + b_row * dr)
                for (col, dc), (row, dr) in itertools.product(cols, rows)
            )
            return (total * view_weights).sum(1)

        return sample


class _Cone(_Model):
    """The detector faces the source, and a curved one is centred on it. Fans are stacked, one to a slice."""

    def __init__(self, arrays: HostArrays, workload: Workload) -> None:
        super().__init__(arrays, workload)
        self.planar, self.curved = workload.planar, workload.curved
        self.pixel_size, self.distance = workload.pixel_size, 2 * workload.source_distance
        source = self.ray_or_source + self.grid_middle
        self.source = self.put(source.T)
        self.axis_row, self.axis_column = workload.axis_position
        on_axis = self.center + workload.axis_shift[0] * self.v + workload.axis_shift[1] * self.u
        # Unit vectors, each (3, views).
        steps = (self.u, self.v, on_axis - source)
        self.across, self.up, self.ahead = (self.put(each.T / np.linalg.norm(each, axis=1)) for each in steps)

    def _rays(self, view: Array, row: Array, col: Array) -> tuple[Triple, Triple]:
        source = list(self.source[:, view])
        across, up = (col - self.axis_column) * self.pixel_size, (row - self.axis_row) * self.pixel_size
        ahead: Array = self.distance
        if self.curved:
            across, ahead = ahead * self.xp.sin(across / ahead), ahead * self.xp.cos(across / ahead)
        if self.planar:
            source[2], up = row, 0
        frame = zip(self.across[:, view], self.up[:, view], self.ahead[:, view], strict=True)
        return source, [across * a + up * b + ahead * c for a, b, c in frame]

    def _landing(self, point: Triple) -> tuple[Array, Array, Array]:
        """The row, the column and the magnification of (samples, 1) points in every view."""
        offset = [each - source for each, source in zip(point, self.source, strict=True)]
        across, up, ahead = (_dot(offset, axis) for axis in (self.across, self.up, self.ahead))
        magnification = self.distance / (self.xp.hypot(across, ahead) if self.curved else ahead)
        aside = self.distance * self.xp.arctan2(across, ahead) if self.curved else across * magnification
        row = point[2] + 0 * up if self.planar else up * magnification / self.pixel_size + self.axis_row
        return row, aside / self.pixel_size + self.axis_column, magnification

    def back_projector(self, projections: Array, operator: Operator) -> Sampler:
        values = projections.reshape(-1)
        views = self.put(np.arange(self.views))

        def between(bounds: list[Array]) -> list[Array]:
            stacked = self.xp.stack(bounds)
            first = self.xp.ceil(self.xp.amin(stacked, 0))
            return [first + k for k in range(int((self.xp.amax(stacked, 0) - first).max()) + 1)]

        def adjoint(voxel: Triple) -> Array:
            # A ray that touches the voxel crosses this box, which has room for the bend of a curved detector.
            sides = [(-1.1, 1.1), (-1.1, 1.1), (0,) if self.planar else (-1.1, 1.1)]
            shifted = ([each + side for side in both] for each, both in zip(voxel, sides, strict=True))
            corners = [self._landing(list(corner)) for corner in itertools.product(*shifted)]
            rows, cols = (between([corner[axis] for corner in corners]) for axis in (0, 1))
            return sum(
                self._pixels(values, row, col) * self._weight(voxel, *self._rays(views, row, col))
                for row, col in itertools.product(rows, cols)
            )

        def interpolating(voxel: Triple) -> Array:
            row, col, magnification = self._landing(voxel)
            rows, cols = self._neighbours(row, self.rows), self._neighbours(col, self.cols)
            total = sum(self._pixels(values, i, j) * a * b for (i, a), (j, b) in itertools.product(rows, cols))
            return total * (magnification / self.pixel_size) ** (1 if self.planar else 2)

        per_view = adjoint if operator == "adjoint" else interpolating
        return lambda where: per_view(list(self.put(1.0 * where[::-1, :, None]))).sum(1)

    def _weight(self, voxel: Triple, source: Triple, direction: Triple) -> Array:
        """Of a voxel in a ray's sum."""
        dominant = self._along_dominant(direction)
        offset = [each - start for each, start in zip(voxel, source, strict=True)]
        travel = dominant(offset) / dominant(direction)
        x, y, z = (self._hat(travel * step - each) for step, each in zip(direction, offset, strict=True))
        return x * y * z * _length(direction) / abs(dominant(direction))


def _dot(a: Triple, b: Triple) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _length(a: Triple) -> Array:
    return _dot(a, a) ** 0.5
