"""Reading the next band and writing the last pieces while one is computed, through a few buffers."""

import collections
import math
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import memory
from .file_run import FileRun
from .memory import Buffer
from .tasks import task_slices, thread_pool, wait_for

#: Besides the buffers in use, one input is being filled and two outputs are being written.
INPUT_BUFFERS, OUTPUT_BUFFERS = 2, 3
#: The bytes that one task writes.
_WRITE_BYTES = 16 << 20


@dataclass(frozen=True)
class Piece:
    """A part of the work: some layers of the output (slices or views), and the detector rows that they need."""

    layers: range
    rows: range


@dataclass(frozen=True)
class Band:
    """Pieces whose rows are read together."""

    pieces: Sequence[Piece]

    @property
    def rows(self) -> range:
        return range(min(piece.rows.start for piece in self.pieces), max(piece.rows.stop for piece in self.pieces))


#: Starts to read a band. It returns a function that waits for that, and then gives the input of each of its pieces.
Load = Callable[[Band], Callable[[], list[Buffer]]]
#: Takes the index of a layer, and the layers from there on. Several threads call it at once.
WriteSlices = Callable[[int, Any], None]


class BufferRing:
    """Arrays that are used in turn, since the page faults of a fresh array cost more than the work on it."""

    def __init__(self, count: int, device: str | None) -> None:
        """They lie on this GPU, or with None on the host."""
        self._buffers: collections.deque[Buffer | None] = collections.deque([None] * count)
        self._device = device

    def take(self, shape: Sequence[int], capacity: int = 0) -> Buffer:
        """The buffer that was taken longest ago. If it must grow, it gets room for at least `capacity` elements."""
        buffer, size = self._buffers.popleft(), math.prod(shape)
        if buffer is None or buffer.size < size:
            buffer = memory.empty([max(size, capacity)], self._device)
        self._buffers.append(buffer)
        return buffer[:size].reshape(shape)


def _touch_pages(array: Buffer) -> None:
    if isinstance(array, np.ndarray):
        array.reshape(-1)[:: mmap.PAGESIZE // array.itemsize] = 0


def process_bands(
    bands: Sequence[Band],
    layer_shape: Sequence[int],
    run: FileRun,
    *,
    load: Load,
    compute: Callable[[Piece, Buffer, Buffer], object],
    store: WriteSlices,
    device: str | None = None,
) -> None:
    """Loads each band, and computes and stores its pieces. It computes on the calling thread, which Ctrl-C reaches.

    Args:
        bands: In the order of the work. No piece is larger than the first.
        layer_shape: The shape of one layer of the output.
        run: Gives the number of writing threads, and is told of the time and the progress.
        load: Is called up to `INPUT_BUFFERS` bands ahead.
        compute: Takes a piece, its input and the array for its output.
        store: Gets each output in several parts.
        device: The GPU that holds the outputs, or None for the host.
    """
    pieces = [piece for band in bands for piece in band.pieces]
    if not pieces:
        return
    log, layer_bytes = run.log, 4 * math.prod(layer_shape)
    count = min(OUTPUT_BUFFERS, len(pieces))
    buffers = BufferRing(count, device)
    with thread_pool(run.writers) as writers:
        loading = collections.deque(load(band) for band in bands[:INPUT_BUFFERS])
        # The writers are idle at first, so they take the page faults.
        fresh = [buffers.take((len(pieces[0].layers), *layer_shape)) for _ in range(count)]
        storing = collections.deque(
            [writers.submit(_touch_pages, each[part]) for part in task_slices(len(each), layer_bytes)] for each in fresh
        )

        def process(band: Band) -> None:
            with log.timing("waiting for reading"):
                inputs = loading.popleft()()
            for piece, data in zip(band.pieces, inputs, strict=True):
                with log.timing("waiting for writing"):
                    wait_for(storing.popleft())
                result = buffers.take((len(piece.layers), *layer_shape))
                with log.timing("computing"):
                    compute(piece, data, result)
                parts = task_slices(len(piece.layers), layer_bytes, _WRITE_BYTES)
                storing.append([writers.submit(store, piece.layers[part.start], result[part]) for part in parts])
                log.advance(len(piece.layers))

        run.wait_for_device()
        for index, band in enumerate(bands):
            process(band)
            if index + INPUT_BUFFERS < len(bands):
                loading.append(load(bands[index + INPUT_BUFFERS]))
        with log.timing("waiting for writing"):
            for tasks in storing:
                wait_for(tasks)
