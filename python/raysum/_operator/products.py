"""A projector in the notation of matrices: ``A.T`` and ``A @ x``."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from .._arrays import libraries

if TYPE_CHECKING:
    from .projector import Projector


def _reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    return array.reshape(shape) if hasattr(array, "reshape") else libraries.namespace(array).reshape(array, shape)


def product(operation: Callable[[Any], Any], shape: tuple[int, ...], array: Any) -> Any:
    """`operation` reads arrays of `shape`. A flat vector of that size gives a flat result."""
    if hasattr(array, "_is_operator"):
        raise TypeError("Both sides of @ are operators, but the right one must be an array. Write A.T @ (A @ x).")
    if tuple(getattr(array, "shape", ())) != (math.prod(shape),):
        return operation(array)
    return _reshaped(operation(_reshaped(array, shape)), (-1,))


class Transpose:
    """The exact transpose of a projector: ``A.T(y, out=None)`` or ``A.T @ y``."""

    __array_ufunc__ = None
    _is_operator = True
    _projector: Any = None  # torch.compile hashes an instance that it has not initialised.

    def __init__(self, projector: "Projector") -> None:
        self._projector = projector

    @property
    def T(self) -> "Projector":
        """The projector itself."""
        return cast("Projector", self._projector)

    def __call__(self, projections: Any, *, out: Any = None) -> Any:
        return self._projector._project(True, projections, out)

    def __matmul__(self, projections: Any) -> Any:
        return product(self, self._projector._shapes[1], projections)

    def __eq__(self, other: object) -> bool:
        return self._projector is other._projector if isinstance(other, Transpose) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._projector)

    def __repr__(self) -> str:
        return f"{self._projector!r}.T"
