"""The promised errors: relative L2 against float64 on zero-mean noise, pooled over at least 10,000 outputs."""

import functools

import numpy as np
import pytest

import oracle
import raysum as rs
from support import adjoint_mismatch, distance, half_turn, noise, operations, scan_like

WIDTH = 2048
SLICES = 16
CORNER = 26  # SLICES x CORNER^2 voxels are over 10,000 outputs.


def wide_scan(detector):
    """Six runs of neighbouring views from a scan of 2048; one crosses 45 degrees."""
    angles = np.add.outer([0.05, np.pi / 4 - 0.005, 1.1, 1.7, 2.2, 2.9], half_turn(WIDTH)[:8])
    return rs.parallel_beam(angles.ravel(), detector, axis_column=1020.3)


@functools.cache
def wide_forward():
    """Noise, a sample of the rays, and their values by the oracle, to which the slices are a batch of 2D images."""
    x, scan, grid = noise((SLICES, WIDTH, WIDTH)), wide_scan(WIDTH), rs.Grid((WIDTH, WIDTH))
    views, cols = slice(None, None, 7), slice(None, None, 21)
    rows = []
    for view in range(scan.views)[views]:
        weights = oracle.joseph(grid, oracle.pixel_centers(scan, view)[cols], scan.ray[view])
        rows.append([np.bincount(weights.row, weights.data * v.take(weights.col), weights.shape[0]) for v in x])
    return x, (views, slice(None), cols), np.array(rows)


def test_forward_at_width_2048(backend):
    x, sample, expected = wide_forward()
    assert np.count_nonzero(expected) >= 10_000
    projector = backend.projector(rs.Grid(x.shape), wide_scan((SLICES, WIDTH)))
    assert distance(projector(x)[sample], expected) <= backend.tolerance


@pytest.mark.parametrize("interpolate", [False, True])
def test_back_projection_at_width_2048(backend, interpolate):
    projector = backend.projector(rs.Grid((SLICES, WIDTH, WIDTH)), wide_scan((SLICES, WIDTH)))
    y = noise(projector.scan.shape)
    # The far corner has the largest coordinates, and back projection into it does not depend on the rest.
    corner = rs.Grid((CORNER, CORNER), center=[(WIDTH - CORNER) / 2] * 2)
    expected = (oracle.interpolating if interpolate else oracle.adjoint)(corner, wide_scan(WIDTH), y.swapaxes(0, 1))
    result = projector.back_project(y, interpolate=interpolate)[:, -CORNER:, -CORNER:]
    assert distance(result, expected) <= backend.tolerance


@functools.cache
def wide_tilted():
    grid = rs.Grid((3, 24, WIDTH))
    scan = rs.parallel_beam([0.1, 0.7, 1.0, 2.6, 3.0], (4, WIDTH), axis_column=1020.3, tilt=0.05)
    return grid, scan, oracle.matrix(grid, scan)


def test_a_tilted_scan_at_width_2048(backend):
    grid, scan, weights = wide_tilted()
    projector, x, y = backend.projector(grid, scan), noise(grid.shape), noise(scan.shape)
    assert distance(projector(x), oracle.apply(weights, x, scan.shape)) <= backend.tolerance
    assert distance(projector.T(y), oracle.apply(weights.T, y, grid.shape)) <= backend.tolerance


@pytest.mark.parametrize(
    ("shape", "views", "detector", "options"),
    [
        ((16, 40, 44), 30, (16, 52), {}),
        ((16, 40, 44), 30, (11, 41), {"pixel_size": (1.7, 1.3), "axis_row": 4.6}),
        ((12, 20, 22), 20, (20, 30), {"tilt": 0.5}),
        ((4, 8, WIDTH), 4, (4, WIDTH), {"axis_column": 1020.3}),
        ((128, 128), 90, 180, {}),
    ],
    ids=["aligned", "coarse", "tilted", "wide", "2d"],
)
def test_adjoint_mismatch(backend, shape, views, detector, options):
    projector = backend.projector(rs.Grid(shape), rs.parallel_beam(half_turn(views) + 0.05, detector, **options))
    assert adjoint_mismatch(projector) <= backend.tolerance


# Stacks in which a single slice, and a single row, has over 10,000 values.
SLICE = rs.Grid((101, 103))
ROW = rs.parallel_beam(half_turn(97), 131, axis_column=64.6)


@functools.cache
def slice_matrix():
    return oracle.matrix(SLICE, ROW)


def errors_per_slice(backend, x, y):
    """Of the forward projection of `x` and the adjoint of the sinograms `y`."""
    scan = rs.parallel_beam(half_turn(ROW.views), (len(x), *ROW.detector), axis_column=64.6)
    projector = backend.projector(rs.Grid(x.shape), scan)
    forward = distance(projector(x).swapaxes(0, 1), oracle.apply(slice_matrix(), x, ROW.shape), axis=(1, 2))
    adjoint = distance(projector.T(y.swapaxes(0, 1)), oracle.apply(slice_matrix().T, y, SLICE.shape), axis=(1, 2))
    return np.array([forward, adjoint])


