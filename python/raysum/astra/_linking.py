"""Links the caller's memory without a copy: as a NumPy array if it is on the host, and else as a `DeviceArray`."""

import ctypes
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Floats, dlpack, libraries
from .._errors import ArgumentError, ArgumentTypeError
from ._copies import check_shape
from .pythonutils import GPULink

_CUDA = 2  # DLPack's device type.
_ANY_GPU = -1  # With this device index, the core asks the driver where a pointer lies.
_VERSIONED_HEADER_BYTES = 32  # DLManagedTensorVersioned has this many before its DLTensor.


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: object) -> _Tensor:
    name = _capsule_name(capsule)
    header = _VERSIONED_HEADER_BYTES if name.endswith(b"versioned") else 0
    return _Tensor.from_address(_capsule_pointer(capsule, name) + header)


def _export(array: Any) -> object:
    """The array's capsule. For a device array, the default stream waits for the stream of the array's library."""
    if array.__dlpack_device__()[0] in dlpack.HOST:
        return dlpack.export(array, None)
    with libraries.current_stream(array):
        return dlpack.export(array, 0)


@dataclass(frozen=True)
class _Memory:
    """Float32 memory that NumPy can wrap. The array keeps this object alive, and this object keeps `owner` alive."""

    address: int
    shape: tuple[int, ...]
    #: In bytes. None is C order.
    strides: tuple[int, ...] | None
    owner: object
    is_read_only: bool = False

    @property
    def __array_interface__(self) -> dict[str, Any]:
        data = self.address, self.is_read_only
        return {"version": 3, "typestr": "<f4", "data": data, "shape": self.shape, "strides": self.strides}


@dataclass(frozen=True)
class DeviceArray:
    """A DLPack producer. NumPy lays out its views and makes its capsules, but never reads the memory."""

    memory: _Memory
    device: tuple[int, int]
    #: The linked array, if it has a stream to wait for at each use.
    source: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.memory.shape

    def _with(self, view: Floats) -> "DeviceArray":
        return replace(self, memory=replace(self.memory, shape=view.shape, strides=view.strides))

    def swapaxes(self, first: int, second: int) -> "DeviceArray":
        return self._with(np.asarray(self.memory).swapaxes(first, second))

    def reshape(self, shape: tuple[int, ...]) -> "DeviceArray":
        """The new shape may differ only by axes of length 1, so that NumPy never copies."""
        return self._with(np.asarray(self.memory).reshape(shape))

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, **_: object) -> object:
        if self.source is not None:
            _export(self.source)
        capsule = np.asarray(replace(self.memory, is_read_only=False)).__dlpack__()
        _tensor_in(capsule).device = self.device
        return capsule


Array = Floats | DeviceArray


def _from_pointer(name: str, link: GPULink) -> _Memory:
    try:
        address, x, y, z, pitch = map(operator.index, (link.ptr, link.x, link.y, link.z, link.pitch))
    except TypeError:
        raise ArgumentError(name, f"is {link}, but its fields must be integers.") from None
    if address <= 0 or address % 4 or pitch % 4 or pitch < 4 * x:
        raise ArgumentError(name, f"is {link}, but needs ptr > 0 and pitch >= 4 x, both multiples of 4 bytes.")
    return _Memory(address, (z, y, x), (y * pitch, pitch, 4), link)


def _from_dlpack(name: str, data: Any) -> tuple[_Memory, tuple[int, int]]:
    is_array = hasattr(data, "__dlpack__")
    if not is_array and type(data).__name__ != "PyCapsule":
        raise ArgumentTypeError(
            name, f"has type {type(data).__name__}, but must be a DLPack array or capsule, or a GPULink."
        )
    try:
        capsule = _export(data) if is_array else data
        owner = _core.borrow_capsule(capsule)
    except (BufferError, RuntimeError) as error:
        raise ArgumentError(name, f"cannot be linked through DLPack: {error}") from error
    if not owner.is_float32:
        raise ArgumentError(name, f"has dtype {getattr(data, 'dtype', 'other than float32')}, but must be float32.")
    tensor = _tensor_in(capsule)
    strides = tuple(4 * stride for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None
    is_read_only = owner.is_read_only or owner.is_copy
    memory = _Memory(tensor.data + tensor.byte_offset, tuple(owner.shape), strides, owner, is_read_only)
    return memory, (tensor.device[0], tensor.device[1])


def link(name: str, data: Any, shape: tuple[int, ...], *, writable: bool = True) -> Array:
    """Shares the memory of a C-contiguous float32 array, a DLPack capsule or a `GPULink`, of this shape."""
    if isinstance(data, GPULink):
        memory = _from_pointer(name, data)
        check_shape(name, memory.shape, shape)
        return DeviceArray(memory, (_CUDA, _ANY_GPU))
    if isinstance(data, np.ndarray):
        if data.dtype != np.float32:
            raise ArgumentError(name, f"has dtype {data.dtype}, but must be float32.")
        memory, device = _Memory(data.ctypes.data, data.shape, data.strides, data, not data.flags.writeable), (1, 0)
    else:
        memory, device = _from_dlpack(name, data)
    check_shape(name, memory.shape, shape)
    flags = np.asarray(memory).flags
    if not (flags.c_contiguous and flags.aligned):
        raise ArgumentError(name, f"has strides {memory.strides} in bytes, but must be C-contiguous and aligned.")
    if writable and memory.is_read_only:
        raise ArgumentError(name, "is read-only, but must be writable.")
    if device[0] in dlpack.HOST:
        return np.asarray(memory)
    return DeviceArray(memory, device, data if hasattr(data, "__dlpack__") else None)
