"""The operator that PyTorch sees under torch.compile, torch.func, forward-mode AD, modes and tensor subclasses.

A projector enters as its key (see `handles`). So projectors of one shape share a compiled graph, and a graph that has
saved the key for its backward pass keeps the projector's maps alive. Saved graphs hold the operator's name and schema.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._errors import ArgumentError, ArgumentTypeError
from .._linear_maps.maps import INPUT_NAMES
from .._linear_maps.options import MapOptions, checked_options
from . import handles, torch_memory
from .handles import ProjectorHandle

_NAME = "raysum::apply"

_library = torch.library.Library("raysum", "FRAGMENT")
_library.define(
    "apply(Tensor x, Tensor key, Tensor? response, SymInt[] input_shape, SymInt[] result_shape, bool back, "
    "str kind, str filter, float cutoff, int? padding, str weighting) -> Tensor",
    # A CUDA graph that the compiler made would not notice another key.
    tags=[getattr(torch.Tag, tag) for tag in ("pt2_compliant_tag", "cudagraph_unsafe") if hasattr(torch.Tag, tag)],
)
_operator = torch.ops.raysum.apply.default


def _kernel(
    x: Tensor,
    key: Tensor,
    response: Tensor | None,
    input_shape: Sequence[int],
    result_shape: Sequence[int],
    back: bool,
    kind: str,
    filter: str,
    *other_options: Any,
) -> Tensor:
    options = checked_options(kind, filter if response is None else response.tolist(), *other_options)
    linear_map = handles.maps_of_key(key)[options]
    if linear_map.shapes[not back] != tuple(result_shape):
        raise ValueError("This graph was traced with a Raysum projector of another shape.")
    result = torch_memory.run(linear_map, back, x, record_stream=False)  # A compiled graph plans its own memory.
    if back:
        linear_map.issue_warnings()
    return result


def _fake(x: Tensor, key: Tensor, response: Tensor | None, input_shape: Any, result_shape: Any, *_: Any) -> Tensor:
    return x.new_empty((*x.shape[: -len(input_shape)], *result_shape), dtype=torch.float32)


class Linear(torch.autograd.Function):
    """The operator's derivatives and batching. torch.func and forward-mode AD take them only from such a class."""

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return _operator(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, key, response, *ctx.rest = inputs
        ctx.save_for_backward(key, response)
        ctx.save_for_forward(key, response)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        input_shape, result_shape, back, *options = ctx.rest
        transposed = _differentiable(gradient, *ctx.saved_tensors, result_shape, input_shape, not back, *options)
        return transposed, None, None, *(None for _ in ctx.rest)

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):  # Without it, an outer jvp would silently get zero.
            return _differentiable(tangent, *ctx.saved_tensors, *ctx.rest)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], x: Tensor, *rest: Any) -> tuple[Tensor, int]:
        if axes[1] is not None or axes[2] is not None:
            raise ArgumentError("filter", "is mapped by vmap, but must be the same for the whole batch.")
        return _differentiable(x.movedim(axes[0], 0), *rest), 0


@torch.compiler.allow_in_graph
def _differentiable(*arguments: Any) -> Any:
    return Linear.apply(*arguments)


@torch.compiler.disable
def _key_tensor(memory: bytearray) -> Tensor:
    """It is never an inference tensor, which autograd could not save for the backward pass."""
    with torch.inference_mode(False):
        return torch.frombuffer(memory, dtype=torch.int64)


handles.enable_keys(_key_tensor)
for _device in ("CPU", "CUDA"):
    _library.impl("apply", _kernel, _device)
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_autograd(_NAME, Linear.backward, setup_context=Linear.setup_context, lib=_library)
torch.library.register_vmap(_NAME, Linear.vmap, lib=_library)


def arguments(handle: ProjectorHandle, options: MapOptions, back: bool) -> tuple[Any, ...]:
    """What the operator takes after its input."""
    kind, filter, cutoff, padding, weighting = options
    response = None
    if not isinstance(filter, str):
        filter, response = "", torch.as_tensor(filter, dtype=torch.float64, device="cpu")
        if response.requires_grad:
            raise ArgumentError("filter", "requires grad, but gets none. Pass filter.detach().")
    shapes = handle.shapes[::-1] if back else handle.shapes
    if torch.compiler.is_dynamo_compiling():
        key = handle.key
    else:  # Other tracers take a new tensor for a constant, but would refuse one that they did not see made.
        key = torch.from_numpy(np.frombuffer(handle.key_bytes, np.int64))
    return key, response, *shapes, back, kind, filter, cutoff, padding, weighting


def apply(handle: ProjectorHandle, options: MapOptions, back: bool, x: Tensor, out: Tensor | None) -> Tensor:
    name, needed = INPUT_NAMES[int(back)], handle.shapes[int(back)]
    torch_memory.refuse_complex(back, x)
    if x.layout != torch.strided or x.device.type not in ("cpu", "cuda", "meta"):
        raise ArgumentError(name, f"is {x.layout} on {x.device}, but must be strided, in host or CUDA memory.")
    if tuple(x.shape[-len(needed) :]) != needed:  # Under vmap, the kernel would take the batch for a missing axis.
        raise ArgumentError(name, f"has shape {tuple(x.shape)}, but its last axes must be {needed}.")
    result: Tensor = _differentiable(x, *arguments(handle, options, back))
    if out is None:
        return result
    if out.dtype != torch.float32:
        raise ArgumentTypeError("out", f"has dtype {out.dtype}, but must hold float32.")
    if out.shape != result.shape:
        raise ArgumentError("out", f"has shape {tuple(out.shape)}, but must have shape {tuple(result.shape)}.")
    return out.copy_(result)
