"""OME-Zarr 0.4, with a pyramid of means.

TensorStore encodes the chunks and the arrays' metadata in memory, and takes the means. The bytes reach the disk as
those of any folder do, so that a full disk or a signal ends alike for all formats.

The chunks at one height are a *layer*, which is encoded once all its slices are there. Until then they wait in a
`Backlog`. A finished layer is halved, and the means are the next level's slices.
"""

import json
import math
import os
import re
import shutil
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array
from .. import _settings
from .._libraries import import_for_writing
from ..readers import zarr as reader
from . import folder, pyramid
from .backlog import Backlog, Slices, read_rows
from .pyramid import Level
from .store import Format, Statistics, Target, VolumeMetadata

#: The folder of the backlogs within the draft.
_BACKLOG = "backlog"
#: A level's backlog keeps a layer and a half in memory, so that slices can come while a layer is encoded.
_MOST_SLICES_IN_MEMORY = 48
#: Up to a quarter is for the bands that threads encode. The backlogs get what those and the means leave.
_BUFFER_BYTES = 1536 << 20
#: While a layer is halved, its means at all levels take about as much as this many slices.
_SLICES_FOR_MEANS = 8
_MOST_THREADS = 12
#: The names in an output: the group's metadata, and for each level its metadata and chunks as z/y/x.
_OWN_NAME = re.compile(r"\.zgroup|\.zattrs|\d+/(\.zarray|\.zattrs)|(\d+/){1,3}|(\d+/){3}\d+")


def _import_library() -> Any:
    return import_for_writing("tensorstore", "OME-Zarr")


def _own_entries(path: Path) -> Callable[[str], bool]:
    is_ours = reader.read_settings(path) is not None
    return lambda name: is_ours and _OWN_NAME.fullmatch(name) is not None


