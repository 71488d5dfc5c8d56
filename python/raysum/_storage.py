"""The JSON files that Raysum stores. Each is one object that names its format and its version."""

import contextlib
import json
import os
import reprlib
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from . import _arguments
from ._errors import ArgumentError


def checked_path(path: object, name: str = "path") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise _arguments.wrong_type(name, path, "a str or a pathlib.Path")
    if "\0" in str(path):
        raise _arguments.refusal(name, path, "free of null characters")
    return Path(path)


def dumps(name: str, version: int, fields: dict[str, Any]) -> str:
    """One line per field. Floats have the shortest digits that read back to the same bits."""
    fields = {"format": name, "version": version} | fields
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(path: Path) -> bytes:
    """The bytes for `loads`. A file that is no JSON object, such as a scan named by mistake, is not read to its end."""
    with path.open("rb") as file:
        start = file.read(4096)
        opening = start.decode(json.detect_encoding(start), "replace").lstrip()
        return start + file.read() if opening[:1] in ("{", "") else start


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Raises KeyError for a key that occurs twice, of which `json` would silently keep the last."""
    if len(fields := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


def _is_list_with_booleans(values: object) -> bool:
    pending = [values] if isinstance(values, list) else []
    while pending:
        if bool in map(type, items := pending.pop()):
            return True
        pending += [item for item in items if isinstance(item, list)]
    return False


def loads(origin: str, text: str | bytes, name: str, version: int, *, flags: bool = False) -> dict[str, Any]:
    """The fields of a document in this format, of this version or an earlier one. ``origin`` names it in errors.

    Lists may hold true and false only with `flags`: among numbers, NumPy would take them for 1 and 0.
    """
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except KeyError as error:
        raise ValueError(f"{origin} has the field {reprlib.repr(error.args[0])} twice. Remove one.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{origin} is not valid JSON ({error}). Is it cut short, or another kind of file?") from None
    found = fields.pop("format", None) if isinstance(fields, dict) else None
    if found != name:
        has = "names no format" if found is None else f"has the format {reprlib.repr(found)}"
        raise ValueError(f"{origin} {has}, but must be a JSON object whose format is {name!r}.")
    number = fields.pop("version", None)
    if type(number) is not int or number < 1:
        raise ValueError(f"The version of {origin} is {reprlib.repr(number)}, but must be a positive integer.")
    if number > version:
        raise ValueError(f"{origin} has version {number}, but this Raysum reads up to {version}. Upgrade Raysum.")
    for key, value in fields.items():
        if not flags and _is_list_with_booleans(value):
            raise ValueError(f"{origin} has true or false in {reprlib.repr(key)}, which must hold numbers.")
    return dict(fields)


def write_atomically(path: Path, text: str) -> None:
    """Readers see the old file or the new one, whatever happens. A link is followed, and a file keeps its mode."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ArgumentError("path", f"is {str(path)!r}, which is not a regular file, but must be one or be new.")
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
