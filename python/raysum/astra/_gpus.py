"""Which GPUs the algorithms run on."""

import functools
import os
import threading
from dataclasses import dataclass

import raysum as rs

from ._config import integer
from ._registry import listed

#: No particular GPU.
CURRENT = -1


@dataclass(frozen=True)
class GpuChoice:
    """Without indices, Raysum chooses the device. The limit is in bytes, for each GPU."""

    indices: tuple[int, ...] = ()
    memory_limit: int | None = None


# As with CUDA's current device, a thread keeps its own choice. Threads without one follow the latest.
_per_thread = threading.local()
_latest = GpuChoice()


def choose(name: str, indices: object, memory: float = 0) -> None:
    global _latest
    checked = [integer(name, index, CURRENT) for index in listed(indices)]
    particular = tuple(index for index in checked if index != CURRENT)
    _per_thread.choice = _latest = GpuChoice(particular, integer("memory", memory, 0) or None)


def chosen(index: int = CURRENT) -> GpuChoice:
    """This thread's choice, unless an algorithm or a projector has its own `index`. Without a GPU it is ignored."""
    choice: GpuChoice = getattr(_per_thread, "choice", _latest)
    if choice == GpuChoice() and index == CURRENT:
        return choice
    if not _has_gpu():
        return GpuChoice()
    return choice if index == CURRENT else GpuChoice((index,), choice.memory_limit)


@functools.cache
def _has_gpu() -> bool:
    return bool(rs.gpus())


if _variable := os.environ.get("ASTRA_GPU_INDEX"):
    choose("ASTRA_GPU_INDEX", _variable.split(","))
