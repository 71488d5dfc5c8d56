"""What DLPack does not say about an array: its library, that library's stream, and whether it may be written."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import lifetimes
from .device_array import DeviceArray


def namespace(array: Any) -> Any:
    """The module that makes arrays like this one, or None. Nothing is imported for it."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    kind: type = type(array)
    return _defining_module(kind)


@functools.lru_cache(maxsize=32)
def _defining_module(kind: type) -> Any:
    for base in kind.__mro__:
        module = sys.modules.get(base.__module__.partition(".")[0])
        if all(hasattr(module, name) for name in ("asarray", "empty", "float32", "from_dlpack")):
            return module
    return None


def library(array: Any) -> str:
    """The name of the array's top-level package, such as "torch"; empty if it has none."""
    return str(getattr(namespace(array), "__name__", "")).partition(".")[0]


def is_array_of(module: str, kind: str, array: Any) -> bool:
    """Whether the array is of a module's class. Nothing is imported for it."""
    return isinstance(array, getattr(sys.modules.get(module), kind, ()))


def is_immutable(array: Any) -> bool:
    """Whether the array must not be written, although its capsule may not say so."""
    return library(array) == "jax"


def is_transformed(array: Any) -> bool:
    """Whether the array stands for more than its values: in a transformation of JAX or torch.func, or as a dual."""
    if is_array_of("torch", "Tensor", array):
        torch = sys.modules["torch"]
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(array)
        return bool(is_wrapped or torch.autograd.forward_ad.unpack_dual(array).tangent is not None)
    return is_array_of("jax.core", "Tracer", array)


@contextlib.contextmanager
def current_stream(array: Any) -> Iterator[int | None]:
    """Makes a CUDA array's device current in its library, and gives the handle of that library's current stream.

    PyTorch and CuPy have such a stream, and also free memory in its order. A `DeviceArray` has one of its own. For
    any other library it gives None.
    """
    name, module = library(array), namespace(array)
    if isinstance(array, DeviceArray):
        yield array.stream
    elif name == "torch":
        with module.cuda.device(array.device):
            yield module.cuda.current_stream().cuda_stream
    elif name == "cupy":
        with module.cuda.Device(array.device.id):
            yield module.cuda.get_current_stream().ptr
    else:
        yield None


def follow_a_stream(arrays: list[Any]) -> bool:
    """Whether a call on these device arrays may return without waiting.

    They must all belong to one library whose stream the call runs on. That stream then orders both the use of the
    result and the reuse of the memory.
    """
    return set(map(library, arrays)) in ({"torch"}, {"cupy"})


def keep_for_stream(arrays: list[Any], stream: int) -> None:
    """Keeps the memory of one library's arrays until its current stream is done. Call it within `current_stream`."""
    module = namespace(arrays[0])
    if library(arrays[0]) == "cupy":
        lifetimes.hold(module, arrays, arrays[0].device.id, module.cuda.get_current_stream())
    else:
        for tensor in arrays:
            lifetimes.record_stream(module, tensor, tensor.device.index, stream)


def empty_on_device(like: Any, shape: tuple[int, ...]) -> Any:
    """A new float32 array of the library and device of `like`. Call it within `current_stream`."""
    module = namespace(like)
    placement = {} if library(like) == "cupy" else {"device": like.device}
    return module.empty(shape, dtype=module.float32, **placement)


def from_numpy(like: Any, array: Any) -> Any:
    """A NumPy array as the kind of host array that `like` is."""
    module = namespace(like)
    return array if module in (None, np) else module.from_dlpack(array)


def mark_written(array: Any) -> None:
    """Tells PyTorch's autograd that a tensor has changed, since it may have saved the old values."""
    if is_array_of("torch", "Tensor", array) and not array.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(array)
