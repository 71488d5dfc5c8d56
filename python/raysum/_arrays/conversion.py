"""Float32 copies of host arrays, which may be larger than the memory."""

import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._errors import option
from . import scratch

#: A larger copy lies in a file.
_MOST_BYTES_IN_MEMORY = _core.host_memory_bytes() // 4


def as_float32(name: str, values: NDArray[Any], folder: str | None) -> NDArray[np.float32]:
    """An aligned float32 copy. A large one lies in a scratch file in `folder`, or else in the temporary folder."""
    distinct = values[(..., *(slice(None if stride else 1) for stride in values.strides))]
    if distinct.size < values.size:  # Axes that are broadcast stay so, and take no memory.
        return np.broadcast_to(as_float32(name, distinct, folder), values.shape)
    size = 4 * values.size
    if size <= _MOST_BYTES_IN_MEMORY:
        return values.astype(np.float32)
    try:
        copy = scratch.array(values.shape, folder)
    except OSError as error:
        remedy = f"pass another {option('scratch')}" if folder else "set TMPDIR"
        raise MemoryError(
            f"{name} holds {values.dtype}, and its float32 copy of {size} bytes fits neither the memory nor "
            f"{folder or tempfile.gettempdir()!r} ({error.strerror}). Store it as float32, or {remedy}."
        ) from None
    np.copyto(copy, values, casting="unsafe")
    return copy
