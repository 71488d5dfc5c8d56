"""The envelope of stored JSON, and writing it safely."""

import contextlib
import json
import os
import reprlib
import shutil
from pathlib import Path
from typing import Any

from . import _arguments


def checked_path(path: object, name: str = "path") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(_arguments.complaint(name, path, "a str or a pathlib.Path"))
    if "\0" in str(path):
        raise ValueError(_arguments.complaint(name, path, "free of null characters"))
    return Path(path)


def dumps(name: str, version: int, fields: dict[str, Any]) -> str:
    """One line per field. Floats have the shortest digits that read back to the same bits."""
    fields = {"format": name, "version": version} | fields
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def loads(origin: str, text: str | bytes, name: str, version: int) -> dict[str, Any]:
    """The fields of a document in this format, of this version or an earlier one. ``origin`` names it in errors."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{origin} is not valid JSON ({error}). Is it cut short, or another kind of file?") from None
    found = fields.pop("format", None) if isinstance(fields, dict) else None
    if found != name:
        has = "names no format" if found is None else f"has the format {reprlib.repr(found)}"
        raise ValueError(f"{origin} {has}, but must be a JSON object whose format is {name!r}.")
    number = fields.pop("version", None)
    if type(number) is not int or number < 1:
        raise ValueError(_arguments.complaint(f"The version of {origin}", number, "a positive integer"))
    if number > version:
        raise ValueError(f"{origin} has version {number}, but this Raysum reads up to {version}. Upgrade Raysum.")
    return dict(fields)


def write_atomically(path: Path, text: str) -> None:
    """Readers see the old file or the new one, whatever happens. A link is followed, and a file keeps its mode."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"path is {str(path)!r}, which is not a regular file, but must be one or be new.")
    draft = target.with_name(f".raysum-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # The draft's name would only puzzle.
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
