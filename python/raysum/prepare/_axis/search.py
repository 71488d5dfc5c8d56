"""The search for the axis: which method is tried when, and when its result can be relied on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from . import slices, still
from .arc import leverage, mirror_from_arc, mirror_from_snug
from .coverage import DEGREE, Coverage, coverage_of
from .matching import MOST_RIVAL, SAME_PEAK, Array, Match, best
from .rows import FEWEST_COLUMNS, cleaned, without_rings
from .seam import mirror_from_seam
from .turn import mirror_from_turn

#: Standard deviations, in pixels. Above the first the search tries harder, and above the second it is in doubt.
_GOOD_SPREAD, _MOST_SPREAD = 0.1, 0.5
_CLEAR_RIVAL = 0.5
_SPREAD_PER_DEGREE = 0.06  # in pixels, for the views that a half turn lacks
_MOST_BLUR = 0.3  # in pixels
_LEAST_ARC = 100 * DEGREE  # Over less, a cylinder that is off the axis along the rays hardly moves.
#: How a column was found.
OPPOSITE = "from opposite views"
_SYMMETRY = "from the symmetry of the views"
MASSES = "from the views' centres of mass"


@dataclass(frozen=True)
class Finding:
    """What the data tell of the axis."""

    column: float | None  # None if they tell nothing
    spread: float  # its standard deviation, which is infinite if distant columns fit nearly as well
    basis: str = ""  # how it was found, for people
    doubt: str | None = None  # a sentence on why it cannot be relied on
    is_clear: bool = False  # whether it has no doubt and no near rival, as it takes to overrule a stated column


def _doubt(match: Match | None, most_spread: float = _MOST_SPREAD) -> float:
    """Above 1, the match cannot be relied on."""
    return np.inf if match is None else max(match.spread / 2 / most_spread, match.rival / MOST_RIVAL)


def _seam_match(sinograms: Array, coverage: Coverage) -> Match | None:
    """A stripe is its own mirror image at the seam, so a match must also hold without the stripes."""
    seam = coverage.angles, coverage.seam, min(coverage.step, 12 * DEGREE)
    match = mirror_from_seam(sinograms, *seam)
    if match is None or len(sinograms) < slices.FEWEST_VIEWS:
        return match
    second = mirror_from_seam(without_rings(sinograms), *seam)
    is_weak = match.rival > _CLEAR_RIVAL  # Then stripes may account for all that makes it seem precise.
    if second is None or (second.rival > 0.9 and not is_weak):
        return match
    if is_weak and second.rival < match.rival:
        match, second = second, match
    distance = abs(second.mirror - match.mirror)
    if distance > SAME_PEAK:
        return Match(match.mirror, max(match.spread, SAME_PEAK * is_weak), max(match.rival, 1))
    return match._replace(spread=max(match.spread, distance - second.spread, second.spread / (1 if is_weak else 2)))


def _match(sinograms: Array, coverage: Coverage) -> Match | None:
    if not (coverage.has_pairs or coverage.has_seam):
        return mirror_from_arc(sinograms, coverage.angles)
    match = None
    if coverage.paired.mean() < 1 / 6:  # Too little moves within so few pairs for them to search on their own.
        match = _seam_match(sinograms, coverage)
    return mirror_from_turn(sinograms, coverage.angles, coverage.paired, match) if coverage.has_pairs else match


def _finding(match: Match, basis: str, most_spread: float = _MOST_SPREAD) -> Finding:
    column, spread = float(match.mirror / 2), float(match.spread / 2 if match.rival <= MOST_RIVAL else np.inf)
    if _doubt(match, most_spread) <= 1:
        return Finding(column, spread, basis, is_clear=match.rival <= _CLEAR_RIVAL)
    reason = f"it may be off by {2 * spread:.1f} pixels" if np.isfinite(spread) else "other columns fit nearly as well"
    return Finding(column, spread, basis, f"The axis at column {column:.2f} is in doubt: {reason}.")


def _even_profiles(sinograms: Array, coverage: Coverage) -> Array:
    """Means of views and their opposites, which are even about the axis."""
    if coverage.is_whole:
        weights = np.ones(len(sinograms))
    else:
        distances = (abs(np.angle(np.exp(1j * (coverage.angles - coverage.seam - turn)))) for turn in (0, np.pi))
        ends = [each <= each.min() + 2 * DEGREE for each in distances]
        weights = ends[0] / ends[0].sum() + ends[1] / ends[1].sum()
    return np.tensordot((weights / weights.sum()).astype(np.float32), sinograms, 1).astype(np.float64)


def _summit(mirror: float, cols: int) -> Finding:
    """Tilted air would move a smooth summit far, but then the slice would hardly change either."""
    return Finding(mirror / 2, cols / 40, _SYMMETRY, is_clear=True)


def _from_opposite_views(sinograms: Array, coverage: Coverage, match: Match | None) -> Finding:
    if match is None:
        return Finding(None, np.inf, doubt="The axis cannot be found, since the projections are blank.")
    basis, cols, profiles = OPPOSITE, sinograms.shape[2], _even_profiles(sinograms, coverage)
    if still.speaks_against(profiles, match):
        match = match._replace(rival=max(match.rival, 1))
    # Tilted air can stand in for any shift of a plain cylinder, of which slices show nothing either.
    is_plain = still.is_plain(sinograms, coverage.angles)
    if is_plain and still.needs_no_tilt_elsewhere(profiles, match.mirror):
        match = match._replace(rival=max(match.rival, 1))
    # The match of a full turn has used all views already, so slices could only settle a doubt.
    if _doubt(match, _MOST_SPREAD if coverage.is_whole else _GOOD_SPREAD) <= 1:
        return _finding(match, basis)
    if len(sinograms) >= slices.FEWEST_VIEWS:
        basis += " and trial slices"
        match = slices.settled(without_rings(sinograms), coverage.angles, match)
        if is_plain and still.needs_no_tilt_elsewhere(profiles, match.mirror):
            match = match._replace(rival=max(match.rival, 1))
    # Views that are missing from the half turn mislead the seam and the slices alike.
    missing = max(coverage.miss - coverage.step, 0) / DEGREE
    match = match._replace(spread=np.hypot(match.spread, 2 * _SPREAD_PER_DEGREE * missing))
    # Wide slices in which a pixel's error does not show are so noisy that it does no harm either.
    found = _finding(match, basis, max(_MOST_SPREAD, cols / 1200))
    if found.doubt is None:
        return found
    masses = mirror_from_arc(sinograms, coverage.angles)
    if masses is not None and _doubt(masses) <= 1 and abs(masses.mirror - match.mirror) <= 6 * found.spread:
        return _finding(masses, MASSES)
    if not (is_plain or coverage.is_whole) or len(sinograms) < slices.FEWEST_VIEWS:
        return found  # The mean of two ends with detail may be even by chance.
    summit = still.summit(profiles, None, still.EXACTLY_EVEN)
    if summit is None and (rough := still.summit(profiles, None)) is not None:
        # A noisy summit counts if something else bears it out.
        summit = next((each for each in (match.mirror, cols - 1) if abs(each - rough) <= 1), None)
    return found if summit is None else _summit(summit, cols)


def _from_short_arc(coverage: Coverage, match: Match | None, cols: int) -> Finding:
    arc = f"The views span only {180 - coverage.miss / DEGREE:.0f} degrees"
    if match is None:
        need = "that takes an object with air on both sides in each of 8 or more views"
        return Finding(None, np.inf, doubt=f"{arc}, so the axis cannot be found: with no opposite views, {need}.")
    found, middle = _finding(match, MASSES), (cols - 1) / 2
    if found.doubt is None:
        return found
    # Over a short arc, a column that is a little off moves the object but does not blur it.
    distance = abs(match.mirror / 2 - middle)
    is_harmless = (distance + found.spread) * leverage(coverage.angles) <= _MOST_BLUR
    if is_harmless and distance <= 2.5 * found.spread and found.spread <= max(cols / 200, 1):
        basis = f"as the middle, which the views' centres of mass bear out to {2 * found.spread:.1f} pixels"
        return Finding(middle, found.spread, basis)
    return replace(found, doubt=f"{arc}. {found.doubt}")


def _from_still_views(sinograms: Array, coverage: Coverage) -> Finding | None:
    """None unless the views are all alike, and symmetric."""
    if coverage.miss > np.pi - _LEAST_ARC or not still.is_still(sinograms, coverage.angles):
        return None
    profiles = sinograms.mean(axis=0, dtype=np.float64)
    match = best((profiles, profiles))
    if (summit := still.summit(profiles, None if match is None else match.mirror)) is not None:
        return _summit(summit, profiles.shape[1])
    if match is None or _doubt(match) > 1 or still.needs_no_tilt_elsewhere(profiles, match.mirror):
        return None
    return _finding(match, _SYMMETRY)


def _from_rough_cylinder(sinograms: Array, coverage: Coverage) -> Finding | None:
    """None unless the views are symmetric, and alike but for a rough surface."""
    if coverage.miss > np.pi - _LEAST_ARC or not still.stays_in_place(sinograms, coverage.angles):
        return None
    summit = still.summit(sinograms.mean(axis=0, dtype=np.float64), None, still.EXACTLY_EVEN)
    return None if summit is None else _summit(summit, sinograms.shape[2])


def is_as_likely(sinograms: Array, angles: ArrayLike, column: float, found: float) -> bool:
    """Whether the plain mean of opposite views speaks for `column` against the one that was `found`."""
    coverage = coverage_of(angles)
    if not (coverage.has_pairs or coverage.has_seam):
        return False
    profiles = _even_profiles(sinograms, coverage) / (np.ptp(sinograms) or 1)
    return still.favours(profiles, 2 * column, 2 * found)


def search(sinograms: Array, angles: ArrayLike, more: Callable[[], Array] | None = None) -> Finding:
    """Where `sinograms` leave a doubt, those from `more` are tried too."""
    coverage, cols = coverage_of(angles), sinograms.shape[2]
    with np.errstate(all="ignore"):
        if cols < FEWEST_COLUMNS:
            if (match := mirror_from_snug(sinograms, coverage.angles)) is not None and _doubt(match) <= 1:
                return _finding(match, MASSES)
            need = f"that takes {FEWEST_COLUMNS}, or an object that stays in view"
            return Finding(None, np.inf, doubt=f"The axis cannot be found in {cols} columns: {need}.")
        raw, sinograms = sinograms, cleaned(sinograms)
        if (found := _from_still_views(sinograms, coverage)) is not None:
            return found
        match = _match(sinograms, coverage)
        if more is not None and _doubt(match) > 2 / 3:
            others = cleaned(more())
            if _doubt(second := _match(others, coverage)) < _doubt(match):
                sinograms, match = others, second
        if coverage.has_pairs or coverage.has_seam:
            return _from_opposite_views(sinograms, coverage, match)
        found = _from_short_arc(coverage, match or mirror_from_snug(raw, coverage.angles), cols)
        return (found.doubt and _from_rough_cylinder(sinograms, coverage)) or found
