"""Single outputs of the footprint model in float64, from its definition: no code is shared with Raysum.

A view cuts the voxel planes across its dominant axis into slabs. Each slab has a lattice of cells in its middle plane.

1. A cell sums, over the planes, the mean of the voxels in the square that it covers there.
2. On each line of cells, a detector column takes the mean between its two edges.
3. A pixel takes the mean of those means between its own two edges, times its ray's length per plane.

Coordinates are a view's own: plane p lies at p, and within it y runs across the columns and z along them. Voxel k and
cell k cover [k, k + 1]. The few cells, voxels or pixels that count for an output lie along an array's leading axes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arrays import Array, HostArrays, Sampler
from workloads import Operator, Workload

#: In voxels: a cell's usual width in the middle plane, its least in any plane, and the step by which it is widened.
_USUAL_CELL, _NARROWEST_CELL, _CELL_STEP = 0.8, 0.7, 0.025
#: The most that a slab's planes differ in their distance from the source, as a ratio.
_SLAB_DEPTH = 1.6
#: A near tie between two axes goes to the earlier one.
_TIE = 1 - 1e-9


class _Slabs(NamedTuple):
    """The last two axes of each are (views, slabs). A view that has fewer slabs than others ends in empty ones."""

    begin: Array
    end: Array
    #: Where the cells' edge i lies, d planes past the middle one: anchor + d slope + i (width + d growth).
    anchor: Array
    slope: Array
    width: Array
    growth: Array
    #: Takes (across, up, ahead) on the detector to (w, y, z), whose ray meets the cells at (y / w, z / w).
    frame: Array
    inverse: Array
    #: A pixel's factor in the interpolating back projection, times the w of its ray.
    interpolating: Array

    def at(self, view: Array, slab: Array) -> "_Slabs":
        return _Slabs(*(each[..., view, slab] for each in self))

    def lattice(self, plane: Array) -> tuple[Array, Array]:
        """The (y, z) where the first cell begins in a plane, and the cells' width there."""
        past = plane - (self.begin + self.end - 1) / 2
        return self.anchor + past * self.slope, self.width + past * self.growth


def _axes_of(workload: Workload) -> NDArray[np.int64]:
    """For each view, the grid's axes that are normal to the planes, y and z."""
    first, center, _, v = workload.vectors()
    ray = center - first if workload.cone else first
    normal = np.argmax(abs(ray) >= _TIE * abs(ray).max(axis=1, keepdims=True), axis=1)
    axes: NDArray[np.int64] = np.array([[0, 1, 2], [1, 0, 2], [2, 0, 1]])[normal]
    ray, v = (np.take_along_axis(each, axes, 1) for each in (ray, v))
    column = abs(v - v[:, :1] / ray[:, :1] * ray)
    return np.where(_TIE * column[:, 1:2] > column[:, 2:], axes[:, [0, 2, 1]], axes)


def _slabs_of(workload: Workload, axes: NDArray[np.int64]) -> _Slabs:
    sizes = np.array(workload.volume[::-1])[axes].T[..., None]
    first, center, u, v = (np.take_along_axis(each, axes, 1).T[..., None] for each in workload.vectors())
    planes = sizes[0]
    grid_middle = np.stack([planes - 1, *sizes[1:]]) / 2
    center = center + grid_middle
    if workload.cone:
        source = first + grid_middle
        nearest = abs(source[0] - grid_middle[0]) - grid_middle[0]
        count = np.ceil(planes / (np.floor((_SLAB_DEPTH - 1) * nearest + 1e-6) + 1))
        edges = np.minimum(np.arange(count.max() + 1), count) * planes // count
        begin, end = edges[:, :-1], edges[:, 1:]
        distance = (begin + end - 1) / 2 - source[0]
        least = _NARROWEST_CELL * abs(distance) / (abs(distance) - (end - begin - 1) / 2)
        width = np.maximum(_USUAL_CELL, _CELL_STEP * np.ceil(least / _CELL_STEP - 1e-6))
        anchor, growth = source[1:] + 0 * width, width / distance
        slope = 0 * anchor
        steps = [[step[0] / distance, *step[1:] / width] for step in (u, v, center - source)]
    else:
        begin, end, slope = 0.0 * planes, 1.0 * planes, first[1:] / first[0]
        # Rays that keep to the slices have cells of one voxel.
        width = np.where((abs(slope) * planes <= 1e-7).any(axis=0), 1, _USUAL_CELL)
        anchor, growth = 0 * slope, 0 * width
        steps = [[0 * width, *(step[1:] - step[0] * slope) / width] for step in (u, v)]
        steps.append([1 + 0 * width, *(center[1:] + (grid_middle[0] - center[0]) * slope) / width])
    matrices = np.array(steps).transpose(2, 3, 1, 0)
    frame, inverse = (each.transpose(2, 3, 0, 1) for each in (matrices, np.linalg.inv(matrices)))
    # The factor is the pixel's area in the middle plane over its own, times the square of the magnification. That is w,
    # and the area in cells is the determinant over w^3.
    interpolating = abs(np.linalg.det(matrices)) * (width / workload.pixel_size) ** 2
    return _Slabs(begin, end, anchor, slope, width, growth, frame, inverse, interpolating)


