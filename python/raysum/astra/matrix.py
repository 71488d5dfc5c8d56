"""Sparse matrices. They need SciPy."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._registry import Registry

__all__ = ["clear", "create", "delete", "get", "get_size", "info", "store"]


@dataclass
class _Matrix:
    rows: Any

    def __str__(self) -> str:
        return "{}x{} sparse matrix".format(*self.rows.shape)


_objects = Registry[_Matrix]("matrix")

delete, clear, info = _objects.delete, _objects.clear, _objects.info


def _copy_of(data: Any) -> Any:
    if np.iscomplexobj(data) or np.ndim(data) != 2:
        raise ValueError(f"data has type {type(data).__name__}, but must be a real matrix, such as SciPy's csr_matrix.")
    return importlib.import_module("scipy.sparse").csr_matrix(data, dtype=np.float32, copy=True)


def create(data: Any) -> int:
    """The id of a float32 copy of a SciPy matrix."""
    return _objects.add(_Matrix(_copy_of(data)))


def get(i: int) -> Any:
    """A copy, as a float64 ``csr_matrix``."""
    return _objects.find("i", i).rows.astype(np.float64)


def store(i: int, data: Any) -> None:
    """Overwrites a matrix with one of the same shape."""
    matrix, rows = _objects.find("i", i), _copy_of(data)
    if rows.shape != matrix.rows.shape:
        raise ValueError(f"data has shape {rows.shape}, but the matrix has {matrix.rows.shape}.")
    matrix.rows = rows


def get_size(i: int) -> tuple[int, int]:
    """(rows, columns)."""
    rows, columns = _objects.find("i", i).rows.shape
    return rows, columns