@pytest.mark.parametrize("scales", [[1e-20], [1e20], [1e-6, 1e6]], ids=["1e-20", "1e20", "neighbours-1e12-apart"])
def test_scaled_slices(backend, scales):
    scale = np.resize(np.float32(scales), (20, 1, 1))
    errors = errors_per_slice(backend, noise((20, *SLICE.shape)) * scale, noise((20, *ROW.shape)) * scale)
    assert errors.max() <= backend.tolerance


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_scaled_data_in_every_operation(backend, projector, scale):
    for name, (call, shape) in operations(projector).items():
        data = noise(shape)
        assert distance(call(data * np.float32(scale)) / np.float64(scale), call(data)) <= 2 * backend.tolerance, name


def test_a_range_of_1e6_within_a_slice(backend):
    """Outputs that the bright values do not reach keep their own precision."""
    projector = backend.projector(
        rs.Grid((20, *SLICE.shape)), rs.parallel_beam(half_turn(97), (20, 131), axis_column=64.6)
    )
    for call, weights, shape, result_shape in [
        (lambda x: projector(x).swapaxes(0, 1), slice_matrix(), SLICE.shape, ROW.shape),
        (lambda y: projector.T(y.swapaxes(0, 1)), slice_matrix().T, ROW.shape, SLICE.shape),
    ]:
        data, bright = noise((20, *shape)), np.zeros(shape)
        data[:, 40, 50] = 1e6
        bright[40, 49:52] = 1
        dim = oracle.apply(weights, bright, result_shape) == 0
        result, expected = call(data), oracle.apply(weights, data, result_shape)
        assert distance(result[:, dim], expected[:, dim]) <= backend.tolerance
        assert distance(result, expected) <= 2 * backend.tolerance  # a few hundred outputs make up this norm


NEAR = 48  # in voxels: a kernel may spoil the tile that holds the value


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("tilt", [0, 0.1])
def test_non_finite_values_stay_near(backend, poison, tilt):
    grid, scan = rs.Grid((9, 160, 160)), rs.parallel_beam(half_turn(24), (9, 200), tilt=tilt)
    projector = backend.projector(grid, scan)

    def check(call, shape, index, offsets):
        """`offsets` has, for each output, how far the ray passes from the voxel along v and u."""
        data = noise((2, *shape))
        clean = call(data)
        data[(0, *index)] = poison
        result = call(data)
        rows, cols = abs(np.array(offsets))
        far = (rows > (3 if tilt else 0.5)) | (cols > NEAR)
        assert distance(result[0][far], clean[0][far]) <= 2 * backend.tolerance
        assert not np.isfinite(result[0][(rows < 0.5) & (cols < 0.5)]).any()
        np.testing.assert_array_equal(result[1], clean[1])

    voxels = oracle.voxel_centers(grid).reshape(*grid.shape, 3)
    pixels = np.array([oracle.pixel_centers(scan, view) for view in range(scan.views)]).reshape(*scan.shape, 3)
    offsets = [np.einsum("vrck,vk->vrc", pixels - voxels[4, 70, 95], axis) for axis in (scan.v, scan.u)]
    check(projector, grid.shape, (4, 70, 95), offsets)
    offsets = [(voxels - pixels[5, 4, 90]) @ axis[5] for axis in (scan.v, scan.u)]
    for name in ("adjoint", "interpolating"):
        check(*operations(projector)[name], (5, 4, 90), offsets)


def test_non_finite_values_stay_in_their_2d_image(backend):
    for name, (call, shape) in operations(backend.projector(SLICE, scan_like(ROW, views=slice(0, 97, 4)))).items():
        data = noise((20, *shape))
        clean = call(data)
        data[3, 9, 50], data[4, 9, 50] = np.nan, np.inf
        result = call(data)
        assert not np.isfinite(result[3:5]).all(axis=(1, 2)).any(), name
        np.testing.assert_array_equal(np.delete(result, [3, 4], 0), np.delete(clean, [3, 4], 0), name)


@pytest.mark.parametrize("tilt", [0, 0.3])
def test_bits_repeat_over_threads_and_streams(backend, tilt):
    grid, scan = rs.Grid((70, 33, 45)), rs.parallel_beam(half_turn(12 if tilt else 70), (70, 51), tilt=tilt)

    def results(count):
        projector = backend.projector(grid, scan, threads=count, streams=count)
        return [call(noise(shape)) for call, shape in operations(projector).values()] + [projector.squared_row_norms()]

    first = results(1)
    for count in (1, 2, 3, 8):
        for result, expected in zip(results(count), first, strict=True):
            assert result.tobytes() == expected.tobytes()
