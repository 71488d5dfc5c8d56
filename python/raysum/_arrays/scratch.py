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
from numpy.typing import NDArray

from . import positioned


def file(size: int, folder: str | Path | None) -> BinaryIO:
    """Of `size` bytes, for plain writes. Without a folder, it lies in the temporary one."""
    with contextlib.ExitStack() as stack:
        made = stack.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))
        positioned.claim(made.fileno(), size)
        stack.pop_all()
        return made


def array(shape: Sequence[int], folder: str | Path | None) -> NDArray[np.float32]:
    """The mapping of such a file."""
    size = 4 * math.prod(shape)
    with file(size, folder) as made:
        # Also where `claim` cannot take the blocks: else a full disk would end the process at some write.
        os.posix_fallocate(made.fileno(), 0, size)
        return np.ndarray(tuple(shape), np.float32, mmap.mmap(made.fileno(), size))
