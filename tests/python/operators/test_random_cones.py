"""Every operator against the oracle, on seeded random grids and cone or fan scans."""

import numpy as np
import pytest

import raysum as rs
from support import adjoint_mismatch, assert_matches_oracle, cone, scan_like

seeded = pytest.mark.parametrize("seed", range(30))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def pixel_ratio(rng):
    return pick(rng, 1, 1, 1, 0.8, 1.25, 0.5, 2, 0.1, 8, rng.uniform(0.3, 3))


def random_angles(rng, views):
    return pick(
        rng,
        rng.uniform(-7, 7, views),
        rng.uniform(-7, 7) + np.arange(views) * pick(rng, 0.003, 0.03, -2 * np.pi / views),
        rng.integers(-8, 8, views) * np.pi / 4 + rng.choice([0, 0, 1e-7, -1e-7], views),
    )


def turning_cone(rng, shape, most_views, least_rows=1):
    """A grid and a beam around z, with the source anywhere from inside the grid to far away."""
    angles = random_angles(rng, rng.integers(1, most_views + 1))
    voxel = pick(rng, np.ones(len(shape)), rng.uniform(0.5, 2, len(shape)))
    grid = rs.Grid(shape, voxel, rng.uniform(-2, 2, len(shape)) * pick(rng, 0, 1))
    source = (1 + np.hypot(*(shape * voxel)[-2:]) / 2) * pick(rng, 4, 2, 2, 1.1, 0.7, 0.2, 30, 1e4)
    magnification = pick(rng, 2, 1, 1.3, 10, 0.6)
    distances = source * pick(rng, 1, 1, rng.uniform(0.9, 1.1, len(angles))), source * (magnification - 1)

    def detector_axis(voxels, size, least):
        ratio = pixel_ratio(rng)
        count = int(np.clip(voxels / ratio * pick(rng, 1, 0.6, 1.5), least, voxels + 16))
        shift = pick(rng, 0, 1, rng.uniform(-2, 2), rng.uniform(-2, 2, len(angles)))
        return count, ratio * size * magnification, (count - 1) / 2 + shift

    cols, du, axis_column = detector_axis(max(shape[-2:]), voxel[-1], 1)
    can_bend = (cols / 2 + 3) * du < 1.3 * np.min(np.add(*distances))
    options = {"axis_column": axis_column, "curved": bool(can_bend and rng.random() < 0.4)}
    if len(shape) == 2:
        return grid, cone(angles, cols, du, distances, **options)
    rows, dv, axis_row = detector_axis(shape[0], voxel[0], least_rows)
    rise = pick(rng, 0, 0, 3, -0.4 * shape[0])
    return grid, cone(angles, (rows, cols), (dv, du), distances, axis_row=axis_row, rise_per_turn=rise, **options)


def reoriented(rng, grid, scan):
    """Permutes the world's axes, and reverses and swaps the detector's."""
    u, v, detector = pick(rng, 1, -1) * scan.u, pick(rng, 1, -1) * scan.v, scan.detector
    if scan.radius is None and rng.random() < 0.3:
        u, v, detector = v, u, detector[::-1]
    order = pick(rng, np.arange(3), rng.permutation(3))
    shape, voxel = (np.array(values)[::-1][order][::-1] for values in (grid.shape, grid.voxel_size))
    grid = rs.Grid(shape, voxel, np.array(grid.center)[order])
    return grid, scan_like(scan, detector, change=lambda vectors: vectors[:, order], u=u, v=v)


def arbitrary_cone(rng, ndim):
    """Sources anywhere, and skewed detectors that need not face them, flat or on any cylinder."""
    grid = rs.Grid(rng.integers(1, 20, ndim), rng.uniform(0.5, 2, ndim), rng.uniform(-2, 2, ndim))
    views, detector = rng.integers(1, 7), rng.integers(1, 24, ndim - 1)
    frames = np.linalg.qr(rng.normal(size=(views, ndim, ndim)))[0] + rng.uniform(-0.15, 0.15, (views, ndim, ndim))
    ahead, *steps = frames.swapaxes(0, 1)
    axes = {name: step * pixel_ratio(rng) for name, step in zip("uv", steps, strict=False)}
    source = rng.uniform(-3, 3, (views, ndim)) - ahead * pick(rng, 40, 15, 15, 5, 0, 1e3)
    curved, width = rng.random() < 0.5, (detector[-1] + 1) * np.linalg.norm(axes["u"], axis=1)
    depth = width * rng.uniform(0.8 if curved else 0.1, 4, views)
    radius = depth * rng.choice([0.8, 1, 2, 1e3], views) if curved else None
    return grid, rs.cone_vectors(detector, source=source, center=source + depth[:, None] * ahead, radius=radius, **axes)


def check(backend, rng, geometry, *batches):
    assert_matches_oracle(backend, *geometry, pick(rng, 1, 1, 1, 1, 2, 3), pick(rng, (), *batches))


@seeded
def test_low_cones(backend, seed):
    rng = np.random.default_rng([0, seed])
    check(backend, rng, reoriented(rng, *turning_cone(rng, rng.integers(1, 21, 3), 6)), (), (2,), (2, 3))


@seeded
def test_tall_cones(backend, seed):
    rng = np.random.default_rng([1, seed])
    geometry = turning_cone(rng, rng.integers([32, 1, 1], [140, 15, 15]), 4, least_rows=32)
    check(backend, rng, reoriented(rng, *geometry), (), (2,))


@seeded
def test_fans(backend, seed):
    rng = np.random.default_rng([2, seed])
    check(backend, rng, turning_cone(rng, rng.integers(1, 81, 2), 14), (2,), (2, 3), (17,), (70,))


@seeded
def test_arbitrary_vectors(backend, seed):
    rng = np.random.default_rng([3, seed])
    check(backend, rng, arbitrary_cone(rng, pick(rng, 3, 3, 2)), (2,), (2, 3))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [(9, 10, 11), (33, 7, 8), (27, 31)], ids=["low", "tall", "fans"])
def test_adjoint_mismatch(backend, shape, seed):
    rng = np.random.default_rng([4, seed])
    grid, scan = turning_cone(rng, np.array(shape), 4, least_rows=shape[0])
    assert adjoint_mismatch(backend.projector(grid, scan, supersampling=pick(rng, 1, 1, 2))) <= backend.tolerance
