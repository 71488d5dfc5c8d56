"""Angles that the views contradict, such as a full turn that is given as half a turn.

Opposite rays measure the same line. So the angles are stretched to other spans, and the rays that each span makes
opposite are compared. A symmetric object fits several spans; then the given one stands.
"""

from dataclasses import dataclass

import numpy as np

from ..._geometry.scan import Scan
from ...prepare import binned
from ...prepare._axis.matching import Array
from ...prepare._axis.rows import cleaned
from ..read import survey

_INSIST = "trust_geometry=True keeps them as they are."
_MOST_VIEWS, _MOST_COLUMNS = 180, 256  # More are merged.
_FEWEST_VIEWS, _FEWEST_COLUMNS = 24, 24
_WHOLE_SPANS = [360, 720]  # in degrees
#: These have few opposite rays, which may match by chance. They count only where the given angles have many that fail.
_ODD_SPANS = list(range(190, 360, 10))
#: Misfits, which are 0 for mirror images and 1 for unrelated views.
_EXACT, _FITS, _FAILS = 0.02, 0.12, 0.3
#: Shares of the power of all slopes. Under the first, what moves may be only a drift, under the second nothing.
_FAINT, _LEAST_MOTION = 0.03, 0.001


@dataclass(frozen=True)
class _Views:
    """The slopes along the rows, in which the level of each view cancels."""

    slopes: Array  # (views, rows, cols), in the order of the angles
    angles: Array  # as given, from 0
    fan: Array  # the angle of each column's ray against the central one
    noise: float  # the variance of a slope
    motion: float  # and its variance over the views, besides that
    lag: int  # the columns over which a slope is taken
    is_faint: bool  # whether little moves, as within a cylinder on the axis

    @property
    def step(self) -> float:
        return float(self.angles[-1] / (len(self.angles) - 1))

    def is_ample(self, stretch: float) -> bool:
        """Whether many whole views have opposite ones."""
        return bool(self.angles[-1] * abs(stretch) > 1.3 * np.pi + 2 * abs(self.fan).max())

    def opposites(self, stretch: float) -> tuple[Array, Array, Array]:
        """Parallel views, those half a turn on, and whether each was measured: (2, views, 1, cols)."""
        views, _, cols = self.slopes.shape
        fan, half = self.fan / stretch, np.pi / abs(stretch)
        slack = 0.75 * self.step if self.angles[-1] < half + self.step else 1e-9  # for a half turn's last view
        reach = abs(fan).max() * (-1 if self.is_ample(stretch) else 1) + slack
        room = max(self.angles[-1] - half + 2 * reach, 0)
        count = int(np.clip(room / self.step, 1, 48))
        starts = (self.angles[-1] - half) / 2 + room * ((np.arange(count) + 0.5) / count - 0.5)
        wanted = np.stack([starts, starts + half])[..., None, None] - fan
        place = np.interp(wanted, self.angles, np.arange(views))
        before = np.minimum(place.astype(int), views - 2)
        low, high = (self.slopes[before + k, np.arange(self.slopes.shape[1])[:, None], np.arange(cols)] for k in (0, 1))
        measured = (wanted > -slack) & (wanted < self.angles[-1] + slack)
        a, b = (low + (high - low) * (place - before)) * measured
        return a, b, measured.astype(np.float64)


def _without_drift(slopes: Array) -> Array:
    """Less the changes that only shift or scale the mean view."""
    mean = slopes.mean(axis=0)
    ways = np.linalg.qr(np.stack([mean.ravel(), np.gradient(mean, axis=1).ravel()], axis=1))[0]
    return np.asarray(slopes - ((slopes - mean).reshape(len(slopes), -1) @ ways @ ways.T).reshape(slopes.shape))