class Footprints:
    """The source must lie outside the grid's planes, and a curved detector be centred on it."""

    def __init__(self, arrays: HostArrays, workload: Workload) -> None:
        self._xp, self._put = arrays.xp, arrays.put
        self._views, self._rows, self._cols = workload.projections
        self._turn = workload.pixel_size / workload.radius if workload.radius else 0  # radians per column
        axes, (nz, ny, nx) = _axes_of(workload), workload.volume
        self._slabs = _Slabs(*map(arrays.put, _slabs_of(workload, axes)))
        # Each is (3, views).
        self._axes = arrays.put(axes.T)
        self._sizes, self._strides = (arrays.put(np.array(each)[axes.T]) for each in ((nx, ny, nz), (1, nx, nx * ny)))
        pixel = workload.pixel_size / (2 if workload.cone else 1)
        #: About how many voxels of a plane, or pixels of a view, count for an output.
        self.taps = round(max(pixel + 6, 5 / pixel + 2) ** 2)

    def projector(self, volume: Array) -> Sampler:
        xp, values = self._xp, volume.reshape(-1)

        def of_slab(view: Array, slab: _Slabs, row: Array, col: Array) -> Array:
            top, bottom = (self._place(slab, row + side, col)[2] for side in (-0.5, 0.5))
            lines = self._window(xp.stack([top, bottom]), 1)
            left, right = (self._column_edge(slab, col + side, lines + 0.5) for side in (-0.5, 0.5))
            cells = self._window(xp.concatenate([left, right]), 1)
            of_lines = self._means(xp.stack([top, bottom])[:, None], lines)[0]
            of_cells = of_lines * self._means(xp.stack([left, right])[:, None], cells[:, None])[0]

            plane = slab.begin + self._range(int((slab.end - slab.begin).max()))
            (y_start, z_start), width = slab.lattice(plane)
            y_edges, z_edges = y_start + cells * width, z_start + lines * width
            y, z = (self._window(xp.stack([edges[0], edges[-1] + width])) for edges in (y_edges, z_edges))
            (_, y_size, z_size), strides = self._sizes[:, view], self._strides[:, view]
            voxels = self._read(values, strides, (plane, y, z[:, None]), (slab.end, y_size, z_size))
            # Both are (lines, y): the voxels' means over each line, and the weights of those.
            means: Array = sum(
                self._share(z_edges, width, k)[:, None] * each for k, each in zip(z, voxels, strict=True)
            )
            weights = sum(
                each[:, None] * self._share(edge, width, y) for edge, each in zip(y_edges, of_cells, strict=True)
            )
            return ((means * weights).sum((0, 1)) * self._length(slab, row, col)).sum(1)

        def sample(where: NDArray[np.int64]) -> Array:
            view, (row, col) = self._put(where[0, :, None]), self._put(1.0 * where[1:, :, None])
            slabs = (self._slabs.at(view, 0 * view + k) for k in range(self._slabs.end.shape[1]))
            return sum(of_slab(view, slab, row, col) for slab in slabs if (slab.end > slab.begin).any())

        return sample

    def back_projector(self, projections: Array, operator: Operator) -> Sampler:
        xp, values = self._xp, projections.reshape(-1)
        views = self._put(np.arange(self._views))

        def sample(where: NDArray[np.int64]) -> Array:
            plane, y, z = self._put(1.0 * where[::-1])[self._axes].swapaxes(1, 2)
            slab = self._slabs.at(views, (plane[..., None] >= self._slabs.end).sum(2))
            (y_start, z_start), width = slab.lattice(plane)
            cells, lines = (self._window(xp.stack([k, k + 1]) / width) for k in (y - y_start, z - z_start))

            corners = [(a, b + 0.5) for a in (cells[0] - 1, cells[-1] + 2) for b in (lines[0], lines[-1])]
            col_edges = self._edges(xp.stack([self._column_at(slab, *corner) for corner in corners]))
            col = col_edges[1:] - 0.5
            on_lines = self._column_edge(slab, col_edges[:, None], lines + 0.5)
            # This is (cols, lines).
            weights = self._share(z_start + lines * width, width, z) * sum(
                self._share(y_start + cell * width, width, y) * self._means(on_lines, cell) for cell in cells
            )

            row_edges = self._edges(xp.stack([self._row_at(slab, col, b) for b in (lines[0] - 1, lines[-1] + 2)]))
            row, heights = row_edges[1:] - 0.5, self._place(slab, row_edges, col)[2]
            weights = sum(weights[:, k] * self._means(heights, line) for k, line in enumerate(lines))
            if operator == "adjoint":
                weights = weights * self._length(slab, row, col)
            else:
                weights = weights * slab.interpolating / self._place(slab, row, col)[0]
            strides, sizes = (self._rows * self._cols, self._cols, 1), (self._views, self._rows, self._cols)
            return (weights * self._read(values, strides, (views, row, col), sizes)).sum((0, 1, 3))

        return sample

    def _ray(self, slab: _Slabs, row: Array, col: Array) -> list[Array]:
        """Its (w, y, z)."""
        across, up, ahead = col - (self._cols - 1) / 2, row - (self._rows - 1) / 2, 1
        if self._turn:
            across, ahead = self._xp.sin(self._turn * across) / self._turn, self._xp.cos(self._turn * across)
        return [across * u + ahead * middle + up * v for u, v, middle in slab.frame]

    def _place(self, slab: _Slabs, row: Array, col: Array) -> tuple[Array, Array, Array]:
        """The w of a ray, and the y and z at which it meets the cells."""
        w, y, z = self._ray(slab, row, col)
        return w, y / w, z / w

    def _column_edge(self, slab: _Slabs, col: Array, z: Array) -> Array:
        """The y at which a column's rays reach `z`."""
        return self._place(slab, self._row_at(slab, col, z), col)[1]

    def _row_at(self, slab: _Slabs, col: Array, z: Array) -> Array:
        (first_w, _, first_z), (step_w, _, step_z) = self._ray(slab, 0, col), slab.frame[:, 1]
        return (z * first_w - first_z) / (step_z - z * step_w)

    def _column_at(self, slab: _Slabs, y: Array, z: Array) -> Array:
        across, _, ahead = (a + b * y + c * z for a, b, c in slab.inverse)
        aside = self._xp.arctan(self._turn * across / ahead) / self._turn if self._turn else across / ahead
        return aside + (self._cols - 1) / 2

    def _length(self, slab: _Slabs, row: Array, col: Array) -> Array:
        _, y, z = self._place(slab, row, col)
        return (1 + (slab.slope[0] + y * slab.growth) ** 2 + (slab.slope[1] + z * slab.growth) ** 2) ** 0.5

    def _means(self, edges: Array, cell: Array) -> Array:
        """A cell's weights in the means between successive edges.

        A mean is the rise of the Catmull-Rom spline through the cells' running sum, over the distance.
        """
        past = edges - (cell + 0.5)
        size = abs(past)
        rest = self._xp.clip(1.5 - size, 0, None)
        rise = self._xp.where(size < 0.5, size * (1.25 - size * size), (1 + rest * rest * (1 - rest)) / 2)
        before = self._xp.copysign(rise, past)
        return (before[1:] - before[:-1]) / (edges[1:] - edges[:-1])

    def _share(self, edge: Array, width: Array, voxel: Array) -> Array:
        """How much of the cell that begins at `edge` lies in a voxel."""
        start = edge - voxel
        return (self._xp.clip(start + width, 0, 1) - self._xp.clip(start, 0, 1)) / width

    def _range(self, count: int) -> Array:
        return self._put(np.arange(count, dtype=np.float64))

    def _window(self, places: Array, margin: int = 0, extra: int = 0) -> Array:
        """Enough whole numbers k that the intervals [k, k + 1] cover the places, which lie along the first axis."""
        first = self._xp.floor(self._xp.amin(places, 0)) - margin
        count = int((self._xp.amax(places, 0) - first).max()) + 1 + margin + extra
        return first + self._range(count).reshape(-1, *[1] * first.ndim)

    def _edges(self, places: Array) -> Array:
        """Those of the rows or columns that cover the places."""
        return self._window(places + 0.5, extra=1) - 0.5

    def _read(self, values: Array, strides: Array, positions: Array, sizes: Array) -> Array:
        """Of a flattened array, at three whole-numbered positions; 0 outside."""
        index, inside = 0, True
        for stride, position, size in zip(strides, positions, sizes, strict=True):
            within = (position >= 0) & (position < size)
            index, inside = index + stride * self._xp.asarray(position * within, dtype=self._xp.int64), within & inside
        return values[index] * inside
