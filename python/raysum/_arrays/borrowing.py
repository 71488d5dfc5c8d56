"""The core borrows arrays for one call. This module checks and converts them, and makes the array for the result."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments, _core
from .._errors import ArgumentError, ArgumentTypeError, option
from . import dlpack, eager, libraries
from .device_array import DeviceArray
from .device_names import parse_device
from .scratch import as_float32


def _uses_dlpack(array: Any) -> bool:
    """Whether the array comes through DLPack. NumPy's come as buffers: old versions cannot export them all."""
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)


def _is_on_device(name: str, array: Any) -> bool:
    if not _uses_dlpack(array):
        return isinstance(array, DeviceArray)
    if libraries.is_transformed(array):
        raise ArgumentError(
            name,
            "is being traced, mapped or differentiated, but this call needs plain values and has no "
            "derivative. Make the call outside the transformation.",
        )
    device_type = int(array.__dlpack_device__()[0])
    if device_type not in dlpack.HOST + dlpack.CUDA:
        raise ArgumentError(name, f"lies on DLPack device type {device_type}, but must be in host or CUDA memory.")
    return device_type in dlpack.CUDA


def _borrow_dlpack(name: str, array: Any, stream: int) -> _core.Borrowed:
    """Borrows a DLPack array. Its producer makes `stream` wait for its contents."""
    if getattr(array, "requires_grad", False):
        raise ArgumentError(name, f"requires grad, but this call records none. Pass {name}.detach().")
    if libraries.library(array) == "torch" and array.is_neg():  # DLPack would drop the sign.
        raise ArgumentError(name, f"is a lazily negated view, but must hold its values. Pass {name}.resolve_neg().")
    consumer_stream = stream if _is_on_device(name, array) else None
    try:
        return _core.borrow_capsule(dlpack.export(array, consumer_stream))
    except BufferError as error:
        raise ArgumentError(name, f"cannot be shared through DLPack: {error}") from error


def _wrong_dtype(name: str, array: Any, expected: str) -> ArgumentTypeError:
    got = f"dtype {array.dtype}" if hasattr(array, "dtype") else "another dtype"
    return ArgumentTypeError(name, f"has {got}, but must hold {expected}.")


def _is_readable(borrowed: _core.Borrowed, any_type: bool) -> bool:
    return borrowed.has_known_type if any_type else borrowed.is_float32


def _borrow_host_input(name: str, array: Any, scratch: str | None, any_type: bool) -> _core.Borrowed:
    _arguments.unmasked(name, array)
    try:
        values = np.asarray(array)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(
            name, f"has type {type(array).__name__}, but must be a regular array: {error}"
        ) from error
    if values.dtype.kind not in "biuf":
        if values is not array and values.ndim == 0:
            raise ArgumentTypeError(name, f"has type {type(array).__name__}, but must be a NumPy or DLPack array.")
        raise _wrong_dtype(name, values, "real numbers")
    if values.flags.aligned and values.dtype.isnative and _is_readable(lent := _core.borrow_buffer(values), any_type):
        return lent
    return _core.borrow_buffer(as_float32(name, values, scratch))


def borrow_input(
    name: str, array: Any, stream: int, scratch: str | None = None, *, any_type: bool = False
) -> _core.Borrowed:
    """Borrows the array itself if it is aligned float32, and else a converted copy.

    With `any_type`, that also holds for the other types that the preparing steps read.
    """
    if isinstance(array, DeviceArray):
        return array.borrowed()
    if not _uses_dlpack(array):
        return _borrow_host_input(name, array, scratch, any_type)
    if libraries.is_array_of("torch", "Tensor", array) and not libraries.namespace(array).is_grad_enabled():
        array = array.detach()
    borrowed = _borrow_dlpack(name, array, stream)
    if borrowed.is_complex:
        raise _wrong_dtype(name, array, "real numbers")
    if not _is_readable(borrowed, any_type) and (module := libraries.namespace(array)) is not None:
        placement = {"device": array.device} if libraries.library(array) == "torch" else {}
        borrowed = _borrow_dlpack(name, module.asarray(array, dtype=module.float32, **placement), stream)
    if _is_readable(borrowed, any_type) and borrowed.is_aligned:
        return borrowed
    if _is_on_device(name, array):
        raise _wrong_dtype(name, array, "float32 aligned to 4 bytes: Raysum cannot convert this kind of device array")
    return _borrow_host_input(name, np.from_dlpack(array), scratch, any_type)


def _borrow_output(out: Any, stream: int) -> _core.Borrowed:
    if isinstance(out, DeviceArray):
        return out.borrowed()
    if _uses_dlpack(out):
        borrowed = _borrow_dlpack("out", out, stream)
        aligned = borrowed.is_aligned
    elif not isinstance(out, np.ndarray):
        raise ArgumentTypeError("out", f"has type {type(out).__name__}, but must be a NumPy or DLPack array.")
    elif out.dtype != np.float32:
        raise _wrong_dtype("out", out, "float32 in native byte order")
    else:
        _arguments.unmasked("out", out)
        borrowed = _core.borrow_buffer(out)
        aligned = out.flags.aligned
    if not aligned:
        raise ArgumentError("out", "is misaligned, but its elements must lie at multiples of 4 bytes.")
    if not borrowed.is_float32:
        raise _wrong_dtype("out", out, "float32")
    if borrowed.is_copy:
        raise ArgumentError(
            "out", "was exported as a copy, which would take the result instead. It must share its memory."
        )
    return borrowed


