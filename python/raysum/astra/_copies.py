"""Copies and fills of host arrays, in threads. On one thread they would take longer than a projection on the GPU."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .._arrays import Array, Floats
from .._errors import ArgumentError

_LEAST_BYTES_PER_THREAD = 8 << 20
_MOST_THREADS = 16


def assign(target: Floats, source: Array) -> None:
    """``target[...] = source``, where `source` has the target's shape or is one number."""
    threads = min(target.nbytes // _LEAST_BYTES_PER_THREAD, len(os.sched_getaffinity(0)), _MOST_THREADS)
    if threads < 2 or np.may_share_memory(target, source):
        np.copyto(target, source)
        return
    axis = 0 if len(target) >= threads else int(np.argmax(target.shape))
    parts = (np.array_split(array, threads, axis) for array in (target, np.broadcast_to(source, target.shape)))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.copyto, *parts))


def copy_of(source: Array) -> Floats:
    target = np.empty(source.shape, np.float32)
    assign(target, source)
    return target


def check_shape(name: str, got: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if got != shape:
        raise ArgumentError(name, f"has shape {got}, but its geometry needs {shape}.")


def checked(name: str, values: object, shape: tuple[int, ...]) -> Array:
    """The values as an array. Refuses any but real numbers of this shape."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ArgumentError(name, f"has dtype {array.dtype}, but must hold real numbers.")
    check_shape(name, array.shape, shape)
    return array


def as_input(name: str, values: object, shape: tuple[int, ...]) -> Floats:
    """The values as float32, for reading only. A float32 array is not copied."""
    array = checked(name, values, shape)
    return array if array.dtype == np.float32 else copy_of(array)
