"""Which views of a scan have opposite ones. That decides how its axis is sought."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ... import _arguments
from ..._arrays import Array
from ..._geometry.angles import gaps_after

DEGREE = np.pi / 180
#: A turn is sampled at these angles, a quarter of a degree apart.
EVEN_ANGLES = np.arange(1440) * (2 * np.pi / 1440)
#: A gap between views is bridged if it is no wider than this many usual steps, within limits in degrees.
_BRIDGED_STEPS = 6
#: `Coverage.paired` rises from 0 to 1 over this many of the even angles, so that harmonics see no sharp end.
_TAPER = 20
#: Harmonics need opposite views over at least this share of the turn.
_FEWEST_PAIRS = 0.03


@dataclass(frozen=True)
class Coverage:
    """How a scan's views cover the turn. All angles are in radians.

    Attributes:
        angles: Those of the views, from 0 to 2 pi.
        step: The usual one between views with different angles.
        paired: For each of `EVEN_ANGLES`, from 0 to 1: whether there are views both there and opposite.
        seam: The two views that are the most nearly opposite lie around this angle and its opposite.
        shortfall: The angle by which those two miss being opposite.
    """

    angles: Array
    step: float
    paired: Array
    seam: float
    shortfall: float

    @property
    def is_whole(self) -> bool:
        """Whether all views have opposite ones."""
        return bool(self.paired.min() > 0)

    @property
    def has_pairs(self) -> bool:
        """Whether a stretch of views has opposite ones."""
        return bool(self.paired.mean() >= _FEWEST_PAIRS)

    @property
    def has_opposite_views(self) -> bool:
        """Whether there is such a stretch, or at least a seam that can be bridged."""
        widest_seam = np.clip(_BRIDGED_STEPS * self.step, 6 * DEGREE, 12 * DEGREE) + 1e-6
        return self.has_pairs or bool(self.shortfall <= widest_seam)


def _usual_step(gaps: Array) -> float:
    """The lower quartile of all gaps but the widest.

    Each gap counts by its length, which hides those between repeats, such as the turns of a scan with several.
    """
    inner = np.sort(gaps)[:-1]
    return max(inner[np.searchsorted(np.cumsum(inner), inner.sum() / 4)] if inner.size else 0, 1e-4)


def _paired(ordered: Array, gaps: Array, step: float) -> Array:
    widest_gap = np.clip(_BRIDGED_STEPS * step, 12 * DEGREE, 31 * DEGREE)
    is_seen = gaps[np.searchsorted(ordered, EVEN_ANGLES, "right") - 1] <= widest_gap
    is_paired = is_seen & np.roll(is_seen, len(EVEN_ANGLES) // 2)
    smoothed = np.mean([np.roll(is_paired, shift) for shift in range(-_TAPER, _TAPER + 1)], axis=0)
    return np.asarray(np.maximum(2 * smoothed - 1, 0))


def _seam(ordered: Array) -> tuple[float, float]:
    """The seam and its shortfall. Each view's opposite angle is compared with the views ahead of it and behind it."""
    opposite = (ordered + np.pi) % (2 * np.pi)
    ahead = (ordered[np.searchsorted(ordered, opposite) % len(ordered)] - opposite) % (2 * np.pi)
    ahead = np.where(ahead > np.pi, ahead - 2 * np.pi, ahead)
    behind = -((opposite - ordered[np.searchsorted(ordered, opposite, "right") - 1]) % (2 * np.pi))
    misses = np.where(abs(behind) < abs(ahead), behind, ahead)
    best = int(abs(misses).argmin())
    return ordered[best] + misses[best] / 2, abs(misses[best])


def coverage_of(given: ArrayLike) -> Coverage:
    """The coverage of these angles, in radians and in any order."""
    angles = np.array(_arguments.numbers("angles", given))
    if not np.isfinite(angles).all():
        raise _arguments.refusal("angles", given, "finite")
    angles %= 2 * np.pi
    ordered = np.sort(angles)
    gaps = gaps_after(ordered)
    step = _usual_step(gaps)
    return Coverage(angles, step, _paired(ordered, gaps, step), *_seam(ordered))


def has_opposite_views(angles: ArrayLike) -> bool:
    """Whether some of these angles, in radians, are nearly half a turn apart."""
    return coverage_of(angles).has_opposite_views
