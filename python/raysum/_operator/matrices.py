"""A projector as SciPy's linear operator or sparse matrix."""

import importlib
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core

if TYPE_CHECKING:
    from .projector import Projector


def _apply(operation: Callable[[Any], Any], shape: tuple[int, ...], columns: Any) -> Any:
    """To one flat vector, or to the columns of a matrix."""
    columns = np.asarray(columns)
    result = operation(columns.T.reshape(*columns.shape[1:], *shape))
    result = result.astype(np.result_type(columns, result), copy=False)  # as a float32 matrix would give it
    return result.reshape(*columns.shape[1:], math.prod(result.shape[-len(shape) :])).T


def _imported(module: str, user: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{user} needs SciPy: pip install scipy") from error


def sparse_matrix(projector: _core.Projector) -> Any:
    sparse, matrix = _imported("scipy.sparse", "as_sparse"), projector.matrix()
    indices = (np.frombuffer(each, np.int64) for each in (matrix.columns, matrix.row_starts))
    return sparse.csr_matrix((np.frombuffer(matrix.values, np.float32), *indices), (matrix.rows, matrix.cols))


def linear_operator(projector: "Projector") -> Any:
    linalg = _imported("scipy.sparse.linalg", "as_scipy")
    volume, projections = projector.grid.shape, projector.scan.shape
    forward, adjoint = partial(_apply, projector, volume), partial(_apply, projector.T, projections)
    return linalg.LinearOperator(
        (math.prod(projections), math.prod(volume)),
        matvec=forward,
        matmat=forward,
        rmatvec=adjoint,
        rmatmat=adjoint,
        dtype=np.float32,
    )
