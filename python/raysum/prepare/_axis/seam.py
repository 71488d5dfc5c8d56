"""The axis from half a turn, where only the first and the last views are nearly opposite.

Mirrored about the right column, the first views continue the last ones without a step. Both ends are extrapolated to
the seam, by kriging at each spatial frequency: coarse detail changes slowly, so many views average out its noise, but
fine detail moves too far from one view to the next for any but the nearest to help.
"""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._geometry.angles import wrapped
from . import subpixel
from .coverage import DEGREE, Coverage
from .matching import Match

#: The views within this angle of either end are used.
_REACH = np.pi / 4
#: Views that lie farther apart are treated as if they had this step.
_WIDEST_STEP = 12 * DEGREE
#: The variances of the noise that are tried, as shares of the signal's.
_NOISES = np.geomspace(1e-6, 1e3, 19)
#: This many widths of the covariance are tried, and this many bands of spatial frequency get their own weights.
_WIDTHS, _BANDS = 20, 14


@dataclass(frozen=True)
class _Groups:
    """Groups of neighbouring views, which are averaged. They are the wider the farther they lie from the seam.

    Attributes:
        averaging: (groups, views), the matrix that gives their means.
        angle: The mean one of each group, from its end of the seam.
        variance: That of the angle within each group.
        count: The views in each group.
        side: 0 or 1, for the end of the seam at which each lies.
    """

    averaging: Array
    angle: Array
    variance: Array
    count: Array
    side: Array


def _grouped(angles: Array, seam: float, step: float) -> _Groups:
    members, places, sides = [], [], []
    for side in (0, 1):
        offsets = wrapped(angles - seam - side * np.pi, 2 * np.pi)
        near = abs(offsets) <= _REACH
        labels = np.sign(offsets) * np.ceil(4 * np.log1p(abs(offsets) / (3 * step)))
        for label in np.unique(labels[near]):
            members.append(near & (labels == label))
            places.append(offsets)
            sides.append(side)
    count = np.sum(members, axis=1)
    averaging = np.array(members) / count[:, None]
    angle = (averaging * places).sum(axis=1)
    return _Groups(averaging, angle, (averaging * (places - angle[:, None]) ** 2).sum(axis=1), count, np.array(sides))


class _Kriging:
    """The covariances exp(-d^2 / (2 width^2)) of views that lie d apart, for many widths and levels of noise.

    Averaging within the groups adds their variances to width^2.
    """

    def __init__(self, groups: _Groups, step: float) -> None:
        widths = np.geomspace(step / 4, 2, _WIDTHS)[:, None, None]
        squares = widths**2 + groups.variance + groups.variance[:, None]
        self._signal = widths / np.sqrt(squares) * np.exp(-((groups.angle - groups.angle[:, None]) ** 2) / squares / 2)
        self._groups = groups
        # The likelihood sees each side alone and without its mean, so that neither the axis nor a stripe matters.
        root, same = np.sqrt(groups.count), groups.side == groups.side[:, None]
        means = np.array([root * (groups.side == side) for side in (0, 1)])
        contrasts = np.linalg.svd(means)[2][2:] * root
        values, vectors = np.linalg.eigh(contrasts @ (self._signal * same) @ contrasts.T)
        self._bases = vectors.swapaxes(1, 2) @ contrasts
        self._variances = np.maximum(values, 0)[:, None] + _NOISES[:, None]

    def weights(self, covariance: Array) -> tuple[Array, float]:
        """The groups' weights, and the share of the signal's power that remains in the difference of the two sides.

        They add up to 1 on each side, and minimise that difference under the likeliest of the covariances K, given the
        measured one: w = K^-1 S (S' K^-1 S)^-1 (1, -1), where S says on which side each group lies.
        """
        groups, width, noise = self._groups, 0, 0
        if self._bases.shape[1]:
            energies = np.maximum((self._bases @ covariance * self._bases).sum(axis=2), 0)[:, None] + 1e-300
            # This is minus the log likelihood, with the signal's power at its likeliest value.
            cost = np.log((energies / self._variances).mean(axis=2)) + np.log(self._variances).mean(axis=2)
            width, noise = map(int, np.unravel_index(cost.argmin(), cost.shape))
        signal, sides = self._signal[width], np.array([groups.side == 0, groups.side == 1], float).T
        solved = np.linalg.solve(signal + np.diag((_NOISES[noise] + 1e-3) / groups.count), sides)
        weights = solved @ np.linalg.solve(sides.T @ solved, [1, -1])
        return weights * (sides @ [1, -1]), float(weights @ signal @ weights)


class Seam:
    """The seam of some angles. What depends only on those is prepared once, for any number of matches."""

    def __init__(self, coverage: Coverage) -> None:
        step = min(coverage.step, _WIDEST_STEP)
        self._groups = _grouped(coverage.angles, coverage.seam, step)
        self._kriging = _Kriging(self._groups, step)

    def match(self, sinograms: Array) -> Match | None:
        """None if the ends of the seam are blank."""
        groups, (views, rows, cols) = self._groups, sinograms.shape
        means = (groups.averaging.astype(np.float32) @ sinograms.reshape(views, -1)).reshape(-1, rows, cols)
        # Each row is followed by its mirror image, so that its ends make no step.
        spectra = np.fft.rfft(np.concatenate([means, means[..., ::-1]], axis=2).astype(np.float64))
        ends = np.unique(np.geomspace(4, cols + 1, _BANDS).round().astype(int))
        centres, weights, errors = [], [], []
        for first, end in zip([1, *ends[:-1]], ends, strict=True):
            band = spectra[..., first:end].reshape(len(spectra), -1)
            weight, error = self._kriging.weights((band @ band.conj().T).real)
            centres.append((first + end - 1) / 2)
            weights.append(weight)
            errors.append(error)
        filters = np.array([np.interp(np.arange(cols + 1), centres, each) for each in np.transpose(weights)])
        a, b = (
            np.fft.irfft(np.einsum("gf,grf->rf", filters[chosen], spectra[chosen]))[:, :cols]
            for chosen in (groups.side == 0, groups.side == 1)
        )
        return subpixel.best_match((a, b), lambda frequencies: np.interp(2 * cols * frequencies, centres, errors))
