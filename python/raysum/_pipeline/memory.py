"""How much host memory a run takes, and where a larger array goes."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .. import _core
from .._arrays import Floats, scratch
from .._arrays.device_array import DeviceArray
from .._errors import option

#: A band or a slab, on the host or on a GPU.
Buffer = Floats | DeviceArray


def budget(memory_limit: int | None, ranks_on_machine: int) -> int:
    """The bytes for this process's buffers: at most its share of a third of the memory."""
    total = _core.host_memory_bytes()
    return min(total // (3 * ranks_on_machine), memory_limit or total)


@contextlib.contextmanager
def _explaining_os_errors(folder: Path, size: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"A work array of {size / 1e9:.3g} GB cannot be kept in {str(folder)!r}: {error.strerror}. "
            f"Name another folder with {option('scratch')}."
        ) from None


def scratch_file(size: int, folder: Path) -> BinaryIO:
    """A file of `size` bytes that has no name, so that it cannot outlast the process."""
    with _explaining_os_errors(folder, size):
        return scratch.file(size, folder)


def empty(shape: Sequence[int], device: str | None) -> Buffer:
    """Float32 on this GPU, or with None on the host."""
    return np.empty(shape, np.float32) if device is None else DeviceArray(shape, device)


def allocate(shape: Sequence[int], most_bytes: int, folder: Path, device: str | None = None) -> Any:
    """Like `empty`. But on the host, an array of more than `most_bytes` maps a scratch file in `folder`."""
    size = 4 * math.prod(shape)
    if device is not None or size <= most_bytes:
        return empty(shape, device)
    with _explaining_os_errors(folder, size):
        return scratch.array(shape, folder)
