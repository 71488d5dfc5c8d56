"""Hands a call to the code for its kind of array. A library's module is imported only once its arrays turn up.

torch.compile traces these functions.
"""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import flag
from .._arrays.libraries import is_array_of
from .._operator.maps import Recipe

if TYPE_CHECKING:
    from .._operator.projector import Projector


def is_compiled_tensor(array: Any) -> bool:
    """Whether torch.compile is tracing this array, so that nothing may reach the C++ library."""
    return is_array_of("torch", "Tensor", array) and bool(sys.modules["torch"].compiler.is_compiling())


def apply(projector: "Projector", recipe: Recipe, back: bool, array: Any, out: Any, accumulate: object = False) -> Any:
    if accumulate is not False and flag("accumulate", accumulate):
        if out is None:
            raise ValueError("accumulate is set, but there is no out to add to.")
        return projector._maps[recipe].apply(back, array, out, accumulate=True)
    if type(array) is not np.ndarray:
        if is_array_of("torch", "Tensor", array):
            import raysum._frameworks.torch_calls  # Quicker than a relative import.

            return raysum._frameworks.torch_calls.apply(projector, recipe, back, array, out)
        if is_array_of("cupy", "ndarray", array):
            import raysum._frameworks.cupy_calls

            return raysum._frameworks.cupy_calls.apply(projector._maps[recipe], back, array, out)
        if is_array_of("jax", "Array", array) and hasattr(sys.modules["jax"], "ffi"):
            from . import jax_calls

            return jax_calls.apply(projector._maps[recipe], back, array, out)
    return projector._maps[recipe].apply(back, array, out)
