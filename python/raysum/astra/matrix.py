"""Sparse matrices. They need SciPy."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import ArgumentError
from ._registry import Registry

__all__ = ["clear", "create", "delete", "get", "get_size", "info", "store"]


@dataclass
class _Matrix:
    csr: Any

    def __str__(self) -> str:
        return "{}x{} sparse matrix".format(*self.csr.shape)


_objects = Registry[_Matrix]("matrix")

delete, clear, info = _objects.delete, _objects.clear, _objects.info


def _copy_of(data: Any) -> Any:
    if np.iscomplexobj(data) or np.ndim(data) != 2:
        raise ArgumentError(
            "data", f"has type {type(data).__name__}, but must be a real matrix, such as SciPy's csr_matrix."
        )
    return importlib.import_module("scipy.sparse").csr_matrix(data, dtype=np.float32, copy=True)


def create(data: Any) -> int:
    """The id of a float32 copy of a SciPy matrix."""
    return _objects.add(_Matrix(_copy_of(data)))


def get(i: int) -> Any:
    """A copy, as a float64 ``csr_matrix``."""
    return _objects.find("i", i).csr.astype(np.float64)


def store(i: int, data: Any) -> None:
    """Overwrites a matrix with one of the same shape."""
    matrix, csr = _objects.find("i", i), _copy_of(data)
    if csr.shape != matrix.csr.shape:
        raise ArgumentError("data", f"has shape {csr.shape}, but the matrix has {matrix.csr.shape}.")
    matrix.csr = csr


def get_size(i: int) -> tuple[int, int]:
    """(rows, columns)."""
    rows, columns = _objects.find("i", i).csr.shape
    return rows, columns
