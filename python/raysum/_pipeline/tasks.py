"""Cutting arrays into tasks for a pool of threads."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

Tasks = list[Future[Any]]

#: The bytes that one task handles. With smaller tasks the threads would queue for the interpreter's lock.
_TASK_BYTES = 4 << 20


@contextlib.contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool in which no task runs after the ``with`` block, so that the files it read can then be closed."""
    executor = ThreadPoolExecutor(threads, "raysum")
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def wait_for(tasks: Tasks) -> None:
    """Waits for the tasks in their order, and raises the error of the first that failed."""
    for task in tasks:
        task.result()


def split(whole: range, length: int) -> list[range]:
    """Cuts a range into parts of `length`. The last part may be shorter."""
    return [whole[start : start + length] for start in range(0, len(whole), length)]


def task_slices(count: int, item_bytes: int, task_bytes: int = _TASK_BYTES) -> list[slice]:
    """Cuts `count` items, such as views or rows, into slices of about `task_bytes` and of at least one item."""
    return [as_slice(part) for part in split(range(count), max(task_bytes // max(item_bytes, 1), 1))]


def as_slice(part: range) -> slice:
    return slice(part.start, part.stop, part.step)
