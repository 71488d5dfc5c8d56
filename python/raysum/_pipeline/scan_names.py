"""The scans of one call, and the names of their outputs."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .. import _arguments, _storage
from .._errors import ArgumentError, option
from ..io import _file_names
from ..io._listing import WILDCARD, is_pattern
from ..io.readers import formats, mrc
from ..io.writers.formats import output_of
from .stored_options import absolute

_PLACEHOLDER = re.compile(r"\{(name|parent)\}")


class Job(NamedTuple):
    """`out` is a text, since its last slash has a meaning."""

    path: Path
    out: str

    @property
    def target(self) -> Path:
        """The file or the folder that appears."""
        return output_of(self.out).path.resolve()


def name_of(scan: Path) -> str:
    """A file's name without its suffix, a folder's name, or a pattern's text before the first wildcard."""
    scan = absolute(scan)
    if is_pattern(scan.name) and not scan.exists():
        return WILDCARD.split(scan.name)[0].rstrip("_-. ") or scan.parent.name
    if scan.is_dir():
        return scan.name
    return Path(scan.stem).stem if scan.suffix.lower() in mrc.PACKERS else scan.stem


def has_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def filled(text: str, scan: Path) -> str:
    """Puts in the scan's {name}, and that of its {parent} folder."""
    names = {"name": name_of(scan), "parent": absolute(scan).parent.name}
    return _PLACEHOLDER.sub(lambda match: names[match[1]], text)


def _expanded(path: Path) -> list[Path]:
    """The scans that a pattern matches. One for the images of a series, such as raw_*.tif, stays a single scan."""
    found = [] if path.exists() else _file_names.sorted_naturally(map(Path, glob.glob(str(path))))
    if is_pattern(path.name) and all(each.suffix.lower() in formats.series_suffixes() for each in found):
        found = [each.parent / path.name for each in found]
    return list(dict.fromkeys(found)) or [path]


def jobs_of(paths: object, out: object) -> list[Job]:
    """Each scan once, with its output. Refuses outputs that clash."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if not isinstance(paths, Iterable):
        raise _arguments.wrong_type("paths", paths, "a list of paths, or a pattern")
    _storage.checked_path(out, "out")
    template = os.fspath(out)  # type: ignore[call-overload]
    scans = {absolute(each): each for path in paths for each in _expanded(_storage.checked_path(path, "paths"))}
    if not scans:
        raise ArgumentError("paths", "is empty, but needs at least one scan.")
    if unknown := re.search(r"\{[^{}]*\}", _PLACEHOLDER.sub("", template)):
        raise ArgumentError("out", f"has {unknown[0]}, but only {{name}} and {{parent}} are filled in.")
    if len(scans) > 1 and not has_placeholder(template):
        raise ArgumentError(
            "out",
            f"is {template}, but {len(scans)} scans need a name each, as in {option('out', repr('out/{name}.tif'))}. "
            "If they are the images of one scan, name their folder, or put their pattern in quotes.",
        )
    jobs: dict[Path, Job] = {}
    for scan in scans.values():
        job = Job(scan, filled(template, scan))
        if (other := jobs.setdefault(job.target, job)) is not job:
            unused = [each for each in ("{name}", "{parent}") if each not in str(output_of(template).path)]
            remedy = f"Put {unused[0]} into that name, or run them apart." if unused else "Run them apart."
            raise ArgumentError("out", f"gives {output_of(job.out).path} for both {other.path} and {scan}. {remedy}")
    return list(jobs.values())
