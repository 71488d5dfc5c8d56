"""What Raysum stores with its output: a versioned JSON object. `_writing_formats` puts it in each kind of file."""

import contextlib
import importlib
import json
import os
import struct
import sys
from pathlib import Path
from typing import Any

from .. import _arguments, _storage
from . import _inputs
from ._images import checked_shape
from .readers import npy

_FORMAT, _VERSION = "raysum.settings", 1
_OPENING = f'{{\n  "format": "{_FORMAT}"'
_LARGEST = sys.float_info.max
HDF5_ATTRIBUTE = "raysum_settings"
#: The writer adds these fields to the caller's.
OWN_FIELDS = ("format", "version", "shape", "voxel_size", "length_unit")


def dumps(fields: dict[str, Any]) -> str:
    """In ASCII."""
    return _storage.dumps(_FORMAT, _VERSION, fields)


def beside(path: Path) -> Path:
    """For a .npy file. The whole name stays, since scan.json beside scan.npy is likely the user's own."""
    return path.with_name(f"{path.name}.json")


def _from_tiff(path: Path) -> object:
    tifffile = importlib.import_module("tifffile")

    with tifffile.TiffFile(path) as file:
        tag = file.pages.first.tags.get("IJMetadata")
        return tag.value.get("Info") if tag else None


def _from_hdf5(path: Path) -> object:
    h5py = importlib.import_module("h5py")

    with h5py.File(path, "r") as file:
        return file.attrs.get(HDF5_ATTRIBUTE)


def _from_mrc(path: Path) -> object:
    with path.open("rb") as file:
        (length,) = struct.unpack_from("<i", file.read(1024), 92)
        opening = file.read(len(_OPENING))
        if opening != _OPENING.encode() or not len(opening) <= length <= path.stat().st_size:
            return None
        return (opening + file.read(length - len(opening))).decode(errors="replace")


def _from_npy(path: Path) -> object:
    _inputs.add(beside(path))
    data = _storage.read(beside(path))
    return data.decode(json.detect_encoding(data), "replace")


def _three_positive(values: object, *kinds: type) -> bool:
    return isinstance(values, list) and len(values) == 3 and all(type(v) in kinds and 0 < v <= _LARGEST for v in values)


def _check(file: object, fields: dict[str, Any], name: str, holds: bool, expected: str) -> None:
    if not holds:
        raise ValueError(
            _arguments.complaint(f"{name} in the record of settings of {file}", fields.get(name), expected)
        )


def check_for_a_scan(file: Path, fields: dict[str, Any]) -> None:
    """Those of the caller's fields that a reconstruction uses."""
    quantity, shape = fields.get("quantity"), fields.get("volume_shape")
    _check(file, fields, "quantity", quantity in (None, "counts", "line integrals"), "'counts' or 'line integrals'")
    _check(file, fields, "volume_shape", shape is None or _three_positive(shape, int), "three positive integers")
    if shape:
        checked_shape(f"volume_shape in the record of settings of {file}", shape)


def read(path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """The caller's settings with ``shape``, ``voxel_size`` and ``length_unit``, or None if the file has none of ours.

    Raises:
        ValueError: If they are ours, but broken or from a newer version.
    """
    file, text = _storage.checked_path(path), None
    with contextlib.suppress(Exception):  # Whoever reads the images says what is wrong with the file.
        with file.open("rb") as opened:
            head = opened.read(212)
        readers = {b"\x93NUMPY": _from_npy, b"\x89HDF": _from_hdf5, b"II*\0": _from_tiff, b"II+\0": _from_tiff}
        reader = next((reader for magic, reader in readers.items() if head.startswith(magic)), _from_mrc)
        text = reader(file)
    if not (isinstance(text, str) and text.lstrip().startswith("{") and f'"{_FORMAT}"' in text):
        return None
    fields = _storage.loads(f"The record of settings of {file}", text, _FORMAT, _VERSION, flags=True)
    step, unit = fields.get("voxel_size"), fields.get("length_unit")
    _check(file, fields, "shape", _three_positive(fields.get("shape"), int), "three positive integers")
    _check(file, fields, "voxel_size", step is None or _three_positive(step, int, float), "three positive numbers")
    _check(file, fields, "length_unit", isinstance(unit, str | None), "a name such as 'mm'")
    if reader is _from_npy and fields["shape"] != list(npy.shape(file)):
        return None  # Another array has taken the name since.
    return fields
