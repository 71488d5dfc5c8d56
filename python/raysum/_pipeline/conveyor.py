"""Reading, computing and writing at the same time, through a few buffers."""

import collections
import contextlib
import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .job import Job

Array = NDArray[np.float32]
Tasks = list[Future[Any]]

#: The buffers of each kind. Besides the one in use, one input is being filled and two outputs are being written.
INPUTS, OUTPUTS = 2, 3
#: What a task reads, and what it writes. Less would make the threads queue for the interpreter's lock.
_READ_BYTES, _WRITE_BYTES = 4 << 20, 16 << 20


@dataclass(frozen=True)
class Piece:
    """Some layers of the output, and the detector rows that they need."""

    layers: range
    rows: range


Load = Callable[[Piece], tuple[Array, Tasks]]


@contextlib.contextmanager
def pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """On leaving, no task runs any more, so the files may be closed."""
    executor = ThreadPoolExecutor(threads, "raysum")
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def parts(whole: range, length: int) -> list[range]:
    return [whole[start : start + length] for start in range(0, len(whole), length)]


def tasks_of(count: int, layer_bytes: int, task_bytes: int = _READ_BYTES) -> list[slice]:
    """Cuts `count` layers into runs of about `task_bytes`."""
    return [as_slice(part) for part in parts(range(count), max(task_bytes // max(layer_bytes, 1), 1))]


def as_slice(part: range) -> slice:
    return slice(part.start, part.stop, part.step)


def finish(tasks: Tasks) -> None:
    for task in tasks:
        task.result()


class Buffers:
    """Arrays that take turns, since fresh pages cost more than what is done with them."""

    def __init__(self, count: int) -> None:
        self._flat = collections.deque(np.empty(0, np.float32) for _ in range(count))

    def take(self, shape: Sequence[int], most: int = 0) -> Array:
        """The one that was taken longest ago. It has room for `most` elements, so that it need not grow later."""
        flat, size = self._flat.popleft(), math.prod(shape)
        if flat.size < size:
            flat = np.empty(max(size, most), np.float32)
        self._flat.append(flat)
        return flat[:size].reshape(shape)


def _touch(array: Array) -> None:
    array.reshape(-1)[:: mmap.PAGESIZE // array.itemsize] = 0


def convey(
    pieces: Sequence[Piece],
    layer_shape: Sequence[int],
    job: "Job",
    *,
    load: Load,
    compute: Callable[[Piece, Array, Array], object],
    store: Callable[[int, Array], None],
) -> None:
    """Computes on the calling thread, which is the one that Ctrl-C reaches.

    Args:
        pieces: In the order of the work, the largest first.
        layer_shape: Of one layer of the output.
        job: Is told of the time and the progress.
        load: Starts to read a piece. Returns its input, and the tasks that fill it.
        compute: Gets a piece, its input and its output.
        store: Gets the index of a layer, and the layers from there on. Several threads call it at once.
    """
    if not pieces:
        return
    watch, layer_bytes = job.watch, 4 * math.prod(layer_shape)
    count = min(OUTPUTS, len(pieces))
    buffers = Buffers(count)
    with pool(job.writers) as writers:
        loading = collections.deque(load(piece) for piece in pieces[:INPUTS])
        # The writers are idle at first, so they take the page faults.
        fresh = [buffers.take((len(pieces[0].layers), *layer_shape)) for _ in range(count)]
        storing = collections.deque(
            [writers.submit(_touch, each[run]) for run in tasks_of(len(each), layer_bytes)] for each in fresh
        )
        job.wait_for_device()
        for index, piece in enumerate(pieces):
            data, tasks = loading.popleft()
            with watch.timing("waiting for reading"):
                finish(tasks)
            with watch.timing("waiting for writing"):
                finish(storing.popleft())
            result = buffers.take((len(piece.layers), *layer_shape))
            with watch.timing("computing"):
                compute(piece, data, result)
            runs = tasks_of(len(result), layer_bytes, _WRITE_BYTES)
            storing.append([writers.submit(store, piece.layers[run.start], result[run]) for run in runs])
            if index + INPUTS < len(pieces):
                loading.append(load(pieces[index + INPUTS]))
            watch.advance(len(result))
        with watch.timing("waiting for writing"):
            for tasks in storing:
                finish(tasks)
