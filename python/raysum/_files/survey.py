"""A few rows of a scan that show the object."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _pixels
from .._scan import Scan
from ..prepare import _axis
from .conveyor import Array
from .slabs import largest_gap, view_angles

_ROWS = 4
#: A row shows the object if it varies by this share of what the liveliest one does.
_LIVELY = 0.4
#: The rows among which those that show the object are sought.
_LOOKED_AT = 32


def spread(whole: range, most: int) -> range:
    """At most so many, evenly."""
    step = math.ceil(len(whole) / most)
    return whole[(len(whole) - 1) % step // 2 :: step]


def lively_rows(rows: range, frames: Array) -> range:
    """A few of `rows`, spread over those that show the object in these frames."""
    contrast = frames.std(axis=2).mean(axis=0)
    first, last = np.flatnonzero(contrast >= _LIVELY * contrast.max())[[0, -1]]
    return spread(range(rows[first], rows[last] + 1), _ROWS)


def orbit_rows(scan: Scan) -> range:
    """Of a cone beam, those near the plane of the source: only there do opposite views share rays."""
    assert scan.source is not None
    assert scan.v is not None
    rows, rise = scan.shape[1], scan.v[0, 2]
    middle = (rows - 1) / 2 + ((scan.source[0, 2] - scan.center[0, 2]) / rise if rise else 0)
    count = min(max(rows // 64, 1), _ROWS)
    first = min(max(round(middle - (count - 1) / 2), 0), rows - count)
    return range(first, first + count)


def as_parallel(sample: Array, scan: Scan) -> tuple[Array, _pixels.Reals]:
    """Sorts the rays of a fan into parallel views. The columns stay, so the axis keeps its own.

    A wrong guess of the axis in `scan` only turns all views alike.
    """
    assert scan.source is not None
    angles, cols = view_angles(scan), scan.shape[2]
    inwards = -scan.source[0, :2]
    x, y, _ = _pixels.Pixels(scan).at(slice(1), [0], _pixels.centered(cols))[:, 0, 0] - scan.source[0, :, None]
    fan = np.arctan2(inwards[0] * y - inwards[1] * x, inwards[0] * x + inwards[1] * y)
    ordered = np.sort(angles)
    gap, steps = largest_gap(angles), np.diff(ordered, append=ordered[0] + 2 * np.pi)
    kept = ordered
    if gap > np.radians(12):  # Only the directions that every column has.
        start = ordered[(steps.argmax() + 1) % len(ordered)]
        kept = start + np.linspace(fan.max(), max(2 * np.pi - gap + fan.min(), fan.max()), len(angles))
    sinogram = sample.mean(axis=1)
    columns = [np.interp(kept, angles + fan[col], sinogram[:, col], period=2 * np.pi) for col in range(cols)]
    return np.stack(columns, axis=-1).astype(np.float32)[:, None], kept


@dataclass
class Sample:
    """Some rows of all views, before binning. They are read when they are first needed."""

    scan: Scan
    read: Callable[[range, range], Array]

    @functools.cached_property
    def _rows(self) -> range:
        if self.scan.beam == "cone":
            return orbit_rows(self.scan)
        rows = spread(range(self.scan.shape[1]), _LOOKED_AT)
        if len(rows) == 1:
            return rows
        return lively_rows(rows, self.read(spread(range(self.scan.views), 2), rows))

    @functools.cached_property
    def values(self) -> Array:
        return self.read(range(self.scan.views), self._rows)

    def more(self) -> Array:
        """With less noise."""
        return _axis.band_means(functools.partial(self.read, range(self.scan.views)), self._rows, self.scan.shape[1])
