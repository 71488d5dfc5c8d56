"""The operator that PyTorch sees under torch.compile, torch.func, forward-mode AD, modes and tensor subclasses.

A projector enters as its key, a tensor on the host. So projectors of one shape share a compiled graph, and a graph that
has saved the key for its backward pass keeps the projector alive. A saved graph holds the key as a
constant, from which another process prepares the projector.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._operator import maps
from .._reconstruct import filtering
from . import torch_calls, torch_keys

if TYPE_CHECKING:
    from .._operator.projector import Projector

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
    *options: Any,
) -> Tensor:
    recipe = filtering.checked(kind, filter if response is None else response.tolist(), *options)
    linear_map = torch_keys.find(key)[recipe]
    if linear_map.shapes[not back] != tuple(result_shape):
        raise ValueError("This graph was traced with a Raysum projector of another shape.")
    result = torch_calls.run(linear_map, back, x, protect=False)  # A compiled graph plans its own memory.
    if back:
        filtering.warn(linear_map.warnings)
    return result


def _fake(x: Tensor, key: Tensor, response: Tensor | None, input_shape: Any, result_shape: Any, *_: Any) -> Tensor:
    return x.new_empty((*x.shape[: -len(input_shape)], *result_shape), dtype=torch.float32)


class Linear(torch.autograd.Function):
    """The operator's rules. torch.func and forward-mode AD take them only from a class like this."""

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
        input_shape, result_shape, back, *recipe = ctx.rest
        transposed = _differentiable(gradient, *ctx.saved_tensors, result_shape, input_shape, not back, *recipe)
        return transposed, None, None, *(None for _ in ctx.rest)

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):  # Or else an outer jvp would silently get zero.
            return _differentiable(tangent, *ctx.saved_tensors, *ctx.rest)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], x: Tensor, *rest: Any) -> tuple[Tensor, int]:
        if axes[1] is not None or axes[2] is not None:
            raise ValueError("filter is mapped by vmap, but must be the same for the whole batch.")
        return _differentiable(x.movedim(axes[0], 0), *rest), 0


@torch.compiler.allow_in_graph
def _differentiable(*arguments: Any) -> Any:
    return Linear.apply(*arguments)


@torch.compiler.disable
def _key_tensor(memory: bytearray) -> Tensor:
    """An ordinary tensor, whatever mode is on."""
    with torch.inference_mode(False):
        return torch.frombuffer(memory, dtype=torch.int64)


torch_keys.add_tensors(_key_tensor)
for _device in ("CPU", "CUDA"):
    _library.impl("apply", _kernel, _device)
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_autograd(_NAME, Linear.backward, setup_context=Linear.setup_context, lib=_library)
torch.library.register_vmap(_NAME, Linear.vmap, lib=_library)


def arguments(projector: "Projector", recipe: maps.Recipe, back: bool) -> tuple[Any, ...]:
    """What the operator takes after its input."""
    kind, filter, cutoff, padding, weighting = recipe
    response = None
    if not isinstance(filter, str):
        filter, response = "", torch.as_tensor(filter, dtype=torch.float64, device="cpu")
        if response.requires_grad:
            raise ValueError("filter requires grad, but gets none. Pass filter.detach().")
    shapes = projector._shapes[::-1] if back else projector._shapes
    if torch.compiler.is_dynamo_compiling():
        key = projector._key.tensor
    else:  # Other tracers take a new tensor for a constant, but would refuse one that they did not see made.
        key = torch.from_numpy(np.frombuffer(projector._key.memory, np.int64))
    return key, response, *shapes, back, kind, filter, cutoff, padding, weighting


def apply(projector: "Projector", recipe: maps.Recipe, back: bool, x: Tensor, out: Tensor | None) -> Tensor:
    name, needed = maps.INPUT_NAMES[int(back)], projector._shapes[int(back)]
    torch_calls.refuse_complex(back, x)
    if x.layout != torch.strided or x.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} is {x.layout} on {x.device}, but must be strided, in host or CUDA memory.")
    if tuple(x.shape[-len(needed) :]) != needed:  # Under vmap, the kernel would take the batch for a missing axis.
        raise ValueError(f"{name} has shape {tuple(x.shape)}, but its last axes must be {needed}.")
    result: Tensor = _differentiable(x, *arguments(projector, recipe, back))
    if out is None:
        return result
    if out.dtype != torch.float32:
        raise TypeError(f"out has dtype {out.dtype}, but must hold float32.")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but must have shape {tuple(result.shape)}.")
    return out.copy_(result)
