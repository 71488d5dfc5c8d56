"""NumPy's .npy files."""

import tokenize
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._images import MOST_PER_AXIS, Images, checked_shape, contiguous


def _header(path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    with path.open("rb") as file:
        try:
            major, _ = np.lib.format.read_magic(file)
            read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            return (*read(file), file.tell())
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
            raise ValueError(f"{path} has a damaged or truncated .npy header. Save it again.") from None


def images(path: Path) -> Images:
    shape, fortran, dtype, offset = _header(path)
    if fortran:
        return contiguous(path, checked_shape(path, shape)[::-1], dtype, offset, (2, 1, 0))
    return contiguous(path, shape, dtype, offset)


def is_vector(path: Path) -> bool:
    return len(_header(path)[0]) == 1


def vector(path: Path) -> NDArray[np.float64]:
    shape, _, dtype, offset = _header(path)
    if sum(size != 1 for size in shape) != 1 or max(shape) > MOST_PER_AXIS:
        raise ValueError(f"{path} has shape {shape}, but must be a list of up to 2^20 numbers.")
    return contiguous(path, (1, int(np.prod(shape))), dtype, offset).read().ravel().astype(np.float64)
