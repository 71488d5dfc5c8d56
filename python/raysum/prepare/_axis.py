"""Finding the column on which the rotation axis lands: the checks, and the choice of rows and method."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._filtering import ReconstructionWarning
from ._axis_matching import Array, Match
from ._axis_seam import mirror_from_seam
from ._axis_turn import SAMPLES, mirror_from_turn
from ._inputs import projection_array
from ._rings import stripes

_FEWEST_COLUMNS = 16
_MOST_VALUES = 1 << 22  # Rows are taken up to this many values, but from 4 to 16 of them.
_STRIPES = 5  # Stripes under half as wide are taken out. More would take a thin pin or wall on the axis too.
_BAND = 16  # rows that are averaged for a second try
_MOST_SPREAD = 0.33  # in pixels
_MOST_RIVAL = 0.75
_DEGREE = np.pi / 180


@dataclass(frozen=True)
class _Coverage:
    angles: Array  # from 0 to 2 pi
    step: float  # the usual one between different angles
    paired: Array  # for SAMPLES even angles, from 0 to 1: whether there are views both here and opposite
    seam: float  # The views that are the most nearly opposite lie around this angle and its opposite,
    miss: float  # and fall short of it by this.

    @property
    def has_pairs(self) -> bool:
        return bool(self.paired.mean() >= 0.03)

    @property
    def has_seam(self) -> bool:
        return bool(self.miss <= np.clip(6 * self.step, 3 * _DEGREE, 12 * _DEGREE) + 1e-6)


def _coverage(given: ArrayLike) -> _Coverage:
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
    seen = gaps[np.searchsorted(ordered, even, "right") - 1] <= np.clip(6 * step, 12 * _DEGREE, 31 * _DEGREE)
    both = seen & np.roll(seen, SAMPLES // 2)
    taper = np.mean([np.roll(both, shift) for shift in range(-20, 21)], axis=0)
    opposite = (ordered + np.pi) % (2 * np.pi)
    misses = (ordered[np.searchsorted(ordered, opposite) % len(ordered)] - opposite) % (2 * np.pi)
    misses = np.where(misses > np.pi, misses - 2 * np.pi, misses)
    behind = -((opposite - ordered[np.searchsorted(ordered, opposite, "right") - 1]) % (2 * np.pi))
    misses = np.where(abs(behind) < abs(misses), behind, misses)
    best = int(abs(misses).argmin())
    return _Coverage(angles, step, np.maximum(2 * taper - 1, 0), ordered[best] + misses[best] / 2, abs(misses[best]))


def can_find_axis(angles: ArrayLike) -> bool:
    """Whether `raysum.find_axis` takes these angles, in radians: whether some views are nearly opposite."""
    coverage = _coverage(angles)
    return coverage.has_pairs or coverage.has_seam


def _chosen_rows(stack: Array, central: bool) -> Array:
    """Rows that show something, spread evenly. A cone beam's are opposite only near the middle."""
    views, rows, cols = stack.shape
    wanted = int(np.clip(_MOST_VALUES // (views * cols), 4, 8 if central else 16))
    if rows <= wanted or cols < _FEWEST_COLUMNS:
        return np.arange(min(rows, wanted))
    candidates = np.unique(np.linspace(0, rows - 1, min(rows, 257)).round().astype(int))
    sample = np.array([stack[view, candidates] for view in np.linspace(0, views - 1, 7).astype(int)], np.float32)
    coarse = np.add.reduceat(np.nan_to_num(sample, posinf=0, neginf=0), np.arange(0, cols, -(-cols // 48)), axis=2)
    strength = abs(np.diff(coarse[..., :-1], 2)).mean(axis=(0, 2), dtype=np.float64)
    shown = candidates[strength >= (strength.min() + np.sort(strength)[-min(wanted, 3)]) / 2]
    if central:
        shown = np.sort(shown[np.argsort(abs(shown - (rows - 1) / 2), kind="stable")[: max(wanted, len(shown) // 16)]])
    return np.asarray(shown[np.unique(((np.arange(wanted) + 0.5) * len(shown) / wanted).astype(int))])


def _cleaned(rows: Array) -> Array:
    """These rows without spikes and thin stripes, which would match themselves, and scaled to about 1."""
    sinograms = np.array(rows, np.float32, order="C")
    if not np.isfinite(sinograms.sum()):
        np.nan_to_num(sinograms, copy=False, nan=np.inf, posinf=np.inf, neginf=np.inf)
    sample = sinograms[:: max(len(sinograms) // 32, 1)]
    sample = sample[np.isfinite(sample)]
    low, high = np.quantile(sample, [0.002, 0.998]) if sample.size else (0, 0)
    span = np.float32(high - low or (np.ptp(sample) if sample.size else 0) or 1)
    sinograms -= np.float32(low)
    sinograms /= span
    view, row, col = np.unravel_index(np.flatnonzero((sinograms > 1.25) | (sinograms < -0.25)), sinograms.shape)
    around = abs(col[:, None] + np.arange(-2, 3))
    around = np.minimum(around, 2 * sinograms.shape[2] - 2 - around)
    medians = np.sort(sinograms[view[:, None], row[:, None], around], axis=1)[:, 2]
    sinograms[view, row, col] = np.where(np.isfinite(medians), medians, 0)
    if len(sinograms) >= 16:
        sinograms -= stripes(sinograms.mean(axis=0), _STRIPES)
    return sinograms


def band_means(read: Callable[[range], Array], rows: Iterable[int], count: int) -> Array:
    """The means of the rows around each of these, among `count`. A mean of sinograms is one too, with less noise."""
    height = min(max(count // 4, 1), _BAND)
    firsts = sorted({min(row // height * height, count - height) for row in rows})
    return np.stack([read(range(first, first + height)).mean(axis=1, dtype=np.float32) for first in firsts], axis=1)


def _match(sinograms: Array, coverage: _Coverage) -> Match | None:
    match, sinograms = None, _cleaned(sinograms)
    if coverage.paired.mean() < 1 / 6:  # Too little moves within so few pairs for them to search on their own.
        match = mirror_from_seam(sinograms, coverage.angles, coverage.seam, min(coverage.step, 12 * _DEGREE))
    return mirror_from_turn(sinograms, coverage.angles, coverage.paired, match) if coverage.has_pairs else match


def _doubt(match: Match | None) -> float:
    """Above 1, the user should look."""
    return np.inf if match is None else max(match.spread / 2 / _MOST_SPREAD, match.rival / _MOST_RIVAL)


def search(sinograms: Array, angles: ArrayLike, more: Callable[[], Array] | None) -> tuple[float, str | None]:
    """The column, and why it is in doubt if it is. In that case, the sinograms from `more` were tried too."""
    coverage, remedy = _coverage(angles), "Give it with axis_column=."
    if sinograms.shape[2] < _FEWEST_COLUMNS:
        raise ValueError(
            f"The axis cannot be found in {sinograms.shape[2]} columns: that takes {_FEWEST_COLUMNS}. {remedy}"
        )
    if not (coverage.has_pairs or coverage.has_seam):
        arc = 180 - coverage.miss / _DEGREE
        raise ValueError(
            f"The axis cannot be found from views at most {arc:.1f} degrees apart: that takes 180. {remedy}"
        )
    with np.errstate(all="ignore"):
        match = _match(sinograms, coverage)
        if more is not None and _doubt(match) > 1:
            match = min(match, _match(more(), coverage), key=_doubt)
    if match is None:
        raise ValueError(f"The axis cannot be found, since the projections are blank. {remedy}")
    column = float(match.mirror / 2)
    if _doubt(match) <= 1:
        return column, None
    is_far = match.rival > _MOST_RIVAL or not np.isfinite(match.spread)
    reason = "other columns fit nearly as well" if is_far else f"it may be off by {match.spread:.1f} pixels or more"
    return column, f"The axis at column {column:.2f} is in doubt: {reason}."


def find_axis(projections: ArrayLike, angles: ArrayLike) -> float:
    """The zero-based column on which the rotation axis lands, for ``axis_column``.

    It serves parallel beams over half a turn or more, and fan and cone beams over a full turn. Of a large stack it
    reads only a few rows.

    Args:
        projections: Line integrals of shape (views, rows, cols) or (views, cols).
        angles: In radians, one per view, in any order and over any number of turns.

    Raises:
        ValueError: If no two views are nearly opposite, or the projections are blank.

    Warns:
        ReconstructionWarning: If the data leaves the column in doubt.
    """
    array, coverage = projection_array(projections), _coverage(angles)
    stack = array if array.ndim == 3 else array[:, None]
    if len(coverage.angles) != len(stack):
        raise ValueError(f"angles has {len(coverage.angles)} entries, but projections has {len(stack)} views.")
    with np.errstate(all="ignore"):
        rows = _chosen_rows(stack, coverage.has_pairs)

    def more() -> Array:
        return band_means(lambda band: stack[:, band.start : band.stop], rows, stack.shape[1])

    column, doubt = search(stack[:, rows], angles, more if stack.shape[1] > len(rows) else None)
    if doubt is not None:
        warnings.warn(f"{doubt} Check it with raysum.prepare.axis_sweep.", ReconstructionWarning, stacklevel=2)
    return column
