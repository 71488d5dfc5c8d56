"""The axis from less than half a turn, where no view has an opposite one.

The centre of mass of a parallel view at angle t lies at ``axis + x cos t + y sin t``. That is all that such views tell
of the axis, and it holds only while the whole object is in view. The shorter the arc, the more a constant resembles
the other two terms, and the more a small fault of the data moves the result.
"""

import numpy as np

from ..._arrays import Array
from ..._arrays.noise import median_difference
from .matching import Match

#: Below this share of the thickest part, a column counts as air.
_FAINT = 0.03
#: The faults of the data are measured in this many smooth functions of the angle, besides the three that are fitted.
_FAULTS = 5
#: The object's mass must exceed this many times its standard deviation over the views, or it does not stay in view.
_STEADY_MASS = 4


def blurring(angles: Array) -> Array:
    """For each view, the share of an error of the axis that blurs a slice. The rest only moves the object."""
    moves = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.asarray(1 - moves @ np.linalg.lstsq(moves, np.ones(len(angles)), rcond=None)[0])


def blur_per_pixel(angles: Array) -> float:
    """The blur, in pixels, that comes of an axis that is one pixel off: the root mean square of `blurring`."""
    return float(np.sqrt(np.mean(blurring(angles) ** 2)))


def _above_air(sinogram: Array, left: slice, right: slice) -> Array:
    """`sinogram` less the straight line through each view's air on the two sides."""
    columns = np.arange(sinogram.shape[1])
    (x0, y0), (x1, y1) = ((columns[side].mean(), sinogram[:, side].mean(axis=1)[:, None]) for side in (left, right))
    return np.asarray(sinogram - y0 - (y1 - y0) * (columns - x0) / (x1 - x0))


def _shadow(sinogram: Array) -> tuple[int, int] | None:
    """The first column that the object reaches in any view, and the end. None unless there is air on both sides."""
    cols = sinogram.shape[1]
    edge, width = max(cols // 50, 2), max(cols // 100, 1)
    sums = np.cumsum(_above_air(sinogram, slice(edge), slice(-edge, None)), axis=1)
    means = abs(sums[:, width:] - sums[:, :-width]) / width
    noise = median_difference(sinogram[:, np.r_[:edge, -edge:0]].T, 1) / np.sqrt(width)
    shown = np.flatnonzero(means.max(axis=0) > max(_FAINT * means.max(), 6 * noise))
    if not shown.size or shown[0] < 2 or shown[-1] + width + 3 > cols:
        return None
    first, end = int(shown[0]), int(shown[-1]) + width + 1
    # A margin takes in the faint rim, and leaves two thirds of the air on either side.
    return first - min(edge, first // 3), end + min(edge, (cols - end) // 3)


def _unevenness(profile: Array, left: slice, right: slice) -> float:
    """How far the air behind the object may depart from a straight line, judging by how it slopes beside it."""
    slopes = [np.polyfit(np.arange(len(profile[side])), profile[side], 1)[0] for side in (left, right)]
    return float(np.hypot(*slopes) * (right.start - left.stop) / 16)


def match_above_air(sinograms: Array, angles: Array) -> Match | None:
    """For an object with air on both sides, whose level is taken out. None unless it is in view throughout."""
    sinogram = sinograms.mean(axis=1, dtype=np.float64)
    if len(sinogram) < 2 or (shadow := _shadow(sinogram)) is None:
        return None
    first, end = shadow
    air = max((end - first) // 4, 4)
    left, right = slice(max(first - air, 0), first), slice(end, end + air)
    values = _above_air(sinogram, left, right)
    unevenness = _unevenness(values.mean(axis=0), left, right)
    return _fitted(values[:, first:end], first, angles, unevenness)


def match_without_air(sinograms: Array, angles: Array) -> Match | None:
    """For an object that fills the detector. None unless the line integrals fall to about 0 at both edges."""
    sinogram = sinograms.mean(axis=1, dtype=np.float64)
    edges, top = sinogram[:, [0, -1]], abs(sinogram.mean(axis=0)).max()
    if sinogram.shape[1] < 4 or not (abs(edges.mean(axis=0)) < max(_FAINT, 2 / sinogram.shape[1]) * top).all():
        return None
    # What is left at the edges may be uneven air, or go on beyond them.
    tilt = float(np.ptp(edges.mean(axis=0)))
    match, lowered = (_fitted(sinogram - air, 0, angles, tilt) for air in (0, edges.mean()))
    if match is None or lowered is None:
        return None
    return match._replace(spread=float(np.hypot(match.spread, match.mirror - lowered.mirror)))


def _fitted(inside: Array, first: int, angles: Array, unevenness: float) -> Match | None:
    """Fits the centres of mass of `inside`, which is the object's shadow above the air, from the column `first` on."""
    columns, masses = first + np.arange(inside.shape[1]), inside.sum(axis=1)
    if len(np.unique(angles)) < 3 + _FAULTS or not abs(masses.mean()) > _STEADY_MASS * masses.std():
        return None
    centres = inside @ columns / masses
    size = np.sqrt(abs(np.mean(inside @ columns**2 / masses - centres**2)))  # This is the shadow's standard deviation.
    terms = np.stack([np.ones(len(angles)), np.cos(angles), np.sin(angles)], axis=1)
    column = np.linalg.lstsq(terms, centres, rcond=None)[0][0]

    # The fault that passes for a shift of the axis cannot be seen, but its neighbours among the smooth functions can.
    # Beam hardening, or a part that leaves the detector, also changes the mass.
    from_middle = np.angle(np.exp(1j * angles) / np.exp(1j * angles).mean())
    smooth = np.polynomial.legendre.legvander(from_middle / abs(from_middle).max(), 2 + _FAULTS)
    basis = np.linalg.qr(np.hstack([terms, smooth[:, 3:]]))[0] / np.sqrt(len(angles))
    of_centres = 1.5 * np.sqrt(np.mean((centres @ basis[:, 3:]) ** 2))
    of_masses = 0.2 * size * np.linalg.norm(masses @ basis[:, 1:]) / abs(masses.mean())
    of_air = unevenness * len(columns) ** 2 / 8 / abs(masses.mean())
    # spread^2 = (of_centres^2 + of_masses^2) / blur_per_pixel^2 + of_air^2
    spread = np.hypot(np.hypot(of_centres, of_masses) / blur_per_pixel(angles), of_air)
    return Match(2 * float(column), 2 * float(spread)) if np.isfinite(spread) else None
