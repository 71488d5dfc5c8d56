"""How a run divides a GPU's memory between the preparing steps, its buffers and the projector."""

from dataclasses import dataclass
from typing import Any

from .._arrays import device_array
from .file_run import FileRun

#: The steps of all threads take at most this share of the memory, and those of one thread at most this many bytes.
_SHARE_OF_STEPS, _MOST_PER_THREAD = 1 / 3, 1 << 30
#: A step works on at least one image or sinogram, and holds up to about this many arrays of that size.
_ARRAYS_OF_A_STEP = 10
#: Of fewer bytes than these, the projector gets all, since it has a fixed need of its own.
_LEAST_BYTES = 1 << 30


@dataclass(frozen=True)
class Gpu:
    """The GPU that prepares the scan, which is the first if there are several.

    Attributes:
        name: "cuda:N".
        is_alone: Whether it makes all slices too.
        per_thread: The bytes for the steps of each reading thread.
        room: The bytes that are left for bands, slabs and the projector.
    """

    name: str
    is_alone: bool
    per_thread: int
    room: int

    @property
    def step_options(self) -> dict[str, Any]:
        """The keywords for a step. Half of a thread's bytes are left for the arrays between its steps."""
        return {"device": self.name, "memory_limit": self.per_thread // 2}

    @property
    def task_bytes(self) -> int:
        """Of the views that a reading thread sends at a time. Each call waits for the GPU, so they are many."""
        return min(self.per_thread // 8, 16 << 20)


def find_gpu(run: FileRun, shape: tuple[int, int, int]) -> Gpu | None:
    """For a scan of this shape. None if the run has no GPU, or too little of its memory for the steps."""
    run.wait_for_device()
    given, limit = run.projector_options["device"], run.projector_options["memory_limit"]
    devices = given if isinstance(given, list | tuple) else [given]
    if (name := _gpu_name(devices[0])) is None:
        return None
    spare, (views, rows, cols) = device_array.spare_bytes(name), shape
    total = spare if limit is None else min(int(limit), spare)
    per_thread = min(int(_SHARE_OF_STEPS * total) // run.readers, _MOST_PER_THREAD)
    if total < _LEAST_BYTES or per_thread < _ARRAYS_OF_A_STEP * 4 * max(views, rows) * cols:
        return None
    return Gpu(name, len(devices) == 1, per_thread, total - run.readers * per_thread)


def _gpu_name(device: Any) -> str | None:
    name = device_array.resolved(device)
    return None if name == "cpu" else name
