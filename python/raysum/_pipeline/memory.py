"""How much host memory a run takes, and where a larger array goes."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .. import _core
from .._arrays import scratch
from .conveyor import Array


def budget(memory_limit: int | None, neighbours: int) -> int:
    """The bytes for this process's buffers: at most its share of a third of the memory."""
    total = _core.host_memory_bytes()
    return min(total // (3 * neighbours), memory_limit or total)


@contextlib.contextmanager
def _blaming(folder: Path, size: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"A work array of {size / 1e9:.3g} GB cannot be kept in {str(folder)!r}: {error.strerror}. "
            "Name another folder with scratch=."
        ) from None


def scratch_file(size: int, folder: Path) -> BinaryIO:
    with _blaming(folder, size):
        return scratch.file(size, folder)


def allocate(shape: Sequence[int], most_bytes: int, folder: Path) -> Array:
    """In memory if it takes at most `most_bytes`, and else in a file."""
    size = 4 * math.prod(shape)
    if size <= most_bytes:
        return np.empty(shape, np.float32)
    with _blaming(folder, size):
        return scratch.array(shape, folder)
