"""Which images in a folder are its projections, and which its flats or darks."""

import itertools
import os
from collections import defaultdict
from pathlib import Path

from .._file_names import TIME_WORDS, pattern, role, sorted_naturally, words
from .._listing import visible, visible_if_allowed, with_suffix
from .._slice_folder import SETTINGS_FILE
from ..readers import formats, npy


def _images_in(folder: Path) -> list[Path]:
    return with_suffix(visible(folder), formats.series_suffixes())


def projection_folders(folder: Path) -> list[Path]:
    """The subfolders that may hold projections. It stops at the second, since a folder may hold thousands of scans."""
    suffixes = formats.series_suffixes()

    def has_images(entry: Path) -> bool:
        files = visible_if_allowed(entry)
        is_output = entry.suffix == ".partial" or entry / SETTINGS_FILE in files  # A volume may lie beside its scan.
        return not is_output and any(file.suffix.lower() in suffixes for file in files)

    inside = sorted(visible_if_allowed(folder), key=str)
    return list(
        itertools.islice((each for each in inside if os.path.isdir(each) and not role(each) and has_images(each)), 2)
    )


def projections(folder: Path, notes: list[str]) -> list[Path]:
    """The one series in `folder`, or else in its one subfolder, that is neither flats nor darks."""
    files = _images_in(folder)
    groups = defaultdict(list)
    for file in files:
        groups[pattern(file)].append(file)
    common = set.intersection(*map(words, groups)) if groups else set()
    # The first and the last name of a group must both have a role, since a counter can spell the word i0.
    kept = [group for group in groups.values() if not (role(group[0], common) and role(group[-1], common))]
    kept.sort(key=len, reverse=True)
    if not kept or len(kept[0]) == 1 or (role(kept[0][0]) and role(kept[0][-1])):
        below = projection_folders(folder)
        if len(below) == 1:
            return projections(below[0], notes)
        if below:
            raise ValueError(
                f"{folder} has {formats.series_names()}s in {', '.join(entry.name for entry in below)}. Name one "
                "of these."
            )
    if not kept:
        raise ValueError(
            f"{folder} holds no {formats.series_names()} projections. If the scan is one file in it, name that file."
        )
    if len(kept) > 1 and 4 * len(kept[1]) > len(kept[0]):
        first, second = (pattern(group[0]) + group[0].suffix for group in kept[:2])
        raise ValueError(
            f"{folder} holds several series, such as {first} and {second}. Name one, as in '{folder / first}'."
        )
    if others := [group[0].name for group in kept[1:]]:
        notes.append(f"Left out, as no part of the series: {', '.join(others[:6])}.")
    return sorted_naturally(kept[0])


def flats_or_darks(folder: Path, wanted: str) -> list[Path]:
    """The images in a folder of flats or of darks, and in its subfolders such as before/ and after/."""
    inside = visible(folder)
    below = [entry for entry in inside if words(entry.name) & TIME_WORDS.keys() and role(entry) in (None, wanted)]
    files = with_suffix(inside, formats.series_suffixes()) + [
        file for entry in sorted_naturally(below) for file in _images_in(entry)
    ]
    files = files or with_suffix(inside, npy.FORMAT.suffixes)
    return [file for file in files if role(file) in (None, wanted)] or files
