"""Datasets of HDF5 files as images. h5py serves one thread at a time, so the usual layouts are read without it."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...._arrays import Array, Indices
from ..._images import BadFile, Images, Raw, check_length, checked_shape, contiguous, read_into
from ..._libraries import decoding, import_h5py
from . import storage

#: HDF5's codes for these two filters.
_DEFLATE, _SHUFFLE = 1, 2


class _ThroughLibrary(Images):
    """Any dataset, read by h5py."""

    def __init__(self, dataset: Any, axes: Sequence[int]) -> None:
        self._dataset, self._axes, self._path = dataset, axes, Path(dataset.file.filename)
        shape = checked_shape(self._path, dataset.shape)
        # The axes of the dataset that stand for (images, rows, cols), and None for one that it lacks.
        places: list[int | None] = list(range(dataset.ndim))
        while len(places) > 3:
            places.remove(next(place for place in places if dataset.shape[place] == 1))
        self._places = [[None, *places][-3:][axis] for axis in axes]
        height = dataset.chunks[self._places[1]] if dataset.chunks else 1
        super().__init__(self._path, [shape[axis] for axis in axes], dataset.dtype, height)
        self._stored_order = np.argsort(axes)

    def _fill(self, indices: Indices, first_row: int, out: Array) -> None:
        with decoding(self._path, "HDF5"):
            for run in np.split(np.arange(len(indices)), np.flatnonzero(np.diff(indices) != 1) + 1):
                first, target = int(indices[run[0]]), out[run[0] : run[-1] + 1].transpose(self._stored_order)
                wanted = {self._places[0]: slice(first, first + len(run))}
                wanted[self._places[1]] = slice(first_row, first_row + out.shape[1])
                key = tuple(wanted.get(axis, slice(None)) for axis in range(self._dataset.ndim))
                target[...] = self._dataset[key].reshape(target.shape)


class _Deflated(Images):
    """Chunks of whole rows, inflated by zlib, which releases the GIL."""

    def __init__(self, path: Path, dataset: Any, extents: Indices, shuffled: bool) -> None:
        super().__init__(path, dataset.shape, dataset.dtype, dataset.chunks[1])
        self._path, self._extents, self._shuffled = path.absolute(), extents, shuffled
        self._chunk, self._stored = dataset.chunks, dataset.dtype

    def _inflate(self, file: Any, offset: int, length: int) -> Array:
        packed, size = bytearray(length), math.prod(self._chunk) * self._stored.itemsize
        read_into(file, memoryview(packed), offset)
        stream = zlib.decompressobj()
        data = np.frombuffer(stream.decompress(packed, size + 1), np.uint8)
        if len(data) != size or not stream.eof:  # The checksum is at the end.
            raise BadFile(f"{self._path} has a damaged chunk at byte {offset}. Copy it again.")
        if self._shuffled:
            data = np.stack(list(data.reshape(self._stored.itemsize, -1)), axis=1)
        return np.ndarray(self._chunk, self._stored, data)

    def _fill(self, indices: Indices, first_row: int, out: Array) -> None:
        (depth, height, _), end_row = self._chunk, first_row + out.shape[1]
        with open(self._path, "rb", buffering=0) as file, decoding(self._path, "HDF5"):
            for layer in np.unique(indices // depth):
                places = np.flatnonzero(indices // depth == layer)
                for row in range(first_row - first_row % height, end_row, height):
                    chunk = self._inflate(file, *self._extents[layer, row // height].tolist())
                    low, high = max(row, first_row), min(row + height, end_row)
                    band = chunk[indices[places] % depth, low - row : high - row]
                    out[places, low - first_row : high - first_row] = band


def _chunk_extents(dataset: Any) -> Indices | None:
    """The offset and the length of each chunk, as (chunks along images, chunks along rows, 2).

    None if a chunk is unwritten, or has skipped a filter.
    """
    depth, height, _ = dataset.chunks
    extents = np.zeros((-(-dataset.shape[0] // depth), -(-dataset.shape[1] // height), 2), np.int64)

    def record(chunk: Any) -> None:
        if not chunk.filter_mask:
            extents[chunk.chunk_offset[0] // depth, chunk.chunk_offset[1] // height] = chunk.byte_offset, chunk.size

    dataset.id.chunk_iter(record)
    return extents if extents[..., 1].all() else None


def images(dataset: Any, axes: Sequence[int] = (0, 1, 2)) -> Images:
    """The images of a dataset that `storage.readable` has passed, seen through ``transpose(axes)``."""
    path, h5py = Path(dataset.file.filename), import_h5py()
    shape, dtype = checked_shape(path, dataset.shape), dataset.dtype
    general, filters = _ThroughLibrary(dataset, axes), storage.filters(dataset)
    plain_type = dataset.id.get_type() == h5py.h5t.py_create(dtype)
    if tuple(axes) != (0, 1, 2) or not plain_type or dataset.file.userblock_size or dataset.external:
        return general
    if (offset := dataset.id.get_offset()) is not None:
        return contiguous(path, shape, dtype, offset)
    whole_rows = dataset.ndim == 3 and dataset.chunks and dataset.chunks[2] == shape[2]
    if not (whole_rows and filters in ([], [_DEFLATE], [_SHUFFLE, _DEFLATE]) and hasattr(dataset.id, "chunk_iter")):
        return general
    depth, height, _ = dataset.chunks
    has_too_few_chunks = dataset.id.get_num_chunks() * depth * height < shape[0] * shape[1]
    if has_too_few_chunks or (extents := _chunk_extents(dataset)) is None:
        return general
    check_length(path, path.stat().st_size, int(extents.sum(axis=2).max()))
    if filters:
        return _Deflated(path, dataset, extents, _SHUFFLE in filters)
    layer, within = np.divmod(np.arange(shape[0]), depth)
    return Raw(path, shape, dtype, extents[layer, :, 0] + within[:, None] * height * shape[2] * dtype.itemsize, height)
