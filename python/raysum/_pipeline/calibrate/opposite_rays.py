"""How well opposite rays agree if a scan's angles are stretched by some factor, wherever its axis lies.

The views are compared by their slopes along the rows, in which the level of each view cancels. A misfit is
sum (a - mirrored b)^2 / sum (a^2 + b^2): 0 for mirror images, and 1 for unrelated views.
"""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._arrays.noise import noise_variance
from ...prepare import binned
from ...prepare._axis.rows import cleaned

#: Over this misfit, views are not mirror images.
FAILS = 0.3
#: More views and columns than these are merged, for speed.
_MOST_VIEWS, _MOST_COLUMNS = 180, 256
#: Fewer than these tell too little.
_FEWEST_VIEWS, _FEWEST_COLUMNS = 24, 24
#: At most this many pairs of opposite views are compared.
_MOST_PAIRS = 48
#: Shares of the slopes' power. If less than the first moves, that may be only a drift. The second counts as no motion.
_FAINT_MOTION, _LEAST_MOTION = 0.03, 0.001


@dataclass(frozen=True)
class Slopes:
    """The slopes along some rows of all views.

    Attributes:
        values: (views, rows, cols), in the order of the angles.
        angles: The given ones, in radians from 0.
        fan: The angle of each column's ray against the central one.
        noise: The variance that noise gives a slope.
        motion: The variance of a slope over the views, less `noise`.
        lag: A slope is the sum of this many columns, less the sum of as many before them.
        is_faint: Whether little moves, as within a cylinder on the axis.
    """

    values: Array
    angles: Array
    fan: Array
    noise: float
    motion: float
    lag: int
    is_faint: bool

    def has_many_pairs(self, stretch: float) -> bool:
        """Whether many whole views have opposite ones."""
        return bool(self.angles[-1] * abs(stretch) > 1.3 * np.pi + 2 * abs(self.fan).max())

    def opposites(self, stretch: float) -> tuple[Array, Array, Array]:
        """Parallel views, those half a turn on, and 1 for each of their rays that was measured: (2, pairs, 1, cols)."""
        views, rows, cols = self.values.shape
        extent = self.angles[-1]
        step = float(extent / (views - 1))
        fan, half_turn = self.fan / stretch, np.pi / abs(stretch)  # Both are in the unit of the given angles.
        slack = 0.75 * step if extent < half_turn + step else 1e-9  # A half turn may end a step early.
        # Where pairs are plenty, only whole views are taken. Otherwise every view with one opposite ray is.
        reach = abs(fan).max() * (-1 if self.has_many_pairs(stretch) else 1) + slack
        room = max(extent - half_turn + 2 * reach, 0)
        pairs = int(np.clip(room / step, 1, _MOST_PAIRS))
        starts = (extent - half_turn) / 2 + room * ((np.arange(pairs) + 0.5) / pairs - 0.5)
        # The ray of the parallel view at t is that of the view at t - fan, which is interpolated linearly.
        wanted = np.stack([starts, starts + half_turn])[..., None, None] - fan
        place = np.interp(wanted, self.angles, np.arange(views))
        before = np.minimum(place.astype(int), views - 2)
        low, high = (self.values[before + k, np.arange(rows)[:, None], np.arange(cols)] for k in (0, 1))
        measured = (wanted > -slack) & (wanted < extent + slack)
        a, b = (low + (high - low) * (place - before)) * measured
        return a, b, measured.astype(np.float64)


def _without_drift(slopes: Array) -> Array:
    """`slopes` less the changes that only scale or shift the mean view, which are along it and along its gradient."""
    mean = slopes.mean(axis=0)
    basis = np.linalg.qr(np.stack([mean.ravel(), np.gradient(mean, axis=1).ravel()], axis=1))[0]
    return np.asarray(slopes - ((slopes - mean).reshape(len(slopes), -1) @ basis @ basis.T).reshape(slopes.shape))


