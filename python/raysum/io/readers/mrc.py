"""MRC stacks and maps."""

import bz2
import gzip
import math
import os
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import _inputs, _settings
from .._images import BadFile, Images, check_length, checked_shape, contiguous, is_length, notes_on_extra_bytes
from .._libraries import decoding, import_for_reading
from .description import FileDescription, Format, Placement, Request

#: For each suffix of a compressed file, the function that opens it.
PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}

_IMOD_STAMP = 1146047817


def _header(path: Path, data: bytes) -> tuple[Any, np.dtype[Any]]:
    """The header and the dtype of the values.

    Old files have no machine stamp, so the byte order is that in which the mode, or else the sizes, are smaller.
    """
    check_length(path, len(data), 1024)
    order = min("<>", key=lambda order: struct.unpack_from(f"{order}4I", data)[::-1])
    layout = import_for_reading("mrcfile.dtypes", "MRC files").HEADER_DTYPE.newbyteorder(order)
    header = np.frombuffer(data, layout, 1)[0]
    try:
        dtype = import_for_reading("mrcfile.utils", "MRC files").dtype_from_mode(header["mode"]).newbyteorder(order)
    except ValueError:
        raise BadFile(f"{path} has MRC mode {header['mode']}, but must have mode 0, 1, 2, 6 or 12.") from None
    if header["nsymbt"] < 0:
        raise BadFile(f"{path} claims an extended header of {header['nsymbt']} bytes. Its header is damaged.")
    return header, dtype


def _imod_flags(header: Any) -> int | None:
    """The flags that IMOD and SerialEM keep in the header, or None if neither wrote the file."""
    stamp, flags = np.frombuffer(header.tobytes(), header.dtype["mode"], 2, 152).tolist()
    return flags if stamp == _IMOD_STAMP else None


def _bytes_are_signed(header: Any, stack: Images, notes: list[str]) -> bool:
    """Whether mode 0 means int8, as MRC2014 says. Most older programs wrote uint8, which the header's range shows."""
    if (flags := _imod_flags(header)) is not None:
        return bool(flags & 1)
    least, most, is_2014 = float(header["dmin"]), float(header["dmax"]), 20140 <= header["nversion"] < 21000
    if (is_2014 and most < 128) or (least < 0 and least <= most < 128 - least):
        return True
    if is_2014 or most < 128:
        # The header does not settle it. Read the wrong way, values jump by 255 where they pass the range's end.
        sample = stack.read([len(stack) // 2], slice(None, None, max(stack.shape[1] // 64, 1))).view(np.uint8)
        unsigned, signed = (np.square(np.diff(each.astype(float))).sum() for each in (sample, sample.view(np.int8)))
        if signed < unsigned / 2 or (is_2014 and signed <= 2 * unsigned):
            return True
    notes.append("The bytes were taken as unsigned, as programs before MRC2014 wrote them.")
    return False


def _is_upside_down(header: Any) -> bool:
    """Whether IMOD would reverse the rows. Its .xf files and tilt axis angles hold for the images after that."""
    from_fei = header["exttyp"].startswith(b"FEI") and header["nversion"] == 20140
    return _imod_flags(header) is None and bool(from_fei or header["mapr"] == -2)


def _tilt_axis_angle(path: Path, header: Any) -> float | None:
    """The angle in SerialEM's label. An aligned stack keeps the label of the raw one, so there it is ignored."""
    labels = b" ".join(header["label"][: max(header["nlabl"], 0)].tolist()).decode(errors="replace").lower()
    found = re.search(r"tilt axis angle\s*=\s*(-?[0-9]+(\.[0-9]*)?)", labels)
    is_derived = "transformed" in labels or re.search(r"[._]ali([._]|$)", path.name.lower())
    return float(found[1]) if found and ("preali" in path.name.lower() or not is_derived) else None


def read(path: Path, request: Request) -> FileDescription:
    _inputs.add(path)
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
    order = [int(header[name]) for name in ("maps", "mapr", "mapc")]  # In the header, 3 stands for z and 1 for x.
    axes = [order.index(axis) for axis in (3, 2, 1)] if sorted(order) == [1, 2, 3] else [0, 1, 2]
    description = FileDescription(
        "MRC", contiguous(stored, shape, dtype, offset, axes), notes=notes_on_extra_bytes(path, length, needed)
    )
    if dtype == np.int8 and not _bytes_are_signed(header, description.images, description.notes):
        description.images = contiguous(stored, shape, np.dtype(np.uint8), offset, axes)
    description.placement = lambda _: Placement(reversed_rows=_is_upside_down(header))
    description.may_be_tilt_series = True
    description.tilt_axis_angle = _tilt_axis_angle(path, header)
    if axes != [0, 1, 2]:
        description.notes.append(f"The axes are stored in the order {tuple(order[::-1])}, and are read as (z, y, x).")
    if any(angle and not abs(angle - 90) < 0.01 for angle in header["cellb"].tolist()):
        angles = ", ".join(f"{angle:g}" for angle in header["cellb"].tolist())
        description.notes.append(f"The cell's angles are {angles} degrees, but its axes are taken as perpendicular.")
    samples = {axis: int(header[f"m{axis}"]) for axis in "zyx"}
    z, y, x = (float(header["cella"][axis]) / count if count > 0 else 0 for axis, count in samples.items())
    if is_length(y) and is_length(x):
        description.spacing, description.length_unit = (z if is_length(z) else None, y, x), "angstrom"
    return description


def _settings_text(path: Path) -> str | None:
    """The extended header, if it starts as Raysum's settings do. Its length is at byte 92 of the header."""
    with path.open("rb") as file:
        (length,) = struct.unpack_from("<i", file.read(1024), 92)
        opening = file.read(len(_settings.OPENING))
        if opening != _settings.OPENING.encode() or not len(opening) <= length <= path.stat().st_size:
            return None
        return (opening + file.read(length - len(opening))).decode(errors="replace")


FORMAT = Format(
    "MRC",
    (".mrc", ".mrcs", ".map", ".st", ".ali", ".preali", ".rec"),
    read,
    signatures=(b"MAP ",),
    signature_offset=208,
    read_settings=lambda path: _settings.load(path, _settings_text),
)
