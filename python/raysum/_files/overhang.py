"""What of an object lies beyond the detector's edges."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from .. import _pixels
from .._grid import Grid
from .._pixels import Reals
from . import outline, slabs
from .conveyor import Array, as_slice, parts
from .outline import Outline
from .rays import CELLS, Rays, in_cells, thickest

#: Air gives less than this share of the thickest part, and this many times the noise.
_AIR, _NOISE = 0.02, 5.5
#: Neighbouring rows share an outline while their edges differ by less than this share.
_ALIKE = 0.015
#: The rays of so many neighbouring rows count as parallel.
_NEIGHBOURS = 16
#: The width of an outline's edge in a start, in radii of the field of view. A solver is slow to remove a sharp one.
_BLUR = 0.12


def _noise(images: Array) -> Reals:
    """The standard deviation of a pixel in each row, from second differences along it."""
    if images.shape[2] < 3:
        return np.zeros(images.shape[1])
    middles = np.unique(np.linspace(1, images.shape[2] - 2, CELLS).astype(int))
    bends = images[..., middles - 1] - 2 * images[..., middles] + images[..., middles + 1]
    return np.asarray(np.median(abs(bends), axis=(0, 2)) / (0.6745 * np.sqrt(6)), np.float64)


def outer_cells(rays: Rays, cols: Reals) -> NDArray[np.bool_]:
    """Those at the edges, or beyond the grid. In a half acquisition, one edge cuts through the object anyway."""
    offsets = abs(rays.lines((rays.rows - 1) / 2, cols).offset).mean(axis=0)
    outer = offsets > 1
    outer[[0, -1]] = True
    if len(cols) > 1 and slabs.is_half_acquisition(rays.scan, rays.natural):
        outer[0 if offsets[0] < offsets[-1] else -1] = False
    return np.asarray(outer)


class Overhang:
    """Finds the rows in which the object passes the detector's sides, and outlines it there.

    All rows are surveyed, so that a slice does not depend on which others are reconstructed.

    Attributes:
        peak: The line integral of the thickest part.
        passes: For each row, whether the object passes the sides.
        ends: Whether it passes the lowest row, and whether the highest.
    """

    def __init__(self, rays: Rays, read: Callable[[range, range], Array], band_bytes: int) -> None:
        """`read` gives the line integrals of some views and rows."""
        self._rays, self._views, (_, rows, cols) = rays, rays.spread_views(), rays.scan.shape
        cells, noise = [], []
        for band in parts(range(rows), max(band_bytes // (4 * len(self._views) * cols), 1) if rays.is_level else rows):
            images = rays.upright(read(self._views, band))
            means, self._cols = in_cells(images)
            cells.append(means)
            noise.append([_noise(images), _noise(images.mean(axis=0, keepdims=True))])
        self._cells = np.concatenate(cells, axis=1)
        #: For each row, that of one view, and that of the views' mean, which keeps the detector's own pattern.
        self._noise = np.concatenate(noise, axis=1)
        self._edges = self._cells[..., outer_cells(rays, self._cols)]
        self.peak = thickest(self._cells)
        self.passes = self._shows(self._edges, self._noise)
        first, last = self._shows(self._cells[:, [0, -1]], self._noise[:, [0, -1]]).tolist()
        self.ends = (first, last) if rays.height_of(1) > rays.height_of(0) else (last, first)
        self._runs = list(self._alike_rows()) if rays.circle_the_axis() else []
        self._outlines: dict[range, Outline] = {}

    def _shows(self, cells: Reals, noise: Reals) -> NDArray[np.bool_]:
        """For each row, whether these cells see more than air, in one view or on average."""
        at_times = abs(cells).max(axis=(0, 2)) > 2 * _AIR * self.peak + _NOISE * noise[0]
        always = abs(cells.mean(axis=0)).max(axis=1) > _AIR * self.peak + _NOISE * noise[1]
        return np.asarray(at_times | always)

    def _alike_rows(self) -> Iterator[range]:
        """The runs of rows that pass the sides and share an outline."""
        angles = slabs.view_angles(self._rays.scan)[as_slice(self._views)]
        sectors = np.array_split(np.argsort(angles), min(4, len(angles)))
        marks = np.concatenate([self._edges[sector].mean(axis=0) for sector in sectors], axis=1)
        slack = _ALIKE * abs(marks).max(axis=1) + _NOISE * self._noise[0] / np.sqrt(len(sectors[-1]))
        first = 0
        for row in range(1, len(marks) + 1):
            is_end = row == len(marks) or self.passes[row] != self.passes[first]
            if is_end or abs(marks[row] - marks[first]).max() > slack[first]:
                if self.passes[first]:
                    yield range(first, row)
                first = row

    def _outline(self, run: range) -> Outline:
        if run not in self._outlines:
            lines = self._rays.lines((run.start + run.stop - 1) / 2, self._cols, as_slice(self._views))
            self._outlines[run] = outline.fit(self._cells[:, as_slice(run)].mean(axis=1), lines, self._rays.widest)
        return self._outlines[run]

    def reach(self) -> float:
        """That of the outline whose rows are thickest at the edges, in radii of the field of view."""
        run = max(self._runs, key=lambda run: abs(self._edges[:, as_slice(run)].mean()), default=None)
        return outline.WIDEST if run is None else self._outline(run).reach

    def subtract(self, data: Array, rows: range, grid: Grid) -> None:
        """Takes what lies beside `grid` out of `data`, which holds these rows of the scan."""
        rays, everything = self._rays, range(self._rays.scan.shape[2])
        (own, cols), data = (rows, everything) if rays.is_level else (everything, rows), rays.upright(data)
        half_y, half_x = np.multiply(grid.shape, grid.voxel_size)[1:] / (2 * rays.radius)
        for run in self._runs:
            for part in parts(run, _NEIGHBOURS):
                if shared := range(max(part.start, own.start), min(part.stop, own.stop)):
                    lines = rays.lines((part.start + part.stop - 1) / 2, np.array(cols, np.float64))
                    beside = self._outline(run).outside(lines, half_x, half_y).astype(np.float32)
                    data[:, shared.start - own.start : shared.stop - own.start] -= beside[:, None]

    def sample(self, slab: Grid, out: Array) -> None:
        """Writes the outlines to `out`. Each slice takes that of the row that passes the axis nearest to it."""
        radius, (first, second) = self._rays.radius, map(self._rays.height_of, (0, 1))
        z, y, x = (_pixels.centered(size) * step for size, step in zip(slab.shape, slab.voxel_size, strict=True))
        rows = np.clip(np.rint((z + slab.center[2] - first) / ((second - first) or 1)), 0, self._rays.rows - 1)
        for run in self._runs:
            if (slices := np.flatnonzero((rows >= run.start) & (rows < run.stop))).size:
                out[slices] = self._outline(run).sampled(x / radius, y[:, None] / radius, _BLUR) / radius
