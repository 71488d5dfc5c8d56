"""Runs a linear map on the memory of PyTorch tensors, on their current stream."""

import torch
from torch import Tensor

from .._arrays import lifetimes
from .._errors import ArgumentTypeError
from .._linear_maps.maps import INPUT_NAMES, LinearMap


def refuse_complex(back: bool, x: Tensor) -> None:
    if x.is_complex():
        raise ArgumentTypeError(INPUT_NAMES[int(back)], f"has dtype {x.dtype}, but must hold real numbers.")


def run(
    linear_map: LinearMap, back: bool, x: Tensor, out: Tensor | None = None, *, record_stream: bool = True
) -> Tensor:
    """Records no gradient. With `record_stream`, the tensors may be freed at once, whichever stream allocated them."""
    shape, on_gpu, stream = x.shape, x.is_cuda, 0
    result_shape = linear_map.result_shape(back, shape)
    if on_gpu:
        device = x.get_device()
        stream = torch._C._cuda_getCurrentRawStream(device)
        if record_stream:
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
