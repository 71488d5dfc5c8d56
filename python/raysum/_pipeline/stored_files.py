"""The files that stored settings name, such as flats. Those that belong to one scan must not serve another unasked."""

import functools
import glob
import os
import re
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, option
from .file_run import FileRun
from .scan_names import name_of
from .stored_options import FILE_OPTIONS, absolute, map_paths


def _exists(path: Path) -> bool:
    return path.exists() or any(glob.iglob(os.path.join(glob.escape(str(path.parent)), path.name)))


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