class _Pyramid(folder.FolderStore):
    def __init__(self, target: Target, volume: VolumeMetadata) -> None:
        self._library, self._volume, self._dtype = _import_library(), volume, volume.encoding.dtype
        self._levels = pyramid.levels_of(volume.shape)
        self.slab_thickness = self._levels[0].chunk[0]
        self._backlogs: list[Backlog] = []
        room = min(target.memory_limit or _BUFFER_BYTES, _BUFFER_BYTES)
        band_bytes = self._dtype.itemsize * math.prod(self._levels[0].chunk[:2]) * volume.shape[2]
        threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS, max(room // (4 * band_bytes), 1))
        self._threads = futures.ThreadPoolExecutor(threads, "raysum")
        spare = (room - threads * band_bytes) // (volume.nbytes // volume.shape[0]) - _SLICES_FOR_MEANS
        # The slices of each level are a quarter as large as those before, so all levels take 4/3 of the first.
        self._slices_in_memory = min(max(spare * 3 // 4, 0), _MOST_SLICES_IN_MEMORY)
        super().__init__(target, self._dtype.itemsize * sum(each.stored_voxels for each in self._levels), _own_entries)

    def _in_memory(self, level: Level) -> Any:
        """An empty array of the level, for one thread."""
        metadata = {"shape": level.shape, "chunks": level.chunk, "dtype": self._dtype.str, "fill_value": 0}
        metadata |= {"compressor": None, "dimension_separator": "/"}
        # Even chunks of zeros are stored, so that a missing one tells of a broken copy.
        spec = {"driver": "zarr", "kvstore": "memory://", "metadata": metadata, "store_data_equal_to_fill_value": True}
        return self._library.open(spec, create=True).result()

    def _write_json(self, name: str, fields: dict[str, Any]) -> None:
        self._write_file(name, (0, json.dumps(fields).encode()))

    def _start_backlogs(self) -> None:
        backlogs = self._folder / _BACKLOG
        self._backlogs = [Backlog(backlogs / str(level.number), self._slices_in_memory) for level in self._levels]

    def join(self, rank: int) -> None:
        super().join(rank)
        self._start_backlogs()

    def create(self) -> None:
        super().create()
        self._start_backlogs()
        self._make_folder(_BACKLOG)
        for level in self._levels:
            self._make_folder(f"{_BACKLOG}/{level.number}")
            self._make_folder(f"{level.number}")
            self._write_file(f"{level.number}/.zarray", (0, self._in_memory(level).kvstore[".zarray"]))
            self._write_json(f"{level.number}/.zattrs", self._volume.encoding.cf_attributes)
            for z in range(level.chunk_counts[0]):
                self._make_folder(f"{level.number}/{z}")
                for y in range(level.chunk_counts[1]):
                    self._make_folder(f"{level.number}/{z}/{y}")

    def write(self, first: int, slices: Array) -> None:
        with self._explained():
            self._add(self._levels[0], first, slices)

    def _add(self, level: Level, first: int, slices: Array) -> None:
        backlog = self._backlogs[level.number]
        for layer in level.layers(first, first + len(slices)):
            given = range(max(first, layer.start), min(first + len(slices), layer.stop))
            if given == layer:
                with backlog.taking(layer, only_whole=False):  # This drops what came earlier.
                    self._encode_layer(level, layer, slices[layer.start - first : layer.stop - first])
                continue
            for index in given:
                backlog.add(index, slices[index - first])
            self._encode_waiting(level, layer, only_whole=True)

    def _encode_waiting(self, level: Level, layer: range, *, only_whole: bool) -> None:
        with self._backlogs[level.number].taking(layer, only_whole=only_whole) as waiting:
            if waiting:
                self._encode_layer(level, layer, waiting)

    def _gathered(self, level: Level, layer: range, waiting: Slices, rows: slice) -> Array:
        """Some rows of a layer's slices."""
        if len(waiting) == len(layer):
            band = np.empty((len(layer), rows.stop - rows.start, level.shape[2]), self._dtype)
        else:  # The layer was complete before these slices were written again.
            stored = reader.open_array(self._folder / str(level.number), is_complete=True)
            band = stored[layer.start : layer.stop, rows].read().result()
        for index, image in waiting.items():
            read_rows(image, rows.start, band[index - layer.start])
        return band

    def _encode_layer(self, level: Level, layer: range, slices: Array | Slices) -> None:
        """Stores a layer in bands of rows, one for each thread, and adds its means to the next level."""
        number = layer.start // level.chunk[0]
        (_, ny, nx), (_, height, width) = level.shape, level.chunk
        has_next = level.number + 1 < len(self._levels)
        means = np.empty((math.ceil(len(layer) / 2) if has_next else 0, *level.halved().shape[1:]), self._dtype)

        def encode_band(top: int) -> None:
            array, rows = self._in_memory(level), slice(top, min(top + height, ny))
            band = self._gathered(level, layer, slices, rows) if isinstance(slices, dict) else slices[:, rows]
            for left in range(0, nx, width):
                columns, key = slice(left, min(left + width, nx)), f"{number}/{top // height}/{left // width}"
                array[layer.start : layer.stop, rows, columns] = band[..., columns]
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
            self._add(self._levels[level.number + 1], layer.start // 2, means)

    def close(self, sync: bool) -> None:
        self._threads.shutdown(cancel_futures=True)
        with self._explained():
            for backlog in self._backlogs:
                backlog.hand_over()
        super().close(sync)

    def finish(self, statistics: Statistics | None) -> None:
        with self._explained():
            for level, backlog in zip(self._levels, self._backlogs, strict=True):
                backlog.take_over()
                for layer in level.layers(0, level.shape[0]):
                    self._encode_waiting(level, layer, only_whole=False)
            shutil.rmtree(self._folder / _BACKLOG)
        name = re.sub(r"(?i)(\.ome)?\.zarr$", "", self._target.path.name)
        attributes = {"multiscales": pyramid.multiscales(name, self._volume, self._levels)}
        self._write_json(".zattrs", attributes | {_settings.ATTRIBUTE: json.loads(self._volume.settings)})
        self._write_json(".zgroup", {"zarr_format": 2})
        super().finish(statistics)


FORMAT = Format(
    (".zarr",), _Pyramid, own_entries=_own_entries, import_library=_import_library, buffer_bytes=_BUFFER_BYTES
)
