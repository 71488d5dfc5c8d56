"""How much host memory a run takes, and where a larger array goes."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .. import _core
from .._arrays import Floats, scratch
from .._errors import option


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


def allocate(shape: Sequence[int], most_bytes: int, folder: Path) -> Floats:
    """An array in memory if it takes at most `most_bytes`, and else one that maps a scratch file in `folder`."""
    size = 4 * math.prod(shape)
    if size <= most_bytes:
        return np.empty(shape, np.float32)
    with _explaining_os_errors(folder, size):
        return scratch.array(shape, folder)