def slopes_of(sinograms: Array, angles: Array, fan: Array) -> Slopes | None:
    """None if the angles leave wide gaps, or what moves is too faint or too fast to judge them."""
    views, _, cols = sinograms.shape
    if views < _FEWEST_VIEWS or cols < _FEWEST_COLUMNS:
        return None
    order = np.argsort(angles, kind="stable")
    angles = angles[order] - angles.min()
    if not np.diff(angles).max() < max(4 / views, 1 / 24) * angles[-1]:  # A gap is 4 steps, and 1/24 of the span.
        return None
    starts = np.arange(0, views, -(-views // _MOST_VIEWS))
    counts, binning = np.diff(starts, append=views), -(-cols // _MOST_COLUMNS)
    merged = np.add.reduceat(binned(cleaned(sinograms), (1, binning))[order], starts) / counts[:, None, None]
    # Unlike the object's motion, noise changes at random both from view to view and from column to column. Second
    # differences between the views multiply its variance by 6.
    pixel_noise = float(noise_variance(np.diff(merged, 2, axis=0), 2)) / 6
    least_lag = max(merged.shape[2] // min(len(merged) // 4, 32), 1)  # An edge moves about so far between two views.
    sums = np.cumsum(merged, axis=2)
    for lag in (least_lag, 2 * least_lag):  # Longer slopes rise further above the noise.
        slopes = sums[..., 2 * lag :] - 2 * sums[..., lag:-lag] + sums[..., : -2 * lag]
        noise = 2 * lag * pixel_noise
        is_faint = bool(slopes.var(axis=0).mean() - noise < _FAINT_MOTION * np.mean(slopes**2))
        if is_faint:
            slopes = _without_drift(slopes)
        motion = float(slopes.var(axis=0).mean() - noise)
        if motion > 2 * noise or 16 * lag > merged.shape[2]:
            break
    if not motion > max(_LEAST_MOTION * np.mean(slopes**2), 0.6 * noise, 1e-10):
        return None
    if np.mean(np.diff(slopes, axis=0) ** 2) / 2 - noise > FAILS * motion:  # Even neighbouring views would not match.
        return None
    columns = (np.arange(slopes.shape[2]) + lag + 1) * binning - 0.5
    angles, fan = np.add.reduceat(angles, starts) / counts, np.interp(columns, np.arange(cols), fan)
    return Slopes(slopes, angles, fan, noise, motion, lag, is_faint)


def _compared(slopes: Slopes, a: Array, b: Array, measured: Array, least_overlap: float) -> tuple[Array, Array, Array]:
    """The misfit, the mean of (a - mirrored b)^2 and the overlap, for axes that are an eighth of a column apart.

    A misfit is 1 where too little is shared to tell. An overlap is a share of the most rays that any axis has.
    """
    (in_a, in_b), cols = measured, a.shape[2]

    def convolved(x: Array, y: Array) -> Array:
        """sum x[j] y[m - j], for all m in steps of a quarter."""
        return np.fft.irfft((np.fft.rfft(x, 2 * cols) * np.fft.rfft(y, 2 * cols)).sum(axis=(0, 1)), 8 * cols) * 4

    count = a.shape[1] * convolved(in_a, in_b)
    power, noise = convolved(a**2, in_b) + convolved(in_a, b**2), 2 * slopes.noise * count
    difference = np.maximum(power + 2 * convolved(a, b), 0)  # The sign is +, since a mirror reverses the slopes.
    # Where the signal stands out, the noise is taken out of both sums, though never all of the difference.
    signal = np.maximum(power - noise, 1e-30)
    without_noise = np.where(signal > 0.3 * noise, np.maximum(difference - noise, 0.03 * difference) / signal, 1)
    overlaps = count / count.max()
    shares_enough = (overlaps > least_overlap) & (power > 0.04 * slopes.motion * count)
    misfits = np.where(shares_enough, np.minimum(without_noise, difference / np.maximum(power, 1e-30)), 1)
    return misfits, difference / np.maximum(count, 1), overlaps


@dataclass(frozen=True)
class MirrorFit:
    """How opposite rays agree, about the axis that suits them best.

    Attributes:
        misfit: From 0 to 1.
        needs_mirror: Whether opposite views differ until they are mirrored. Those of a symmetric object do not.
    """

    misfit: float
    needs_mirror: bool


def mirror_fit(slopes: Slopes, stretch: float, least_overlap: float) -> MirrorFit | None:
    """The fit with all angles multiplied by `stretch`, or None if those make too few rays opposite.

    Only those axes are tried about which opposite views share over `least_overlap` of their rays.
    """
    a, b, measured = slopes.opposites(stretch)
    if measured.sum(axis=(1, 2, 3)).min() < a.shape[2] / 4:
        return None
    misfits, differences, overlaps = _compared(slopes, a, b, measured, least_overlap)
    if slopes.has_many_pairs(stretch):  # What moves tells more than what stands still, among which are the stripes.
        a, b = a - a.mean(axis=0), b - b.mean(axis=0)
        moving, differences, _ = _compared(slopes, a, b, measured, least_overlap)
        # Within a short overlap, though, an edge that swings to and fro is its own mirror image.
        misfits = np.where((stretch == 1) & (overlaps > 0.5), moving, np.maximum(moving, misfits / 4))
    elif slopes.is_faint:  # The body is its own mirror image, so the match must be good for what moves within it.
        misfits = np.maximum(misfits, (differences - 2 * slopes.noise) / (2 * slopes.motion))
    best, in_both = misfits.argmin(), np.broadcast_to(measured.prod(axis=0), a.shape)

    # These are mean squared differences, less the share of the noise. Unrelated views have 2 motion.
    unmirrored = np.average((a - b) ** 2, weights=in_both + 1e-30) - 2 * slopes.noise
    mirrored = max(differences[best] - 2 * slopes.noise, 0)
    by_chance = 2 * slopes.noise * (0.3 + 8 * np.sqrt(slopes.lag / max(in_both.sum(), 1)))
    # An object that looks much the same from behind, as a head does, still tells if the mirror does far better.
    least = min(FAILS * 2 * slopes.motion, 4 * mirrored + by_chance + 0.004 * slopes.motion)
    return MirrorFit(float(misfits[best]), bool(unmirrored > least))
