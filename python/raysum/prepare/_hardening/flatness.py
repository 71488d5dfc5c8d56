"""Finds the polynomial that makes the material in some slices flat, and the air empty."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array, Mask, Reals
from .segments import segment
from .slices import HIGHEST_POWER, CannotFit, Slice, Span

#: Voxels are averaged in square cells, about this many across a slice, to judge how flat it is. The fit merges 2 x 2
#: cells, since least squares would else bend the polynomial to damp their noise.
_CELLS = 32
_LEAST_CELLS = 12
#: The share of the object that dense inclusions may have.
_MOST_DENSE = 0.02
#: Root mean squares over the cells, as shares of the material's level: what counts as flat, what a fit may leave, and
#: how much the cells may scatter from noise and fine pores.
_FLAT, _MOST_LEFT, _MOST_SCATTER = 0.002, 0.01, 0.1
#: A fit must leave no more than this share of the unevenness. Layers of two materials leave more.
_MOST_SHARE_LEFT = 0.2
#: The polynomial must rise up to this multiple of the extreme line integrals that were seen.
_HEADROOM = 1.25


@dataclass(frozen=True)
class Fit:
    """The coefficients C2, C3, ..., and how uneven the slices are without and with them, beyond their noise."""

    coefficients: tuple[float, ...]
    before: float
    after: float


def _sums(values: Array, width: int) -> Reals:
    """Over squares of the last two axes, which are filled up with zeros."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, -size % width) for size in values.shape[-2:]])
    *others, rows, cols = padded.shape
    return np.asarray(padded.reshape(*others, rows // width, width, cols // width, width).sum((-3, -1), np.float64))


def _cell_sums(image: Slice, mask: Mask) -> Reals:
    """The sums of 1, of the noise and of the powers over each cell's masked voxels. A cell with few of them gets 0."""
    width = max(len(mask) // _CELLS, 4)
    sums = _sums(np.stack([np.ones_like(image.noise), image.noise, *image.powers]) * mask, width)
    return np.asarray(sums * (sums[0] >= width))


class _Equations:
    """In each cell, the weighted sum of the powers is to be 1 for the material and 0 for the air.

    Each equation is scaled so that the sum of the squared residuals is a mean square over the material's voxels.
    """

    def __init__(self, sums: Reals) -> None:
        """Takes those of `_cell_sums`, as (slices, air or material, quantity, rows, cols)."""
        counts = sums[:, :, 0]
        self.count = int(np.count_nonzero(counts[:, 1]))
        air, material = counts.sum(axis=(0, 2, 3))
        # The air counts at most as much as the material, however small the object is.
        scales = np.sqrt(counts / np.reshape([max(air, material), material], (2, 1, 1)))
        means = np.moveaxis(sums, 2, -1) * (scales / np.maximum(counts, 1))[..., None]
        self._noise, self._powers = means[..., 1], means[..., 2:]
        self._targets = scales * np.reshape([0, 1], (2, 1, 1))

    def solve(self, degree: int) -> Reals:
        """The weights of p, p^2, ... up to this degree."""
        matrix = self._powers[..., :degree].reshape(-1, degree)
        return np.asarray(np.linalg.lstsq(matrix, self._targets.ravel(), rcond=None)[0])

    def _residuals(self, weights: Reals) -> Reals:
        return np.asarray(self._powers[..., : len(weights)] @ weights - self._targets)

    def mean_square(self, weights: Reals) -> float:
        return float(np.sum(self._residuals(weights) ** 2))

    def noise_square(self) -> float:
        """The part of the mean square that the noise of the uncorrected slices makes."""
        return float(np.sum((self._noise * self.solve(1)[0]) ** 2))

    def unevenness(self, weights: Reals) -> float:
        """The root mean square of what neighbouring cells' residuals share, which leaves out noise and fine pores."""

        def shared(cells: Reals) -> float:
            return float(np.sum(cells[..., 1:] * cells[..., :-1]) + np.sum(cells[:, :, 1:] * cells[:, :, :-1])) / 2

        # The ramp filter makes the noise of neighbours opposite.
        return float(np.sqrt(max(shared(self._residuals(weights)) - shared(self._noise * self.solve(1)[0]), 0)))


def _is_hardening(weights: Reals, span: Span) -> bool:
    """Whether the polynomial gets steeper over the data, and rises in the noise below 0 too."""
    slope = np.polynomial.Polynomial([0, *weights]).deriv()
    above, below = slope(np.linspace(0, _HEADROOM * span[1])), slope(np.linspace(_HEADROOM * min(span[0], 0), 0))
    return bool(above.min() > 0.9 * slope(0) and above[-1] > slope(0) and below.min() > 0)


def _best(equations: _Equations, span: Span) -> Reals:
    """A higher degree must gain more than chance would, since it is less safe beyond the data."""
    best = equations.solve(1)
    for degree in range(2, HIGHEST_POWER + 1):
        trial = equations.solve(degree)
        left = equations.mean_square(trial)
        is_better = equations.mean_square(best) - left > max(_FLAT**2, 25 * left / equations.count)
        if is_better and _is_hardening(trial, span):
            best = trial
    return best


def fit_slices(slices: list[Slice], span: Span) -> Fit:
    weights = np.ones(1)
    for _ in range(3):  # Cupping moves the edges, so they are found again in the corrected slices.
        parts = [segment(each.corrected(weights / weights[0]), each.noise, each.is_seen) for each in slices]
        pairs = zip(slices, parts, strict=True)
        sums = np.array([[_cell_sums(each, part.air), _cell_sums(each, part.material)] for each, part in pairs])
        if np.count_nonzero(sums[:, 1, 0]) < _LEAST_CELLS:
            raise CannotFit("the object is too thin or too porous for its inside to be measured")
        weights = _best(_Equations(_sums(sums, 2)), span)
    equations, dense_share = _Equations(sums), np.mean([part.dense_share for part in parts])
    before, after = equations.unevenness(equations.solve(1)), equations.unevenness(weights)
    scatter = np.sqrt(max(equations.mean_square(weights) - after**2, 0))
    # Some unevenness is left by chance, and some by fine pores that straddle two cells.
    pores = np.sqrt(max(scatter**2 - 2 * equations.noise_square(), 0))
    by_chance = max(min(scatter * np.sqrt(3 / np.sqrt(equations.count)), 1.5 * _MOST_LEFT), 0.55 * pores)
    allowed = _MOST_LEFT if len(weights) == 1 else min(_MOST_SHARE_LEFT * before, _MOST_LEFT)
    if scatter > max(_MOST_SCATTER, 2 * after):
        raise CannotFit(f"the slices are too noisy or too grainy: means of many voxels scatter by {scatter:.0%}")
    if dense_share > _MOST_DENSE:
        raise CannotFit(f"the object is not of one material: {dense_share:.0%} of it is far denser")
    if after > max(allowed, 2 * _FLAT, by_chance):
        raise CannotFit(
            f"the object is not of one material, or its slices have other artefacts: at best they vary by {after:.1%}"
        )
    return Fit(tuple(float(f"{each:.5g}") for each in weights[1:] / weights[0]) or (0.0,), before, after)
