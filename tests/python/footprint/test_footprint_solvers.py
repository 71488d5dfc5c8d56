"""The footprint model has small negative weights, so its sums cancel at a rim. The solvers must bear that."""

from functools import partial

import numpy as np
import pytest

import raysum as rs
from support import cone, distance, full_turn, half_turn, noise

RIMS = {
    "small grid": (rs.Grid((4, 10, 10)), cone(full_turn(12) + 0.1, (14, 26), 1.2, (40, 20))),
    "small detector": (rs.Grid((9, 12, 12)), cone(full_turn(12) + 0.1, (4, 8), 1.5, (40, 20))),
    "one slice": (rs.Grid((1, 12, 12)), cone(full_turn(12), (9, 30), 0.7, (200, 20))),
    "one row": (rs.Grid((6, 10, 10)), cone(full_turn(12) + 0.1, (1, 20), 0.8, (200, 20))),
    "rolled": (rs.Grid((4, 10, 10)), rs.parallel_beam(half_turn(12), (12, 24), 0.7).corrected(roll=0.01)),
}
SOLVERS = {
    "sirt": partial(rs.sirt, iterations=40, relaxation=1.95),
    "sart": partial(rs.sart, iterations=6, subsets=12),
    "osem": partial(rs.osem, iterations=8, subsets=4),
    "tv": partial(rs.tv, iterations=40, weight=0.1),
    "tv without smoothing": partial(rs.tv, iterations=40, weight=0),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rim", RIMS)
def test_noisy_data_are_fitted_with_bounded_values(device, rim, solver):
    """The members of the batch are a full grid, a ball and a few dots."""
    grid, scan = RIMS[rim]
    A = rs.Projector(grid, scan, device=device, model="footprint")
    ball = rs.phantoms.sample(rs.phantoms.Ellipsoid((3, 3, 2), (1, 0, 0)), grid)
    exact = A(np.array([np.ones(grid.shape), ball, noise(grid.shape) > 1.7], np.float32))
    y = np.maximum(exact + 0.01 * exact.max(axis=(1, 2, 3), keepdims=True) * noise(exact.shape, 1), 0)
    x = SOLVERS[solver](A, y)
    assert abs(x).max() < 4
    assert (distance(A(x), exact, axis=(1, 2, 3)) < [0.06, 0.1, 0.25]).all()
    assert solver != "osem" or x.min() >= 0


@pytest.mark.parametrize("solver", ["sirt", "sart", "osem", "tv without smoothing"])
def test_the_solution_stays_and_so_do_voxels_that_no_ray_meets(device, solver):
    grid, scan = rs.Grid((15, 12, 12)), RIMS["small detector"][1]
    A = rs.Projector(grid, scan, device=device, model="footprint")
    x = 1 + 0.1 * noise(grid.shape)
    result = SOLVERS[solver](A, A(x), start=x, iterations=2)
    assert distance(result, x) < (1e-5 if device == "cpu" else 5e-3)
    np.testing.assert_array_equal(result[[0, -1]], x[[0, -1]])


@pytest.mark.parametrize("solver", ["sirt", "sart", "osem", "tv without smoothing"])
def test_the_least_divisors_follow_each_members_scale_and_skip_ignored_data(device, solver):
    grid, scan = RIMS["small grid"]
    A = rs.Projector(grid, scan, device=device, model="footprint")
    weights = (noise(scan.shape) > -1).astype(np.float32)
    y = np.where(weights > 0, np.maximum(A(abs(noise(grid.shape))), 0), np.float32(np.nan))
    solve = partial(SOLVERS[solver], A, iterations=3)
    both = solve(np.array([y, y / 4096]), data_weights=np.array([weights, 4096 * weights]))
    alone = solve(y, data_weights=weights)
    assert distance(both * [[[[1]]], [[[4096]]]], [alone, alone]) < (1e-5 if device == "cpu" else 1e-2)


def test_a_hot_spot_does_not_slow_osem_in_other_slices(device):
    grid = rs.Grid((24, 24, 24))
    A = rs.Projector(grid, rs.parallel_beam(half_turn(24), (24, 36)), device=device, model="footprint")
    x = rs.phantoms.sample(rs.phantoms.Ellipsoid((9, 9, 100)), grid)
    hot = x.copy()
    hot[3, 12, 12] = 1e4
    calm, beside = (distance(rs.osem(A, np.maximum(A(v), 0), iterations=10)[12:20], x[12:20]) for v in (x, hot))
    assert beside < 1.1 * calm


def test_osem_takes_what_the_model_itself_projects(device):
    grid, scan = RIMS["small grid"]
    A = rs.Projector(grid, scan, device=device)
    y = A(rs.phantoms.sample(rs.phantoms.Ellipsoid((3, 3, 2)), grid))
    assert y.min() < 0
    assert distance(rs.osem(A, y), rs.osem(A, np.maximum(y, 0))) < (1e-4 if device == "cpu" else 5e-3)
    out = np.ones(grid.shape, np.float32)
    with pytest.raises(ValueError, match=r"projections adds up to -.*at least 0 for osem"):
        rs.osem(A, -y, out=out)
    assert (out == 1).all()


def helix(rows):
    views = 36 * 16 // rows
    angles = (np.arange(views) - views / 2) * np.pi / 18
    return cone(angles, (rows, 32), 1, (100, 0), rise_per_turn=rows, check_angles=False)


SPARSE = rs.parallel_beam(np.linspace(-1, 1, 9), (16, 64), 0.5).corrected(roll=0.05)
NARROW = rs.parallel_beam(full_turn(30), (4, 48), 0.25).corrected(roll=0.05)


@pytest.mark.parametrize(
    ("shape", "scan", "solve"),
    [
        ((12, 20, 20), helix(1), partial(rs.sart, subsets=100)),
        ((12, 20, 20), helix(2), partial(rs.sart, subsets=288)),
        ((8, 24, 24), SPARSE, partial(rs.sart, iterations=40, data_weights=noise(SPARSE.shape) > 0.85)),
        ((3, 12, 12), NARROW, partial(rs.tv, weight=0.01)),
        ((13, 8, 5), rs.parallel_beam([0.0], (2, 9), 0.1).corrected(roll=0.15), rs.sirt),
    ],
)
def test_solvers_converge_where_most_voxels_lie_on_a_rim(device, shape, scan, solve):
    A = rs.Projector(rs.Grid(shape), scan, device=device, model="footprint")
    y = A(np.ones(shape, np.float32))
    x = solve(A, y)
    assert abs(x).max() < 2.5
    assert distance(A(x), y) < 0.1


ON_THE_RIM = rs.parallel_beam(full_turn(10), (16, 48), 0.25).corrected(roll=0.01)


@pytest.mark.parametrize(
    ("shape", "scan", "row", "solver"),
    [
        ((8, 16, 16), NARROW, 0, partial(rs.tv, weight=0.01)),
        ((4, 12, 12), NARROW, 2, partial(rs.tv, weight=0)),
        ((3, 12, 12), ON_THE_RIM, 0, partial(rs.tv, weight=0)),
        ((3, 12, 12), ON_THE_RIM, 0, rs.sirt),
        ((3, 12, 12), ON_THE_RIM, 0, partial(rs.sart, iterations=100)),
    ],
)
def test_solvers_converge_on_one_fine_row_of_one_view(device, shape, scan, row, solver):
    A = rs.Projector(rs.Grid(shape), scan, device=device, model="footprint")
    y = A(np.ones(shape, np.float32))
    weights = np.zeros(scan.shape, np.float32)
    weights[0, row] = 1
    x = solver(A, y, data_weights=weights)
    assert abs(x).max() < 2.5
    assert distance(A(x)[0, row], y[0, row]) < 0.02
