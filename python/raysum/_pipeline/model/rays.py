"""The rays of a scan as seen along its axis, and images in the coarse cells that a survey needs."""

import numpy as np
from numpy.typing import NDArray

from ..._geometry import pixels
from ..._geometry.grid import Grid
from ..._geometry.pixels import Reals
from ..._geometry.scan import Scan
from .. import slabs
from ..conveyor import Array
from . import fitting
from .outline import Lines

#: So many cells across the detector, and about so many views, are enough to outline an object.
CELLS, _VIEWS = 32, 48


class Rays:
    """Here rows run across the axis, however the detector lies.

    Attributes:
        natural: The scan's own grid, whose middle is the axis.
        radius: That of the field of view.
        widest: The largest radius of an outline, in those of the field of view.
    """

    def __init__(self, scan: Scan) -> None:
        self.scan, self.natural, self.is_level = scan, slabs.natural_grid(scan), slabs.rows_are_level(scan)
        self._pixels, self._axis = pixels.Pixels(scan), np.array([*self.natural.center[:2], 0])
        self.rows, self.cols = scan.detector if self.is_level else scan.detector[::-1]
        self.radius = self.natural.shape[2] * self.natural.voxel_size[2] / 2
        self.widest = fitting.WIDEST
        if scan.source is not None:
            self.widest = float(
                np.clip(np.hypot(*(scan.source - self._axis).T[:2]).min() / self.radius, 1, self.widest)
            )

    def upright(self, images: Array) -> Array:
        return images if self.is_level else images.swapaxes(1, 2)

    def sees(self, grid: Grid) -> NDArray[np.bool_]:
        """Which voxels of a slice lie in the field of view."""
        y, x = (pixels.centered(size) * step for size, step in zip(grid.shape[1:], grid.voxel_size[1:], strict=True))
        return np.asarray(np.hypot(x, y[:, None]) <= self.radius)

    def spread_views(self) -> range:
        """Some from all sides. In a list that is not sorted, one step might keep coming back to the same few angles."""
        angles, least = slabs.view_angles(self.scan), max(self.scan.views // _VIEWS, 1)
        choices = (range(least // 2, len(angles), step) for step in range(least, least + 4))
        return min(choices, key=lambda views: round(slabs.largest_gap(angles[np.array(views)]), 6))

    def lines(self, row: float, cols: Reals, views: slice = slice(None)) -> Lines:
        """For each view and column."""
        return self._at(row, cols, views)[0]

    def height_of(self, row: int) -> float:
        """Where its middle passes the axis, on average."""
        return float(self._at(row, np.array([(self.cols - 1) / 2]))[1].mean())

    def heights(self, reach: float) -> tuple[float, float]:
        """The lowest and the highest that a ray gets within `reach` of the axis."""
        ends = [self._at(row, np.linspace(0, self.cols - 1, 3))[1:] for row in (0, self.rows - 1)]
        heights = np.array([height + side * reach * rise for height, rise in ends for side in (-1, 1)])
        return float(heights.min()), float(heights.max())

    def circle_the_axis(self) -> bool:
        """Whether they stay within 60 degrees of the slices, so that a cylinder can stand for the object."""
        return bool(self.lines((self.rows - 1) / 2, np.array([(self.cols - 1) / 2])).slant.max() < 2)

    def _at(self, row: float, cols: Reals, views: slice = slice(None)) -> tuple[Lines, Reals, Reals]:
        """The lines, their heights where they pass the axis, and their rise per unit length."""
        down, across = [row - (self.rows - 1) / 2], cols - (self.cols - 1) / 2
        points = self._pixels.at(views, *((down, across) if self.is_level else (across, down)))
        points, source = points.reshape(3, -1, len(cols)), self.scan.source
        rays = np.asarray(self.scan.ray)[views].T[..., None] if source is None else points - source[views].T[..., None]
        x, y, z = points - self._axis[:, None, None]
        level = np.maximum(np.hypot(rays[0], rays[1]), 1e-9 * abs(rays[2]))
        along_x, along_y, rise = rays / level
        offset, height = (x * along_y - y * along_x) / self.radius, z - (x * along_x + y * along_y) * rise
        return Lines(along_y, -along_x, offset, np.hypot(1, rise)), height, rise


def cell_bounds(cols: int) -> NDArray[np.intp]:
    """Of runs of columns. The first and the last run are short, to show the edges."""
    edge = max(cols // (4 * CELLS), 1)
    return np.unique([0, *np.linspace(edge, cols - edge, CELLS - 1).round().astype(int), cols])


def in_cells(images: Array) -> tuple[Reals, Reals]:
    """The means of the runs of `cell_bounds`, and their middles."""
    bounds = cell_bounds(images.shape[-1])
    sums = np.add.reduceat(images, bounds[:-1], axis=-1, dtype=np.float64)
    return sums / np.diff(bounds), (bounds[:-1] + bounds[1:] - 1) / 2


def thickest(cells: Reals) -> float:
    """The largest line integral of the usual view. A bad pixel would weigh too much in the short cells."""
    return float(np.median(abs(cells[..., 1:-1] if cells.shape[2] > 2 else cells).max(axis=(1, 2))))
