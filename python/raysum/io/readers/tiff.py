"""One TIFF file. tifffile reads the directories and decodes; the bytes come by positioned reads."""

import logging
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array, Indices
from .. import _inputs, _settings
from .._images import BadFile, Images, Mapped, check_length, checked_shape, contiguous, joined, read_into
from .._libraries import decoding, import_for_reading
from . import tiff_metadata
from .description import FileDescription, Format, Request


@contextmanager
def _quiet() -> Iterator[None]:
    """Mutes tifffile's log on this thread, where it would repeat the damage that an error is about to name."""
    thread, loggers = threading.get_ident(), [logging.getLogger(name) for name in ("tifffile", "tifffile.tifffile")]

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    for logger in loggers:
        logger.addFilter(from_elsewhere)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(from_elsewhere)


def _import_codecs(path: Path) -> None:
    import_for_reading("imagecodecs", f"the compression of {path}")


class _Encoded(Images):
    """A page in strips or tiles, of which only those in the band are decoded."""

    def __init__(self, path: Path, page: Any, planes: int) -> None:
        height = page.tilelength if page.is_tiled else page.rowsperstrip
        super().__init__(path, (planes, page.imagelength, page.imagewidth), page.dtype, height)
        checked_shape(path, (height, page.tilewidth or page.imagewidth))
        self._path, self._decode, self._tables = path.absolute(), page.decode, page.jpegtables
        across = -(-page.imagewidth // page.tilewidth) if page.is_tiled else 1
        self._extents = np.array([page.dataoffsets, page.databytecounts], np.int64).T
        down = -(-page.imagelength // height)
        if len(self._extents) != planes * down * across:
            raise BadFile(
                f"{path} lists {len(self._extents)} blocks of data, which do not fit its size. Save it again."
            )
        self._numbers = np.arange(len(self._extents)).reshape(planes, down, across)

    def _decoded(self, data: bytes, number: int) -> Any:
        try:
            return self._decode(data or None, number, jpegtables=self._tables)
        except (ImportError, NotImplementedError):  # tifffile's own stand-ins for imagecodecs do not cover every file.
            _import_codecs(self._path)
            raise

    def _fill(self, indices: Indices, first_row: int, out: Array) -> None:
        end_row, height = first_row + out.shape[1], self.rows_per_block
        with open(self._path, "rb", buffering=0) as file, decoding(self._path, "TIFF"):
            for image, numbers in zip(out, self._numbers[indices], strict=True):
                for number in numbers[first_row // height : (end_row - 1) // height + 1].ravel().tolist():
                    offset, length = self._extents[number].tolist()
                    data = bytearray(length)
                    read_into(file, memoryview(data), offset)
                    block, (*_, row, col, _), shape = self._decoded(bytes(data), number)
                    target = image[max(row - first_row, 0) : row + shape[1] - first_row, col : col + shape[2]]
                    skip = max(first_row - row, 0)
                    target[...] = 0 if block is None else block[0, skip : skip + len(target), : target.shape[1], 0]


def _check_codec(path: Path, page: Any, tifffile: Any) -> None:
    known = page.compression in tifffile.TIFF.DECOMPRESSORS and page.predictor in tifffile.TIFF.UNPREDICTORS
    if not known or page.bitspersample not in (1, 8, 16, 32, 64):
        _import_codecs(path)
    if not known:
        raise BadFile(f"{path} has the unknown compression {page.compression}. Save it uncompressed.")


def _page(path: Path, page: Any, tifffile: Any) -> Images:
    planes, depth, rows, cols, samples = page.shaped
    if samples > 1:
        raise BadFile(f"{path} is a colour image with {samples} channels, but must be grey. Save one channel.")
    if page.dtype is None:
        raise BadFile(f"{path} has {page.bitspersample} bits a pixel in an unknown format. Save it as 16 or 32 bits.")
    shape = checked_shape(path, (planes * depth, rows, cols))
    if page.is_final:
        return contiguous(path, shape, page.dtype.newbyteorder(page.parent.byteorder), page.dataoffsets[0])
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    check_length(path, page.parent.filehandle.size, end)
    _check_codec(path, page, tifffile)
    return _Encoded(path, page, shape[0])


def _promised_images(tiff: Any) -> int:
    """How many images the first directory describes. In ImageJ stacks beyond 4 GiB it is the only directory."""
    first = tiff.pages[0]
    if first.is_imagej:
        return int(tiff.imagej_metadata.get("images", 1))
    if first.is_shaped and '"truncated": true' in first.description:
        return int(tiff.series[0].size // first.size)
    return 1


def read(path: Path, request: Request) -> FileDescription:
    _inputs.add(path)
    tifffile = import_for_reading("tifffile", "TIFF files")
    with decoding(path, "TIFF"), _quiet(), tifffile.TiffFile(path) as tiff:
        total = len(tiff.pages)
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        following = tiff.filehandle.read(struct.calcsize(tiff.tiff.offsetformat))
        if not total or any(following) or not following:
            raise BadFile(f"{path} is truncated: it breaks off after {total} images. Copy it again.")
        pages = [page.aspage() for page in tiff.pages]
        pages = [page for page in pages if not page.is_reduced] or pages
        parts = [tiff_metadata.with_zero_as_black(_page(path, page, tifffile), page) for page in pages]
        images = joined([(f"image {place} of {path}", part) for place, part in enumerate(parts)])
        promised, first = _promised_images(tiff), pages[0]
        if promised > len(images):
            if total > 1 or not first.is_final:
                raise BadFile(f"{path} is truncated: it has {len(images)} of {promised} images. Copy it again.")
            dtype = first.dtype.newbyteorder(tiff.byteorder)
            images = contiguous(path, (promised, *images.shape[1:]), dtype, first.dataoffsets[0])
            images = tiff_metadata.with_zero_as_black(images, first)
        description = FileDescription("TIFF", images)
        if isinstance(parts[0], Mapped):
            description.notes.append(f"{path} stores white as zero, so its values were inverted.")
        tiff_metadata.add_to_description(path, tiff, description)
    return description


def _settings_text(path: Path) -> object:
    """ImageJ's Info. Raysum writes little-endian files, so a big-endian one was saved by another program."""
    with _quiet(), import_for_reading("tifffile", "TIFF files").TiffFile(path) as tiff:
        tag = tiff.pages.first.tags.get("IJMetadata")
        return tag.value.get("Info") if tag and tiff.byteorder == "<" else None


FORMAT = Format(
    "TIFF",
    (".tif", ".tiff", ".btf", ".tf8"),
    read,
    signatures=(b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    read_settings=lambda path: _settings.load(path, _settings_text),
    forms_series=True,
)
