"""What the tests of PyTorch and JAX share: a small fan beam, and the matrix of each call."""

import functools

import numpy as np
import pytest

import raysum as rs
from support import CPU, cone, full_turn

GRID, SCAN = rs.Grid((4, 5)), cone(full_turn(6) + 0.1, 9, pixel_size=1.5)
RESPONSE = np.array([0, 0.3, 0.1])
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]

#: Each call, and the shape that it reads.
CALLS = {
    "forward": (lambda A, x: A(x), GRID.shape),
    "adjoint": (lambda A, y: A.T(y), SCAN.shape),
    "interpolating": (lambda A, y: A.back_project(y, interpolate=True), SCAN.shape),
    "fbp": (lambda A, y: rs.fbp(A, y, filter="hann", cutoff=0.9, padding=2), SCAN.shape),
    "own-filter": (lambda A, y: rs.fbp(A, y, filter=RESPONSE, weighting="uniform"), SCAN.shape),
}


def make_projector(device, turn=0.0):
    return rs.Projector(GRID, SCAN.rotated(turn) if turn else SCAN, device=device, precision="exact", threads=1)


@functools.cache
def matrix(name, turn=0.0):
    """From NumPy arrays on the CPU, without any transpose. Its axes are the input's and then the result's."""
    call, shape = CALLS[name]
    return call(make_projector(CPU.device, turn), np.eye(np.prod(shape), dtype=np.float32).reshape(*shape, *shape))


def by_matrix(weights):
    """The same map from the operations that every library has, and knows how to transform."""
    return lambda x: (x[..., None, None] * weights).sum((-4, -3))
