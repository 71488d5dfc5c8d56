"""The settings that Raysum stores with its output, as a versioned JSON object. Each format has a place for it."""

import contextlib
import json
import reprlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .. import _storage
from . import _inputs
from ._images import checked_shape

_FORMAT, _VERSION = "raysum.settings", 2
#: The text of all stored settings starts so.
OPENING = f'{{\n  "format": "{_FORMAT}"'
_LARGEST = sys.float_info.max
ATTRIBUTE = "raysum_settings"
#: The writer adds these fields to the caller's.
OWN_FIELDS = ("format", "version", "shape", "voxel_size", "length_unit", "stored_as", "slice_names")


def dumps(fields: dict[str, Any]) -> str:
    """The text that is stored, which is all ASCII."""
    return _storage.dumps(_FORMAT, _VERSION, fields)


def beside(path: Path) -> Path:
    """The file that holds the settings of a .npy file: scan.npy.json, since scan.json is likely the user's own."""
    return path.with_name(f"{path.name}.json")


def _three_positive(values: object, *kinds: type) -> bool:
    return isinstance(values, list) and len(values) == 3 and all(type(v) in kinds and 0 < v <= _LARGEST for v in values)


def check_field(file: Path, fields: dict[str, Any], name: str, holds: bool, expected: str) -> None:
    if not holds:
        value = reprlib.repr(fields.get(name))
        raise ValueError(f"{name} in the record of settings of {file} is {value}, but must be {expected}.")


def check_for_a_scan(file: Path, fields: dict[str, Any]) -> None:
    """Checks the fields that a reconstruction takes from the settings of its scan."""
    quantity, shape = fields.get("quantity"), fields.get("volume_shape")
    check_field(
        file, fields, "quantity", quantity in (None, "counts", "line integrals"), "'counts' or 'line integrals'"
    )
    check_field(file, fields, "volume_shape", shape is None or _three_positive(shape, int), "three positive integers")
    if shape:
        checked_shape(f"volume_shape in the record of settings of {file}", shape)


def load(file: Path, read_text: Callable[[Path], object]) -> dict[str, Any] | None:
    """The settings in the text that `read_text` gets from the file. None if it fails, or if the text is not Raysum's.

    Raises:
        ValueError: If the settings are Raysum's, but broken or from a newer version.
    """
    text = None
    with contextlib.suppress(Exception):  # Whoever reads the images says what is wrong with the file.
        text = read_text(file)
    if not (isinstance(text, str) and text.lstrip().startswith("{") and f'"{_FORMAT}"' in text):
        return None
    fields = _storage.loads(f"The record of settings of {file}", text, _FORMAT, _VERSION, flags=True)
    step, unit = fields.get("voxel_size"), fields.get("length_unit")
    check_field(file, fields, "shape", _three_positive(fields.get("shape"), int), "three positive integers")
    check_field(file, fields, "voxel_size", step is None or _three_positive(step, int, float), "three positive numbers")
    check_field(file, fields, "length_unit", isinstance(unit, str | None), "a name such as 'mm'")
    return fields


def load_file(file: Path) -> dict[str, Any]:
    """The fields of a JSON file of settings. One that was written by hand needs none of the writer's."""
    return _storage.loads(str(file), _text_of(file), _FORMAT, _VERSION, flags=True)


def _text_of(file: Path) -> str:
    data = _storage.read(file)
    return data.decode(json.detect_encoding(data), "replace")


def load_beside(file: Path, read_shape: Callable[[], Sequence[int]]) -> dict[str, Any] | None:
    """As `load`, for a format whose settings lie in a file of their own.

    That file stays behind when another array is saved under the same name, so its shape must be the array's.
    """

    def read_text(path: Path) -> str:
        _inputs.add(beside(path))
        return _text_of(beside(path))

    settings = load(file, read_text)
    return settings if settings and settings["shape"] == list(read_shape()) else None
