"""Hands a call to the module for its kind of array. That module is imported only once such an array turns up.

torch.compile traces these functions, so on a tensor's way through them nothing may call the core.
"""

import sys
from typing import Any

import numpy as np

from .._arguments import flag
from .._arrays.libraries import is_array_of
from .._errors import ArgumentError, ArgumentTypeError
from .._linear_maps.options import MapOptions
from .handles import ProjectorHandle


def is_compiled_tensor(array: Any) -> bool:
    """Whether torch.compile is tracing this array."""
    return is_array_of("torch", "Tensor", array) and bool(sys.modules["torch"].compiler.is_compiling())


def apply(
    handle: ProjectorHandle, options: MapOptions, back: bool, array: Any, out: Any, accumulate: object = False
) -> Any:
    """Applies the projector's map with these options to an array of any library."""
    if accumulate is not False and flag("accumulate", accumulate):
        if out is None:
            raise ArgumentError("accumulate", "is set, but there is no out to add to.")
        return handle.maps[options].apply(back, array, out, accumulate=True)
    if type(array) is not np.ndarray:
        if is_array_of("torch", "Tensor", array):
            import raysum._frameworks.torch_calls  # This is quicker than a relative import.

            return raysum._frameworks.torch_calls.apply(handle, options, back, array, out)
        if is_array_of("cupy", "ndarray", array):
            import raysum._frameworks.cupy_calls

            return raysum._frameworks.cupy_calls.apply(handle.maps[options], back, array, out)
        if is_array_of("jax", "Array", array) and hasattr(sys.modules["jax"], "ffi"):
            from . import jax_calls

            return jax_calls.apply(handle.maps[options], back, array, out)
    return handle.maps[options].apply(back, array, out)


def project_with_vectors(handle: ProjectorHandle, volume: Any, vectors: Any, out: Any) -> Any:
    """``A(volume, vectors=vectors)``, which only PyTorch has."""
    if "torch" not in sys.modules:
        raise ArgumentTypeError("vectors", f"has type {type(vectors).__name__}, but must be a PyTorch tensor.")
    from . import torch_geometry

    return torch_geometry.project(handle, volume, vectors, out)
