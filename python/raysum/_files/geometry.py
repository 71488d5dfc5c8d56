"""From a scan file and the caller's choices to the rays and the voxels."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _arguments
from .._grid import Grid
from .._scan import Scan
from ..io import ScanFile
from ..prepare import _axis
from . import slabs, survey
from .conveyor import Array
from .watch import Watch

#: The rows among which those that show the object are sought.
_LOOKED_AT = 32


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


@dataclass
class Sample:
    """Some rows of all views, before binning. They are read when they are first needed."""

    scan: Scan
    read: Callable[[range, range], Array]

    @functools.cached_property
    def _rows(self) -> range:
        if self.scan.beam == "cone":
            return survey.orbit_rows(self.scan)
        rows = survey.spread(range(self.scan.shape[1]), _LOOKED_AT)
        if len(rows) == 1:
            return rows
        return survey.lively_rows(rows, self.read(survey.spread(range(self.scan.views), 2), rows))

    @functools.cached_property
    def values(self) -> Array:
        return self.read(range(self.scan.views), self._rows)

    def more(self) -> Array:
        """With less noise."""
        return _axis.band_means(functools.partial(self.read, range(self.scan.views)), self._rows, self.scan.shape[1])


def axis_column(file: ScanFile, sample: Sample, watch: Watch) -> float:
    """For a scan that does not state it."""
    scan, middle = sample.scan, (sample.scan.shape[2] - 1) / 2
    assert file.angles is not None
    if _axis.can_find_axis(file.angles):
        values, angles = (
            (sample.values, file.angles) if scan.beam == "parallel" else survey.as_parallel(sample.values, scan)
        )
        if _axis.can_find_axis(angles):
            has_more = scan.beam == "parallel" and scan.shape[1] >= 8
            found, doubt = _axis.search(values, angles, sample.more if has_more else None)
            watch.say("Axis", f"column {found:.2f}, found from the data")
            if doubt is not None:
                watch.warn(f"{doubt} Check it with sweep=, and set it with axis_column=.")
            return found
    watch.say("Axis", f"column {middle:g}, the middle")
    arc = np.degrees(2 * np.pi - slabs.largest_gap(file.angles))
    watch.note(
        f"The views span {arc:.0f} degrees, too few to find the axis, so the middle column is taken. "
        "axis_column= sets it, and sweep= helps to choose it."
    )
    return middle


def padding(sample: Sample, scan: Scan) -> int:
    """In the pixels of `scan`, which may be binned."""
    if not slabs.rows_are_level(scan):
        frames = sample.read(survey.spread(range(scan.views), 3), range(sample.scan.shape[1]))
        return round(survey.overhang(frames.swapaxes(1, 2), one_sided=False) * scan.shape[1])
    one_sided = slabs.is_half_acquisition(scan, Grid.covering(scan))
    return round(survey.overhang(sample.values, one_sided=one_sided) * scan.shape[2])
