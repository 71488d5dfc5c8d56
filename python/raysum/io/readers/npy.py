"""NumPy's .npy files."""

import contextlib
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _inputs
from .._images import MOST_PER_AXIS, Images, checked_shape, contiguous, surplus


def _header(path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    _inputs.add(path)
    with path.open("rb") as file:
        start = io.BytesIO(file.read(2**16))  # NumPy would allocate whatever length the header claims.
    # It passes on what Python's parser raises, which is of many kinds.
    with contextlib.suppress(Exception):
        major, _ = np.lib.format.read_magic(start)
        read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read(start)
        if start.getvalue()[: start.tell()].endswith(b"\n"):  # Else its length is wrong, and so is the data's place.
            return shape, fortran, dtype, start.tell()
    raise ValueError(f"{path} has a damaged or truncated .npy header. Save it again.")


def images(path: Path, notes: list[str]) -> Images:
    shape, fortran, dtype, offset = _header(path)
    notes += surplus(path, path.stat().st_size, offset + math.prod(shape) * dtype.itemsize)
    if fortran:
        return contiguous(path, checked_shape(path, shape)[::-1], dtype, offset, (2, 1, 0))
    return contiguous(path, shape, dtype, offset)


def shape(path: Path) -> tuple[int, ...]:
    return _header(path)[0]


def vector(path: Path) -> NDArray[np.float64]:
    shape, _, dtype, offset = _header(path)
    if sum(size != 1 for size in shape) != 1 or not 0 < math.prod(shape) <= MOST_PER_AXIS:
        raise ValueError(f"{path} has shape {shape}, but must be a list of up to 2^20 numbers.")
    return contiguous(path, (1, math.prod(shape)), dtype, offset).read().ravel().astype(np.float64)
