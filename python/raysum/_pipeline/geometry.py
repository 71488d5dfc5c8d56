"""From the options `rows`, `size` and `thickness` to the voxels of the volume."""

import math
from typing import Any

from .. import _arguments
from .._geometry.grid import Grid
from .._geometry.scan import Scan
from . import slabs


def chosen_rows(rows: Any, count: int, factor: int) -> range:
    """The slices that the option `rows` asks for, out of `count`.

    `rows` counts the detector's rows before binning, and each slice merges `factor` of them.
    """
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
        raise _arguments.refusal("rows", rows, expected) from None
    if not chosen or chosen.step != 1:
        raise _arguments.refusal("rows", rows, expected)
    return range(chosen.start // factor, math.ceil(chosen.stop / factor))


def volume_grid(scan: Scan, shape: tuple[int | None, ...], factors: tuple[int, int]) -> Grid:
    """The scan's default grid, with the sizes that `shape` gives.

    `shape` is (nz, ny, nx) before binning, with None for a size that the scan decides. `factors` is the binning of the
    rows and of the columns.
    """
    grid = slabs.natural_grid(scan)
    sizes = zip(grid.shape, shape, (*factors, factors[1]), strict=True)
    return Grid(
        [own if size is None else max(size // factor, 1) for own, size, factor in sizes], grid.voxel_size, grid.center
    )
