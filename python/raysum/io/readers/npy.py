"""NumPy's .npy files."""

import json
import math
from pathlib import Path
from typing import Any

from ... import _storage
from .. import _inputs, _npy_header, _settings
from .._images import checked_shape, contiguous, notes_on_extra_bytes
from .description import FileDescription, Format, Request


def read(path: Path, request: Request) -> FileDescription:
    shape, is_fortran_order, dtype, offset = _npy_header.read(path)
    if is_fortran_order:
        images = contiguous(path, checked_shape(path, shape)[::-1], dtype, offset, (2, 1, 0))
    else:
        images = contiguous(path, shape, dtype, offset)
    notes = notes_on_extra_bytes(path, path.stat().st_size, offset + math.prod(shape) * dtype.itemsize)
    return FileDescription("NumPy array", images, notes=notes)


def _settings_text(path: Path) -> str:
    _inputs.add(_settings.beside(path))
    data = _storage.read(_settings.beside(path))
    return data.decode(json.detect_encoding(data), "replace")


def _read_settings(path: Path) -> dict[str, Any] | None:
    """They lie in a file of their own, which stays behind when another array is saved under the same name."""
    settings = _settings.load(path, _settings_text)
    return settings if settings and settings["shape"] == list(_npy_header.read(path).shape) else None


FORMAT = Format("NumPy", (".npy",), read, signatures=(b"\x93NUMPY",), read_settings=_read_settings)
