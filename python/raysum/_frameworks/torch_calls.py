"""Calls on PyTorch tensors. Plain ones in eager mode skip PyTorch's dispatcher, which costs more than a small call."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._arrays import libraries, lifetimes
from .._operator.maps import INPUT_NAMES, LinearMap, Recipe

if TYPE_CHECKING:
    from .._operator.projector import Projector

_PLAIN = (Tensor, torch.nn.Parameter)
_is_compiling = torch.compiler.is_compiling
_is_transforming = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing


def _is_watched() -> bool:
    """Whether anything but reverse-mode autograd needs to see a call."""
    return bool(_is_transforming() or _dispatch_modes() or _is_tracing() or forward_ad._current_level >= 0)


def _is_plain(x: Any) -> bool:
    """Whether this is a tensor whose values lie in host or CUDA memory as they are."""
    if type(x) not in _PLAIN or not (x.is_cuda or x.is_cpu) or x.is_neg():
        return False
    try:
        return bool(x.data_ptr())
    except RuntimeError:  # It is sparse, or it wraps another.
        return False


def refuse_complex(back: bool, x: Tensor) -> None:
    if x.is_complex():
        raise TypeError(f"{INPUT_NAMES[int(back)]} has dtype {x.dtype}, but must hold real numbers.")


def run(linear_map: LinearMap, back: bool, x: Tensor, out: Tensor | None = None, *, protect: bool = True) -> Tensor:
    """Records no gradient. With `protect`, the tensors may be freed at once, whichever stream allocated them."""
    shape, on_gpu, stream = x.shape, x.is_cuda, 0
    result_shape = linear_map.result_shape(back, shape)
    if on_gpu:
        device = x.get_device()
        stream = torch._C._cuda_getCurrentRawStream(device)
        if protect:
            lifetimes.record_stream(torch, x, device, stream)
            if out is not None:
                lifetimes.record_stream(torch, out, device, stream)
    if x.dtype is not torch.float32 or (address := x.data_ptr()) % 4:
        refuse_complex(back, x)
        x = x.to(torch.float32, copy=True)
        address = x.data_ptr()
    if out is None:
        out = x.new_empty(*result_shape)
    else:
        result_shape = out.shape
    linear_map.native.apply_at(
        back, address, shape, x.stride(), out.data_ptr(), result_shape, out.stride(), on_gpu, stream
    )
    return out


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, call: tuple["Projector", Recipe, bool]) -> Tensor:
        projector, recipe, back = ctx.call = call
        return run(projector._maps[recipe], back, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        projector, recipe, back = ctx.call
        return apply(projector, recipe, not back, gradient, None), None


# Function.apply only adds the support for torch.func, whose calls never come here.
_record: Any = super(torch.autograd.Function, Linear).apply


def _apply_into(linear_map: LinearMap, back: bool, x: Tensor, out: Any) -> None:
    fits = _is_plain(out) and out.dtype is torch.float32 and not out.requires_grad and out.data_ptr() % 4 == 0
    is_near = fits and _is_plain(x) and out.get_device() == x.get_device()
    if is_near and out.shape == linear_map.result_shape(back, x.shape):
        run(linear_map, back, x, out)
        libraries.mark_written(out)
    else:
        linear_map.apply(back, x.detach(), out)


def apply(projector: "Projector", recipe: Recipe, back: bool, x: Tensor, out: Any) -> Any:
    records, watched = x.requires_grad and torch.is_grad_enabled(), _is_compiling() or _is_watched()
    if out is None:
        if not watched and _is_plain(x):
            return _record(x, (projector, recipe, back)) if records else run(projector._maps[recipe], back, x)
    elif records:
        name = INPUT_NAMES[int(back)]  # torch.compile takes no bool for an index.
        raise ValueError(f"{name} requires grad, but a call with out records none. Pass {name}.detach(), or no out.")
    elif not (watched and isinstance(out, Tensor)):
        _apply_into(projector._maps[recipe], back, x, out)
        return out

    from . import torch_operator

    return torch_operator.apply(projector, recipe, back, x, out)