def _prepared(values: Array, angles: Array, fan: Array) -> _Views | None:
    """None if the angles leave wide gaps, or what moves is too faint or too fast to judge them."""
    order = np.argsort(angles, kind="stable")
    angles, (views, _, cols) = angles[order] - angles.min(), values.shape
    if (
        views < _FEWEST_VIEWS
        or cols < _FEWEST_COLUMNS
        or not np.diff(angles).max() < max(4 / views, 1 / 24) * angles[-1]
    ):
        return None
    starts = np.arange(0, views, -(-views // _MOST_VIEWS))
    counts, factor = np.diff(starts, append=views), -(-cols // _MOST_COLUMNS)
    merged = np.add.reduceat(binned(cleaned(values), (1, factor))[order], starts) / counts[:, None, None]
    least = max(merged.shape[2] // min(len(merged) // 4, 32), 1)  # about as far as an edge moves between two views
    sums = np.cumsum(merged, axis=2)
    # Unlike the object's motion, noise changes at random both from view to view and from column to column.
    grain = float((np.median(abs(np.diff(np.diff(merged, 2, axis=0), 2))) / 0.6745) ** 2 / 36)
    for lag in (least, 2 * least):  # Longer slopes rise further above the noise.
        slopes, noise = sums[..., 2 * lag :] - 2 * sums[..., lag:-lag] + sums[..., : -2 * lag], 2 * lag * grain
        is_faint = bool(slopes.var(axis=0).mean() - noise < _FAINT * np.mean(slopes**2))
        if is_faint:
            slopes = _without_drift(slopes)
        motion = float(slopes.var(axis=0).mean() - noise)
        if motion > 2 * noise or 16 * lag > merged.shape[2]:
            break
    if not motion > max(_LEAST_MOTION * np.mean(slopes**2), 0.6 * noise, 1e-10):
        return None
    if np.mean(np.diff(slopes, axis=0) ** 2) / 2 - noise > _FAILS * motion:  # It moves too far between two views.
        return None
    middles = (np.arange(slopes.shape[2]) + lag + 1) * factor - 0.5
    angles, fan = np.add.reduceat(angles, starts) / counts, np.interp(middles, np.arange(cols), fan)
    return _Views(slopes, angles, fan, noise, motion, lag, is_faint)


def _misfits(views: _Views, a: Array, b: Array, measured: Array, least_overlap: float) -> tuple[Array, Array, Array]:
    """For axes that are an eighth of a column apart: the misfit, the mean squared difference, and the share of overlap.

    The misfit is 1 where too little is shared to tell.
    """
    (in_a, in_b), cols = measured, a.shape[2]

    def mirrored(x: Array, y: Array) -> Array:
        return np.fft.irfft((np.fft.rfft(x, 2 * cols) * np.fft.rfft(y, 2 * cols)).sum(axis=(0, 1)), 8 * cols) * 4

    count = a.shape[1] * mirrored(in_a, in_b)
    power, noise = mirrored(a**2, in_b) + mirrored(in_a, b**2), 2 * views.noise * count
    signal = np.maximum(power - noise, 1e-30)
    difference = np.maximum(power + 2 * mirrored(a, b), 0)  # A mirror reverses the slopes.
    without_noise = np.where(signal > 0.3 * noise, np.maximum(difference - noise, 0.03 * difference) / signal, 1)
    overlap = count / count.max()
    telling = (overlap > least_overlap) & (power > 0.04 * views.motion * count)
    misfits = np.where(telling, np.minimum(without_noise, difference / np.maximum(power, 1e-30)), 1)
    return misfits, difference / np.maximum(count, 1), overlap


@dataclass(frozen=True)
class _Fit:
    """Of the rays that a span makes opposite, about the axis that suits them best."""

    misfit: float
    is_lopsided: bool  # whether opposite views differ until they are mirrored


def _fit(views: _Views, stretch: float, least_overlap: float) -> _Fit | None:
    """None if these angles make too few rays opposite."""
    a, b, measured = views.opposites(stretch)
    if measured.sum(axis=(1, 2, 3)).min() < a.shape[2] / 4:
        return None
    misfits, differences, overlap = _misfits(views, a, b, measured, least_overlap)
    if views.is_ample(stretch):  # What moves tells more than what stands still, among which are the stripes.
        a, b = a - a.mean(axis=0), b - b.mean(axis=0)
        moving, differences, _ = _misfits(views, a, b, measured, least_overlap)
        # Within a short overlap, though, an edge that swings to and fro is its own mirror image.
        misfits = np.where((stretch == 1) & (overlap > 0.5), moving, np.maximum(moving, misfits / 4))
    elif views.is_faint:  # The body is its own mirror image, so the match must be good for what moves within it.
        misfits = np.maximum(misfits, (differences - 2 * views.noise) / (2 * views.motion))
    best, both = misfits.argmin(), np.broadcast_to(measured.prod(axis=0), a.shape)
    unmirrored = np.average((a - b) ** 2, weights=both + 1e-30) - 2 * views.noise
    mirrored = max(differences[best] - 2 * views.noise, 0)
    chance = 2 * views.noise * (0.3 + 8 * np.sqrt(views.lag / max(both.sum(), 1)))
    # An object that looks much the same from behind, as a head does, still tells if the mirror does far better.
    least = min(_FAILS * 2 * views.motion, 4 * mirrored + chance + 0.004 * views.motion)
    return _Fit(float(misfits[best]), bool(unmirrored > least))


@dataclass(frozen=True)
class _Span:
    degrees: int  # negative if the scan turned the other way
    inclusive: bool  # whether the last view lies at its end


def _true_span(views: _Views, extent: float, step: float) -> _Span | None:
    """If the views plainly show another than that of the angles, which reach over `extent` degrees in these steps."""
    given = fit.misfit if (fit := _fit(views, 1, 0.02)) else None
    has_pairs = extent > 200 + float(np.degrees(np.ptp(views.fan)))
    # Where little moves above the noise, even the right angles may seem to fail.
    if has_pairs and (views.motion < 2 * views.noise or (given is not None and given < _FITS)):
        return None
    # A full turn must also end where it began, so less of a misfit is enough to question it.
    failing = _FITS if abs(extent + step - 360) < 2 * step else _FAILS
    fails = given is not None and given > failing
    is_plainly_wrong = given is not None and given > _FAILS and not views.is_faint
    shorter = [180, *_ODD_SPANS * is_plainly_wrong] if has_pairs and fails else []
    sizes = [size for size in _WHOLE_SPANS + shorter if abs(size / extent - 1) > 0.1]
    if views.fan.any():  # A fan also tells which way it turned.
        sizes += [-size for size in sizes]
    stretches = {
        _Span(size, inclusive): size / (extent if inclusive else extent + step)
        for size in sizes
        for inclusive in (False, True)
    }
    if views.fan.any() and has_pairs:
        stretches[_Span(0, inclusive=False)] = -1
    fits = {
        span: _fit(views, stretch, 0.15 if abs(span.degrees) >= 360 and abs(stretch) < 3 else 0.5)
        for span, stretch in stretches.items()
    }
    # Views that repeat without a mirror are those of a symmetric object, even if they differ one step further on.
    repeating = {span.degrees for span, fit in fits.items() if fit is not None and not fit.is_lopsided}
    fitting = {}
    for span, stretch in stretches.items():
        fit = fits[span]
        if fit is None or (misfit := fit.misfit) > (_FAILS if has_pairs and span.degrees % 180 == 0 else _FITS):
            continue
        beats_given = given is not None and given > max(failing, 2.5 * misfit)
        # An object with 3, 5 or 7 equal sides is mirrored after that share of half a turn.
        may_be_symmetry = abs(abs(stretch) % 2 - 1) < 0.1 or span.degrees in repeating
        if fit.is_lopsided:
            is_shown = beats_given or (misfit < _EXACT and extent > 150 and not (has_pairs or may_be_symmetry))
        else:
            is_shown = given is not None and has_pairs and given > max(_FAILS / 2, 10 * misfit)
        if is_shown:  # Many opposite rays count for more than a few, and usual spans for more than odd ones.
            size = abs(span.degrees)
            odds = 0.1 if size >= 360 else 1 if size == 180 else 1.2 if size >= 230 else 2
            fitting[span] = (
                (misfit + _EXACT) * odds * (1.02 if span.inclusive else 1) * (1.5 if span.degrees < 0 else 1)
            )
    return min(fitting, key=fitting.__getitem__, default=None)


def check(values: Array, scan: Scan, angles: Array, *, is_saved: bool) -> None:
    """Refuses the `angles` of `scan`, in radians, if these rows of its views plainly show another span or sense."""
    steps = np.diff(np.unwrap(angles))
    if (steps >= 0).all() or (steps <= 0).all():  # A stage may count from 0 again after each turn.
        angles = np.unwrap(angles)
    views = _prepared(values, angles, survey.fan_angles(scan))
    if views is None:
        return
    extent = float(np.degrees(np.ptp(angles)))
    step = extent / (len(angles) - 1)
    if (span := _true_span(views, extent, step)) is None:
        return
    if span.degrees == 0:
        remedy = "Correct the angles in scan=." if is_saved else "Switch reverse_angles= on or off."
        raise ValueError(f"The views show that the object turned the other way than the angles say. {remedy} {_INSIST}")
    size, given = abs(span.degrees), extent if span.inclusive else extent + step
    stop = span.degrees if angles[-1] > angles[0] else -span.degrees
    likely = f"0:{stop}" + ":inclusive" * span.inclusive
    raise ValueError(
        f"The angles span {given:.0f} degrees, but the views show a turn of {'about ' * bool(size % 180)}{size}: only "
        f"then are opposite views mirror images. "
        + (
            f"Correct the angles in scan=, likely to {likely}."
            if is_saved
            else f"Give angles={likely}, or the right list."
        )
        + f" {_INSIST}"
    )
