"""OME-Zarr 0.4, with a pyramid of means.

TensorStore encodes the chunks and the arrays' metadata in memory, and takes the means. The bytes reach the disk as
those of any folder do, so that a full disk or a signal ends alike for all formats.

The chunks at one height are a *layer*, which can be encoded only when all its slices are there. Slices that come
without the rest of their layer wait as files in the draft. That takes no memory whatever their order, and lets rank 0
complete the layers that ranks share. A finished layer is halved, and passed to the next level as its slices.
"""

import collections
import functools
import itertools
import json
import math
import os
import re
import threading
from collections.abc import Callable, Collection
from concurrent import futures
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array, positioned
from .. import _settings
from .._images import read_into
from .._libraries import import_for_writing
from ..readers import zarr as reader
from . import folder, pyramid
from .pyramid import Level
from .store import Format, Statistics, Target, VolumeMetadata

_WAITING = "waiting"
_MOST_THREADS = 8
#: The names in an output: the group's metadata, and for each level its metadata and chunks as z/y/x.
_OWN_NAME = re.compile(r"\.zgroup|\.zattrs|\d+/(\.zarray|\.zattrs)|(\d+/){1,3}|(\d+/){3}\d+")


def _import_library() -> Any:
    return import_for_writing("tensorstore", "OME-Zarr")


def _own_entries(path: Path) -> Callable[[str], bool]:
    is_ours = reader.read_settings(path) is not None
    return lambda name: is_ours and _OWN_NAME.fullmatch(name) is not None


def _slices_of(level: Level, layer: int) -> range:
    return range(level.shape[0])[layer * level.chunk[0] :][: level.chunk[0]]


class _Layer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.waiting: set[int] = set()  # the slices that this process has left in files


