"""Series of files, and the flats, darks, angles and alignments that lie beside a scan."""

import contextlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import _angles, _imod, _mrc, _tiff
from ._contents import Contents
from ._images import Images
from ._names import natural, pattern, role, words
from ._series import gap as gap
from ._series import read

series = read

_FIELD_SUFFIXES = (*_tiff.SUFFIXES, ".npy")


def entries(folder: Path) -> list[Path]:
    """Without hidden files, such as the "._" twins that macOS leaves. A folder that cannot be listed has none."""
    try:
        return natural(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except (PermissionError, NotADirectoryError):
        return []


def _with_suffix(paths: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def tiffs(folder: Path) -> list[Path]:
    return _with_suffix(entries(folder), _tiff.SUFFIXES)


def _projection_folders(folder: Path) -> list[Path]:
    """Two at most, which tell that there are several: a folder may hold thousands of scans."""
    found = (entry for entry in entries(folder) if not role(entry) and os.path.isdir(entry) and tiffs(entry))
    return list(itertools.islice(found, 2))


def projections(folder: Path, notes: list[str]) -> list[Path]:
    """The one series in `folder`, or else in its one subfolder, that is neither flats nor darks."""
    files = tiffs(folder)
    groups = defaultdict(list)
    for file in files:
        groups[pattern(file)].append(file)
    common = set.intersection(*map(words, groups)) if groups else set()
    kept = sorted((group for group in groups.values() if not role(group[0], common)), key=len, reverse=True)
    if not kept or len(kept[0]) == 1 or role(kept[0][0]):
        below = _projection_folders(folder)
        if len(below) == 1:
            return projections(below[0], notes)
        if below:
            raise ValueError(
                f"{folder} has TIFFs in {', '.join(entry.name for entry in below[:6])}. Name one of these."
            )
    if not kept:
        raise ValueError(f"{folder} holds no TIFF projections. If the scan is one file in it, name that file.")
    if len(kept) > 1 and 4 * len(kept[1]) > len(kept[0]):
        first, second = (pattern(group[0]) + group[0].suffix for group in kept[:2])
        raise ValueError(
            f"{folder} holds several series, such as {first} and {second}. Name one, as in '{folder / first}'."
        )
    if others := [group[0].name for group in kept[1:]]:
        notes.append(f"Left out, as no part of the series: {', '.join(others[:6])}.")
    return natural(kept[0])


def surroundings(files: Sequence[Path]) -> list[Path]:
    """The folder of a series, and the one above if no other series could own what lies there."""
    folder = files[0].parent
    above = folder.parent if folder.name not in ("", "..") else folder.resolve().parent
    return [folder, above] if len(_projection_folders(above)) == 1 else [folder]


def _own_side_files(found: list[Path], own: Sequence[Path]) -> list[Path]:
    """oak_flat.tif belongs to oak.tif if there is one, and flat.tif to any scan that has no such file."""
    if not found or len(own) > 1:
        return found

    def extends(file: Path, scan: Path) -> bool:
        return file.stem.lower().startswith((scan.stem.lower() + "_", scan.stem.lower() + "-"))

    scans = [entry for entry in entries(own[0].parent) if entry not in found]
    mine = [file for file in found if extends(file, own[0])]
    return mine or [file for file in found if not any(extends(file, scan) for scan in scans)]


def _field_files(wanted: str, own: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    ignored, mine = words(own[0].stem), set(own)
    for folder in folders:
        named = [entry for entry in entries(folder) if entry not in mine and role(entry, ignored) == wanted]
        files = _with_suffix(named, _FIELD_SUFFIXES)
        files += [file for entry in named if entry.is_dir() for file in tiffs(entry) if file not in mine]
        if files := _own_side_files(files, own):
            return files
    return []


def _stem(path: Path) -> tuple[str, bool]:
    """The name that IMOD's files of one series share, and whether this stack is already aligned."""
    path = path.with_suffix("") if path.suffix.lower() in _mrc.PACKERS else path
    stem = path.stem.lower()
    return stem.removesuffix("_ali"), stem.endswith("_ali") or path.suffix.lower() == ".ali"


def companion(path: Path, suffix: str) -> Path | None:
    """scan.tlt, or scan.mrc.mdoc, for scan.mrc."""
    names = (path.name.lower() + suffix, path.stem.lower() + suffix, _stem(path)[0] + suffix)
    beside = {entry.name.lower(): entry for entry in _with_suffix(entries(path.parent), [suffix])}
    return next((beside[name] for name in names if name in beside), None)


def _angle_file(own: Sequence[Path], folders: Sequence[Path]) -> Path | None:
    if len(own) == 1 and (tilts := next(filter(None, map(partial(companion, own[0]), _angles.TILT_SUFFIXES)), None)):
        return tilts
    for folder in folders:
        lists = [entry for entry in _with_suffix(entries(folder), _angles.SUFFIXES) if entry not in own]
        named = [entry for entry in lists if re.search("angle|theta", entry.stem.lower())]
        if len(own) > 1:
            named = named or _with_suffix(lists, [".tlt"]) or _with_suffix(lists, [".rawtlt", ".mdoc", ".ang"])
        named = _own_side_files(named, own)
        if len(named) > 1:
            raise ValueError(f"Both {named[0]} and {named[1]} may hold the angles. Choose with angles=.")
        if named:
            return named[0]
    return None


def _namesake_angles(scan: Path) -> _angles.Angles | None:
    """From scan.txt or scan.csv, unless that is some other text, such as a log."""
    for file in filter(None, (companion(scan, suffix) for suffix in (".txt", ".csv", ".ang"))):
        with contextlib.suppress(ValueError):
            return _angles.from_file(file)
    return None


def _alignment(stack: Path, mdoc: Path | None, count: int, notes: list[str]) -> NDArray[np.float64] | None:
    if _stem(stack)[1]:
        return None
    if xf := companion(stack, ".xf"):
        notes.append(f"The images are aligned by {xf}; alignment=none leaves it out.")
        return _imod.transforms(xf)
    if mdoc and (angle := _imod.Mdoc(mdoc).axis_angle()):
        notes.append(f"The tilt axis is turned by {angle:g} degrees, as {mdoc} says; alignment=none leaves that out.")
        return _imod.upright(angle, count)
    return None


def look_beside(
    contents: Contents,
    own: Sequence[Path],
    folders: Sequence[Path],
    open_all: Callable[[list[Path], str], Images],
    mdoc: Path | None,  # if the caller named it in place of the stack
) -> None:
    """Lets `contents`, read from the files `own`, fall back on what lies in `folders`."""
    inner_angles, inner_flats, inner_darks = contents.angles, contents.flats, contents.darks

    def field(wanted: str) -> Images | None:
        files = _field_files(wanted, own, folders)
        if not files:
            return None
        contents.notes.append(f"The {wanted} are {files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}.")
        return open_all(files, wanted)

    def angles() -> _angles.Angles | None:
        file = mdoc or _angle_file(own, folders)
        if file is None and len(own) == 1:
            return _namesake_angles(own[0])
        return _angles.from_file(file) if file else None

    contents.angles = lambda: inner_angles() or angles()
    contents.flats = lambda: inner_flats() or field("flats")
    contents.darks = lambda: inner_darks() or field("darks")
    if len(own) == 1:
        metadata = mdoc or companion(own[0], ".mdoc")
        contents.alignment = lambda: _alignment(own[0], metadata, len(contents.images), contents.notes)
        if metadata or any(companion(own[0], suffix) for suffix in _angles.TILT_SUFFIXES):
            contents.is_scan = contents.tilt_series = True
        if metadata and contents.spacing is None and (size := _imod.Mdoc(metadata).pixel_size()):
            contents.spacing, contents.length_unit = (None, size, size), "angstrom"
