"""Which views of a scan have opposite ones. That decides how its axis is sought."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ... import _arguments
from .matching import Array
from .turn import SAMPLES

DEGREE = np.pi / 180


@dataclass(frozen=True)
class Coverage:
    angles: Array  # from 0 to 2 pi
    step: float  # the usual one between different angles
    paired: Array  # for SAMPLES even angles, from 0 to 1: whether there are views both here and opposite
    seam: float  # The views that are the most nearly opposite lie around this angle and its opposite,
    miss: float  # and fall short of it by this.

    @property
    def has_pairs(self) -> bool:
        return bool(self.paired.mean() >= 0.03)

    @property
    def is_whole(self) -> bool:
        return bool(self.paired.min() > 0)

    @property
    def has_seam(self) -> bool:
        return bool(self.miss <= np.clip(6 * self.step, 6 * DEGREE, 12 * DEGREE) + 1e-6)


def coverage_of(given: ArrayLike) -> Coverage:
    angles = np.array(_arguments.numbers("angles", given))
    if not np.isfinite(angles).all():
        raise ValueError(_arguments.complaint("angles", given, "finite"))
    angles %= 2 * np.pi
    ordered = np.sort(angles)
    gaps = np.diff(ordered, append=ordered[0] + 2 * np.pi)
    # Weighing gaps by their length hides those between repeats, such as the turns of a scan with several.
    inner = np.sort(gaps)[:-1]
    step = max(inner[np.searchsorted(np.cumsum(inner), inner.sum() / 4)] if inner.size else 0, 1e-4)
    even = np.arange(SAMPLES) * (2 * np.pi / SAMPLES)
    seen = gaps[np.searchsorted(ordered, even, "right") - 1] <= np.clip(6 * step, 12 * DEGREE, 31 * DEGREE)
    both = seen & np.roll(seen, SAMPLES // 2)
    taper = np.mean([np.roll(both, shift) for shift in range(-20, 21)], axis=0)
    opposite = (ordered + np.pi) % (2 * np.pi)
    misses = (ordered[np.searchsorted(ordered, opposite) % len(ordered)] - opposite) % (2 * np.pi)
    misses = np.where(misses > np.pi, misses - 2 * np.pi, misses)
    behind = -((opposite - ordered[np.searchsorted(ordered, opposite, "right") - 1]) % (2 * np.pi))
    misses = np.where(abs(behind) < abs(misses), behind, misses)
    best = int(abs(misses).argmin())
    return Coverage(angles, step, np.maximum(2 * taper - 1, 0), ordered[best] + misses[best] / 2, abs(misses[best]))


def has_opposite_views(angles: ArrayLike) -> bool:
    """Whether some of these angles, in radians, are nearly half a turn apart."""
    coverage = coverage_of(angles)
    return coverage.has_pairs or coverage.has_seam
