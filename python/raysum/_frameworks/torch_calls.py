"""Calls on PyTorch tensors.

Plain tensors in eager mode skip PyTorch's dispatcher, which costs more than a small call. All others go to the operator
that `torch_operator` registers.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._arrays import libraries
from .._errors import ArgumentError
from .._linear_maps.maps import INPUT_NAMES, LinearMap
from .._linear_maps.options import MapOptions
from .handles import ProjectorHandle
from .torch_memory import run

_PLAIN = (Tensor, torch.nn.Parameter)
_is_compiling = torch.compiler.is_compiling
_is_transforming = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing


def _needs_dispatcher() -> bool:
    """Whether anything but reverse-mode autograd needs to see a call: torch.func, a mode, a tracer or forward mode."""
    return bool(_is_transforming() or _dispatch_modes() or _is_tracing() or forward_ad._current_level >= 0)


def _is_plain(x: Any) -> bool:
    """Whether this is a tensor whose values lie in host or CUDA memory as they are."""
    if type(x) not in _PLAIN or not (x.is_cuda or x.is_cpu) or x.is_neg():
        return False
    try:
        return bool(x.data_ptr())
    except RuntimeError:  # The tensor is sparse, or wraps another.
        return False


class Linear(torch.autograd.Function):
    """A map whose gradient is its other direction. It saves no tensor."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, call: tuple[ProjectorHandle, MapOptions, bool]) -> Tensor:
        handle, options, back = ctx.call = call
        return run(handle.maps[options], back, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        handle, options, back = ctx.call
        return apply(handle, options, not back, gradient, None), None


# This skips Function.apply, which only adds the support for torch.func, whose calls never come here.
_run_with_grad: Any = super(torch.autograd.Function, Linear).apply


def _apply_into(linear_map: LinearMap, back: bool, x: Tensor, out: Any) -> None:
    """Any `out` but a plain float32 tensor beside `x` takes the way through DLPack, which also words the refusals."""
    is_usable = _is_plain(out) and out.dtype is torch.float32 and not out.requires_grad and out.data_ptr() % 4 == 0
    is_direct = is_usable and _is_plain(x) and out.get_device() == x.get_device()
    if is_direct and out.shape == linear_map.result_shape(back, x.shape):
        run(linear_map, back, x, out)
        libraries.mark_written(out)
    else:
        linear_map.apply(back, x.detach(), out)


def apply(handle: ProjectorHandle, options: MapOptions, back: bool, x: Tensor, out: Any) -> Any:
    needs_grad, needs_operator = x.requires_grad and torch.is_grad_enabled(), _is_compiling() or _needs_dispatcher()
    if out is None:
        if not needs_operator and _is_plain(x):
            return _run_with_grad(x, (handle, options, back)) if needs_grad else run(handle.maps[options], back, x)
    elif needs_grad:
        name = INPUT_NAMES[int(back)]  # torch.compile takes no bool for an index.
        raise ArgumentError(name, f"requires grad, but a call with out records none. Pass {name}.detach(), or no out.")
    elif not (needs_operator and isinstance(out, Tensor)):
        _apply_into(handle.maps[options], back, x, out)
        return out

    from . import torch_operator  # It imports PyTorch's compiler, which takes seconds.

    return torch_operator.apply(handle, options, back, x, out)