class _Pyramid(folder.FolderStore):
    def __init__(self, target: Target, volume: VolumeMetadata) -> None:
        self._library, self._volume, self._dtype = _import_library(), volume, volume.encoding.dtype
        self._levels = pyramid.levels_of(volume.shape)
        self.slab_thickness = self._levels[0].chunk[0]
        self._arrays = [self._in_memory(level) for level in self._levels]
        self._layers: dict[tuple[int, int], _Layer] = {}
        self._threads = futures.ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS), "raysum")
        super().__init__(target, self._dtype.itemsize * sum(each.stored_voxels for each in self._levels), _own_entries)

    def _in_memory(self, level: Level) -> Any:
        metadata = {"shape": level.shape, "chunks": level.chunk, "dtype": self._dtype.str, "fill_value": 0}
        metadata |= {"compressor": None, "dimension_separator": "/"}
        # Even chunks of zeros are stored, so that a missing one tells of a broken copy.
        spec = {"driver": "zarr", "kvstore": "memory://", "metadata": metadata, "store_data_equal_to_fill_value": True}
        return self._library.open(spec, create=True).result()

    def _write_json(self, name: str, fields: dict[str, Any]) -> None:
        self._write_file(name, (0, json.dumps(fields).encode()))

    def create(self) -> None:
        super().create()
        self._make_folder(_WAITING)
        for level, array in zip(self._levels, self._arrays, strict=True):
            self._make_folder(f"{level.number}")
            self._write_file(f"{level.number}/.zarray", (0, array.kvstore[".zarray"]))
            self._write_json(f"{level.number}/.zattrs", self._volume.encoding.cf_attributes)
            for z in range(level.chunk_counts[0]):
                self._make_folder(f"{level.number}/{z}")
                for y in range(level.chunk_counts[1]):
                    self._make_folder(f"{level.number}/{z}/{y}")

    def write(self, first: int, slices: Array) -> None:
        with self._explained():
            self._add(self._levels[0], first, slices)

    def _waiting_file(self, level: Level, index: int) -> Path:
        return self._folder / _WAITING / f"{level.number}-{index}"

    def _add(self, level: Level, first: int, slices: Array) -> None:
        for number in range(first // level.chunk[0], (first + len(slices) - 1) // level.chunk[0] + 1):
            whole = _slices_of(level, number)
            given = range(max(first, whole.start), min(first + len(slices), whole.stop))
            self._add_to_layer(level, number, given, slices[given.start - first : given.stop - first])

    def _add_to_layer(self, level: Level, number: int, given: range, slices: Array) -> None:
        whole, layer = _slices_of(level, number), self._layers.setdefault((level.number, number), _Layer())
        # The files get their names under the lock, since another thread may be reading earlier ones of these slices.
        files = {} if given == whole else {index: self._waiting_file(level, index) for index in given}
        for index, path in files.items():
            with open(path.with_suffix(".new"), "wb", buffering=0) as file:
                positioned.write_at(file.fileno(), 0, slices[index - given.start].data)
        with layer.lock:
            for path in files.values():
                path.with_suffix(".new").replace(path)
            layer.waiting.update(files)
            if given == whole:
                self._encode_layer(level, number, lambda rows: slices[:, rows])
            elif len(layer.waiting) == len(whole):
                self._encode_layer(level, number, lambda rows: self._read_band(level, whole, layer.waiting, rows))
            else:
                return
            while layer.waiting:
                self._waiting_file(level, layer.waiting.pop()).unlink()

    def _read_band(self, level: Level, slices: range, waiting: Collection[int], rows: slice) -> Array:
        """Some rows of a layer's slices, of which those in `waiting` are files."""
        if len(waiting) == len(slices):
            band = np.empty((len(slices), rows.stop - rows.start, level.shape[2]), self._dtype)
        else:  # The layer was complete before these slices were written again.
            stored = reader.open_array(self._folder / str(level.number), is_complete=True)
            band = stored[slices.start : slices.stop, rows].read().result()
        for index in waiting:
            with open(self._waiting_file(level, index), "rb", buffering=0) as file:
                read_into(file, band[index - slices.start].data.cast("B"), rows.start * band[0, 0].nbytes)
        return band

    def _encode_layer(self, level: Level, number: int, band_of: Callable[[slice], Array]) -> None:
        """Stores a layer band by band, and adds its means to the next level. `band_of` gives the rows of a band."""
        array, slices = self._arrays[level.number], _slices_of(level, number)
        (_, ny, nx), (_, height, width) = level.shape, level.chunk
        has_next = level.number + 1 < len(self._levels)
        means = np.empty((math.ceil(len(slices) / 2) if has_next else 0, *level.halved().shape[1:]), self._dtype)

        def encode_band(top: int) -> None:
            rows = slice(top, min(top + height, ny))
            band = band_of(rows)
            for left in range(0, nx, width):
                columns, key = slice(left, min(left + width, nx)), f"{number}/{top // height}/{left // width}"
                chunk = array[slices.start : slices.stop, rows, columns]
                chunk.write(band[..., columns], can_reference_source_data_indefinitely=True).result()
                self._write_file(f"{level.number}/{key}", (0, array.kvstore[key]))
                del array.kvstore[key]
            if has_next:
                halved = self._library.downsample(self._library.array(band, copy=False), (2, 2, 2), "mean")
                means[:, top // 2 : top // 2 + halved.shape[1]] = halved.read().result()

        tasks = [self._threads.submit(encode_band, top) for top in range(0, ny, height)]
        futures.wait(tasks)  # Even after one has failed, the others use the caller's array.
        for task in tasks:
            task.result()
        if has_next:
            self._add(self._levels[level.number + 1], slices.start // 2, means)

    def _complete_layers(self, level: Level) -> None:
        """Encodes the layers that still have slices in files, from whichever rank."""
        layers = collections.defaultdict(set)
        for path in (self._folder / _WAITING).glob(f"{level.number}-*"):
            index = int(path.name.partition("-")[2])
            layers[index // level.chunk[0]].add(index)
        for number, waiting in layers.items():
            band_of = functools.partial(self._read_band, level, _slices_of(level, number), waiting)
            self._encode_layer(level, number, band_of)
        for index in itertools.chain(*layers.values()):
            self._waiting_file(level, index).unlink()

    def close(self, sync: bool) -> None:
        self._threads.shutdown(cancel_futures=True)
        super().close(sync)

    def finish(self, statistics: Statistics | None) -> None:
        with self._explained():
            for level in self._levels:
                self._complete_layers(level)
            (self._folder / _WAITING).rmdir()
        name = re.sub(r"(?i)(\.ome)?\.zarr$", "", self._target.path.name)
        attributes = {"multiscales": pyramid.multiscales(name, self._volume, self._levels)}
        self._write_json(".zattrs", attributes | {_settings.ATTRIBUTE: json.loads(self._volume.settings)})
        self._write_json(".zgroup", {"zarr_format": 2})
        super().finish(statistics)


FORMAT = Format((".zarr",), _Pyramid, own_entries=_own_entries, import_library=_import_library)
