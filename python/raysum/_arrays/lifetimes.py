"""Keeping device memory from being used again while a call that has returned still works on it.

PyTorch and CuPy hand freed memory straight back to the stream that allocated it, which need not be the call's.
"""

import functools
import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

# Once a stream holds more than both of these, a call waits for an earlier one. Otherwise a loop that runs ahead of the
# GPU would fill its memory with temporaries.
MOST_HELD_BYTES = 2**30
LEAST_HELD_ARRAYS = 4


@functools.lru_cache(maxsize=256)
def _torch_stream(torch: Any, device: int, handle: int) -> Any:
    """None unless PyTorch's default allocator is in use: another's `record_stream` fails on foreign memory."""
    return torch.cuda.current_stream(device) if torch.cuda.get_allocator_backend() == "native" else None


def record_stream(torch: Any, tensor: Any, device: int, handle: int) -> None:
    """Keeps a tensor's memory until the device's current stream, whose handle is given, has done its work so far."""
    if (stream := _torch_stream(torch, device, handle)) is not None:
        tensor.record_stream(stream)


class _HeldMemory:
    """The allocations that one stream may still use, each with the event that follows its last use, oldest first."""

    def __init__(self) -> None:
        self.held: OrderedDict[int, tuple[Any, Any]] = OrderedDict()
        self.bytes = 0

    def add(self, memory: Any, event: Any) -> None:
        if self.held.pop(id(memory), None) is None:
            self.bytes += memory.size
        self.held[id(memory)] = memory, event

    def trim(self, *, may_wait: bool) -> None:
        while self.held:
            memory, event = next(iter(self.held.values()))
            if may_wait and self.bytes > MOST_HELD_BYTES and len(self.held) > LEAST_HELD_ARRAYS:
                event.synchronize()
            elif not event.done:
                return
            self.bytes -= memory.size
            del self.held[id(memory)]


_queues: dict[tuple[int, int], _HeldMemory] = {}
_lock = threading.RLock()


def release_finished() -> None:
    """Lets go of the CuPy memory that no call uses any more."""
    with _lock:
        for stream_key, queue in list(_queues.items()):
            queue.trim(may_wait=False)
            if not queue.held:
                del _queues[stream_key]


def hold(cupy: Any, arrays: Iterable[Any], device: int, stream: Any) -> None:
    """Keeps the memory of CuPy arrays until `stream`, on the current device, has done what it was given so far."""
    if stream.is_capturing():  # Querying an event would spoil the capture. A graph's owner keeps its arrays.
        return
    release_finished()
    event = cupy.cuda.Event(disable_timing=True)
    event.record(stream)
    with _lock:
        queue = _queues.setdefault((device, stream.ptr), _HeldMemory())
        for array in arrays:
            queue.add(array.data.mem, event)
        if queue.bytes > MOST_HELD_BYTES:
            queue.trim(may_wait=True)
