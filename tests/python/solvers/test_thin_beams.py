"""A thin beam only grazes most of the voxels that it reaches."""

import numpy as np
import pytest

import raysum as rs
from support import cone, distance, full_turn


def helix(rows, pixel, rise):
    views = int(36 * 10 / rise)
    angles = (np.arange(views) - views / 2) * np.pi / 18
    return cone(angles, (rows, int(15 / pixel)), pixel, (100, 0), rise_per_turn=rise, check_angles=False)


@pytest.mark.parametrize(
    ("scan", "subsets"),
    [
        (helix(4, 0.25, 1), 360),
        (helix(4, 0.5, 2), 100),
        (helix(2, 1, 3), 50),
        (rs.parallel_beam(full_turn(100), (4, 60), 0.25).corrected(roll=0.3), 100),
    ],
)
def test_sart_converges_with_many_subsets(device, scan, subsets):
    A = rs.Projector(rs.Grid((8, 10, 10)), scan, device=device, model="joseph")
    y = A(np.ones(A.grid.shape, np.float32))
    x = rs.sart(A, y, subsets=subsets, iterations=20)
    assert abs(x).max() < 2.5
    assert distance(A(x), y) < 0.01
