"""Arrays on a GPU for the way from file to file, which needs no array library."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from . import Floats
from .device_names import parse_device


def resolved(device: Any) -> str:
    """Where a `Projector` with this one device would work on host arrays: "cpu" or "cuda:N"."""
    gpu = _core.gpu_of(parse_device("device", device))
    return "cpu" if gpu is None else f"cuda:{gpu}"


def spare_bytes(device: Any) -> int:
    """The memory that Raysum may still take on the device."""
    return _core.spare_bytes(parse_device("device", device))


def _c_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class DeviceArray:
    """Uninitialised float32 memory that the core's calls take as input or as `out`. Those are complete on return.

    It can be sliced, assigned to and copied to NumPy, but has no arithmetic. Threads may use it at once. On "cpu" it is
    host memory that is just as opaque, which lets tests take a GPU's path without one.

    Attributes:
        device: As `resolved` names it.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, shape: Sequence[int], device: Any) -> None:
        self.device, self.shape = resolved(device), tuple(map(int, shape))
        self._memory = _core.DeviceMemory(self.size, None if self.device == "cpu" else int(self.device[5:]))
        self._offset, self._strides = 0, _c_strides(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def stream(self) -> int:
        """The handle of the memory's own stream."""
        return self._memory.stream

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> Floats:
        raise TypeError("A DeviceArray is not a NumPy array. Copy it with .numpy().")

    def __getitem__(self, key: Any) -> "DeviceArray":
        """A view, for integers, slices and one ellipsis."""
        keys = list(key) if isinstance(key, tuple) else [key]
        at = keys.index(...) if ... in keys else len(keys)
        keys[at : at + 1] = [slice(None)] * (self.ndim - len(keys) + (... in keys))
        offset, shape, strides = self._offset, [], []
        for each, length, stride in zip(keys, self.shape, self._strides, strict=True):
            chosen = range(length)[each]
            if isinstance(chosen, range):
                offset += chosen.start * stride
                shape.append(len(chosen))
                strides.append(chosen.step * stride)
            else:
                offset += chosen * stride
        return self._view(offset, shape, strides)

    def __setitem__(self, key: Any, values: Any) -> None:
        """From a `DeviceArray` of that shape, or from anything that NumPy broadcasts to it."""
        target = self[key]
        if isinstance(values, DeviceArray):
            source = values.borrowed()
        else:
            source = _core.borrow_buffer(np.broadcast_to(np.asarray(values, np.float32), target.shape))
        _core.convert(source, target.borrowed(), self.options(), None, None)

    def swapaxes(self, first: int, second: int) -> "DeviceArray":
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self._view(self._offset, [self.shape[axis] for axis in order], [self._strides[axis] for axis in order])

    def reshape(self, shape: Sequence[int]) -> "DeviceArray":
        """A view of a contiguous array."""
        pairs = zip(self.shape, self._strides, _c_strides(self.shape), strict=True)
        if math.prod(shape) != self.size or any(length > 1 and own != dense for length, own, dense in pairs):
            raise ValueError(f"An array of shape {self.shape} and strides {self._strides} has no view of {shape}.")
        return self._view(self._offset, shape, _c_strides(shape))

    def numpy(self) -> Floats:
        """A copy on the host."""
        host = np.empty(self.shape, np.float32)
        _core.convert(self.borrowed(), _core.borrow_buffer(host), self.options(), None, None)
        return host

    def borrowed(self) -> _core.Borrowed:
        return self._memory.borrow(self._offset, self.shape, self._strides)

    def options(self) -> _core.PrepareOptions:
        """For a step on this array, with one thread of the host."""
        return _core.PrepareOptions(_core.Device.automatic(), 1, 0, self.stream, True)

    def _view(self, offset: int, shape: Sequence[int], strides: Sequence[int]) -> "DeviceArray":
        view = copy.copy(self)
        view._offset, view.shape, view._strides = offset, tuple(shape), tuple(strides)
        return view
