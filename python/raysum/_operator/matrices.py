"""An operator as SciPy's linear operator or sparse matrix. SciPy is imported at the first call."""

import functools
import importlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .base import Operator


def sparse_matrix(projector: _core.Projector) -> Any:
    sparse, matrix = _import_scipy("scipy.sparse", "as_sparse"), projector.matrix()
    indices = (np.frombuffer(each, np.int64) for each in (matrix.columns, matrix.row_starts))
    return sparse.csr_matrix((np.frombuffer(matrix.values, np.float32), *indices), (matrix.rows, matrix.cols))


def linear_operator(source: Operator) -> Any:
    return _subclass_of(_import_scipy("scipy.sparse.linalg", "as_scipy").LinearOperator)(source)


def _import_scipy(module: str, method: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{method} needs SciPy: pip install scipy") from error


@functools.cache
def _subclass_of(scipy_class: Any) -> type:
    class ScipyOperator(scipy_class):  # type: ignore[misc]
        def __init__(self, source: Operator) -> None:
            super().__init__(np.float32, (math.prod(source.T._input_shape), math.prod(source._input_shape)))
            self._source = source

        def _matmat(self, columns: Any) -> Any:
            return _apply(self._source, self._source._input_shape, columns)

        def _rmatmat(self, columns: Any) -> Any:
            return _apply(self._source.T, self._source.T._input_shape, columns)

        _matvec, _rmatvec = _matmat, _rmatmat

        def __reduce__(self) -> tuple[Any, ...]:
            """A pickle says ``A.as_scipy()``, and so names nothing private."""
            return operator.methodcaller("as_scipy"), (self._source,)

    return ScipyOperator


def _apply(operation: Callable[[Any], Any], shape: tuple[int, ...], columns: Any) -> Any:
    """Applies an operation on arrays of `shape` to one flat vector, or to the columns of a matrix as one batch."""
    columns = np.asarray(columns)
    result = operation(columns.T.reshape(*columns.shape[1:], *shape))
    result = result.astype(np.result_type(columns, result), copy=False)  # A float32 matrix would give this dtype.
    return result.reshape(*columns.shape[1:], math.prod(result.shape[-len(shape) :])).T
