"""One .npy file, of which each rank writes its part."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import positioned
from .ranks import Ranks

_PIECE_ELEMENTS = 1 << 24


def _write_part(file: int, start: int, part: NDArray[Any], shape: tuple[int, ...], first: list[int]) -> None:
    """Writes `part` at index `first` of the C-ordered array of `shape` that begins at byte `start` of the file."""
    # From the last axis along which the part is cut, its elements follow each other in the file.
    axis = max((axis for axis, length in enumerate(shape) if part.shape[axis] != length), default=0)
    stride = math.prod(shape[axis + 1 :])
    step = max(_PIECE_ELEMENTS // stride, 1)
    for outer in np.ndindex(part.shape[:axis]):
        corner = int(np.ravel_multi_index(tuple(np.add(first, [*outer, *[0] * (len(shape) - axis)])), shape))
        for begin in range(0, part.shape[axis], step):
            piece = np.ascontiguousarray(part[outer][begin : begin + step], "<f4")
            positioned.write_at(file, start + 4 * (corner + begin * stride), piece.data)


def save(ranks: Ranks, path: Path, part: NDArray[Any], shape: tuple[int, ...], first: list[int], force: bool) -> bool:
    """Writes an array of `shape`, in which this rank's `part` starts at index `first`. Collective.

    The header is written last, so that NumPy cannot load an unfinished file, and then the file gets its name.
    Returns False on every rank, and leaves no file, if the name is taken at the start or at the end, unless `force`.
    """

    def is_free() -> bool:
        return any(ranks.gather(ranks.rank == 0 and (force or not os.path.lexists(path))))

    if not is_free():
        return False
    header, draft = positioned.npy_header(shape), path.with_name(f"{path.name}.partial")
    if ranks.rank == 0:
        draft.write_bytes(b"")
    ranks.barrier()
    with draft.open("r+b", buffering=0) as file:
        if part.size:
            _write_part(file.fileno(), len(header), part, shape, first)
        os.fsync(file.fileno())
    if not is_free():
        if ranks.rank == 0:
            draft.unlink()
        return False
    if ranks.rank == 0:
        with draft.open("r+b", buffering=0) as file:
            positioned.write_at(file.fileno(), 0, header)
            os.fsync(file.fileno())
        draft.replace(path)
    ranks.barrier()
    return True
