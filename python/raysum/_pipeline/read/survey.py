"""A few rows of a scan that show the object."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._geometry import pixels
from ..._geometry.scan import Scan
from ...prepare._axis.rows import band_means
from ..conveyor import Array
from ..slabs import largest_gap, view_angles

_ROWS = 4
#: A row shows the object if it varies by this share of what the liveliest one does.
_LIVELY = 0.4
#: The rows among which those that show the object are sought.
_LOOKED_AT = 32
#: In radians. A detector that leans more has its opposite rays in other rows.
_MOST_LEAN = 0.02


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


def is_circular(scan: Scan) -> bool:
    """Whether all views are the first one turned about z, and look across it with rows that are nearly level."""
    assert scan.v is not None
    beam = np.asarray(scan.ray if scan.source is None else scan.source)
    angles, pixel = view_angles(scan), float(np.linalg.norm(scan.u[0]))
    lengths = (
        max(scan.detector) * pixel / np.linalg.norm(beam[0]) if scan.source is None else 1,
        1,
        *scan.detector[::-1],
    )
    for vectors, length in zip((beam, scan.center, scan.u, scan.v), lengths, strict=True):
        turned_back = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(-1j * angles)
        if np.hypot(abs(turned_back - turned_back[0]), vectors[:, 2] - vectors[0, 2]).max() * length > 0.1 * pixel:
            return False
    lean = np.linalg.norm(pixels.unit(scan.v[0])[:2]) + abs(pixels.unit(scan.u[0])[2])
    if scan.source is None:
        return bool(lean + abs(pixels.unit(beam[0])[2]) <= _MOST_LEAN)
    return bool(lean <= _MOST_LEAN and abs(beam[0, 2] - scan.center[0, 2]) <= abs(scan.v[0, 2]) * scan.shape[1] / 2)


def fan_angles(scan: Scan) -> pixels.Reals:
    """By how much each column's ray is turned about z from the one that meets the axis."""
    if scan.source is None:
        return np.zeros(scan.shape[2])
    inwards = -scan.source[0, :2]
    x, y, _ = pixels.Pixels(scan).at(slice(1), [0], pixels.centered(scan.shape[2]))[:, 0, 0] - scan.source[0, :, None]
    return np.asarray(np.arctan2(inwards[0] * y - inwards[1] * x, inwards[0] * x + inwards[1] * y))


def as_parallel(sample: Array, scan: Scan) -> tuple[Array, pixels.Reals]:
    """Sorts the rays of a fan into parallel views. The columns stay, so the axis keeps its own.

    A wrong guess of the axis in `scan` only turns all views alike.
    """
    angles, fan, cols = view_angles(scan), fan_angles(scan), scan.shape[2]
    ordered = np.sort(angles)
    gap, steps = largest_gap(angles), np.diff(ordered, append=ordered[0] + 2 * np.pi)
    kept = ordered
    if gap > np.radians(12):  # Only the directions that every column has.
        start = ordered[(steps.argmax() + 1) % len(ordered)]
        kept = start + np.linspace(fan.max(), max(2 * np.pi - gap + fan.min(), fan.max()), len(angles))
    sinogram = sample.mean(axis=1)
    columns = [np.interp(kept, angles + fan[col], sinogram[:, col], period=2 * np.pi) for col in range(cols)]
    return np.stack(columns, axis=-1).astype(np.float32)[:, None], kept


def evenly_spaced(sinograms: Array, scan: Scan, column: float) -> Array:
    """What `as_parallel` gave, with equal distances between the rays. `column` is the axis of `scan`, and stays."""
    distances, columns = np.sin(fan_angles(scan)), np.arange(scan.shape[2])
    offsets = distances / np.interp(column, columns, np.gradient(distances))
    # They are to fill the detector, since a repeated edge would pass for air beside a wide object.
    places = column + offsets * np.clip(((columns - column)[[0, -1]] / offsets[[0, -1]]).max(), 1, 1.2)
    return np.apply_along_axis(lambda row: np.interp(columns, places, row), 2, sinograms).astype(np.float32)


def _is_noise(lines: pixels.Reals) -> bool:
    """Whether these rows bend no more than noise does, whose bends are normal and grow with the root of their width."""
    bends = np.diff(lines, 2)
    fine = np.mean(bends**2)
    if fine <= (1e-6 * abs(lines).max()) ** 2 / lines.shape[-1] ** 2 or not np.ptp(lines, axis=-1).any():
        return True
    if np.mean(bends**4) > 8 * fine**2:
        return False
    width = 1
    while lines.shape[-1] >= 6:
        lines, width = lines[..., :-1:2] + lines[..., 1::2], 2 * width
        bends = np.diff(lines, 2)
        if np.mean(bends**2) > width * fine * (1.5 + 8 / np.sqrt(bends.size)):
            return False
    return True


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
        return band_means(functools.partial(self.read, range(self.scan.views)), self._rows, self.scan.shape[1])

    def shows_nothing(self) -> bool:
        """Whether the views hold only a level and noise: alone, in means of many, and in rows all over the detector."""
        views, rows, cols = self.scan.shape
        if cols < 3:
            return False
        values = self.values.astype(np.float64)
        means = np.array([part.mean(axis=0) for part in np.array_split(values, min(views, 8))])
        return (
            _is_noise(values[:: -(-views // 64)])
            and _is_noise(means)
            and _is_noise(self.read(spread(range(views), 3), range(rows)).astype(np.float64))
        )

    def drift(self) -> float:
        """By how many columns a leaning axis may lie elsewhere in these rows than it does at the origin."""
        assert self.scan.v is not None
        center, v = self.scan.center[0], self.scan.v[0]
        heights = center[2] + pixels.centered(self.scan.shape[1])[self._rows] * v[2]
        roll = abs(pixels.unit(self.scan.u[0])[2])
        return float(roll * abs(heights).max() / np.linalg.norm(self.scan.u[0]))
