"""Which GPUs the algorithms run on."""

import functools
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass

import raysum as rs

from ._config import integer
from ._registry import listed

#: No particular GPU.
CURRENT = -1


@dataclass(frozen=True)
class Choice:
    indices: tuple[int, ...] = ()
    memory_limit: int | None = None


# As with CUDA's current device, a thread keeps its own choice. Threads without one follow the latest.
_own = threading.local()
_latest = Choice()


def choose(name: str, indices: object, memory: float = 0) -> None:
    global _latest
    checked: Iterable[int] = (integer(name, index, CURRENT) for index in listed(indices))
    _own.choice = _latest = Choice(tuple(i for i in checked if i != CURRENT), integer("memory", memory, 0) or None)


def chosen(index: int = CURRENT) -> Choice:
    """`index` is an algorithm's or a projector's own. Without any GPU, all indices stand for the CPU."""
    choice: Choice = getattr(_own, "choice", _latest)
    if choice == Choice() and index == CURRENT:
        return choice
    if not _has_gpu():
        return Choice()
    return choice if index == CURRENT else Choice((index,), choice.memory_limit)


@functools.cache
def _has_gpu() -> bool:
    return bool(rs.gpus())


if _variable := os.environ.get("ASTRA_GPU_INDEX"):
    choose("ASTRA_GPU_INDEX", _variable.split(","))
