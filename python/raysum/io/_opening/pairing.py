"""Gives each image its angle. A list may be in the order of acquisition or sorted, and the names tell which."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._errors import option
from ..._geometry.angles import wrapped
from ..._geometry.scan import Scan
from .. import _file_names
from .._angle_lists import sources
from .._angle_lists.angles import Angles, check_count, in_radians
from .._images import Images, Indices
from .._inspection.similarity import plainly_smoother
from ..readers.description import FileDescription
from ..readers.series import FileSeries

Degrees = NDArray[np.float64]


class PairedAngles(NamedTuple):
    radians: NDArray[np.float64]  # in the order of the images
    #: The images in the order in which they were taken, where only the order of the list of angles tells it.
    order_in_time: Indices | None = None


def _is_sorted(values: Degrees | Indices) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


@dataclass(frozen=True)
class _Named:
    """One way to read a number of the names as angles."""

    number: _file_names.Number
    degrees: Degrees
    order: Indices  # of the files, by that angle
    tolerance: float  # for the rounding of the names, and for a stage that misses its mark

    def follows(self, listed: Degrees) -> bool:
        return bool(np.abs(wrapped(listed - self.degrees, 360)).max() <= self.tolerance)

    def follows_loosely(self, listed: Degrees) -> bool:
        """From another zero, in either direction, or without the half turns."""
        differences = (listed - sign * self.degrees for sign in (1, -1))
        return any(np.ptp(wrapped(each - each[0], 180)) <= 2 * self.tolerance for each in differences)

    def ranked(self, listed: Degrees) -> Indices:
        """For each file, the place in the list of the angle that has the same rank as its own."""
        return np.argsort(listed, kind="stable")[np.argsort(self.order)]

    def matched(self, listed: Degrees) -> Indices | None:
        """The places in the list of the files' own angles, if it holds just those."""
        low = self.degrees.min() - self.tolerance
        candidates = (self.ranked(each) for each in (listed, (listed - low) % 360))
        return next((places for places in candidates if self.follows(listed[places])), None)

    def matched_loosely(self, listed: Degrees) -> Indices | None:
        places = self.ranked(listed)
        return places if np.ptp(listed[places] - self.degrees) <= 2 * self.tolerance else None


def _readings(series: FileSeries, listed: Degrees) -> Iterator[_Named]:
    """Names give degrees, radians, or whole tenths to ten-thousandths of a degree."""
    slack = min(np.ptp(listed) / len(listed) / 2, 1)
    for place, number in enumerate(series.numbers):
        # In rod_012_50 the next number is the fraction.
        order = np.lexsort([later.values for later in reversed(series.numbers[place:])])
        scales = [1, 0.1, 0.01, 1e-3, 1e-4] if not number.decimals else [1, 180 / np.pi][: number.decimals]
        for scale in scales[: 1 if number is series.counter else None]:
            yield _Named(number, scale * number.values, order, scale * 10.0**-number.decimals + slack)


def _is_telling(named: _Named, series: FileSeries) -> bool:
    """Unlike the counter, and unlike one that starts again with each pass."""
    number, distinct = named.number, np.unique(named.number.values)
    plain = not (number.decimals or number.labelled or distinct[0] < 0)
    restarts = plain and np.median(np.diff(number.values)) == 1
    return number is not series.counter and not restarts and len(distinct) > 2


def _by_names(telling: list[_Named], listed: Degrees) -> Indices | None:
    as_listed = np.arange(len(listed))
    if any(named.follows(listed) or (named.follows_loosely(listed) and not _is_sorted(listed)) for named in telling):
        return as_listed
    if matches := [places for named in telling if (places := named.matched(listed)) is not None]:
        return matches[0]
    if any(named.follows_loosely(listed) for named in telling):
        return as_listed
    return next((places for named in telling if (places := named.matched_loosely(listed)) is not None), None)


def _by_images(series: FileSeries, readings: list[_Named], listed: Degrees, origin: str) -> Indices:
    """Where the names may hold other numbers than angles, the list stands unless the images contradict it."""
    for named in readings:
        if (places := named.matched_loosely(listed)) is None or _is_sorted(places):
            continue
        if plainly_smoother(series, listed[places], listed):
            return places
    for number in series.numbers:
        if not _is_sorted(number.values) and plainly_smoother(series, number.values, listed):
            raise ValueError(
                f"The images follow a number in their names, from {number.values.min():g} to {number.values.max():g} "
                f"as in {series.files[1].name}, but {origin} does not. Take that number with "
                f"{option('angles', 'names')}, or give {option('angles')} a list in the order of acquisition."
            )
    return np.arange(len(listed))


def _by_files(series: FileSeries, found: Angles) -> Indices | None:
    """By a column of file names. They may have spaces, and so may stand after other cells."""
    stems = {file.stem.lower(): place for place, file in enumerate(series.files)}
    tails = ([text.split(" ", cut)[-1] for cut in range(text.count(" ") + 1)] for text in found.image_names)
    images = [next((stems[tail] for tail in each if tail in stems), -1) for each in tails]
    return np.argsort(images) if sorted(images) == list(range(len(series))) else None


