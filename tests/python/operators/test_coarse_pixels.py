"""By default no voxel inside the beam goes unseen, and one ray stays wherever it reaches every voxel."""

import pickle

import numpy as np
import pytest

import raysum as rs
from support import half_turn

TURN = 2 * half_turn(40)
CUBE, SQUARE = rs.Grid((16, 16, 16)), rs.Grid((32, 32))
ORBIT = {"source_distance": 60, "detector_distance": 60}

# Each with the rays that it needs.
COARSE = {
    "both ways": (CUBE, rs.parallel_beam(half_turn(24), (4, 6), 4), 4),
    "rows": (CUBE, rs.parallel_beam(half_turn(24), (4, 24), (4, 1)), (4, 1)),
    "columns": (CUBE, rs.parallel_beam(half_turn(24), (16, 6), (1, 4)), (1, 4)),
    "thin slices": (rs.Grid((48, 16, 16), (1 / 3, 1, 1)), rs.parallel_beam(half_turn(24), (16, 24)), (3, 1)),
    "rows on every other slice": (rs.Grid((17, 16, 16)), rs.parallel_beam(half_turn(24), (9, 24), (2, 1)), (2, 1)),
    "2D": (SQUARE, rs.parallel_beam(half_turn(24), 8, 6), 6),
    "2D, axis aside": (rs.Grid((64, 64), center=(9, 13)), rs.parallel_beam(half_turn(24), 30, 3), 3),
    "one oblique view": (SQUARE, rs.parallel_beam([np.pi / 4], 32, 1.7), 2),
    "cone": (CUBE, rs.cone_beam(TURN, (6, 8), 8, **ORBIT), 4),
    "curved fan": (SQUARE, rs.cone_beam(TURN, 12, 8, curved=True, **ORBIT), 4),
    "tilted": (CUBE, rs.parallel_beam(TURN, (6, 6), 5, tilt=0.3), 5),
    "far side of a fan": (SQUARE, rs.cone_beam([0.0], 40, 1.5, source_distance=20, detector_distance=0), 2),
    "overview and detail": (
        CUBE,
        rs.join_scans([rs.parallel_beam(half_turn(24), (4, 6), size) for size in (1, 4)]),
        4,
    ),
}


@pytest.mark.parametrize("name", COARSE)
def test_every_voxel_is_seen(name, backend):
    grid, scan, rays = COARSE[name]
    A, ones = rs.Projector(grid, scan, device=backend.device), np.ones(scan.shape)
    josephs = rs.Projector(grid, scan, device=backend.device, model="joseph")
    assert josephs.supersampling == rays
    fine = rs.Projector(grid, scan, device="cpu", supersampling=12).T(ones)
    inside = fine > 0.2 * np.median(fine)
    for each in (A, josephs):
        assert (each.T(ones)[inside] > 0.3 * fine[inside]).all()
    one_ray = rs.Projector(grid, scan, device=backend.device, supersampling=1)
    assert (one_ray.T(ones)[inside] < 0.1 * fine[inside]).any()


@pytest.mark.parametrize("solver", [rs.sirt, rs.sart, rs.cgls, rs.osem, lambda A, y: rs.tv(A, y, weight=0.01)])
def test_every_solver_fills_every_slice(solver, backend):
    grid, scan, _ = COARSE["both ways"]
    y = rs.Projector(grid, scan, device=backend.device, supersampling=8)(np.ones(grid.shape))
    slices = solver(rs.Projector(grid, scan, device=backend.device), y).mean(axis=(1, 2))
    np.testing.assert_allclose(slices, 1, atol=0.1)


@pytest.mark.parametrize("pixel", [0.3, 1, 1.25, 1.6, 1.75])
def test_ordinary_scans_keep_one_ray(pixel):
    grid, turn = rs.Grid((65, 96, 96)), 2 * half_turn(180)
    for scan in (
        rs.parallel_beam(half_turn(90), (40, 70), pixel),
        rs.parallel_beam(np.radians(np.arange(-60, 61, 3)), (65, 96), pixel).corrected(roll=0.2),
        rs.parallel_beam(turn, (64, 96), pixel, tilt=0.5),
        rs.cone_beam(turn, (64, 96), 2 * pixel, source_distance=192, detector_distance=192),
        rs.cone_beam(4 * turn, (16, 96), 2 * pixel, source_distance=192, detector_distance=192, rise_per_turn=12),
    ):
        assert rs.Projector(grid, scan, device="cpu").supersampling == 1


