"""What lies in a folder."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import _file_names, _inputs, _slice_folder


def visible(folder: Path) -> list[Path]:
    """The entries in no order, without hidden ones such as the "._" twins that macOS leaves. A file has none."""
    try:
        return [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except NotADirectoryError:
        return []


def visible_if_allowed(folder: Path) -> list[Path]:
    """Like `visible`, but empty if the folder cannot be listed. For folders that need not belong to the scan."""
    try:
        return visible(folder)
    except OSError:
        return []


def with_suffix(paths: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    """Those that have one of these lower-case suffixes in either letter case, in natural order."""
    return _file_names.sorted_naturally(path for path in paths if path.suffix.lower() in suffixes)


#: Any part of a name that stands for others, as in s_*.tif or s_%04d.tif.
WILDCARD = re.compile(rf"[*?[]|{_slice_folder.NUMBER.pattern}")


def is_pattern(text: str) -> bool:
    return WILDCARD.search(text) is not None


def matching(path: Path) -> list[Path]:
    """The files that match s_*.tif or s_%04d.tif, in either letter case. Any other path stands for itself."""
    numbered = _slice_folder.parse(path.name.lower())
    if path.exists() or not is_pattern(path.name):
        return [path]

    def matches(name: str) -> bool:
        return numbered.index(name) is not None if numbered else fnmatch.fnmatch(name, path.name.lower())

    files = [entry for entry in visible(path.parent) if matches(entry.name.lower())]
    if not files:
        raise FileNotFoundError(f"No file matches {path}.")
    return _file_names.sorted_naturally(files)


class Folder:
    """Finds files by name, in either letter case. Where listing is not allowed, the case must be exact."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spellings = {name.lower(): name for name in sorted(entry.name for entry in visible_if_allowed(path))}

    def first_of(self, names: Iterable[str]) -> Path | None:
        """The first of these files that exists. A dangling link counts, so that reading it tells what is missing."""
        for name in names:
            for file in (self._path / name, self._path / self._spellings.get(name.lower(), name)):
                if os.path.lexists(file) and not os.path.isdir(file):
                    _inputs.add(file)
                    return file
        return None