def _paired(series: FileSeries, listed: Degrees, origin: str, notes: list[str]) -> Indices:
    """For each image, the place of its angle in the list."""
    readings = list(_readings(series, listed))
    places = _by_names([named for named in readings if _is_telling(named, series)], listed)
    if places is None:
        places = _by_images(series, readings, listed, origin)
    if (listed[places] != listed).any():
        notes.append(
            f"The angles of {origin} were paired with the files by the angles in their names: "
            f"{series.files[0].name} is at {listed[places[0]]:g} degrees."
        )
    return places


def _in_place_of_range(series: FileSeries, even: Degrees, origin: str, notes: list[str]) -> Degrees | None:
    """The angles in the names, if they cover the range's arc but in other steps, as golden angles do."""
    telling = [named for named in _readings(series, even) if _is_telling(named, series)]
    if _by_names(telling, even) is not None:
        return None
    for named in telling:
        ends = np.array([named.degrees.min() - even.min(), named.degrees.max() - even.max()])
        if np.abs(ends).max() <= min(3 * abs(even[1] - even[0]), np.ptp(even) / 8):
            notes.append(f"The angles are those in the files' names, which cover {origin} in other steps.")
            return named.degrees
    return None


def _from_names(images: Images) -> Angles:
    numbers = images.numbers if isinstance(images, FileSeries) else []
    others = [
        number for number in numbers if isinstance(images, FileSeries) and number is not images.counter
    ] or numbers
    likeliest = [each for each in others if each.labelled] or [each for each in others if each.decimals] or others
    if len(likeliest) != 1:
        raise ValueError(
            f"{option('angles', 'names')} needs a series of files with one angle in each name. Give "
            f"{option('angles')} a list."
        )
    return Angles(likeliest[0].values, "the files' names")


def _unpaired_series(description: FileDescription) -> FileSeries | None:
    """The images, if each is a file of its own whose name may tell which angle it has."""
    images = description.images
    if description.has_fixed_order or not isinstance(images, FileSeries):
        return None
    return images if len(images) == len(images.files) > 2 else None


def _of_series(series: FileSeries, found: Angles, radians: NDArray[np.float64], notes: list[str]) -> PairedAngles:
    if (places := _by_files(series, found)) is not None:
        if (np.diff(places) != 1).any():
            notes.append(f"The angles were paired with the images by the file names in {found.origin}.")
        return PairedAngles(radians[places])
    if found.is_range and (own := _in_place_of_range(series, np.degrees(radians), found.origin, notes)) is not None:
        return PairedAngles(np.radians(own))
    places = _paired(series, np.degrees(radians), found.origin, notes)
    if series.counter is None and not found.is_range:
        return PairedAngles(radians[places], order_in_time=np.argsort(places))
    return PairedAngles(radians[places])


def _of_stack(stack: Images, radians: NDArray[np.float64], origin: str, notes: list[str]) -> NDArray[np.float64]:
    """A tilt series is often sorted by angle after its list was written in the order of acquisition."""
    if _is_sorted(radians) or not plainly_smoother(stack, np.sort(radians), radians):
        return radians
    notes.append(f"The images are in the order of their angles, unlike {origin}; they were taken to rise.")
    return np.sort(radians)


def angles_of(
    description: FileDescription, views: Images, source: sources.AngleSource | None, unit: str | None, reverse: bool
) -> PairedAngles | None:
    """In radians and in the order of the images, from the options ``angles``, ``angle_unit`` and ``reverse_angles``."""
    images, notes, count = description.images, description.notes, len(views)
    if isinstance(source, str) and source == "names":
        found: Angles | None = _from_names(images)
    else:
        found = description.angles() if source is None else sources.from_option(source, count)
    if found is None:
        return None
    if found.is_from_stage and description.convert_stage_angles and not reverse:
        found = description.convert_stage_angles(found, count)
    check_count(found, count)
    if description.gap and found.is_range:
        raise ValueError(
            f"Even angles do not fit, as {description.gap}. Give {option('angles')} a file with one for each image."
        )
    # Images whose names may hold angles are not yet paired with the list, so they cannot tell its unit.
    may_be_unpaired = isinstance(images, FileSeries) and (images.counter is None or len(images.numbers) > 1)
    radians = in_radians(found, unit, notes, None if may_be_unpaired or found.image_names else views)
    if source is None and found.file:
        notes.append(f"The angles are from {found.origin}.")
    order_in_time = None
    if series := _unpaired_series(description):
        radians, order_in_time = _of_series(series, found, radians, notes)
    elif source is None and description.is_tilt_series and len(images) == count:
        radians = _of_stack(images, radians, found.origin, notes)
    return PairedAngles(-radians if reverse else radians, order_in_time)


def scan_of(description: FileDescription, scan: Scan) -> Scan:
    """The option ``scan``, with its views in the order of the images."""
    series = _unpaired_series(description)
    if series is None or len(series) != len(scan.u):
        return scan
    degrees = np.degrees(np.arctan2(scan.u[:, 1], scan.u[:, 0]))
    if _is_sorted(np.unwrap(degrees, period=360)):
        degrees = np.unwrap(degrees, period=360)
    places = _paired(series, degrees, option("scan"), description.notes)
    return scan if (np.diff(places) == 1).all() else scan[places]
