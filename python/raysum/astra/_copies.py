"""Copies and fills of host arrays. One thread would take longer over them than the GPU over a projection."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_LEAST_BYTES_PER_THREAD = 8 << 20
_MOST_THREADS = 16


def assign(target: Floats, source: NDArray[Any]) -> None:
    """`source` has the target's shape, or is one number."""
    threads = min(target.nbytes // _LEAST_BYTES_PER_THREAD, len(os.sched_getaffinity(0)), _MOST_THREADS)
    if threads < 2 or np.may_share_memory(target, source):
        np.copyto(target, source)
        return
    axis = 0 if len(target) >= threads else int(np.argmax(target.shape))
    parts = (np.array_split(array, threads, axis) for array in (target, np.broadcast_to(source, target.shape)))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.copyto, *parts))


def copy_of(source: NDArray[Any]) -> Floats:
    target = np.empty(source.shape, np.float32)
    assign(target, source)
    return target


def checked(name: str, values: object, shape: tuple[int, ...]) -> NDArray[Any]:
    """Real numbers in that shape."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} has dtype {array.dtype}, but must hold real numbers.")
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but its geometry needs {shape}.")
    return array


def as_input(name: str, values: object, shape: tuple[int, ...]) -> Floats:
    """For reading only, so float32 is taken where it lies."""
    array = checked(name, values, shape)
    return array if array.dtype == np.float32 else copy_of(array)
