"""Checks of the arrays that the preparing steps take."""

import numpy as np

from .. import _arguments
from .._arrays import Array
from .._errors import ArgumentError, ArgumentTypeError


def real_array(name: str, value: object, layouts: dict[int, str] | None = None) -> Array:
    """`value` as an array, without a copy. `layouts` names the axes for each number of them that is allowed."""
    _arguments.unmasked(name, value)
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise ArgumentTypeError(name, f"has dtype {array.dtype}, but must hold real numbers.")
    if layouts and array.ndim not in layouts:
        raise ArgumentError(name, f"has shape {array.shape}, but must be {' or '.join(layouts.values())}.")
    return array


def projection_array(value: object) -> Array:
    array = real_array("projections", value, {3: "(views, rows, cols)", 2: "(views, cols)"})
    if array.size == 0:
        raise ArgumentError("projections", f"has shape {array.shape}, but must not be empty.")
    return array
