"""Writing a large file in any order, from several threads and ranks."""

import ctypes
import errno
import functools
import io
import os
from typing import Any

import numpy as np

_START_WRITING = 2  # SYNC_FILE_RANGE_WRITE


@functools.cache
def _system_call(name: str, *arguments: Any) -> Any:
    """A function of the C library that the os module lacks, or None. It takes a file and then these types."""
    call = getattr(ctypes.CDLL(None, use_errno=True), name, None)
    if call is not None:
        call.argtypes = [ctypes.c_int, *arguments]
    return call


def check_space(place: int | os.PathLike[str], size: int) -> None:
    """Raises unless the disk of this open file or path has `size` bytes free."""
    disk = os.statvfs(place)
    if disk.f_blocks and size > disk.f_bfree * disk.f_frsize:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def claim(file: int, size: int) -> None:
    """Allocates the file's `size` bytes now, so that a full disk shows before the work is done."""
    check_space(file, size)  # Trying would briefly fill the disk for all users.
    # Where a file system cannot do it, os.posix_fallocate would write to every block instead.
    allocate = _system_call("fallocate64", ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
    if allocate and allocate(file, 0, 0, size) and (code := ctypes.get_errno()) in (errno.ENOSPC, errno.EDQUOT):
        raise OSError(code, os.strerror(code))
    os.ftruncate(file, size)


def write_at(file: int, position: int, data: bytes | memoryview) -> None:
    """Uses pwrite, since mappings of one file on several machines overwrite each other where they share a page."""
    rest = memoryview(data).cast("B")
    while rest:
        done = os.pwrite(file, rest, position)
        rest, position = rest[done:], position + done


def start_flush(file: int, position: int, size: int) -> None:
    """Starts writing a range to the disk, so that the last fsync has little to wait for. Only fsync reports errors."""
    if start := _system_call("sync_file_range", ctypes.c_int64, ctypes.c_int64, ctypes.c_uint):
        start(file, position, size, _START_WRITING)


def npy_header(shape: tuple[int, ...], dtype: str = "<f4") -> bytes:
    """What a .npy file in C order has before its values."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    return header.getvalue()
