"""A series of files that make one stack, in the order in which they were taken."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import _file_names
from .._images import Images, Joined
from .._inspection.similarity import is_much_smoother
from .description import FileDescription, Format, Request


class FileSeries(Joined):
    """Images that remember their files.

    Attributes:
        numbers: The numbers that change from name to name.
        counter: The one among them that counts the files, if any does.
    """

    def __init__(self, parts: Sequence[tuple[Path, Images]], counter_place: int | None = None) -> None:
        super().__init__(parts)
        self.files = [file for file, _ in parts]
        self.numbers = _file_names.changing_numbers(self.files)
        self.counter = None if counter_place is None else self.numbers[counter_place]


def _counter_place(series: FileSeries) -> int | None:
    """Which of the numbers in the names counts the files, if any does.

    Angles in whole degrees can pass for a counter too, and are told from it by the images, which change smoothly along
    them.
    """
    places = [place for place, number in enumerate(series.numbers) if number.may_be_counter]

    def rank(place: int) -> tuple[float, int, bool, int]:
        number = series.numbers[place]
        return -np.ptp(number.values), number.digits, number.values.min() == 1, place

    places.sort(key=rank, reverse=True)
    if len(places) > 1 and len(series) == len(series.files):
        best, second = (series.numbers[place].values for place in places[:2])
        if (np.argsort(best) != np.argsort(second)).any() and is_much_smoother(series, best, second):
            return places[1]
    return places[0] if places else None


def gap(files: Sequence[Path], others: Sequence[Path] = ()) -> str | None:
    """A clause on where the files' counter skips numbers, or None. Flats and darks, the `others`, may use those."""
    rising = [number.values for number in _file_names.changing_numbers(files) if np.median(np.diff(number.values)) == 1]
    if len(files) < 3 or not rising:
        return None
    counter = min(reversed(rising), key=lambda values: np.count_nonzero(np.diff(values) > 1))
    missing = np.diff(counter) - 1
    for number in _file_names.numbers(others):
        if not np.isin(number.values, counter).any():
            missing = np.minimum(missing, np.diff(counter - np.searchsorted(np.unique(number.values), counter)) - 1)
    if (missing <= 0).all():
        return None
    place = int(np.argmax(missing > 0))
    return f"the numbers skip from {files[place].name} to {files[place + 1].name}"


def read(files: Sequence[Path], file_format: Format, request: Request) -> FileDescription:
    """Joins the files. They come in natural order, which holds unless their counter or only number gives another."""
    found = [file_format.read(file, request) for file in files]
    parts = [(file, part.images) for file, part in zip(files, found, strict=True)]
    series, order = FileSeries(parts), np.arange(len(files))
    place = _counter_place(series) if len(set(map(_file_names.pattern, files))) == 1 else None
    if place is not None or (len(series.numbers) == 1 and len(set(series.numbers[0].values)) == len(files)):
        order = np.argsort(series.numbers[place or 0].values)
    series = FileSeries([parts[index] for index in order], place)
    description = FileDescription(f"{file_format.name} series", series)
    description.spacing, description.length_unit = found[0].spacing, found[0].length_unit
    if (found[0].listed_images or 0) > len(series):
        raise ValueError(
            f"{files[0]} lists {found[0].listed_images} images, but its series holds {len(series)}. Copy all of its "
            "files."
        )
    description.notes += found[0].notes
    description.gap = gap(series.files)
    if series.files != list(files) and len(series.numbers) > 1:
        first = ", ".join(file.name for file in series.files[:3])
        description.notes.append(f"The files are in the order of their counter: {first} and so on.")
    return description
