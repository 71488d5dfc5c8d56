"""What of an object lies beyond the detector's edges."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..._geometry import pixels
from ..._geometry.grid import Grid
from ..._geometry.pixels import Reals
from .. import slabs
from ..conveyor import Array, as_slice, parts
from . import fitting
from .fitting import Fit
from .outline import Outline
from .rays import CELLS, Rays, cell_bounds, in_cells, thickest

#: Air gives less than this share of the thickest part, and this many times the noise.
_AIR, _NOISE = 0.02, 5.5
#: A grid may leave out only what gives less than this share, since even a small part there would make streaks.
_EMPTY = 0.004
#: Below this share, what lies at the detector's edge may be noise and drift, and has little sway on the level inside.
LEAST_EDGE = 0.1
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
        self._cells, self._widths = np.concatenate(cells, axis=1), np.diff(cell_bounds(rays.cols))
        #: For each row, that of one view, and that of the views' mean, which keeps the detector's own pattern.
        self._noise = np.concatenate(noise, axis=1)
        self._edges = self._cells[..., outer_cells(rays, self._cols)]
        self.peak = thickest(self._cells)
        self.passes = self._shows(self._edges, self._noise)
        first, last = self._shows(self._cells[:, [0, -1]], self._noise[:, [0, -1]]).tolist()
        self.ends = (first, last) if rays.height_of(1) > rays.height_of(0) else (last, first)
        self._runs = list(self._alike_rows()) if rays.circle_the_axis() else []
        self._outlines: dict[range, list[Outline]] = {}
        self._thickest = max(self._runs, key=self._edge, default=None)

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

    def _edge(self, run: range) -> float:
        return float(abs(self._edges[:, as_slice(run)].mean()))

    def _fit(self, run: range) -> Fit:
        lines = self._rays.lines((run.start + run.stop - 1) / 2, self._cols, as_slice(self._views))
        return Fit(self._cells[:, as_slice(run)].mean(axis=1), lines, self._rays.widest)

    def _outlines_of(self, run: range) -> list[Outline]:
        """A tube or a block is slow to find, so all rows follow those that are thickest at the edges."""
        if run not in self._outlines:
            fit = self._fit(run)
            self._outlines[run] = fit.best() if run == self._thickest else fit.like(self.outlines())
        return self._outlines[run]

    def outlines(self) -> list[Outline]:
        """Those of the rows that are thickest at the edges."""
        return [] if self._thickest is None else self._outlines_of(self._thickest)

    def reach(self) -> float:
        """That of `outlines`, in radii of the field of view."""
        return max((each.reach for each in self.outlines()), default=fitting.WIDEST)

    def leaves_doubt(self) -> bool:
        """About the level inside the field of view."""
        run = self._thickest
        if run is None or self._edge(run) <= LEAST_EDGE * self.peak:
            return False
        return self._fit(run).leaves_doubt(self.outlines())

    def radius(self) -> float:
        """That beyond which no view shows anything, in radii of the field of view."""
        rays, noise = self._rays, self._noise[0][:, None] / np.sqrt(self._widths)
        shown = (abs(self._cells) > _EMPTY * self.peak + _NOISE * noise).any(axis=1)
        offsets = [abs(rays.lines(row, self._cols, as_slice(self._views)).offset) for row in (0, rays.rows - 1)]
        return float(np.max(offsets, axis=0)[shown].max(initial=0)) + 2 / min(CELLS, rays.cols)

    def subtract(self, data: Array, rows: range, grid: Grid) -> None:
        """Takes what lies beside `grid` out of `data`, which holds these rows of the scan."""
        rays, everything = self._rays, range(self._rays.scan.shape[2])
        (own, cols), data = (rows, everything) if rays.is_level else (everything, rows), rays.upright(data)
        half_y, half_x = np.multiply(grid.shape, grid.voxel_size)[1:] / (2 * rays.radius)
        for run in self._runs:
            for part in parts(run, _NEIGHBOURS):
                if shared := range(max(part.start, own.start), min(part.stop, own.stop)):
                    lines = rays.lines((part.start + part.stop - 1) / 2, np.array(cols, np.float64))
                    beside = np.sum([each.outside(lines, half_x, half_y) for each in self._outlines_of(run)], axis=0)
                    data[:, shared.start - own.start : shared.stop - own.start] -= beside[:, None].astype(np.float32)

    def sample(self, slab: Grid, out: Array) -> None:
        """Writes the outlines to `out`. Each slice takes that of the row that passes the axis nearest to it."""
        radius, (first, second) = self._rays.radius, map(self._rays.height_of, (0, 1))
        z, y, x = (pixels.centered(size) * step for size, step in zip(slab.shape, slab.voxel_size, strict=True))
        rows = np.clip(np.rint((z + slab.center[2] - first) / ((second - first) or 1)), 0, self._rays.rows - 1)
        for run in self._runs:
            if (slices := np.flatnonzero((rows >= run.start) & (rows < run.stop))).size:
                densities = (each.sampled(x / radius, y[:, None] / radius, _BLUR) for each in self._outlines_of(run))
                out[slices] = sum(densities) / radius
