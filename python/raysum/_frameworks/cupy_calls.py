"""Calls on CuPy arrays. Float32 arrays on the current device skip DLPack, which costs more than a small call."""

import functools
import sys
from typing import Any

import numpy as np

from .._arrays import lifetimes
from .._linear_maps.maps import LinearMap

_FLOAT32 = np.dtype(np.float32)


@functools.lru_cache(maxsize=64)
def _strides_in_elements(strides: tuple[int, ...]) -> tuple[int, ...] | None:
    return None if any(stride % 4 for stride in strides) else tuple(stride // 4 for stride in strides)


def _is_plain(cupy: Any, array: Any, device: int) -> bool:
    """Whether this is an array of aligned float32 on the current device."""
    if not (isinstance(array, cupy.ndarray) and array.dtype == _FLOAT32):
        return False
    data = array.data
    return data.device_id == device and data.ptr % 4 == 0 and _strides_in_elements(array.strides) is not None


def apply(linear_map: LinearMap, back: bool, x: Any, out: Any) -> Any:
    cupy = sys.modules["cupy"]
    device = cupy.cuda.runtime.getDevice()
    given = (x,) if out is None else (x, out)
    if not _is_plain(cupy, x, device):
        return linear_map.apply(back, x, out)
    shape = x.shape
    if out is None:
        out = cupy.empty(linear_map.result_shape(back, shape), _FLOAT32)
    elif not _is_plain(cupy, out, device) or out.shape != linear_map.result_shape(back, shape):
        return linear_map.apply(back, x, out)
    stream = cupy.cuda.get_current_stream()
    strides, out_strides = _strides_in_elements(x.strides) or (), _strides_in_elements(out.strides) or ()
    linear_map.native.apply_at(back, x.data.ptr, shape, strides, out.data.ptr, out.shape, out_strides, True, stream.ptr)
    lifetimes.hold(cupy, given, device, stream)
    return out
