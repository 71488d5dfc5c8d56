"""Starting the device while the files are being opened."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from .._geometry.beams import parallel_beam
from .._geometry.grid import Grid
from .._operator.projector import Projector
from .._reconstruct.fbp import fbp

#: More threads for files gain nothing, as they share the interpreter's lock.
_MOST_READERS, _MOST_WRITERS = 12, 6


def start(options: dict[str, Any]) -> Future[None]:
    """Makes a first small call on another thread: on a GPU, that takes up to a second."""

    def first_call() -> None:
        scan = parallel_beam(np.arange(8) * np.pi / 8, (2, 8))
        fbp(Projector(Grid((2, 8, 8)), scan, device=options["device"], threads=1), np.zeros(scan.shape, np.float32))

    thread = ThreadPoolExecutor(1, "raysum")
    try:
        return thread.submit(first_call)
    finally:
        thread.shutdown(wait=False)


def file_threads(options: dict[str, Any]) -> tuple[int, int]:
    """For reading and for writing. They also wait for the disk, so there are two even for one core."""
    cores = max(options["threads"] or len(os.sched_getaffinity(0)), 2)
    return min(cores, _MOST_READERS), min(cores, _MOST_WRITERS)
