"""The axis from half a turn, where only the first and the last views are nearly opposite.

Mirrored about the right column, the first views continue the last ones without a step. Both ends are extrapolated to
the seam, by kriging at each spatial frequency: coarse detail changes slowly, so many views average out its noise, but
fine detail moves too far from one view to the next for any but the nearest to help.
"""

from dataclasses import dataclass

import numpy as np

from . import matching as matching
from .matching import Array, Match

_REACH = np.pi / 4  # of either end
_NOISES = np.geomspace(1e-6, 1e3, 19)  # the variances that are tried, as shares of the signal's


@dataclass(frozen=True)
class _Groups:
    """Means of views that are close to each other, the wider the farther from the seam."""

    averaging: Array  # (groups, views)
    angle: Array  # from the seam
    variance: Array  # of that angle within a group
    count: Array
    side: Array  # 0 or 1


def _wrapped(angles: Array) -> Array:
    return np.asarray((angles + np.pi) % (2 * np.pi) - np.pi)


def _grouped(angles: Array, seam: float, step: float) -> _Groups:
    rows, places, sides = [], [], []
    for side in (0, 1):
        offsets = _wrapped(angles - seam - side * np.pi)
        near = abs(offsets) <= _REACH
        labels = np.sign(offsets) * np.ceil(4 * np.log1p(abs(offsets) / (3 * step)))
        for label in np.unique(labels[near]):
            rows.append(near & (labels == label))
            places.append(offsets)
            sides.append(side)
    count = np.sum(rows, axis=1)
    averaging = np.array(rows) / count[:, None]
    angle = (averaging * places).sum(axis=1)
    return _Groups(averaging, angle, (averaging * (places - angle[:, None]) ** 2).sum(axis=1), count, np.array(sides))


class _Models:
    """Gaussian covariances over the angle, of many widths, each with many levels of noise."""

    def __init__(self, groups: _Groups, step: float) -> None:
        widths = np.geomspace(step / 4, 2, 20)[:, None, None]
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
        """Those that add up to 1 on each side, and give the two the least difference that the likeliest model allows.

        With them comes the share of the signal's power that remains in the difference.
        """
        groups, width, noise = self._groups, 0, 0
        if self._bases.shape[1]:
            energies = np.maximum((self._bases @ covariance * self._bases).sum(axis=2), 0)[:, None] + 1e-300
            cost = np.log((energies / self._variances).mean(axis=2)) + np.log(self._variances).mean(axis=2)
            width, noise = map(int, np.unravel_index(cost.argmin(), cost.shape))
        signal, sides = self._signal[width], np.array([groups.side == 0, groups.side == 1], float).T
        solved = np.linalg.solve(signal + np.diag((_NOISES[noise] + 1e-3) / groups.count), sides)
        weights = solved @ np.linalg.solve(sides.T @ solved, [1, -1])
        return weights * (sides @ [1, -1]), float(weights @ signal @ weights)


def mirror_from_seam(sinograms: Array, angles: Array, seam: float, step: float) -> Match | None:
    """Twice the axis column. There are views near `seam` and opposite to it, about `step` apart."""
    views, rows, cols = sinograms.shape
    groups = _grouped(angles, seam, step)
    means = (groups.averaging.astype(np.float32) @ sinograms.reshape(views, -1)).reshape(-1, rows, cols)
    spectra = np.fft.rfft(np.concatenate([means, means[..., ::-1]], axis=2).astype(np.float64))
    models = _Models(groups, step)
    ends = np.unique(np.geomspace(4, cols + 1, 14).round().astype(int))
    centres, weights, errors = [], [], []
    for first, end in zip([1, *ends[:-1]], ends, strict=True):
        band = spectra[..., first:end].reshape(len(spectra), -1)
        weight, error = models.weights((band @ band.conj().T).real)
        centres.append((first + end - 1) / 2)
        weights.append(weight)
        errors.append(error)
    filters = np.array([np.interp(np.arange(cols + 1), centres, each) for each in np.transpose(weights)])
    a, b = (
        np.fft.irfft(np.einsum("gf,grf->rf", filters[chosen], spectra[chosen]))[:, :cols]
        for chosen in (groups.side == 0, groups.side == 1)
    )
    return matching.best((a, b), lambda frequencies: np.interp(2 * cols * frequencies, centres, errors))
