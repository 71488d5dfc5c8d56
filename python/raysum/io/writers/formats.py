"""Each output format as one run of little-endian float32 in C order, and the bytes around it.

The libraries only compose those bytes, in memory. So in every format the slices go to the disk by positioned writes.
"""

import importlib
import io
import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import positioned
from ..._errors import option
from .. import _settings, _units

_PAGE = 4096


@dataclass(frozen=True)
class Contents:
    shape: tuple[int, ...]  # (nz, ny, nx)
    voxel_size: tuple[float, ...] | None  # (hz, hy, hx)
    length_unit: str | None
    settings: str

    @property
    def bytes(self) -> int:
        return 4 * math.prod(self.shape)

    def voxel_size_in(self, unit: str) -> tuple[float, ...] | None:
        """None unless the size and its unit are known."""
        if _units.known(self.length_unit) is None or self.voxel_size is None:
            return None
        return tuple(_units.converted(size, self.length_unit, unit) for size in self.voxel_size)


@dataclass(frozen=True)
class Layout:
    start: int  # of the slices
    size: int  # of the file
    pieces: list[tuple[int, bytes]]  # by position, to be written in this order
    #: For a format that stores (min, max, mean, standard deviation): the piece that holds them.
    statistics: Callable[[tuple[float, float, float, float]], tuple[int, bytes]] | None = None
    sidecar: bytes | None = None


