"""Turns the positions of a sample that moves during the scan into the shifts of its images.

Instruments differ in the signs and even in the names of their axes, whatever the format prescribes. So each stored
motion is tried against the images with both signs, and the format's convention holds where they cannot tell.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._arrays import Reals
from ..._errors import option
from ..._geometry.scan import Scan
from .. import _units
from .._images import Images
from .._inspection.appearance import spaced
from ..readers.description import Placement, Translation

#: A motion of less than this many pixels is the noise of an encoder.
_LEAST_TRAVEL = 0.2
#: A motion of less than this many metres is noise too, which can be told without the size of a pixel.
_LEAST_LENGTH = 2e-8
_SAMPLE_PIXELS, _MOST_VIEWS = 2**25, 64
#: Factors on the stated motion. If one of them fits the images better, a pixel size or a unit is wrong.
_WRONG_GAINS = [sign * 1.4**power for sign in (1, -1) for power in range(-20, 21) if abs(power) > 1]


@dataclass
class ScanImages:
    """The images against which a motion is tried. Only the profiles of about `most_views` of them are read."""

    projections: Images
    flats: Images | None
    darks: Images | None
    angles: Reals
    is_cone: bool

    def __post_init__(self) -> None:
        self._profiles: dict[int, tuple[Reals, Reals]] = {}
        self.order = np.argsort(self.angles % (2 * np.pi), kind="stable")
        self.most_views = int(np.clip(_SAMPLE_PIXELS // np.prod(self.projections.shape[1:]), 12, _MOST_VIEWS))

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


def _mismatch(pairs: list[tuple[Reals, Reals, float]]) -> float:
    """How much profiles differ from partners that should show them shifted: 0 if they agree, and 1 for mere noise.

    Each pair is (profile, partner, shift in pixels).
    """
    difference = total = 1e-20
    for profile, moved, shift in pairs:
        places = np.arange(len(profile))
        shared = (places + shift >= 0) & (places + shift <= places[-1])
        one, other = profile[shared], np.interp(places[shared] + shift, places, moved)
        floor = 1e-8 * float(np.mean(profile**2))  # Differences within rounding must not count as structure.
        is_comparable = 2 * len(one) >= len(places)
        difference += floor + ((one - other).var() if is_comparable else profile.var() + moved.var())
        total += floor + (one.var() + other.var() if is_comparable else profile.var() + moved.var())
    return difference / total + 1e-5


def _jump_cost(images: ScanImages, axis: int, stated: list[Reals]) -> Callable[[Reals], float]:
    """A cost of shifts that detects jumps: a view should lie between the views from the neighbouring angles."""
    order = images.order
    gaps = np.diff(images.angles[order] % (2 * np.pi)) + 1e-9
    share, before, view, after = gaps[:-1] / (gaps[:-1] + gaps[1:]), order[:-2], order[1:-1], order[2:]

    def jumps(shifts: Reals) -> Reals:
        return shifts[view] - (1 - share) * shifts[before] - share * shifts[after]

    chosen = np.argsort(-sum(abs(jumps(each)) for each in stated))[: images.most_views // 3]

    def cost(shifts: Reals) -> float:
        pairs = []
        for k, jump in zip(chosen, jumps(shifts)[chosen], strict=True):
            # The neighbours are only moved onto each other, as far as the jump makes them differ.
            places = np.arange(images.projections.shape[1 + axis])
            apart = np.diff(shifts[[before[k], after[k]]])[0] * (abs(jump) >= _LEAST_TRAVEL / 4)
            first = np.interp(places - share[k] * apart, places, images.profile(before[k], axis))
            second = np.interp(places + (1 - share[k]) * apart, places, images.profile(after[k], axis))
            pairs.append(((1 - share[k]) * first + share[k] * second, images.profile(view[k], axis), jump))
        return _mismatch(pairs)

    return cost


def _slice_mass_cost(images: ScanImages) -> Callable[[Reals], float]:
    """A cost of shifts that detects a drift along the axis: a slice has the same mass from every side."""
    views = spaced(len(images.projections), images.most_views)
    pairs = [(views[k], views[k + step]) for step in (1, len(views) // 4) for k in range(len(views) - step)]
    return lambda shifts: _mismatch(
        [(images.profile(one, 0), images.profile(other, 0), shifts[other] - shifts[one]) for one, other in pairs]
    )


def _centre_of_mass_cost(images: ScanImages) -> Callable[[Reals], float]:
    """A cost of shifts that detects a drift across the axis, if the object stays in view.

    The centre of mass of an object at rest moves as a + b cos(angle) + c sin(angle).
    """
    views = spaced(len(images.projections), images.most_views)
    profiles = np.array([images.profile(view, 1) for view in views])
    profiles -= profiles[:, [0, -1]].mean(axis=1, keepdims=True)
    if abs(profiles[:, 0]).max() > 0.05 * profiles.max() or profiles.sum(axis=1).min() <= 0:
        return lambda _: 1.0
    centres = profiles @ np.arange(profiles.shape[1]) / profiles.sum(axis=1)
    circle = np.stack([np.ones(len(views)), np.cos(images.angles[views]), np.sin(images.angles[views])], axis=1)
    rest = np.eye(len(views)) - circle @ np.linalg.pinv(circle)
    return lambda shifts: float(np.mean((rest @ (centres - shifts[views])) ** 2)) + 1e-4


def _in_pixels(translation: Translation, pixel: float | None, unit: str | None) -> Reals:
    """The positions in pixels, counted from 0 if the sample passes there, and else from their mean."""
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
    images: ScanImages, axis: int, stated: dict[str, Reals], own: str | None, notes: list[str]
) -> tuple[str, Reals]:
    """The name of the stated motion that shows along one axis of the images, and its shifts with the right sign.

    `axis` is 0 for the rows and 1 for the columns. `own` names the motion that the format means for that axis.
    """
    still, direction = np.zeros(len(images.projections)), ("along", "across")[axis] + " the axis"
    candidates = [(name, sign, sign * stated[name]) for name in stated for sign in (1, -1)] + [("", 0, still)]
    candidates.sort(key=lambda candidate: (candidate[0] != (own or ""), candidate[1] == 0))
    if len(still) >= 8 and images.projections.shape[1 + axis] >= 4:
        jumps = _jump_cost(images, axis, list(stated.values()))
        for cost, margin in [(jumps, 1.5), (_centre_of_mass_cost(images) if axis else _slice_mass_cost(images), 4)]:
            costs = [cost(shifts) for _, _, shifts in candidates]
            candidates = [each for each, value in zip(candidates, costs, strict=True) if value <= margin * min(costs)]
        # Only a jerky motion is checked for its size. A smooth error could pass for the object's own turning.
        if own in stated and abs(np.diff(stated[own][images.order], 2)).max() > np.ptp(stated[own]) / 4:
            gain = min(_WRONG_GAINS, key=lambda gain: jumps(gain * stated[own]))
            if jumps(gain * stated[own]) < 0.4 * min(jumps(candidates[0][2]), jumps(still), 0.5):
                raise ValueError(
                    f"The images move about {abs(gain):.2g} times as far as {own} says. Give the size of a pixel at "
                    f"the sample with {option('pixel_size')} and {option('length_unit')}, or leave the motion out "
                    f"with {option('alignment', 'none')}."
                )
    name, sign, shifts = candidates[0]
    if np.ptp(shifts) >= images.projections.shape[2] and axis:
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
    """The sample's displacement in each view, in units of `pixel`, which is (dv, du) on the axis."""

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
        """The rays of the raw images, from those of a sample at rest."""
        down, across, along = self.shifts[:, :, None]
        u, v = (np.asarray(each) / np.linalg.norm(np.asarray(each)[0]) for each in (still.u, still.v))
        return still.shifted(-down * self.pixel[0] * v - self.pixel[1] * (across * u + along * np.cross(v, u)))

    def shifted_back(self, still: Scan) -> Scan:
        """The scan of the images once they are shifted back. Only a cone's source is still displaced then."""
        return still if still.source is None else self.as_measured(still).corrected(-self.shifts[1], -self.shifts[0])


def measure_motion(
    placement: Placement, images: ScanImages, pixel: tuple[float, float] | None, unit: str | None, notes: list[str]
) -> Motion | None:
    """The motion that the file states and the images confirm, or None. `pixel` is (dv, du) on the axis."""
    found, used = np.zeros((3, len(images.projections))), set()
    for axis, own in enumerate([placement.down, placement.across]):
        # Without a size, the motion along the beam cannot be tried as one across it.
        others = [placement.across, placement.down, placement.along] if pixel else [own]
        stated = {each.name: _in_pixels(each, pixel and pixel[axis], unit) for each in others if each}
        stated = {name: values for name, values in stated.items() if np.ptp(values) >= _LEAST_TRAVEL}
        if stated:
            name, found[axis] = _shifts(images, axis, stated, own.name if own and own.name in stated else None, notes)
            used.add(name)
    if pixel and placement.along and placement.along.name not in used:
        along = _in_pixels(placement.along, pixel[1], unit)
        found[2] = along * (np.ptp(along) >= _LEAST_TRAVEL)
    if not found[: 3 if images.is_cone else 2].any():
        return None
    return Motion(found, pixel or (1.0, 1.0))
