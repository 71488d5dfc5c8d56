"""The consumer's side of the DLPack protocol."""

from typing import Any

# DLPack's device types.
HOST = (1, 3)  # pageable, pinned
CUDA = (2, 13)  # device, managed


def export(array: Any, stream: int | None) -> object:
    """The array's capsule. Its producer makes the CUDA stream with this handle wait for it. Host arrays take None."""
    order = {} if stream is None else {"stream": stream or 1}  # DLPack calls the default stream 1.
    try:
        return array.__dlpack__(max_version=(1, 0), **order)
    except TypeError:  # The producer is older than DLPack 1.0.
        return array.__dlpack__(**order)
