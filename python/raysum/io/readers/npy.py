"""NumPy's .npy files."""

import math
from pathlib import Path
from typing import Any

from .. import _npy_header, _settings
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


def _read_settings(path: Path) -> dict[str, Any] | None:
    return _settings.load_beside(path, lambda: _npy_header.read(path).shape)


FORMAT = Format("NumPy", (".npy",), read, signatures=(b"\x93NUMPY",), read_settings=_read_settings)
