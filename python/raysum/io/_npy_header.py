"""The header of a .npy file, which may hold images or angles."""

import contextlib
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _inputs


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype[Any]
    data_offset: int


def read(path: Path) -> Header:
    _inputs.add(path)
    with path.open("rb") as file:
        start = io.BytesIO(file.read(2**16))  # NumPy would allocate whatever length the header claims.
    # NumPy passes on what Python's parser raises, which is of many kinds.
    with contextlib.suppress(Exception):
        major, _ = np.lib.format.read_magic(start)
        parse = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = parse(start)
        # Otherwise the header's length is wrong, and so is the offset of the data.
        if start.getvalue()[: start.tell()].endswith(b"\n"):
            return Header(shape, fortran, dtype, start.tell())
    raise ValueError(f"{path} has a damaged or truncated .npy header. Save it again.")
