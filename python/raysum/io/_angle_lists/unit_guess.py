"""Guesses whether angles are degrees or radians.

Scans are planned with round arcs and round steps, so the unit is likelier in which the numbers are rounder. Evidence is
kept as odds: 20 means twenty times as likely, and 1 that the numbers do not tell.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._arrays import Reals
from .._images import Images
from .._inspection.similarity import is_much_smoother, mismatch

#: No scan covers so few degrees, and one turn in radians stays below it.
_ONE_TURN = 6.4
#: The golden angles of a half turn and of a whole one, and the tiny golden angles derived from them, in degrees.
_GOLDEN = np.outer([180, 360], 1 / ((1 + 5**0.5) / 2 + np.arange(12))).ravel()
#: The odds that decide between the units where none is stated, and those that contradict a stated unit.
_DECISIVE, _OVERWHELMING = 20, 500
#: Beyond these odds of degrees, the images are not read to rule out many turns in radians.
_BEYOND_CHANCE = 1e5


def _are_multiples(values: Reals, of: float) -> bool:
    return bool(np.abs(values - np.round(values / of) * of).max() <= 1e-4)


def _coincidence(miss: float, error: float, spacing: float) -> float:
    """The odds that a value was meant to hit a mark that it misses by `miss`, where marks lie `spacing` apart.

    They are a Cauchy density of the width `error`, over the uniform density 1 / spacing.
    """
    return spacing * error / (math.pi * (error**2 + miss**2))


def _roundness(value: float, error: float, of: float) -> float:
    """The odds that a value, known to within `error`, was meant to be a multiple of `of`."""
    return _coincidence(value - of * max(round(value / of), 1), error, of)


@dataclass(frozen=True)
class _EvenSteps:
    """The straight line that fits the sorted, distinct angles."""

    count: int
    step: float
    error: float  # the standard error of the step

    @classmethod
    def fit(cls, distinct: Reals) -> "_EvenSteps":
        places = np.arange(len(distinct)) - (len(distinct) - 1) / 2
        step = float(places @ distinct / (places @ places))
        scatter = float(np.std(distinct - step * places))
        # Two or three angles lie on a line by chance, so they count as typed with three decimals.
        error = max(scatter, 3e-4 * (len(distinct) < 4)) / math.sqrt(places @ places)
        return cls(len(distinct), step, max(error, 1e-7 * step))

    def odds_of_plan(self, degrees_per_unit: float) -> float:
        """The odds that someone chose these steps, if they are in that unit."""
        step, error = self.step * degrees_per_unit, self.error * degrees_per_unit
        arcs = [(step * count, error * count) for count in (self.count - 1, self.count)]
        odds = [_roundness(*arc, of) for arc in arcs for of in ((180, 5) if arc[0] < 400 else (180,))]
        odds += [_roundness(step, error, 0.05), _roundness(360 / step, 360 * error / step**2, 1)]
        odds += [_coincidence(float(np.abs(step - _GOLDEN).min()), error, step / 4)]
        return max(1, *odds)


def _odds_of_degrees(values: Reals) -> float:
    """How many times likelier the values are in degrees than in radians."""
    distinct = np.unique(values)
    span = float(np.ptp(distinct))
    if span < 1e-9:
        return 1 if abs(distinct[0]) > _ONE_TURN else 1 / _DECISIVE
    steps = _EvenSteps.fit(distinct)
    step, as_radians = span / (steps.count - 1), steps.odds_of_plan(180 / math.pi)

    def ends_near(mark: float, tolerance: float) -> bool:
        return any(abs(arc - mark * max(round(arc / mark), 1)) <= tolerance for arc in (span, span + step))

    if span <= _ONE_TURN:
        far_out = np.abs(distinct).min() > 2 * _ONE_TURN and as_radians < _OVERWHELMING and not ends_near(math.pi, 0.1)
        if far_out or _are_multiples(distinct, 0.25) or (span <= 1 and ends_near(1, 1e-6)):
            return 1
        few = len(values) <= 8 and (span < 0.5 or _are_multiples(distinct, 0.05))
        return 1 / (_DECISIVE if few else _OVERWHELMING)
    # These may be thousandths of a degree or of a radian, or a motor's steps, so neither unit is favoured.
    if (
        np.median(np.diff(distinct)) > 360
        or (span > 9000 and step >= 5 and _are_multiples(distinct, 1))
        or (span < 7000 and ends_near(1000 * math.pi, 0.6))
    ):
        return 1
    # The golden angle is 2.39996 in radians, which rounding or jitter makes a round step in degrees.
    golden = np.abs(steps.step - np.radians(_GOLDEN[_GOLDEN > 60])).min() < min(max(3 * steps.error, 5e-5), 5e-4)
    if _are_multiples(distinct, 0.05):
        # Round steps in radians, as from arange(0, 16 * pi, 0.1), stop just short of whole turns.
        turns = step <= 0.5 and span < 170 and -span % (2 * math.pi) <= step and not ends_near(5, 1e-3)
        return _OVERWHELMING if (span >= 40 or step >= 0.5) and not (turns or (golden and span < 40)) else 1
    # The wider the span, the more turns it would be in radians, and few scans take under eight views a turn.
    odds: float = 1 if span < 40 else 3 if span < 115 else 100
    sparse = step >= 0.8 and np.diff(distinct).min() > step / 4
    if span >= 40 and (sparse or ends_near(30, 2 * step) or ends_near(180, 3)):
        odds *= 10
    odds *= steps.odds_of_plan(1) / as_radians
    return min(odds, 1) if golden and not ends_near(180, 0.1) else odds


def from_numbers(values: Reals) -> str | None:
    """The unit that the numbers make likely, or None."""
    odds = _odds_of_degrees(values)
    return "degrees" if odds >= _DECISIVE else "radians" if odds <= 1 / _DECISIVE else None


def _mismatch_after(images: Images, values: Reals) -> tuple[float, float]:
    """The mismatch of views whose values lie pi / 2 apart, and of those 2 pi apart.

    In radians the latter are the same view, and in degrees the former are nearer.
    """
    order = np.argsort(values)
    quarter, whole = (np.searchsorted(values[order], values[order] + arc) for arc in (math.pi / 2, 2 * math.pi))
    within = whole < len(order)
    near, far = (mismatch(images, order[within], order[each[within]]) for each in (quarter, whole))
    return near, far


def from_images(images: Images, values: Reals) -> str | None:
    """The unit that the images show, where the numbers could be several turns in radians or an arc in degrees."""
    span, sure = np.ptp(values), _OVERWHELMING if _are_multiples(values, 0.05) else _BEYOND_CHANCE
    if len(values) < 16 or not _ONE_TURN < span < 1000 or not 1 / _DECISIVE < _odds_of_degrees(values) < sure:
        return None
    (near, far), as_degrees, as_radians = _mismatch_after(images, values), values % 360, values % (2 * math.pi)
    if span > np.abs(np.diff(values)).sum() / 2:  # The stage turns on in one direction.
        # Drift makes views alike that were taken close in time, so the order in radians must beat that order too.
        is_smoothest = all(is_much_smoother(images, as_radians, other) for other in (as_degrees, values))
        if is_smoothest or (far < near / 2 and not from_numbers(values)):
            return "radians"
    # A helix never repeats a view either, so a span of a few turns in radians stays undecided.
    return "degrees" if span >= 40 and near < far and is_much_smoother(images, as_degrees, as_radians) else None


def contradicts(values: Reals, unit: str) -> bool:
    """Whether the numbers are plainly not in `unit`."""
    odds = _odds_of_degrees(values)
    return odds >= _OVERWHELMING if unit == "radians" else odds <= 1 / _OVERWHELMING


def planned_in_radians(values: Reals) -> bool:
    """Whether numbers that are too small for a scan in degrees make a round arc or round steps as radians."""
    distinct = np.unique(values)
    if len(distinct) < 4 or not 0.5 < np.ptp(distinct) <= _ONE_TURN or _are_multiples(distinct, 0.05):
        return False
    return _EvenSteps.fit(distinct).odds_of_plan(180 / math.pi) >= _DECISIVE


def from_range(start: float, stop: float, count: int) -> str | None:
    """The unit of START:STOP: degrees, unless its ends are fractions of pi as people type them. None if in doubt."""
    span = abs(stop - start)
    decimals = next((places for places in range(5) if (round(start, places), round(stop, places)) == (start, stop)), 5)

    def typed(value: float, of: float, slack: float = 1) -> bool:
        return abs(value - of * round(value / of)) < slack * 10.0**-decimals

    if span <= _ONE_TURN:
        if decimals >= 2 and span > 0.5 and typed(start, math.pi / 12, 0.6) and typed(stop, math.pi / 12, 0.6):
            return "radians"
        return "degrees" if span == 0 or (count <= 8 and _are_multiples(np.array([start, stop]), 0.25)) else None
    if _are_multiples(np.array([start, stop]), 0.25) or not typed(span, math.pi, 2 if start else 1):
        return "degrees"
    if decimals >= 4 or (decimals >= 2 and span < 40):
        return "radians"
    return None if decimals >= 2 or span < 115 else "degrees"
