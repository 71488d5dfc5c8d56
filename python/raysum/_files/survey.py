"""What a few rows of a scan tell: where its axis is, and how far the object overhangs the detector."""

import math

import numpy as np

from .. import _pixels
from .._scan import Scan
from .conveyor import Array
from .slabs import largest_gap, view_angles

_ROWS = 4
#: A row shows the object if it varies by this share of what the liveliest one does.
_LIVELY = 0.4
#: Below this share of the thickest part, what lies at the detector's edge is taken for noise and drift.
_LEAST_EDGE = 0.1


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
