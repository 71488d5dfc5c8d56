"""MRC stacks and maps."""

import bz2
import gzip
import math
import os
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ._contents import Contents, Request, decoding, library
from ._images import BadFile, check_length, checked_shape, contiguous, is_length, surplus

SUFFIXES = (".mrc", ".mrcs", ".map", ".st", ".ali", ".preali", ".rec")
PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}

_IMOD_STAMP = 1146047817


def _header(path: Path, data: bytes) -> tuple[Any, np.dtype[Any]]:
    """The byte order is that in which the mode, or else the sizes, are smaller: old files have no machine stamp."""
    check_length(path, len(data), 1024)
    order = min("<>", key=lambda order: struct.unpack_from(f"{order}4I", data)[::-1])
    header = np.frombuffer(data, library("mrcfile.dtypes", "MRC files").HEADER_DTYPE.newbyteorder(order), 1)[0]
    try:
        dtype = library("mrcfile.utils", "MRC files").dtype_from_mode(header["mode"]).newbyteorder(order)
    except ValueError:
        raise BadFile(f"{path} has MRC mode {header['mode']}, but must have mode 0, 1, 2, 6 or 12.") from None
    stamp, flags = np.frombuffer(data, f"{order}i4", 2, 152)
    if header["mode"] == 0 and stamp == _IMOD_STAMP and not flags & 1:
        dtype = np.dtype(np.uint8)
    if header["nsymbt"] < 0:
        raise BadFile(f"{path} claims an extended header of {header['nsymbt']} bytes. Its header is damaged.")
    return header, dtype


def read(path: Path, request: Request) -> Contents:
    unpack = PACKERS.get(path.suffix.lower())
    stored = path
    with decoding(path, "MRC"), (unpack or open)(path, "rb") as file:
        header, dtype = _header(path, file.read(1024))
        shape = checked_shape(path, [header[name] for name in ("nz", "ny", "nx")])
        offset = 1024 + int(header["nsymbt"])
        needed, length = offset + math.prod(shape) * dtype.itemsize, path.stat().st_size
        if unpack:
            stored = Path(request.resources.enter_context(tempfile.TemporaryDirectory()), path.stem)
            file.seek(0)
            with stored.open("wb") as copy:
                while block := file.read(min(needed - copy.tell(), 1 << 22)):
                    copy.write(block)
            length = file.seek(0, os.SEEK_END)  # The checksum is at the end.
        check_length(path, length, needed)
    order = [int(header[name]) for name in ("maps", "mapr", "mapc")]  # 3 is z and 1 is x
    axes = [order.index(axis) for axis in (3, 2, 1)] if sorted(order) == [1, 2, 3] else [0, 1, 2]
    contents = Contents("MRC", contiguous(stored, shape, dtype, offset, axes), notes=surplus(path, length, needed))
    if axes != [0, 1, 2]:
        contents.notes.append(f"The axes are stored in the order {tuple(order[::-1])}, and are read as (z, y, x).")
    if any(angle and not abs(angle - 90) < 0.01 for angle in header["cellb"].tolist()):
        angles = ", ".join(f"{angle:g}" for angle in header["cellb"].tolist())
        contents.notes.append(f"The cell's angles are {angles} degrees, but its axes are taken as perpendicular.")
    samples = {axis: int(header[f"m{axis}"]) for axis in "zyx"}
    z, y, x = (float(header["cella"][axis]) / count if count > 0 else 0 for axis, count in samples.items())
    if is_length(y) and is_length(x):
        contents.spacing, contents.length_unit = (z if is_length(z) else None, y, x), "angstrom"
    return contents
