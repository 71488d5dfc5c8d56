"""The core borrows arrays for one call. This module checks and converts them, and makes the array for the result."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments, _core
from .._errors import ArgumentError, ArgumentTypeError, option
from . import dlpack, eager, libraries
from .scratch import as_float32


def _uses_dlpack(array: Any) -> bool:
    """Whether the array comes through DLPack. NumPy's come as buffers: old versions cannot export them all."""
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)


def _is_on_device(name: str, array: Any) -> bool:
    if not _uses_dlpack(array):
        return False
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


def _borrow_host_input(name: str, array: Any, scratch: str | None) -> _core.Borrowed:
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
    if values.dtype != np.float32 or not values.flags.aligned:
        values = as_float32(name, values, scratch)
    return _core.borrow_buffer(values)


def _borrow_input(name: str, array: Any, stream: int, scratch: str | None = None) -> _core.Borrowed:
    """Borrows the array itself if it is aligned float32, and else a converted copy."""
    if not _uses_dlpack(array):
        return _borrow_host_input(name, array, scratch)
    if libraries.is_array_of("torch", "Tensor", array) and not libraries.namespace(array).is_grad_enabled():
        array = array.detach()
    borrowed = _borrow_dlpack(name, array, stream)
    if borrowed.is_complex:
        raise _wrong_dtype(name, array, "real numbers")
    if not borrowed.is_float32 and (module := libraries.namespace(array)) is not None:
        placement = {"device": array.device} if libraries.library(array) == "torch" else {}
        borrowed = _borrow_dlpack(name, module.asarray(array, dtype=module.float32, **placement), stream)
    if borrowed.is_float32 and borrowed.is_aligned:
        return borrowed
    if _is_on_device(name, array):
        raise _wrong_dtype(name, array, "float32 aligned to 4 bytes: Raysum cannot convert this kind of device array")
    return _borrow_host_input(name, np.from_dlpack(array), scratch)


def _borrow_output(out: Any, stream: int) -> _core.Borrowed:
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
    if libraries.namespace(like) is None:
        raise ArgumentTypeError(
            name, f"is a device array of a kind that Raysum cannot make ({type(like).__name__}). Pass {option('out')}."
        )
    return libraries.empty_on_device(like, shape)


def read(operation: Callable[..., Any], inputs: dict[str, Any]) -> Any:
    """Returns ``operation(*inputs, stream)``. The operation must be done with the inputs when it returns."""
    on_device = [array for name, array in inputs.items() if _is_on_device(name, array)]
    with libraries.current_stream(on_device[0]) if on_device else contextlib.nullcontext() as current:
        return operation(*(_borrow_input(name, array, current or 0) for name, array in inputs.items()), current or 0)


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
            borrowed = [_borrow_input(name, array, stream, scratch) for name, array in arrays.items()]
            name, like = next(iter(arrays.items()), ("", None))
            needed = (*borrowed[0].shape[: -len(shape)], *shape) if borrowed else shape
            pairs = zip(borrowed, inputs.values(), strict=True)
            inputs_fit = all(tuple(got.shape[-len(need) :]) == need for got, (_, need) in pairs if need)
            result = out
            if out is None:
                # The core will refuse an input of the wrong shape, so its leading axes must not size an allocation.
                result = _new_result(name, like, needed) if inputs_fit else np.empty((0, *shape), np.float32)
            target = _borrow_output(result, stream)
            if out is not None and (target.is_read_only or libraries.is_immutable(out)):
                raise ArgumentError("out", "is read-only, but must be writable. Leave it out to get a new array.")
            if borrowed and inputs_fit and tuple(target.shape) != needed:
                raise ArgumentError("out", f"has shape {tuple(target.shape)}, but the result has {needed}.")
            operation(*borrowed, target, stream)
            if out is not None:
                libraries.mark_written(out)
            # The call returns without waiting only if all device arrays belong to one library whose stream it ran on.
            # That stream then orders both the use of the result and the reuse of the memory.
            if on_device and (current is None or len(set(map(libraries.library, on_device))) > 1):
                projector.synchronize()
            elif on_device:
                libraries.keep_for_stream(on_device, stream)
        if out is None and _uses_dlpack(like) and not _is_on_device(name, like):
            return libraries.from_numpy(like, result)
        return result
    except BaseException:
        end_job_if_shared(projector)
        raise


@eager.untraced
def end_job_if_shared(projector: _core.Projector) -> None:
    """Ends the job if ranks share the projector. Call it when a call fails.

    The other ranks would otherwise pair that call with this rank's next one.
    """
    if (link := _core.link_of(projector)) is not None:
        link.end_job()