def _new_result(name: str, like: Any, shape: tuple[int, ...]) -> Any:
    if not _is_on_device(name, like):
        try:
            return np.empty(shape, np.float32)
        except ValueError as error:
            raise MemoryError(f"A result of shape {shape} is larger than any array can be.") from error
    if isinstance(like, DeviceArray):
        return DeviceArray(shape, like.device)
    if libraries.namespace(like) is None:
        raise ArgumentTypeError(
            name, f"is a device array of a kind that Raysum cannot make ({type(like).__name__}). Pass {option('out')}."
        )
    return libraries.empty_on_device(like, shape)


def _check_writable(out: Any, target: _core.Borrowed) -> None:
    if out is not None and (target.is_read_only or libraries.is_immutable(out)):
        raise ArgumentError("out", "is read-only, but must be writable. Leave it out to get a new array.")


def _like(name: str, like: Any, result: Any) -> Any:
    """What `_new_result` has made, as an array of the library of `like`."""
    return libraries.from_numpy(like, result) if _uses_dlpack(like) and not _is_on_device(name, like) else result


def read(operation: Callable[..., Any], inputs: dict[str, Any]) -> Any:
    """Returns ``operation(*inputs, stream)``. The operation must be done with the inputs when it returns."""
    on_device = [array for name, array in inputs.items() if _is_on_device(name, array)]
    with libraries.current_stream(on_device[0]) if on_device else contextlib.nullcontext() as current:
        return operation(*(borrow_input(name, array, current or 0) for name, array in inputs.items()), current or 0)


@eager.untraced
def call(
    projector: _core.Projector,
    operation: Callable[..., None],
    inputs: dict[str, tuple[Any, tuple[int, ...]]],
    shape: tuple[int, ...],
    out: Any,
    scratch: str | None = None,
) -> Any:
    """Runs ``operation(*inputs, out, stream)`` and returns `out`.

    Each input comes with the shape that it needs after its batch axes, which is () if it may broadcast. Without `out`,
    the result is an array like the first input, of `shape` after that input's batch axes. Converted inputs that
    are too large for the memory go to the folder `scratch`.
    """
    try:
        arrays = {name: array for name, (array, _) in inputs.items()}
        on_device = [array for name, array in (*arrays.items(), ("out", out)) if _is_on_device(name, array)]
        with libraries.current_stream(on_device[0]) if on_device else contextlib.nullcontext() as current:
            stream = current or 0
            borrowed = [borrow_input(name, array, stream, scratch) for name, array in arrays.items()]
            name, like = next(iter(arrays.items()), ("", None))
            needed = (*borrowed[0].shape[: -len(shape)], *shape) if borrowed else shape
            pairs = zip(borrowed, inputs.values(), strict=True)
            inputs_fit = all(tuple(got.shape[-len(need) :]) == need for got, (_, need) in pairs if need)
            result = out
            if out is None:
                # The core will refuse an input of the wrong shape, so its leading axes must not size an allocation.
                result = _new_result(name, like, needed) if inputs_fit else np.empty((0, *shape), np.float32)
            target = _borrow_output(result, stream)
            _check_writable(out, target)
            if borrowed and inputs_fit and tuple(target.shape) != needed:
                raise ArgumentError("out", f"has shape {tuple(target.shape)}, but the result has {needed}.")
            operation(*borrowed, target, stream)
            if out is not None:
                libraries.mark_written(out)
            if libraries.follow_a_stream(on_device):
                libraries.keep_for_stream(on_device, stream)
            elif on_device:
                projector.synchronize()
        return _like(name, like, result) if out is None else out
    except BaseException:
        end_job_if_shared(projector)
        raise


@eager.untraced
def step(
    operation: Callable[[_core.Borrowed, _core.Borrowed, _core.PrepareOptions], object],
    name: str,
    array: Any,
    *,
    out: Any = None,
    shape: tuple[int, ...] | None = None,
    device: Any = None,
    threads: int | None = None,
    memory_limit: float | None = None,
) -> Any:
    """Runs a preparing step as ``operation(array, out, options)``, and returns `out`.

    Without `out`, the result is an array like `array`, of `shape` if that differs from the input's.
    """
    limits = (
        0 if threads is None else _arguments.count("threads", threads),
        0 if memory_limit is None else _arguments.byte_count("memory_limit", memory_limit),
    )
    place = parse_device("device", "auto" if device is None else device)
    on_device = [each for label, each in ((name, array), ("out", out)) if _is_on_device(label, each)]
    with libraries.current_stream(on_device[0]) if on_device else contextlib.nullcontext() as current:
        stream = current or 0
        borrowed = borrow_input(name, array, stream, any_type=True)
        result = _new_result(name, array, shape or tuple(borrowed.shape)) if out is None else out
        target = _borrow_output(result, stream)
        _check_writable(out, target)
        is_ordered = libraries.follow_a_stream(on_device)
        operation(borrowed, target, _core.PrepareOptions(place, *limits, stream, not is_ordered))
        if out is not None:
            libraries.mark_written(out)
        if is_ordered:
            libraries.keep_for_stream(on_device, stream)
    return _like(name, array, result) if out is None else out


def on_host(name: str, array: Any) -> Any:
    """A device array as a new NumPy array of float32. Anything else comes back as it is."""
    if not _is_on_device(name, array):
        return array
    return step(
        lambda values, copy, options: _core.convert(values, copy, options, None, None),
        name,
        array,
        out=np.empty(array.shape, np.float32),
    )


@eager.untraced
def end_job_if_shared(projector: _core.Projector) -> None:
    """Ends the job if ranks share the projector. Call it when a call fails.

    The other ranks would otherwise pair that call with this rank's next one.
    """
    if (link := _core.link_of(projector)) is not None:
        link.end_job()
