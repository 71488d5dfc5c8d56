"""How much host memory a run takes, and where a larger array goes."""

import contextlib
import math
import mmap
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .. import _positioned
from .conveyor import Array

#: The limit of a container, in control groups of version 2 and 1.
_LIMIT_FILES = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def budget(memory_limit: int | None, neighbours: int) -> int:
    """The bytes for this process's buffers: at most its share of a third of the memory."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for file in _LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path(file).read_text()))
    return min(total // (3 * neighbours), memory_limit or total)


def scratch_file(size: int, folder: Path) -> BinaryIO:
    """It has no name, and its space is claimed: else a full disk would end the process at a write to its mapping."""
    try:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))
            _positioned.claim(file.fileno(), size)
            stack.pop_all()
            return file
    except OSError as error:
        raise OSError(
            f"A work array of {size / 1e9:.3g} GB cannot be kept in {str(folder)!r}: {error.strerror}. "
            "Name another folder with scratch=."
        ) from None


def allocate(shape: Sequence[int], most_bytes: int, folder: Path) -> Array:
    """In memory if it takes at most `most_bytes`, and else in a file."""
    size = 4 * math.prod(shape)
    if size <= most_bytes:
        return np.empty(shape, np.float32)
    with scratch_file(size, folder) as file:
        return np.ndarray(tuple(shape), np.float32, mmap.mmap(file.fileno(), size))
