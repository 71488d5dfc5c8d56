"""What the frameworks know of a projector, and the key that stands for it in a PyTorch graph.

A key is an int64 tensor on the host. Its first number is random, and finds the projector's maps in this process.
Another process prepares them anew from the rest: a header of JSON, and the scan's vectors. The length depends on the
number of views alone, so that projectors of one shape share a compiled graph. Saved graphs hold this layout.

This module does not import PyTorch.
"""

import functools
import json
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._geometry.grid import Grid
from .._geometry.models import MODELS
from .._geometry.scan import FROM_VECTORS, Scan
from .._linear_maps.maps import MapCache

_FORMAT = 1
#: The options of `Projector` that a key holds.
_OPTIONS = "precision", "supersampling", "voxel_supersampling", "model"
_ID_BYTES, _HEADER_BYTES = 8, 1024
_BYTES_PER_VIEW = 8 * 13  # Four vectors and a radius, in float64.

_maps_by_id: weakref.WeakValueDictionary[int, MapCache] = weakref.WeakValueDictionary()
_handles_by_id: "weakref.WeakValueDictionary[int, ProjectorHandle]" = weakref.WeakValueDictionary()
_make_tensor: Callable[[Any], Any] | None = None


class _KeyBytes(bytearray):
    """The memory of a key. Through it, a graph that holds the key keeps the maps alive."""

    maps: MapCache


class ProjectorHandle:
    """A projector's maps, its geometry and its key.

    `key` is a tensor over `key_bytes`. Both are None until `enable_keys` has been called. `options` are those of
    `Projector`, or None for one that ranks share, since no other process can prepare that anew.
    """

    def __init__(self, maps: MapCache, grid: Grid, scan: Scan, options: dict[str, Any] | None) -> None:
        self.maps, self.grid, self.scan, self._options = maps, grid, scan, options
        self.shapes = maps.shapes  # torch.compile reads them here. In `maps` it would guard on what is cached.
        self._id = int.from_bytes(os.urandom(_ID_BYTES), sys.byteorder, signed=True)
        self.key_bytes: Any = None
        self.key: Any = None
        _maps_by_id[self._id], _handles_by_id[self._id] = maps, self
        if _make_tensor is not None:
            self.make_key(_make_tensor)

    def make_key(self, make_tensor: Callable[[Any], Any]) -> None:
        grid, scan, options = self.grid, self.scan, self._options
        vectors = scan._vectors()
        header = {
            "format": _FORMAT,
            "grid": [grid.shape, grid.voxel_size, grid.center],
            "beam": scan.beam,
            "detector": scan.detector,
            "vectors": {name: array.shape for name, array in vectors.items()},
            "options": options and [options[name] for name in _OPTIONS],
        }
        memory = _KeyBytes(self._id.to_bytes(_ID_BYTES, sys.byteorder, signed=True))
        memory += json.dumps(header).encode().ljust(_HEADER_BYTES)
        memory += b"".join(array.tobytes() for array in vectors.values()).ljust(_BYTES_PER_VIEW * scan.views, b"\0")
        memory.maps = self.maps
        self.key_bytes, self.key = memory, make_tensor(memory)


def enable_keys(make_tensor: Callable[[Any], Any]) -> None:
    """Gives a key to every projector that exists, and to all later ones.

    torch.compile needs the key to exist before it traces a call, but PyTorch may be imported after a projector is made.
    """
    global _make_tensor
    _make_tensor = make_tensor
    for reference in _handles_by_id.valuerefs():
        if (handle := reference()) is not None:
            handle.make_key(make_tensor)


def maps_of_key(key: Any) -> MapCache:
    """The maps of the projector that a key stands for, whichever process made the key."""
    if key.numel() * key.element_size() < _ID_BYTES + _HEADER_BYTES:
        raise ValueError("This graph was saved by an earlier Raysum, without its projector. Export it again.")
    maps = _maps_by_id.get(int(key[0]))
    return _prepare_maps(key.cpu().numpy().tobytes()) if maps is None else maps


# A loaded graph may copy its constants in every call, so no tensor's lifetime tells how long the maps are needed.
@functools.lru_cache(maxsize=32)
def _prepare_maps(key_bytes: bytes) -> MapCache:
    start = _ID_BYTES + _HEADER_BYTES
    header = json.loads(key_bytes[_ID_BYTES:start])
    if header["format"] != _FORMAT:
        raise ValueError("This graph was saved by a later Raysum. Upgrade Raysum, or export the graph again.")
    if header["options"] is None:
        raise ValueError("This graph names a projector that other ranks shared. Trace it again with one of this job.")
    vectors = {}
    for name, shape in header["vectors"].items():
        vectors[name] = np.frombuffer(key_bytes, np.float64, np.prod(shape), start).reshape(shape)
        start += vectors[name].nbytes
    grid, scan = Grid(*header["grid"]), FROM_VECTORS[header["beam"]](header["detector"], **vectors)
    precision, supersampling, voxel_supersampling, model = header["options"]
    device, exact = _core.Device.automatic(), precision == "exact"
    native = _core.Projector(
        grid._native, scan._native, device, exact, supersampling, 0, 0, 0, [], voxel_supersampling, MODELS[model]
    )
    return MapCache(native, (grid.shape, scan.shape))
