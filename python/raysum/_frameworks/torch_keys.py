"""How a projector enters a graph of PyTorch's: as a tensor whose memory describes it, and keeps its maps alive.

The tensor's first number is random, and finds the maps in this process. Another process prepares them anew from the
rest: a header of JSON, and the scan's vectors. The length depends on the number of views alone, so that projectors of
one shape share a compiled graph.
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
from .._geometry.scan import _MAKERS, Scan
from .._operator.maps import Maps

_FORMAT = 1
_NUMBER_BYTES, _HEADER_BYTES = 8, 1024
_BYTES_PER_VIEW = 8 * 13  # Four vectors and a radius.

_maps_by_number: weakref.WeakValueDictionary[int, Maps] = weakref.WeakValueDictionary()
_keys_by_number: "weakref.WeakValueDictionary[int, Key]" = weakref.WeakValueDictionary()
_make_tensor: Callable[[Any], Any] | None = None


class _Memory(bytearray):
    maps: Maps


class Key:
    """`tensor` shares `memory`, as int64. Both are None until `add_tensors` has been called.

    `options` are those of `Projector`, or None for one that ranks share, which no other process can stand in for.
    """

    def __init__(self, maps: Maps, grid: Grid, scan: Scan, options: dict[str, Any] | None) -> None:
        self._maps, self._grid, self._scan, self._options = maps, grid, scan, options
        self._number = int.from_bytes(os.urandom(_NUMBER_BYTES), sys.byteorder, signed=True)
        self.memory: Any = None
        self.tensor: Any = None
        _maps_by_number[self._number], _keys_by_number[self._number] = maps, self
        if _make_tensor is not None:
            self.add_tensor(_make_tensor)

    def add_tensor(self, make: Callable[[Any], Any]) -> None:
        grid, scan, options = self._grid, self._scan, self._options
        vectors = scan._vectors()
        header = {
            "format": _FORMAT,
            "grid": [grid.shape, grid.voxel_size, grid.center],
            "beam": scan.beam,
            "detector": scan.detector,
            "vectors": {name: array.shape for name, array in vectors.items()},
            "options": options and [options[name] for name in ("precision", "supersampling", "voxel_supersampling")],
        }
        memory = _Memory(self._number.to_bytes(_NUMBER_BYTES, sys.byteorder, signed=True))
        memory += json.dumps(header).encode().ljust(_HEADER_BYTES)
        memory += b"".join(array.tobytes() for array in vectors.values()).ljust(_BYTES_PER_VIEW * scan.views, b"\0")
        memory.maps = self._maps
        self.memory, self.tensor = memory, make(memory)


def add_tensors(make: Callable[[Any], Any]) -> None:
    """Gives every key its tensor, from now on. torch.compile has to find it there, but PyTorch may be imported late."""
    global _make_tensor
    _make_tensor = make
    for reference in _keys_by_number.valuerefs():
        if (key := reference()) is not None:
            key.add_tensor(make)


def find(tensor: Any) -> Maps:
    """The maps of the projector whose key this is, wherever that was made."""
    if tensor.numel() * tensor.element_size() < _NUMBER_BYTES + _HEADER_BYTES:
        raise ValueError("This graph was saved by an earlier Raysum, without its projector. Export it again.")
    maps = _maps_by_number.get(int(tensor[0]))
    return _prepared(tensor.cpu().numpy().tobytes()) if maps is None else maps


@functools.lru_cache(maxsize=32)
def _prepared(memory: bytes) -> Maps:
    """A loaded graph may copy its constants in every call, so no tensor's lifetime tells how long this is needed."""
    start = _NUMBER_BYTES + _HEADER_BYTES
    header = json.loads(memory[_NUMBER_BYTES:start])
    if header["format"] != _FORMAT:
        raise ValueError("This graph was saved by a later Raysum. Upgrade Raysum, or export the graph again.")
    if header["options"] is None:
        raise ValueError("This graph names a projector that other ranks shared. Trace it again with one of this job.")
    vectors = {}
    for name, shape in header["vectors"].items():
        vectors[name] = np.frombuffer(memory, np.float64, np.prod(shape), start).reshape(shape)
        start += vectors[name].nbytes
    grid, scan = Grid(*header["grid"]), _MAKERS[header["beam"]](header["detector"], **vectors)
    precision, rays, points = header["options"]
    device = _core.Device.automatic()
    native = _core.Projector(grid._native, scan._native, device, precision == "exact", rays, 0, 0, 0, [], points)
    return Maps(native, (grid.shape, scan.shape))
