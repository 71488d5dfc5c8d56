"""From a scan file and the caller's choices to the rays and the voxels."""

import math
from typing import Any

import numpy as np

from .. import _arguments, _pixels
from .._grid import Grid
from .._scan import Scan
from . import slabs
from .conveyor import Array
from .survey import Sample, spread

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


def padding(sample: Sample, scan: Scan) -> int:
    """In the pixels of `scan`, which may be binned."""
    if not slabs.rows_are_level(scan):
        frames = sample.read(spread(range(scan.views), 3), range(sample.scan.shape[1]))
        return round(overhang(frames.swapaxes(1, 2), one_sided=False) * scan.shape[1])
    one_sided = slabs.is_half_acquisition(scan, Grid.covering(scan))
    return round(overhang(sample.values, one_sided=one_sided) * scan.shape[2])


def overhang(sample: Array, *, one_sided: bool) -> float:
    """As a share of the width, at most a half: where a cylinder would end whose chords fall as these rows' ends do.

    In a half acquisition, one edge cuts through the object anyway.
    """
    profile = abs(sample.mean(axis=(0, 1), dtype=np.float64))
    cols = len(profile)
    ends = sorted((profile[: max(cols // 8, 2)], profile[::-1][: max(cols // 8, 2)]), key=lambda end: end[0])
    end = ends[0] if one_sided else (ends[0] + ends[1]) / 2
    if cols < 4 or end[: max(cols // 100, 1)].mean() <= _LEAST_EDGE * np.percentile(profile, 95):
        return 0
    # chord^2 = c (radius^2 - x^2), with x in widths from the middle.
    slope, level = np.polyfit((_pixels.centered(cols)[: len(end)] / cols) ** 2, end**2, 1)
    return 0.5 if level >= -slope else max(math.sqrt(level / -slope) - 0.5, 0)
