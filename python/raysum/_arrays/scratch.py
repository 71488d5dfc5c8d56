"""Work arrays that are too large for the host's memory. Their files have no name, so none is left behind."""

import contextlib
import math
import mmap
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .. import _core
from .._errors import option
from . import Array, Floats, positioned

#: A larger float32 copy lies in a file.
_MOST_BYTES_IN_MEMORY = _core.host_memory_bytes() // 4


def file(size: int, folder: str | Path | None) -> BinaryIO:
    """An open scratch file of `size` bytes, in `folder` or else in the temporary folder."""
    with contextlib.ExitStack() as stack:
        made = stack.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))
        positioned.claim(made.fileno(), size)
        stack.pop_all()
        return made


def array(shape: Sequence[int], folder: str | Path | None) -> Floats:
    """A float32 array that is mapped from a scratch file."""
    size = 4 * math.prod(shape)
    with file(size, folder) as made:
        # A write to a mapping on a full disk kills the process. So the blocks are allocated even where that is slow.
        os.posix_fallocate(made.fileno(), 0, size)
        return np.ndarray(tuple(shape), np.float32, mmap.mmap(made.fileno(), size))


def as_float32(name: str, values: Array, folder: str | None) -> Floats:
    """An aligned float32 copy. A large one lies in a scratch file in `folder`, or else in the temporary folder."""
    distinct = values[(..., *(slice(None if stride else 1) for stride in values.strides))]
    if distinct.size < values.size:  # Axes that are broadcast stay so, and take no memory.
        return np.broadcast_to(as_float32(name, distinct, folder), values.shape)
    size = 4 * values.size
    if size <= _MOST_BYTES_IN_MEMORY:
        return values.astype(np.float32)
    try:
        copy = array(values.shape, folder)
    except OSError as error:
        remedy = f"pass another {option('scratch')}" if folder else "set TMPDIR"
        raise MemoryError(
            f"{name} holds {values.dtype}, and its float32 copy of {size} bytes fits neither the memory nor "
            f"{folder or tempfile.gettempdir()!r} ({error.strerror}). Store it as float32, or {remedy}."
        ) from None
    np.copyto(copy, values, casting="unsafe")
    return copy
