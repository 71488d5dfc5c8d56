"""One .npy file, of which each rank writes its part."""

import io
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._link import Link

_PIECE_ELEMENTS = 1 << 24


def _header(shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return header.getvalue()


def _write_part(
    file: io.BufferedIOBase, start: int, part: NDArray[Any], shape: tuple[int, ...], first: list[int]
) -> None:
    """With plain writes: mappings of one file on several machines would overwrite each other's ends of a page."""
    axis = max((axis for axis, length in enumerate(shape) if part.shape[axis] != length), default=0)
    step = max(_PIECE_ELEMENTS // math.prod(shape[axis + 1 :]), 1)
    for outer in np.ndindex(part.shape[:axis]):
        corner = np.add(first, [*outer, *[0] * (len(shape) - axis)])
        file.seek(start + 4 * int(np.ravel_multi_index(tuple(corner), shape)))
        for begin in range(0, part.shape[axis], step):
            file.write(np.ascontiguousarray(part[outer][begin : begin + step], "<f4").data)


def save(link: Link, path: Path, part: NDArray[Any], shape: tuple[int, ...], first: list[int]) -> None:
    """`part` starts at index `first` of an array of `shape`. The header comes last, and the name after that."""
    header, draft = _header(shape), path.with_name(f"{path.name}.partial")
    if link.rank == 0:
        draft.write_bytes(b"")
    link.share(b"\0")
    with draft.open("r+b") as file:
        if part.size:
            _write_part(file, len(header), part, shape, first)
        file.flush()
        os.fsync(file.fileno())
    link.share(b"\0")
    if link.rank == 0:
        with draft.open("r+b") as file:
            file.write(header)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    link.share(b"\0")
