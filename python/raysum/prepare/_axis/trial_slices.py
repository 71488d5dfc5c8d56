"""The axis from trial slices, for data whose opposite views leave it in doubt.

A wrong axis adds streaks and double edges to a slice, so the right one leaves the most voxels flat. All views help to
show that, where the seam of half a turn has only those near its ends. The noisier the data, the more the slices must be
blurred to show anything. A blur is in pixels, and makes slices whose voxels are that wide.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._arrays import Array
from ..._errors import silenced
from ..._geometry.angles import gaps_after
from ..._geometry.beams import parallel_beam
from ..._geometry.grid import Grid
from ..._operator.projector import Projector
from ..._reconstruct.fbp import fbp
from .centres_of_mass import blurring
from .matching import MOST_RIVAL, Match, spread_about

#: With fewer views, a slice is mostly streaks.
FEWEST_VIEWS = 32
#: The columns that are tried together, in blurs from their middle, and those at which their costs are interpolated.
_TRIED, _INTERPOLATED = np.linspace(-2, 2, 13), np.linspace(-2, 2, 401)
#: Of a slice that is wider than this many voxels, only the middle is made.
_MOST_VOXELS = 384
#: Rows are used up to this many voxels times views, but from 1 to 4 of them.
_MOST_WORK = 1 << 25
#: This turns a count of rough voxels into a log likelihood. It is fitted to phantoms, so that spreads come true.
_EVIDENCE = 0.6
#: Noise alone digs no dip as deep as this into that log likelihood.
_CLEAR_DIP = 12
#: Finer slices are lost in noise once their dip is under this share of that of the coarser ones.
_FADING_DIP = 0.6
#: No finer slices are made once the mirror has a smaller standard deviation than this.
_GOOD_SPREAD = 0.25


def _merged(views: Array, angles: Array, count: float) -> tuple[Array, Array]:
    """Sums of the views, at most `count` in half a turn, and their angles. A view counts by the gap that it fills."""
    folded = angles % np.pi
    order = np.argsort(folded)
    gaps = gaps_after(folded[order], np.pi)
    weights = np.empty(len(angles))
    weights[order] = (gaps + np.roll(gaps, 1)) / 2 + 1e-9
    order = np.argsort(angles)
    starts = np.unique((angles[order] * (count / np.pi)).astype(int), return_index=True)[1]
    sums = np.add.reduceat((views * weights[:, None].astype(np.float32))[order], starts)
    return sums, np.add.reduceat((angles * weights)[order], starts) / np.add.reduceat(weights[order], starts)


class _Trials:
    """Makes slices of one sinogram with one blur. The views are filtered once, and then shifted for each trial."""

    def __init__(self, sinogram: Array, angles: Array, blur: int) -> None:
        self._blur, self._cols = blur, sinogram.shape[1]
        self._size = 32 * math.ceil(1.5 * self._cols / blur / 32)
        self._before = (self._size * blur - self._cols) // 2
        widths = [(0, 0), (self._before, self._size * blur - self._cols - self._before)]
        frequencies = np.fft.rfftfreq(self._size * blur)[: self._size // 2 + 1].astype(np.float32)
        spectra = np.fft.rfft(np.pad(sinogram, widths, "mean", stat_length=4))[:, : len(frequencies)]
        # The fine detail of the mean view would become rings. Then come the ramp filter and a Gaussian of width `blur`.
        spectra -= spectra.mean(axis=0) * -np.expm1(-2 * (np.pi * frequencies * max(blur, 3)) ** 2)
        spectra *= frequencies * np.exp(-2 * (np.pi * frequencies * blur) ** 2)
        self._spectra, self._angles = _merged(spectra, angles, 1.5 * min(self._cols / blur, _MOST_VOXELS))
        # Of a shift, the part that only moves the object is left out, so that each slice shows the same region.
        self._phases = 2 * np.pi * np.outer(blurring(self._angles), frequencies)

    def _slices(self, column: float, offsets: Array, width: int) -> Array:
        """The views are shifted instead of the geometry, so that interpolation blurs all slices alike."""
        first, step = (np.exp(1j * self._phases * by).astype("c8") for by in (offsets[0], offsets[1] - offsets[0]))
        spectra, views = self._spectra * first, np.empty((len(offsets), len(self._angles), self._size), np.float32)
        for trial in views:
            trial[...] = np.fft.irfft(spectra, self._size)
            spectra *= step
        axis_column = (column + self._before) / self._blur
        scan = parallel_beam(self._angles, self._size, axis_column=axis_column, check_angles=False)
        projector = Projector(Grid((width, width)), scan, device="cpu")
        with silenced():  # A small gap in the half turn is the same in every trial.
            return np.asarray(fbp(projector, views, kernel=[1.0], padding=0, weighting="uniform"))

    def cost(self, column: float, offsets: Array) -> Array:
        """For each of these evenly spaced offsets from `column`, a soft count of the voxels that are not flat.

        It is sum 1 - exp(-|gradient|^2 / noise), where the noise is 3 times the median in the middle trial.
        """
        width = min(2 * int(min(column, self._cols - 1 - column) / self._blur), _MOST_VOXELS)
        if width < 10:
            return np.zeros(len(offsets))
        place = np.linspace(-1, 1, width - 2)
        inside = np.hypot(place, place[:, None]) < 0.97
        squares = [
            ((each[2:, 1:-1] - each[:-2, 1:-1]) ** 2 + (each[1:-1, 2:] - each[1:-1, :-2]) ** 2)[inside]
            for each in self._slices(column, offsets, width)
        ]
        noise = 3 * np.median(squares[len(squares) // 2]) + 1e-30
        return np.array([_EVIDENCE * -np.expm1(-each / noise).sum(dtype=np.float64) for each in squares])


def _trials(sinograms: Array, angles: Array, blur: int) -> list[_Trials]:
    """The trials of a few evenly spread rows."""
    views, rows, cols = sinograms.shape
    width = min(cols // blur, _MOST_VOXELS)
    used = int(np.clip(_MOST_WORK // (width**2 * min(views, width) + 1), 1, min(rows, 4)))
    return [_Trials(sinograms[:, int((k + 0.5) * rows / used)], angles, blur) for k in range(used)]


def _dips(cost: Array, reach: int) -> Array:
    """By how much the cost rises on both sides of each place, within `reach` of it."""
    highest = sliding_window_view(np.pad(cost, reach, "edge"), reach + 1).max(axis=1)
    return np.asarray(np.minimum(highest[:-reach], highest[reach:]) - cost)


def _best_anywhere(sinograms: Array, angles: Array, match: Match) -> Match:
    """Tries all columns but the outer eighths, in coarse slices. It returns `match` unless one is clearly best."""
    cols = sinograms.shape[2]
    blur = max(round(cols / 110), 2)
    trials, offsets = _trials(sinograms, angles, blur), 1.5 * blur * _TRIED
    middles = np.arange(cols / 8 + offsets[-1], 7 * cols / 8, np.ptp(offsets))
    if not middles.size:
        return match
    # The slices of each run of columns show another region, so only their differences can be joined.
    cost = np.cumsum([np.diff(np.sum([each.cost(at, offsets) for each in trials], axis=0)) for at in middles])
    columns, dips = (middles[:, None] + offsets[1:]).ravel(), _dips(cost, 5)
    column = float(columns[dips.argmax()])
    agrees = abs(column - match.mirror / 2) <= blur  # It takes more to overturn a match than to bear it out.
    needed = max(_CLEAR_DIP * (1 if agrees else 2), 2 * dips[abs(columns - column) > 3 * blur].max(initial=0))
    if dips.max() < needed:
        return match
    return match._replace(rival=0) if agrees else Match(2 * column, 2.0 * blur)


def _cost_nearby(sinograms: Array, angles: Array, column: float, least_blur: int) -> Array:
    """Minus the log likelihood of the columns `column + least_blur * _INTERPOLATED`, as the mean over four blurs."""
    blurs = least_blur, 3 * least_blur // 2, 2 * least_blur, 3 * least_blur
    costs = [each.cost(column, least_blur * _TRIED) for blur in blurs for each in _trials(sinograms, angles, blur)]
    cost = np.sum(costs, axis=0) / len(blurs)
    return np.asarray(np.polynomial.Chebyshev.fit(_TRIED, cost - cost.min(), 8)(_INTERPOLATED))


def _weighed(match: Match, mirrors: Array, cost: Array) -> Match:
    """The best of `mirrors`, by their `cost` and by `match`.

    The match counts as Student's t with 4 degrees of freedom. Its tails are heavy, since it may be worse than it seems.
    """
    cost = cost + 2.5 * np.log1p(((mirrors - match.mirror) / (2 * max(match.spread, 0.01))) ** 2)
    best = int(cost.argmin())
    spread = spread_about(mirrors[best], mirrors, cost)
    if best in (0, len(cost) - 1):  # The best mirror lies farther out.
        spread = np.ptp(mirrors) / 2
    return Match(float(mirrors[best]), float(np.hypot(spread, mirrors[1] - mirrors[0])), match.rival)


def settled(sinograms: Array, angles: Array, match: Match) -> Match:
    """`match`, weighed against what slices show. The views are parallel, and cover about half a turn or more."""
    if match.rival > MOST_RIVAL:
        match = _best_anywhere(sinograms, angles, match)
    found, deepest = match, 0.0
    coarser: list[Match] = []
    for blur in (16, 8, 4, 2):
        if blur > max(sinograms.shape[2] / 100, 2) and blur > max(2 * found.spread, 2):
            continue  # So coarse a blur serves only a wide detector, or a match that is as unsure.
        cost = _cost_nearby(sinograms, angles, found.mirror / 2, blur)
        dip = float(_dips(cost, len(cost)).max())
        if dip < _FADING_DIP * deepest:
            break
        found, deepest = _weighed(match, found.mirror + 2 * blur * _INTERPOLATED, cost), dip
        # Noise digs dips too, so finer slices must not stray from what coarser ones were sure of.
        stray = max((abs(found.mirror - each.mirror) - 2 * each.spread for each in coarser), default=0)
        coarser.append(found)
        found = found.widened(stray)
        if found.spread < _GOOD_SPREAD:
            break
    return found
