"""OME-Zarr 0.4 and 0.5, of which the finest level is read, and plain Zarr arrays. TensorStore reads the chunks."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array, Indices
from .. import _inputs, _settings, _units
from .._images import BadFile, Images, Mapped, is_length
from .._libraries import decoding, import_for_reading
from .description import FileDescription, Format, Request

#: The most memory for decoded chunks, which serve the next slices too.
_MOST_CACHE_BYTES = 1 << 30


def is_zarr(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (".zgroup", ".zarray", "zarr.json"))


def _is_array(folder: Path) -> bool:
    if (folder / "zarr.json").is_file():
        return bool(json.loads((folder / "zarr.json").read_bytes()).get("node_type") == "array")
    return (folder / ".zarray").is_file()


def _attributes(folder: Path) -> Any:
    if (folder / "zarr.json").is_file():
        return json.loads((folder / "zarr.json").read_bytes()).get("attributes", {})
    return json.loads((folder / ".zattrs").read_bytes()) if (folder / ".zattrs").is_file() else {}


def read_settings(folder: Path) -> dict[str, Any] | None:
    return _settings.load(folder, lambda _: json.dumps(_attributes(folder)[_settings.ATTRIBUTE]))


def open_array(folder: Path, *, is_complete: bool = False, cache_bytes: int = 0) -> Any:
    """A chunk that is missing stands for the fill value, unless the array `is_complete`. Then reading it fails."""
    spec = {
        "driver": "zarr3" if (folder / "zarr.json").is_file() else "zarr",
        "kvstore": {"driver": "file", "path": str(folder.resolve())},
        "context": {"cache_pool": {"total_bytes_limit": cache_bytes}},
        "fill_missing_data_reads": not is_complete,
        "recheck_cached_data": False,
    }
    return import_for_reading("tensorstore", "Zarr").open(spec, read=True).result()


class _Chunked(Images):
    def __init__(self, path: Path, folder: Path, is_ours: bool) -> None:
        """`folder` is that of the array, and `path` names it in messages."""
        array = open_array(folder)
        self.stored_shape = array.shape  # with the axes of one element
        depth, height, _ = [1, 1, *array.chunk_layout.read_chunk.shape][-3:]
        super().__init__(path, array.shape, array.dtype.numpy_dtype, height)
        # Raysum stores every chunk. A program that compresses them may leave out those of zeros.
        is_complete = is_ours and array.codec.to_json().get("compressor", "") is None
        two_layers = 2 * depth * math.prod(self.shape[1:]) * self.dtype.itemsize
        array = open_array(folder, is_complete=is_complete, cache_bytes=min(two_layers, _MOST_CACHE_BYTES))
        while array.ndim > 3:
            array = array[(slice(None),) * array.shape.index(1) + (0,)]
        self._path, self._array = path, array[None] if array.ndim == 2 else array

    def _fill(self, indices: Indices, first_row: int, out: Array) -> None:
        with decoding(self._path, "Zarr"):
            out[...] = self._array[indices, first_row : first_row + out.shape[1]].read().result()


def _scales(owner: Any, count: int) -> list[Any]:
    steps = owner.get("coordinateTransformations", [])
    return next((step["scale"] for step in steps if step["type"] == "scale"), [1] * count)


def _apply_axes(path: Path, image: Any, level: Any, shape: tuple[int, ...], description: FileDescription) -> None:
    """Takes the voxel size from an entry of ``multiscales`` and its dataset. Versions before 0.4 have none."""
    axes = image.get("axes", [])
    if not axes or not isinstance(axes[0], dict):
        return
    spatial = []
    for axis, size, own, common in zip(axes, shape, _scales(level, len(axes)), _scales(image, len(axes)), strict=True):
        if axis.get("type") == "space":
            spatial.append((own * common, axis.get("unit")))
        elif axis.get("type") == "channel" and size > 1:
            raise BadFile(f"{path} has {size} channels, but must be grey. Save one channel.")
    unit = _units.normalized(spatial[-1][1])
    *z, y, x = (_units.converted(size, own, unit) for size, own in spatial)
    if all(map(is_length, [*z, y, x])) and (unit or {*z, y, x} != {1}):
        description.spacing, description.length_unit = (z[0] if z else None, y, x), unit


def _multiscales(folder: Path) -> Any:
    attributes = _attributes(folder)
    return attributes.get("ome", attributes).get("multiscales") or []


def _calibrated(images: Images, attributes: Any) -> Images:
    """Applies the CF conventions' calibration of integers."""
    if images.dtype.kind not in "iu" or "scale_factor" not in attributes:
        return images
    offset, step = float(attributes.get("add_offset", 0)), float(attributes["scale_factor"])
    return Mapped(images, lambda integers: offset + step * integers, np.dtype(np.float32))


def read(path: Path, request: Request) -> FileDescription:
    """`path` is an image, one of its levels, or an array by itself."""
    _inputs.add(path)
    with decoding(path, "Zarr"):
        if _is_array(path):
            group, name = path.resolve().parent, path.resolve().name
        elif _multiscales(path):
            group, name = path, _multiscales(path)[0]["datasets"][0]["path"]
        else:
            raise BadFile(f"{path} is a Zarr group without an OME image. Name the folder of an image or array in it.")
        stored = _Chunked(path, group / name, is_ours=_settings.ATTRIBUTE in _attributes(group))
        description = FileDescription("Zarr array", _calibrated(stored, _attributes(group / name)))
        for image in _multiscales(group):
            for level in image["datasets"]:
                if level["path"] == name:
                    description.format = "OME-Zarr"
                    _apply_axes(path, image, level, stored.stored_shape, description)
    return description


FORMAT = Format("Zarr", (".zarr",), read, read_settings=read_settings, is_own_folder=is_zarr)
