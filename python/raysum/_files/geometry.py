"""From a scan file and the caller's choices to the rays and the voxels."""

import math
from typing import Any

import numpy as np

from .. import _arguments
from .._grid import Grid
from .._scan import Scan
from . import outline, slabs
from .conveyor import as_slice
from .overhang import outer_cells
from .rays import Rays, in_cells, thickest
from .survey import Sample

#: Below this share of the thickest part, what lies at the detector's edge is taken for noise and drift.
_LEAST_EDGE = 0.1


def chosen_rows(rows: Any, count: int, factor: int) -> range:
    """Of `count` slices, each of which merges `factor` rows."""
    if rows is None:
        return range(count)
    expected = f"a row or a range FIRST:END within 0:{count * factor}"
    rows_given: Any
    try:
        if isinstance(rows, str):
            ends = [int(end) if end.strip() else None for end in rows.split(":")]
            rows_given = ends[0] if len(ends) == 1 else slice(*ends)
        else:
            rows_given = slice(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        whole = range(count * factor)
        chosen = whole[rows_given] if isinstance(rows_given, slice) else range(whole[rows_given], whole[rows_given] + 1)
    except (TypeError, ValueError, IndexError):
        raise ValueError(_arguments.complaint("rows=", rows, expected)) from None
    if not chosen or chosen.step != 1:
        raise ValueError(_arguments.complaint("rows=", rows, expected))
    return range(chosen.start // factor, math.ceil(chosen.stop / factor))


def volume_grid(scan: Scan, shape: tuple[int | None, ...], factors: tuple[int, int]) -> Grid:
    """`shape` is (nz, ny, nx) before binning, with None for what the scan decides."""
    grid = slabs.natural_grid(scan)
    sizes = zip(grid.shape, shape, (*factors, factors[1]), strict=True)
    return Grid(
        [own if size is None else max(size // factor, 1) for own, size, factor in sizes], grid.voxel_size, grid.center
    )


def padding(sample: Sample, scan: Scan, binning: int) -> int | None:
    """For `fbp`, in binned pixels: where the object's outline ends. None if the edges show little, which `fbp` sees to.

    `scan` is that of `sample`, with the axis in its place.
    """
    rays = Rays(scan)
    if rays.cols < 4 or not rays.circle_the_axis():
        return None
    views = rays.spread_views()
    images = sample.values[as_slice(views)] if rays.is_level else sample.read(views, range(scan.shape[1]))
    cells, cols = in_cells(rays.upright(images).mean(axis=1, keepdims=True))
    ends = [end for end in (0, -1) if outer_cells(rays, cols)[end]]
    edges = cells[:, 0, ends]
    if edges.mean() <= _LEAST_EDGE * thickest(cells):
        return None
    lines = rays.lines((rays.rows - 1) / 2, cols, as_slice(views))
    overhangs = outline.fit(cells[:, 0], lines, rays.widest).overhangs(lines)[:, ends]
    pixel = np.ptp(lines.offset, axis=1).mean() / np.ptp(cols)
    # One number serves all views, and matters most where the edge is thickest.
    return max(round((np.average(overhangs, weights=abs(edges)) / pixel - cols[0] - 0.5) / binning), 1)
