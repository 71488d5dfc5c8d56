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
    """An open scratch file of `size` bytes, in `folder` or else in the temporary folder."""
    with contextlib.ExitStack() as stack:
        made = stack.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))
        positioned.claim(made.fileno(), size)
        stack.pop_all()
        return made


def array(shape: Sequence[int], folder: str | Path | None) -> NDArray[np.float32]:
    """A float32 array that is mapped from a scratch file."""
    size = 4 * math.prod(shape)
    with file(size, folder) as made:
        # A write to a mapping on a full disk kills the process. So the blocks are allocated even where that is slow.
        os.posix_fallocate(made.fileno(), 0, size)
        return np.ndarray(tuple(shape), np.float32, mmap.mmap(made.fileno(), size))