@pytest.mark.parametrize("source", [75, 100, 400])
def test_the_natural_grid_of_a_wide_cone_keeps_one_ray(source):
    scan = rs.cone_beam(2 * half_turn(180), (96, 96), 2, source_distance=source, detector_distance=source)
    assert rs.Projector(rs.Grid.covering(scan), scan, device="cpu").supersampling == 1


def test_wide_pixels_that_miss_nothing_keep_one_ray():
    assert rs.Projector(CUBE, rs.parallel_beam(half_turn(24), (8, 12), 2), device="cpu").supersampling == 1
    one_slice = rs.Grid((1, 16, 16))
    assert rs.Projector(one_slice, rs.parallel_beam(half_turn(24), (1, 24), (5, 1)), device="cpu").supersampling == 1


def test_subsets_and_pickles_keep_the_choice():
    grid, scan, rays = COARSE["overview and detail"]
    A = rs.Projector(grid, scan, device="cpu")
    assert rs.Projector(grid, scan[:24], device="cpu").supersampling == 1
    assert A[:24].supersampling == pickle.loads(pickle.dumps(A[:24])).supersampling == rays
    x = np.random.default_rng(0).random(grid.shape)
    np.testing.assert_allclose(A[:24](x), A(x)[:24], rtol=1e-5)


def test_other_vectors_keep_the_choice():
    torch = pytest.importorskip("torch")
    from raysum.torch import vectors_of

    grid, scan, _ = COARSE["rows"]
    A, x = rs.Projector(grid, scan, device="cpu"), torch.ones(grid.shape, dtype=torch.float64).cumsum(0) ** 2
    step = torch.zeros(scan.views, 4, 3, dtype=torch.float64)
    step[:, 1, 2] = 1
    vectors = (vectors_of(scan) + 0.3 * step).requires_grad_()
    assert torch.equal(A(x, vectors=vectors_of(scan)), A(x))
    A(x, vectors=vectors).sum().backward()
    ahead, behind = (A(x, vectors=vectors.detach() + sign * 0.1 * step).double().sum() for sign in (1, -1))
    assert float((vectors.grad * step).sum()) == pytest.approx(float(ahead - behind) / 0.2, rel=1e-3)


def test_a_pair_is_the_mean_of_finer_pixels(backend):
    x = np.random.default_rng(0).random(CUBE.shape)
    A = rs.Projector(CUBE, rs.cone_beam(TURN, (6, 8), 6, **ORBIT), device=backend.device, supersampling=(3, 2))
    fine = rs.Projector(CUBE, rs.cone_beam(TURN, (18, 16), (2, 3), **ORBIT), device=backend.device, supersampling=1)
    np.testing.assert_allclose(A(x), fine(x).reshape(40, 6, 3, 8, 2).mean(axis=(2, 4)), atol=5e-3)


def test_pixels_in_another_unit_are_refused():
    scan = rs.parallel_beam(half_turn(8), 4, 1000)
    with pytest.raises(ValueError, match=r"measure 1000 voxels.*same unit.*supersampling"):
        rs.Projector(SQUARE, scan)
    assert rs.Projector(SQUARE, scan, supersampling=1).supersampling == 1


def test_a_grid_far_outside_the_beam_is_not_refused():
    A = rs.Projector(rs.Grid((8, 8), center=(0, -1e9)), rs.cone_beam([0.0], 8, **ORBIT), device="cpu")
    assert A.supersampling == 1


def test_the_astra_layer_keeps_one_ray():
    from raysum import astra

    geometry = astra.create_proj_geom("parallel", 6, 8, half_turn(24))
    projector = astra.create_projector("linear", geometry, astra.create_vol_geom(32, 32))
    assert astra.create_backprojection(np.ones((24, 8)), projector)[1][16, 16] == 0
    astra.clear()