class _Recorder(io.RawIOBase):
    """A file that keeps only what was written, so that skipping the slices costs nothing."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, bytes]] = []
        self.size = self._position = 0

    def seekable(self) -> bool:
        return True

    readable = writable = seekable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size

    def write(self, data: Any) -> int:
        piece = bytes(data)
        self.pieces.append((self._position, piece))
        self._position += len(piece)
        self.size = max(self.size, self._position)
        return len(piece)

    def readinto(self, buffer: Any) -> int:
        found = bytearray(max(min(len(buffer), self.size - self._position), 0))
        for position, piece in self.pieces:
            shift = position - self._position
            if (begin := max(shift, 0)) < (end := min(shift + len(piece), len(found))):
                found[begin:end] = piece[begin - shift : end - shift]
        buffer[: len(found)] = found
        self._position += len(found)
        return len(found)

    def layout(self, start: int, contents: Contents) -> Layout:
        """Without what fell among the slices: a library marks their end with a zero."""
        end = start + contents.bytes
        return Layout(start, max(self.size, end), [piece for piece in self.pieces if not start <= piece[0] < end])


def _library(name: str, kind: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise ImportError(
            f"Writing {kind} needs {package}: pip install {package}. A .npy file needs nothing."
        ) from error


def _npy(contents: Contents) -> Layout:
    header = positioned.npy_header(contents.shape)
    return Layout(len(header), len(header) + contents.bytes, [(0, header)], sidecar=contents.settings.encode())


def _tiff(contents: Contents) -> Layout:
    """An ImageJ stack. The settings are what its Show Info displays."""
    tifffile = _library("tifffile", "TIFF")
    fields: dict[str, Any] = {}
    size, unit, resolution = contents.voxel_size, contents.length_unit, None
    if size is not None:
        for other in (None, "um", "nm"):  # The resolution is a ratio of 32-bit integers.
            if other and not 1e-4 <= min(size) <= max(size) <= 1e4 and (converted := contents.voxel_size_in(other)):
                size, unit = converted, other
        if not 1e-9 <= min(size) <= max(size) <= 1e9:
            raise ValueError(f"voxel_size is {contents.voxel_size}, but TIFF holds 1e-9 to 1e9. Choose another unit.")
        unit = (_units.named(unit) or "pixel").encode("unicode_escape").decode().replace("\\x", "\\u00")
        fields, resolution = {"spacing": size[0], "unit": unit}, (1 / size[2], 1 / size[1])
    file = _Recorder()
    big = contents.bytes + 2 * len(contents.settings) + 512 * contents.shape[0] + (1 << 16) >= 1 << 32
    with tifffile.TiffWriter(file, bigtiff=big, byteorder="<") as writer:
        start, _ = writer.write(
            shape=contents.shape,
            dtype="<f4",
            photometric="minisblack",
            rowsperstrip=contents.shape[1],
            description=tifffile.imagej_description(contents.shape, axes="ZYX", hyperstack=False, **fields),
            metadata=None,
            resolution=resolution,
            resolutionunit="NONE",
            software="Raysum",
            extratags=tifffile.imagej_metadata_tag({"Info": contents.settings}, "<"),
            align=_PAGE,
            returnoffset=True,
        )
    return file.layout(start, contents)


def _hdf5(contents: Contents) -> Layout:
    """Data Exchange, with the attribute from which Fiji and ilastik take the voxel size."""
    h5py = _library("h5py", "HDF5")
    file = _Recorder()
    with h5py.File(file, "w", alignment_threshold=_PAGE, alignment_interval=_PAGE) as root:
        root["implements"] = "exchange"
        root.attrs[_settings.HDF5_ATTRIBUTE] = contents.settings
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        creation.set_obj_track_times(False)
        space, group = h5py.h5s.create_simple(contents.shape), root.create_group("exchange")
        data = h5py.Dataset(h5py.h5d.create(group.id, b"data", h5py.h5t.IEEE_F32LE, space, creation))
        for name, value in [
            ("voxel_size", contents.voxel_size),
            ("length_unit", contents.length_unit),
            ("element_size_um", contents.voxel_size_in("um")),
        ]:
            if value is not None:
                data.attrs[name] = value
        start = data.id.get_offset()
    return file.layout(start, contents)


def _mrc(contents: Contents) -> Layout:
    """MRC2014, whose lengths are in angstrom. The settings are the extended header."""
    header = np.zeros((), _library("mrcfile.dtypes", "MRC").HEADER_DTYPE.newbyteorder("<"))
    start = -(-(header.nbytes + len(contents.settings)) // _PAGE) * _PAGE
    unit = contents.length_unit
    if contents.voxel_size and unit and not (_units.known(unit) or _units.is_pixel(unit)):
        raise ValueError(
            f"The unit of length is {reprlib.repr(unit)}, which cannot be converted to MRC's angstroms. "
            f"Give {option('length_unit')} as one of {_units.KNOWN}, or choose another format."
        )
    size = contents.voxel_size_in("angstrom") or contents.voxel_size or (0, 0, 0)
    for axis, count, step in zip("zyx", contents.shape, size, strict=True):
        header[f"n{axis}"] = header[f"m{axis}"] = count
        header["cella"][axis] = count * step
    fields = {"mode": 2, "cellb": (90, 90, 90), "mapc": 1, "mapr": 2, "maps": 3, "ispg": 1, "nversion": 20141}
    fields |= {"map": b"MAP ", "machst": (0x44, 0x44, 0, 0), "nsymbt": start - header.nbytes, "exttyp": b"MRCO"}
    for name, value in fields.items():
        header[name] = value
    header["nlabl"], header["label"][0] = 1, b"Raysum. The extended header holds the settings as JSON."

    def with_statistics(values: tuple[float, float, float, float]) -> tuple[int, bytes]:
        undetermined = (0, -1, -2, -1)
        known = np.isfinite(values).all()
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = values if known else undetermined
        return 0, header.tobytes()

    extension = contents.settings.encode().ljust(start - header.nbytes)
    return Layout(start, start + contents.bytes, [(header.nbytes, extension)], with_statistics)


_FORMATS = {".tif": _tiff, ".tiff": _tiff, ".h5": _hdf5, ".hdf5": _hdf5, ".hdf": _hdf5}
_FORMATS |= {".mrc": _mrc, ".rec": _mrc, ".npy": _npy}


def format_of(path: Path) -> Callable[[Contents], Layout]:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(
            f"{path} has the suffix {reprlib.repr(path.suffix)}, but that chooses the format. "
            f"End the name in one of {', '.join(_FORMATS)}."
        )
    return _FORMATS[path.suffix.lower()]
