"""A kernel that holds a stream until the host lets it go. It needs CuPy."""

import contextlib
import functools

import numpy as np

SOURCE = """
extern "C" __global__ void gate(volatile int* flags, long long cycles) {
  for (const long long start = clock64(); flags[0] == 0;) {
    if (clock64() - start > cycles) {
      flags[1] = 1;
      __threadfence_system();
      return;
    }
  }
}
"""


@functools.cache
def _kernel_and_flags():
    import cupy

    return cupy.RawKernel(SOURCE, "gate"), cupy.cuda.alloc_pinned_memory(8)


@contextlib.contextmanager
def gate(stream, seconds=3.0):
    """Holds a CuPy stream, and gives a function that says if it still does: it gives up after about `seconds`."""
    kernel, memory = _kernel_and_flags()
    flags = np.frombuffer(memory, np.int32, 2)
    flags[:] = 0
    with stream:
        kernel((1,), (1,), (np.uint64(memory.ptr), np.int64(seconds * 2e9)))
    try:
        yield lambda: flags[1] == 0
    finally:
        flags[0] = 1
        stream.synchronize()
