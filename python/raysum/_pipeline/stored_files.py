"""The files that options name, such as flats. Those that belong to one scan must not serve another unasked."""

import functools
import os
import re
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, option
from ..io import _listing
from .file_run import FileRun
from .scan_names import filled, has_placeholder, name_of
from .stored_options import FILE_OPTIONS, absolute, anchored, map_paths


def anchored_in(folder: Path, name: str, value: Any) -> Any:
    """For settings that lie in `folder`. A file of the same name in the working folder never stands in for theirs."""

    def anchor(text: str) -> str | Path:
        is_path = has_placeholder(text) or anchored(name, text, Path()) != text
        return absolute(folder / text) if is_path else anchored(name, text, folder)

    return map_paths(name, value, anchor)


def named_for(scan: Path, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the scan's {name} and {parent} in those that name files."""

    def fill(text: str) -> str:
        return text if os.path.exists(text) else filled(text, scan)

    return options | {name: map_paths(name, options[name], fill) for name in FILE_OPTIONS if name in options}


def _exists(path: Path) -> bool:
    try:
        return _listing.matching(path)[0].exists()
    except OSError:
        return False


def _counterpart(file: Path, earlier: Path, scan: Path) -> tuple[Path, bool]:
    """The file that is to `scan` as `file` is to `earlier`, and whether `file` is plainly the earlier scan's own.

    It is so if it lies inside that scan, or bears its name. Both scans may share a file, which is then returned.
    """
    old = new = Path(os.path.commonpath([file, scan]))
    for folder, other in zip([earlier, *earlier.parents], [scan, *scan.parents], strict=False):
        if file.is_relative_to(folder) and not scan.is_relative_to(folder):
            old, new = folder, other
            break
    rest = str(file.relative_to(old))
    renamed = re.sub(rf"(?<![^\W_]){re.escape(name_of(earlier))}(?![^\W_])", lambda _: name_of(scan), rest)
    if old != new and not _exists(new / renamed) and _exists(scan / renamed):  # As in s2/ after s1/projections/.
        new = scan
    return new / renamed, old == earlier or renamed != rest


def _file_for(run: FileRun, earlier: Path | None, name: str, text: str) -> str | Path:
    if not (file := Path(text)).is_absolute():  # Such as "0:180".
        return text
    other, is_own = (file, False) if earlier is None else _counterpart(file, earlier, absolute(run.path))
    if other != file and _exists(other):
        run.log.note(f"{option(name)} is this scan's {other}, in place of the earlier scan's {file}.")
        return other
    if other != file and is_own:
        raise ArgumentError(name, f"is {file}, which belongs to {earlier}, and there is no {other}. Give this scan's.")
    if not _exists(file):
        raise ArgumentError(name, f"is {file}, which does not exist. Give it again.")
    if other != file:
        run.log.warn(f"{file} lies with {earlier}, and serves this scan too, unless {option(name)} names another.")
    return file


def files_for(run: FileRun, earlier: Path | None, taken: dict[str, Any]) -> dict[str, Any]:
    """The file options among `taken`, for the scan of the run. `earlier` is another that they were given for."""
    names = [name for name in FILE_OPTIONS if name in taken]
    return {name: map_paths(name, taken[name], functools.partial(_file_for, run, earlier, name)) for name in names}
