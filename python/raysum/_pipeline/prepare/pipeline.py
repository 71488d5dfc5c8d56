"""Runs a list of steps over a scan of any size, band by band, on several threads.

A band is some detector rows of all views. The list is cut into passes: neighbouring steps that need whole sinograms
make one pass, whose tasks each take a few rows of the band. Any other neighbouring steps make a pass whose tasks each
take a few views. The first pass reads the file, so it is always of the second kind, even if it has no step.

A band may be a `DeviceArray`. Then the first pass sends its views to the GPU as soon as only steps of the core are
left, and each later pass is a single task.

A task waits only for tasks that were submitted before it, so the threads cannot all be waiting.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..._arrays import Array, Floats, Indices, positioned
from ..._arrays.device_array import DeviceArray
from ...io import Images
from ...io._images import read_into
from .. import memory
from ..gpu import Gpu
from ..memory import Buffer
from ..tasks import Tasks, as_slice, split, task_slices, wait_for
from .step import Apply, Detector, Needs, Step


@dataclass(frozen=True)
class _Pass:
    """Steps that one task applies in turn. `detectors` holds the size of the images before each, and after the last."""

    steps: list[Step]
    detectors: list[Detector]

    def needs(self, what: Needs) -> bool:
        return any(step.needs is what for step in self.steps)

    def input_rows(self, rows: range) -> range:
        return self._rows_between_steps(rows)[0]

    def has_halo(self) -> bool:
        """Whether a row of its result takes more than one row."""
        middle = self.detectors[-1][0] // 2
        return len(self.input_rows(range(middle, middle + 1))) > 1

    def works_in_place(self, rows: range) -> bool:
        """Whether each task reads only the part of the band that it writes."""
        if self.detectors[0][1] != self.detectors[-1][1]:
            return False
        parts = split(rows, 1) if self.needs(Needs.SINOGRAMS) else [rows]
        return all(self.input_rows(part) == part for part in parts)

    def for_rows(self, rows: range) -> Apply:
        """All the steps as one function, whose result has these rows."""
        between = self._rows_between_steps(rows)
        functions = [step.for_rows(*pair) for step, pair in zip(self.steps, itertools.pairwise(between), strict=True)]
        shapes = [(len(each), cols) for each, (_, cols) in zip(between, self.detectors, strict=True)]
        on_host = max((index + 1 for index, step in enumerate(self.steps) if not step.is_in_core), default=0)

        def apply(values: Any, views: range, out: Any) -> Any:
            device, is_free = out.device if isinstance(out, DeviceArray) else None, True
            for index, (function, shape) in enumerate(zip(functions, shapes[1:], strict=True)):
                spare = None
                if device is None or index >= on_host:
                    if is_free and shape == shapes[-1]:
                        spare, is_free = out, False  # The values may now lie in it.
                    elif device is not None and not isinstance(values, DeviceArray):
                        spare = DeviceArray((len(views), *shape), device)
                values = function(values, views, spare)
            return values

        return apply

    def _rows_between_steps(self, rows: range) -> list[range]:
        """The rows that each step takes, followed by `rows`, which the last one gives."""
        between = [rows]
        for step, (height, _) in zip(self.steps[::-1], self.detectors[-2::-1], strict=True):
            between.insert(0, range(height) if step.needs is Needs.IMAGES else step.input_rows(between[0], height))
        return between


def _passes_of(steps: Sequence[Step], detector: Detector) -> list[_Pass]:
    passes = [_Pass([], [detector])]
    for step in steps:
        if (step.needs is Needs.SINOGRAMS) != passes[-1].needs(Needs.SINOGRAMS):
            passes.append(_Pass([], [detector]))
        detector = step.output_detector(detector)
        passes[-1].steps.append(step)
        passes[-1].detectors.append(detector)
    return passes


class Pipeline:
    """Stored images, seen through steps. Its methods count rows as the last step gives them.

    Attributes:
        shape: (views, rows, cols) after the last step.
    """

    def __init__(
        self, images: Images, steps: Sequence[Step], threads: ThreadPoolExecutor, scratch: Path, gpu: Gpu | None = None
    ) -> None:
        """`scratch` is the folder for work arrays that do not fit the memory. `gpu` is for the bands that lie on it."""
        self._images, self._threads, self._scratch, self._gpu = images, threads, scratch, gpu
        self._passes = _passes_of(steps, images.shape[1:])
        self.shape = len(images), *self._passes[-1].detectors[-1]

    @property
    def takes_device_arrays(self) -> bool:
        return all(step.is_in_core for each in self._passes[1:] for step in each.steps)

    def decoded_rows(self, rows: range) -> range:
        """The rows of each stored image that must be decoded to make `rows`."""
        return range(self._images.shape[1]) if self._images.whole_frames else self._rows_between_passes(rows)[0]

    @property
    def halo(self) -> int:
        """How many rows beyond its own the steps take for a band, unless they need whole images."""
        rows = range(self.shape[1] // 2, self.shape[1] // 2 + 1)
        for each in reversed(self._passes):
            for step, (height, _) in zip(each.steps[::-1], each.detectors[-2::-1], strict=True):
                rows = step.input_rows(rows, height)
        return max(len(rows) * self.shape[1] // self._images.shape[1] - 1, 0)

    def bytes_between_passes(self, rows: range) -> int:
        """The memory that `start` takes beside its `out`."""
        return sum(4 * math.prod(shape) for shape in self._shapes_between_passes(rows) if shape)

    def _shapes_between_passes(self, rows: range) -> list[tuple[int, int, int] | None]:
        """That of the input of each pass but the first, or None where the pass works in place."""
        between = itertools.pairwise(self._rows_between_passes(rows)[1:])
        return [
            None if each.works_in_place(wanted) else (self.shape[0], len(given), each.detectors[0][1])
            for each, (given, wanted) in zip(self._passes[1:], between, strict=True)
        ]

    def start(self, rows: range, out: "Buffer | _ScratchCopy", *, room: int) -> Tasks:
        """Starts to fill `out` with the band of these rows. Each task returns how many views it has read from the file.

        The arrays between the passes lie where `out` does. On the host they take at most `room` bytes of memory, and
        larger ones go to files.
        """
        views, between = range(self.shape[0]), self._rows_between_passes(rows)
        device, shapes = out.device if isinstance(out, DeviceArray) else None, self._shapes_between_passes(rows)
        if isinstance(out, _ScratchCopy) and shapes:  # No pass can read it.
            shapes[-1] = len(views), len(between[-2]), self._passes[-1].detectors[0][1]
        share = room // max(sum(map(bool, shapes)), 1)
        # Pass k takes the rows between[k] from outputs[k - 1], and writes the rows between[k + 1] to outputs[k].
        outputs: list[Any] = [out]
        for shape in reversed(shapes):
            outputs.insert(0, outputs[0] if shape is None else memory.allocate(shape, share, self._scratch, device))
        tasks = self._start_reading(views, between[1], outputs[0])
        for index, each in enumerate(self._passes[1:], 1):
            start = self._start_by_rows if each.needs(Needs.SINOGRAMS) and device is None else self._start_by_views
            after = self._threads.submit(wait_for, tasks)
            tasks = tasks + start(each, between[index + 1], outputs[index - 1], outputs[index], after)
        return tasks

    def read(self, views: range, rows: range) -> Floats:
        """Some rows of some views, for a pipeline in which no step needs sinograms. Both ranges may have a step."""
        assert len(self._passes) == 1
        out = np.empty((len(views), len(rows), self.shape[2]), np.float32)
        if rows.step == 1 or len(self.decoded_rows(rows[:1])) == self._images.shape[1]:
            wait_for(self._start_reading(views, rows, out))
        else:  # Row by row, so that the rows in between are not read.
            starts = (self._start_reading(views, range(row, row + 1), out[:, k : k + 1]) for k, row in enumerate(rows))
            wait_for([task for tasks in starts for task in tasks])
        return out

    @contextlib.contextmanager
    def through_a_copy(self, rows: range, *, room: int) -> Iterator[tuple[Tasks, "Pipeline"]]:
        """For bands that would decode the same rows too often. It runs the passes that cause that once, into a file.

        Gives the tasks that write the file, as `start` does, and a pipeline that reads it and runs the other passes.
        Once the tasks are done, that one gives any band within `rows`. The threads are shut down after the block.
        """
        by_views = (index for index, each in enumerate(self._passes) if not each.needs(Needs.SINOGRAMS))
        count = 1 + max(index for index in by_views if index == 0 or self._passes[index].has_halo())
        steps = [step for each in self._passes for step in each.steps]
        cut, copied = sum(len(each.steps) for each in self._passes[:count]), self._rows_between_passes(rows)[count]
        before = Pipeline(self._images, steps[:cut], self._threads, self._scratch)
        views, _, cols = before.shape
        with memory.scratch_file(4 * views * len(copied) * cols, self._scratch) as file:
            copy = _ScratchCopy(file, before.shape, copied)
            try:
                yield before.start(copied, copy, room=room), Pipeline(copy, steps[cut:], self._threads, self._scratch)
            finally:
                self._threads.shutdown(cancel_futures=True)  # No task may use the file after it is closed.

    def _rows_between_passes(self, rows: range) -> list[range]:
        """The rows that each pass takes, followed by `rows`, which the last one gives."""
        between = [rows]
        for each in reversed(self._passes):
            between.insert(0, each.input_rows(between[0]))
        return between

    def _start_reading(self, views: range, rows: range, out: "Buffer | _ScratchCopy") -> Tasks:
        """Starts the first pass, whose tasks read some views each."""
        images, first = self._images, self._passes[0]
        stored, only_copies = first.input_rows(rows), not first.steps and images.dtype == np.float32
        apply = self._threads.submit(first.for_rows, rows)

        def task(part: slice) -> int:
            spare: Any = None if isinstance(out, _ScratchCopy) else out[part]
            is_direct = only_copies and isinstance(spare, np.ndarray) and spare.flags.c_contiguous
            values = images.read(as_slice(views[part]), as_slice(stored), out=spare if is_direct else None)
            if (result := apply.result()(values, views[part], spare)) is not spare:
                out[part] = result
            return len(values)

        view_bytes = 4 * (stored[-1] + 1 - stored[0]) * images.shape[2]
        size = [self._gpu.task_bytes] if self._gpu is not None and isinstance(out, DeviceArray) else []
        return [self._threads.submit(task, part) for part in task_slices(len(views), view_bytes, *size)]

    def _start_by_views(
        self, each: _Pass, rows: range, band: Buffer, out: "Buffer | _ScratchCopy", after: Future[None]
    ) -> Tasks:
        """Starts a later pass, which makes `rows` from `band` once `after` tells that this is filled.

        On a GPU one task takes all views, so that the pass may also need sinograms.
        """
        views, apply = range(len(band)), self._threads.submit(each.for_rows, rows)

        def task(part: slice) -> int:
            after.result()
            values = band[part]
            spare = None if out is band or isinstance(out, _ScratchCopy) else out[part]
            result = apply.result()(values, views[part], spare)
            if result is not (values if out is band else spare):
                out[part] = result
            return 0

        parts = [slice(None)] if isinstance(band, DeviceArray) else task_slices(len(views), band[0].nbytes)
        return [self._threads.submit(task, part) for part in parts]

    def _start_by_rows(self, each: _Pass, rows: range, band: Floats, out: Floats, after: Future[None]) -> Tasks:
        """Like `_start_by_views`, for a pass that needs sinograms."""
        first_row = each.input_rows(rows).start

        def task(part: slice) -> int:
            after.result()
            needed = each.input_rows(rows[part])
            values = band[:, needed.start - first_row : needed.stop - first_row]
            # A step may change its input, which other tasks read too unless the pass works in place.
            out[:, part] = each.for_rows(rows[part])(values if band is out else values.copy(), range(len(band)), None)
            return 0

        return [self._threads.submit(task, part) for part in task_slices(len(rows), band[:, 0].nbytes)]


class _ScratchCopy(Images):
    """Float32 images of which only `rows` are kept, view after view, in a file.

    It is read and written with plain calls, since a mapping of the file would count as memory of the process.
    """

    def __init__(self, file: BinaryIO, shape: tuple[int, int, int], rows: range) -> None:
        super().__init__("A prepared copy", shape, np.dtype(np.float32))
        self._file, self._rows = file, rows

    def __setitem__(self, views: slice, values: Array) -> None:
        position = self._position(views.start, self._rows.start)
        positioned.write_at(self._file.fileno(), position, np.ascontiguousarray(values, np.float32).data)

    def _fill(self, indices: Indices, first_row: int, out: Array) -> None:
        for view, image in zip(indices.tolist(), out, strict=True):
            read_into(self._file, image.data.cast("B"), self._position(view, first_row))

    def _position(self, view: int, row: int) -> int:
        return 4 * self.shape[2] * (view * len(self._rows) + row - self._rows.start)
