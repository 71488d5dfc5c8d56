"""From the positions of a sample that moves during the scan to the shifts of its images.

Instruments differ in the signs and even in the names of their axes, whatever the format prescribes. So the images are
asked, and the format's own reading holds where they cannot tell.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._errors import option
from ..._geometry.pixels import Reals
from ..._geometry.scan import Scan
from .. import _units
from .._images import Images, Indices
from ..readers.description import Placement, Translation

#: In pixels. Less is the noise of an encoder.
_LEAST_TRAVEL = 0.2
#: In metres, for pixels of unknown size.
_LEAST_LENGTH = 2e-8
_SAMPLE_PIXELS, _MOST_VIEWS = 2**25, 64
#: Of the stated motion. Where one of these fits the images better, a size or a unit is wrong.
_WRONG_GAINS = [sign * 1.4**power for sign in (1, -1) for power in range(-20, 21) if abs(power) > 1]


@dataclass
class ScanImages:
    """The images of a scan, as the witnesses."""

    projections: Images
    flats: Images | None
    darks: Images | None
    angles: Reals
    is_cone: bool

    def __post_init__(self) -> None:
        self._profiles: dict[int, tuple[Reals, Reals]] = {}
        self.order = np.argsort(self.angles % (2 * np.pi), kind="stable")
        self.most = int(np.clip(_SAMPLE_PIXELS // np.prod(self.projections.shape[1:]), 12, _MOST_VIEWS))

    @cached_property
    def _dark_and_beam(self) -> tuple[Reals | float, Reals | float]:
        dark, flat = (0.0 if each is None else each.read(slice(4)).mean(axis=0) for each in (self.darks, self.flats))
        return dark, flat - dark

    def profile(self, view: int, axis: int) -> Reals:
        """The mean line integral of each row for axis 0, or of each column for axis 1, a little smoothed."""
        if view not in self._profiles:
            image, (dark, beam) = self.projections.read([view])[0].astype(np.float32), self._dark_and_beam
            with np.errstate(all="ignore"):
                image = image if self.flats is None else -np.log((image - dark) / beam)
            image = np.nan_to_num(image, posinf=0, neginf=0)
            means = (np.pad(image.mean(axis=other, dtype=np.float64), 2, "edge") for other in (1, 0))
            rows, cols = (np.convolve(mean, np.array([1, 4, 6, 4, 1]) / 16, "valid") for mean in means)
            self._profiles[view] = rows, cols
        return self._profiles[view][axis]


def _unlikeness(pairs: list[tuple[Reals, Reals, float]]) -> float:
    """Of profiles, each with another that should show it moved by so much: 0 if they agree, and 1 for mere noise."""
    difference = total = 1e-20
    for profile, moved, shift in pairs:
        places = np.arange(len(profile))
        shared = (places + shift >= 0) & (places + shift <= places[-1])
        one, other = profile[shared], np.interp(places[shared] + shift, places, moved)
        floor = 1e-8 * float(np.mean(profile**2))  # Rounding is no structure.
        is_comparable = 2 * len(one) >= len(places)
        difference += floor + ((one - other).var() if is_comparable else profile.var() + moved.var())
        total += floor + (one.var() + other.var() if is_comparable else profile.var() + moved.var())
    return difference / total + 1e-5


def _by_neighbours(frames: ScanImages, axis: int, stated: list[Reals]) -> Callable[[Reals], float]:
    """Sees jumps: a view should lie between those from the next angles, whatever the object's own turning does."""
    order = frames.order
    gaps = np.diff(frames.angles[order] % (2 * np.pi)) + 1e-9
    share, before, view, after = gaps[:-1] / (gaps[:-1] + gaps[1:]), order[:-2], order[1:-1], order[2:]

    def jumps(shifts: Reals) -> Reals:
        return shifts[view] - (1 - share) * shifts[before] - share * shifts[after]

    chosen = np.argsort(-sum(abs(jumps(each)) for each in stated))[: frames.most // 3]

    def cost(shifts: Reals) -> float:
        pairs = []
        for k, jump in zip(chosen, jumps(shifts)[chosen], strict=True):
            # The neighbours are only moved onto each other, as far as the jump makes them differ.
            places = np.arange(frames.projections.shape[1 + axis])
            apart = np.diff(shifts[[before[k], after[k]]])[0] * (abs(jump) >= _LEAST_TRAVEL / 4)
            first = np.interp(places - share[k] * apart, places, frames.profile(before[k], axis))
            second = np.interp(places + (1 - share[k]) * apart, places, frames.profile(after[k], axis))
            pairs.append(((1 - share[k]) * first + share[k] * second, frames.profile(view[k], axis), jump))
        return _unlikeness(pairs)

    return cost


def _spread(frames: ScanImages) -> Indices:
    return np.unique(np.linspace(0, len(frames.projections) - 1, frames.most).round().astype(np.int64))


def _by_slices(frames: ScanImages) -> Callable[[Reals], float]:
    """Sees a drift along the axis: a slice has the same mass from every side."""
    views = _spread(frames)
    pairs = [(views[k], views[k + step]) for step in (1, len(views) // 4) for k in range(len(views) - step)]
    return lambda shifts: _unlikeness(
        [(frames.profile(one, 0), frames.profile(other, 0), shifts[other] - shifts[one]) for one, other in pairs]
    )


def _by_centres(frames: ScanImages) -> Callable[[Reals], float]:
    """Sees a drift across the axis: the centre of mass moves as a + b cos + c sin, if the object stays in view."""
    views = _spread(frames)
    profiles = np.array([frames.profile(view, 1) for view in views])
    profiles -= profiles[:, [0, -1]].mean(axis=1, keepdims=True)
    if abs(profiles[:, 0]).max() > 0.05 * profiles.max() or profiles.sum(axis=1).min() <= 0:
        return lambda _: 1.0
    centres = profiles @ np.arange(profiles.shape[1]) / profiles.sum(axis=1)
    circle = np.stack([np.ones(len(views)), np.cos(frames.angles[views]), np.sin(frames.angles[views])], axis=1)
    rest = np.eye(len(views)) - circle @ np.linalg.pinv(circle)
    return lambda shifts: float(np.mean((rest @ (centres - shifts[views])) ** 2)) + 1e-4


def _in_pixels(translation: Translation, pixel: float | None, unit: str | None) -> Reals:
    """From 0 if the sample passes there, and else from its mean position."""
    values = translation.values
    values = values if values.min() <= 0 <= values.max() else values - values.mean()
    if _units.is_pixel(translation.unit):
        return values
    if _units.converted(float(np.ptp(values)), translation.unit, "m") < _LEAST_LENGTH:
        return 0 * values
    if pixel is None:
        raise ValueError(
            f"The sample moves during the scan, as {translation.name} says, but the size of a pixel is unknown. "
            f"Give {option('pixel_size')} and {option('length_unit')}, or {option('alignment', 'none')}."
        )
    return values * ((_units.factor(translation.unit, unit) or 1) / pixel)


def _shifts(
    frames: ScanImages, axis: int, stated: dict[str, Reals], own: str | None, notes: list[str]
) -> tuple[str, Reals]:
    """The motion that shows along one axis of the images. `own` is the one that the format means for it."""
    still, direction = np.zeros(len(frames.projections)), ("along", "across")[axis] + " the axis"
    readings = [(name, sign, sign * stated[name]) for name in stated for sign in (1, -1)] + [("", 0, still)]
    readings.sort(key=lambda reading: (reading[0] != (own or ""), reading[1] == 0))
    if len(still) >= 8 and frames.projections.shape[1 + axis] >= 4:
        jumps = _by_neighbours(frames, axis, list(stated.values()))
        for cost, margin in [(jumps, 1.5), (_by_centres(frames) if axis else _by_slices(frames), 4)]:
            costs = [cost(shifts) for _, _, shifts in readings]
            readings = [each for each, value in zip(readings, costs, strict=True) if value <= margin * min(costs)]
        # A smooth motion of another size could pass for the object's own turning.
        if own in stated and abs(np.diff(stated[own][frames.order], 2)).max() > np.ptp(stated[own]) / 4:
            gain = min(_WRONG_GAINS, key=lambda gain: jumps(gain * stated[own]))
            if jumps(gain * stated[own]) < 0.4 * min(jumps(readings[0][2]), jumps(still), 0.5):
                raise ValueError(
                    f"The images move about {abs(gain):.2g} times as far as {own} says. Give the size of a pixel at "
                    f"the sample with {option('pixel_size')} and {option('length_unit')}, or leave the motion out "
                    f"with {option('alignment', 'none')}."
                )
    name, sign, shifts = readings[0]
    if np.ptp(shifts) >= frames.projections.shape[2] and axis:
        raise ValueError(
            f"{name} moves the sample by {np.ptp(shifts):.0f} pixels, more than the detector's width. "
            f"Give the right {option('pixel_size')} and {option('length_unit')}, or {option('alignment', 'none')}."
        )
    if sign:
        how = "" if (name, sign) == (own, 1) else ", in the direction that the images show"
        notes.append(
            f"The sample moves by {np.ptp(shifts):.3g} pixels {direction}, as {name} says{how}; "
            f"{option('alignment', 'none')} leaves that out."
        )
    elif own in stated:
        notes.append(f"{own} was left out, since the images do not move with it.")
    return name, shifts


@dataclass(frozen=True)
class Motion:
    """Of the sample in each view, in the sizes of pixels on the axis."""

    #: (3, views): towards higher rows, towards higher columns, and along the beam in widths of a pixel.
    shifts: Reals
    pixel: tuple[float, float]

    @property
    def rows_lost(self) -> tuple[int, int]:
        """How many of the first and of the last slices lie outside some of the views."""
        first, last = (
            max(math.ceil(each - _LEAST_TRAVEL), 0) for each in (-self.shifts[0].min(), self.shifts[0].max())
        )
        return first, last

    def as_measured(self, still: Scan) -> Scan:
        """The scan, from that of a sample at rest."""
        down, across, along = self.shifts[:, :, None]
        u, v = (np.asarray(each) / np.linalg.norm(np.asarray(each)[0]) for each in (still.u, still.v))
        return still.shifted(-down * self.pixel[0] * v - self.pixel[1] * (across * u + along * np.cross(v, u)))

    def shifted_back(self, still: Scan) -> Scan:
        """The scan of the images once they are shifted back. Only a cone's source is still displaced then."""
        return still if still.source is None else self.as_measured(still).corrected(-self.shifts[1], -self.shifts[0])


def measure_motion(
    placement: Placement, frames: ScanImages, pixel: tuple[float, float] | None, unit: str | None, notes: list[str]
) -> Motion | None:
    """None for a sample at rest. `pixel` is (dv, du) on the axis."""
    found, used = np.zeros((3, len(frames.projections))), set()
    for axis, own in enumerate([placement.down, placement.across]):
        # Without a size, the motion along the beam cannot be tried as one across it.
        others = [placement.across, placement.down, placement.along] if pixel else [own]
        stated = {each.name: _in_pixels(each, pixel and pixel[axis], unit) for each in others if each}
        stated = {name: values for name, values in stated.items() if np.ptp(values) >= _LEAST_TRAVEL}
        if stated:
            name, found[axis] = _shifts(frames, axis, stated, own.name if own and own.name in stated else None, notes)
            used.add(name)
    if pixel and placement.along and placement.along.name not in used:
        along = _in_pixels(placement.along, pixel[1], unit)
        found[2] = along * (np.ptp(along) >= _LEAST_TRAVEL)
    if not found[: 3 if frames.is_cone else 2].any():
        return None
    return Motion(found, pixel or (1.0, 1.0))
