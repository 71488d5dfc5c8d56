"""What all operators have in common."""

import math
from typing import Any

from .._arrays import libraries


class Operator:
    """A linear operator in the notation of matrices: ``A(x)``, ``A @ x`` and ``A.T``."""

    __slots__ = ()
    __array_ufunc__ = None  # NumPy would take an operator for an array of one object.

    @property
    def _input_shape(self) -> tuple[int, ...]:
        """The last axes of the arrays that it takes. Any before them are a batch."""
        raise NotImplementedError

    @property
    def T(self) -> "Operator":
        """The exact transpose."""
        raise NotImplementedError

    def __call__(self, array: Any, /, *, out: Any = None) -> Any:
        raise NotImplementedError

    def __matmul__(self, array: Any) -> Any:
        """The same as a call. As with a matrix, a flat vector in C order gives a flat vector."""
        if isinstance(array, Operator):
            raise TypeError("Both sides of @ are operators, but the right one must be an array. Write A.T @ (A @ x).")
        if tuple(getattr(array, "shape", ())) != (math.prod(self._input_shape),):
            return self(array)
        return _reshaped(self(_reshaped(array, self._input_shape)), (-1,))


def _reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    return array.reshape(shape) if hasattr(array, "reshape") else libraries.namespace(array).reshape(array, shape)
