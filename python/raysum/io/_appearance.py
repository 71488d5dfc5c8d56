"""What a few rows of a few images tell of their quantity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._air import Reals, blocks, bright_air, noise
from ._images import Images

#: No beam is measured through more than this line integral, and no camera's open beam gives so few counts.
_THICKEST = 20
#: Noise does not lift a transmission above this.
_CLEAREST = 1.5
#: A shape is taken if it fits so many times better than the other. A thick wall is not quite a thin tube's shape.
_TUBE_BETTER, _ROD_BETTER = 2, 4
#: Where they are fitted, in half widths. The outermost columns may cut a wall, and inner ones the contents.
_ZONES = (0.5, 1), (0.5, 0.9), (0.72, 1), (0.72, 0.95)
#: The open beams that are tried where none is known, as multiples of the brightest value.
_BEAMS = np.exp(np.geomspace(0.01, 5, 24))
_TUBE = "they rise towards their sides as a tube's do"
_BANDS, _BAND_ROWS = 16, 4
_DECODED_PIXELS = 2**25


def spaced(count: int, most: int) -> list[int]:
    """At most so many of `count` indices, from the first to the last."""
    return [int(index) for index in np.linspace(0, count - 1, min(count, most)).round()]


def bands(images: Images, chosen: list[int]) -> Reals:
    """The means of a few rows at several heights, as (images, bands, cols). What is not finite counts as 0."""
    rows = images.shape[1]
    height = min(max(rows // _BANDS, 1), _BAND_ROWS)
    parts = [slice(first, first + height) for first in spaced(rows - height + 1, _BANDS)]
    if images.whole_frames:
        frames = (images.read([index])[0] for index in chosen)
        values = np.array([[frame[part].copy() for part in parts] for frame in frames])
    else:
        values = np.stack([images.read(chosen, part) for part in parts], axis=1)
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0).mean(axis=2, dtype=np.float64))


def _misfits(x: Reals, values: Reals) -> tuple[float, float]:
    """As a thin tube's line integrals p, and as a rod's transmissions t. 1 / p^2 and (log t)^2 are parabolas in x."""

    def parabola(straightened: Reals, weights: Reals) -> Reals:
        return np.asarray(np.maximum(np.polyval(np.polyfit(x, straightened, 2, w=weights), x), 1e-12))

    logs = np.maximum(-np.log(values), 0.01)
    tube, rod = parabola(values**-2, values**3) ** -0.5, np.exp(-np.sqrt(parabola(logs**2, values / logs)))
    return float(np.std(tube - values)), float(np.std(rod - values))


@dataclass
class Verdict:
    """`air` is what the open beam gives if the images are counts, and None if they are line integrals.

    `certain` is false for a guess that only a tilt series can live with, since its level does not matter.
    """

    air: float | None
    reason: str
    certain: bool = True


class Appearance:
    """Of about `most` evenly spaced views, without the blank ones among them."""

    def __init__(self, projections: Images, most: int) -> None:
        count, rows, self._cols = projections.shape
        if projections.whole_frames:
            most = min(most, max(_DECODED_PIXELS // (rows * self._cols), most // 3))
        views = np.array(spaced(count, most * max(32 // rows, 1)))
        sample = bands(projections, views.tolist())
        contrasts = np.ptp(blocks(sample), axis=2).max(axis=1)
        shown = contrasts >= 0.1 * np.percentile(contrasts, 90)
        self._sample, self._places = sample[shown], views[shown] / max(count - 1, 1)
        self._blocks = blocks(self._sample)
        self.low, self.high = map(float, np.percentile(self._blocks, [1, 99.5]))
        # Rays along the axes of a simulated volume sum whole voxels, so one view does not tell.
        lines = (projections.read([int(view)], slice(rows // 2, rows // 2 + 1)) for view in views[shown][:3])
        is_rounded = (bool((line == line.round()).all()) for line in lines)
        self.whole_numbers = projections.dtype.kind != "f" or (self.high > 2 and all(is_rounded))
        #: Whether the values have the size of measured line integrals and transmissions.
        self.small = not self.whole_numbers and self.high < _THICKEST
        # A simulation may count its lengths in pixels.
        self._may_be_lengths = self.small or (not self.whole_numbers and self.high < 4 * self._cols)

    @property
    def sides_are_zero(self) -> bool:
        width = max(self._cols // 64, 1)
        sides = np.concatenate([self._sample[..., :width], self._sample[..., -width:]], axis=2)
        return self.high > 0 and bool(np.percentile(sides, 25) <= 0 and np.percentile(sides, 75) < 0.1 * self.high)

    def may_be_wide_lengths(self, beam: float) -> bool:
        """Whether they look like a wide body's line integrals in pixels, more than like a rod's counts from `beam`."""
        if not self._may_be_lengths or self._bulge >= 0:
            return self._may_be_lengths and self._bulge > 0
        profile = self._median_profile() / beam
        x = np.linspace(-1, 1, len(profile))
        if len(x) < 32:
            return False
        tube, rod = _misfits(x[abs(x) > 0.5], profile[abs(x) > 0.5])
        return _TUBE_BETTER * tube < rod

    @cached_property
    def _profile(self) -> Reals:
        return np.asarray(self._sample.mean(axis=(0, 1)))

    @cached_property
    def _bulge(self) -> int:
        """1 if the mean profile falls towards both ends, -1 if it rises towards one, and else 0."""
        profile = blocks(self._profile, 64)
        span = float(np.ptp(profile))
        if span <= 10 * noise(profile) or span <= 0.2 * (self.high - self.low):
            return 0
        # A tube is thickest near its ends, so each end is compared with the extremes within a quarter of the width.
        ends = profile[: len(profile) // 4 + 1], profile[::-1][: len(profile) // 4 + 1]
        least = max(0.1 * span, 4 * noise(profile))
        if all(end.max() - end[0] > least for end in ends):
            return 1
        return -1 if any(end[0] - end.min() > least for end in ends) else 0

    def verdict(self, *, tilted: bool) -> Verdict:
        """For images without flats. `tilted` says that the format is that of tilt series."""
        if self.low < -0.05 * self.high or self.high <= 0:
            return Verdict(None, "they hold negative values" if self.low < 0 else "they hold zeros")
        if self.high == self.low == self._blocks.min():
            return Verdict(None if self.small else self.high, "they hold one value")
        by_air = self._by_air()
        # Air would be as bright in all views, and a slab's counts would not brighten with the tilt.
        if by_air is None or (tilted and by_air.air is not None and self._slab_trend() > 0):
            return self._without_air(tilted)
        return by_air

    def _by_air(self) -> Verdict | None:
        """A level stretch on one side only may be the middle of an object, as in a half acquisition."""
        bright, negated = bright_air(self._sample), bright_air(-self._sample)
        dark = None if negated is None else -negated.level
        if self._may_be_lengths and dark is not None and dark < 0.002 * self.high:
            return Verdict(None, "their sides show dark air")
        if bright and (not self._may_be_lengths or abs(bright.level - 1) < 0.05 or (bright.on_both_sides and not dark)):
            return Verdict(1.0 if abs(bright.level - 1) < 0.01 else bright.level, "their sides show bright air")
        if negated is None or dark is None or not (negated.on_both_sides or (self.small and dark < 0.02 * self.high)):
            return None
        if not self._may_be_lengths:
            profile = self._profile
            if max(profile[0], profile[-1]) > 0.25 * profile.max():
                return None
            lit = np.flatnonzero(profile > (profile.max() + dark) / 2)
            # The dark sides may be the shadows of slits.
            if len(lit) > 16 and (inner := bright_air(self._sample[..., lit[0] + 2 : lit[-1] - 1])):
                return Verdict(inner.level, "they are bright between dark borders", certain=False)
        return Verdict(None, "their sides show dark air") if self.small or dark < 0.25 * self.high else None

    def _without_air(self, tilted: bool) -> Verdict:
        if self._may_be_lengths and self._bulge > 0 and not (tilted and self._slab_trend() < 0):
            return Verdict(None, "they fall towards their sides")
        trend, skew = self._trend(), self._skew()
        if self.small and not (tilted and (trend < 0 or (trend == 0 and skew < -0.5 and self._bulge == 0))):
            # The rim of a solid object is bright in transmission, and that of a tube in line integrals.
            if self.high > _CLEAREST or self._bulge >= 0:
                return Verdict(None, f"they only reach {self.high:.3g}")
            return self._tube_or_rod()
        if self._may_be_lengths and not self.small and self._bulge < 0 and self._is_tube_in_pixels():
            return Verdict(None, _TUBE)
        certain = self._cols < 16  # So few columns cannot show air.
        if trend < 0:
            return Verdict(self.high, "they darken with the tilt", certain)
        # The bright rim of a wide body would pass for bright features.
        if not self._may_be_lengths and self._is_hollow():
            return Verdict(self.high, "they are darkest in the middle", certain)
        if (skew > 0.5 or (trend > 0 and skew > -0.5)) and (tilted or not self.whole_numbers):
            return Verdict(None, "their features are bright, or they brighten with the tilt", certain)
        return Verdict(self.high, f"they lie around {np.median(self._blocks):.4g}", certain)

    def _median_profile(self) -> Reals:
        return np.asarray(np.maximum(blocks(np.median(self._sample.mean(axis=1), axis=0), 128), 1e-6))

    def _is_tube_in_pixels(self) -> bool:
        """Whether large fractions fit a tube's line integrals far better than a rod's counts from any beam."""
        profile = self._median_profile()
        profile /= profile.max()
        x = np.linspace(-1, 1, len(profile))
        for inner, reach in _ZONES if len(x) >= 32 else ():
            outer = (abs(x) > inner) & (abs(x) <= reach)
            tube, rod = np.min([beam * np.array(_misfits(x[outer], profile[outer] / beam)) for beam in _BEAMS], axis=0)
            # The true beam lies between those that are tried, so a rod does not fit exactly either.
            if _TUBE_BETTER * tube + 0.001 * np.ptp(profile) < rod:
                return True
        return False

    def _tube_or_rod(self) -> Verdict:
        """For fractions that rise towards a side. Only the outer columns count, since the contents lie further in."""
        profile = self._median_profile()
        x, is_tube = np.linspace(-1, 1, len(profile)), Verdict(None, _TUBE)
        # A rod transmits less than air does, and more and more up to the sides.
        fall = max(end.max() - end[0] for end in (profile[x < -0.5], profile[x > 0.5][::-1]))
        if self.high > 1.05 + 3 * noise(self._blocks) or fall > max(0.05 * np.ptp(profile), 5 * noise(profile)):
            return is_tube
        for inner, reach in _ZONES if len(x) >= 32 else ():
            outer = (abs(x) > inner) & (abs(x) <= reach)
            tube, rod = _misfits(x[outer], profile[outer])
            if _TUBE_BETTER * tube < rod:
                return is_tube
            if _ROD_BETTER * rod < tube:
                return Verdict(1.0, "they rise towards their sides as a rod's transmissions do")
        return Verdict(None, f"they only reach {self.high:.3g}", certain=False)

    def _is_hollow(self) -> bool:
        """Whether most of the contrast is a rise from the middle to both sides."""
        profile = blocks(self._profile, 16)
        return bool(min(profile[0], profile[-1]) - profile.min() > 0.5 * (self.high - self.low))

    def _trend(self) -> int:
        """1 if the images brighten as a slab's path grows, -1 if they darken, and else 0.

        The tilt grows towards both ends of a sorted series, and towards the end of one in the order of its dose.
        """
        levels = np.median(self._blocks, axis=(1, 2))
        if len(levels) < 7 or np.ptp(levels) <= 0.2 * np.median(np.ptp(self._blocks, axis=(1, 2))):
            return 0
        best = max((np.corrcoef(levels, path**2)[0, 1] for path in (self._places - 0.5, self._places)), key=abs)
        return int(np.sign(best)) if abs(best) > 0.7 else 0

    def _slab_trend(self) -> int:
        """The trend, if the images' levels change by more than their mean profile does, and else 0."""
        return self._trend() if np.ptp(np.median(self._blocks, axis=(1, 2))) > np.ptp(blocks(self._profile)) else 0

    def _skew(self) -> float:
        """Positive if what stands out of the images is bright. Slow changes along a row are left out."""
        fine = blocks(self._sample, max(self._cols // 2, 1))
        x = np.linspace(-1, 1, fine.shape[2])
        trends = np.linalg.qr(np.stack([x**0, x], axis=1))[0]
        features = fine - fine @ trends @ trends.T
        deviation = features.std()
        return float(np.mean((features / deviation) ** 3)) if deviation > 1e-6 * self.high else 0
