"""Geometries whose answers are known, chosen where projectors tend to go wrong."""

import itertools

import numpy as np
import pytest

import oracle
import raysum as rs
from support import assert_matches_oracle, chord_error, distance, half_turn, noise, operations, rolled

CUBE = np.ones((8, 8, 8), np.float32)
X, Y, Z = AXES = np.eye(3)


@pytest.mark.parametrize("size", [0.01, 1, 7])
def test_line_integrals_are_in_world_units(backend, size):
    projector = backend.projector(rs.Grid(CUBE.shape, size), rs.parallel_beam([0, np.pi / 2], (9, 9), size))
    np.testing.assert_allclose(projector(CUBE)[:, 4, 4], 8 * size, rtol=backend.tolerance)


@pytest.mark.parametrize("tilt", [0, 0.3])
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_length_unit_is_free(backend, factor, tilt):
    def scaled(f):
        grid = rs.Grid((18, 19, 20), np.multiply(f, (1.2, 1, 0.9)), np.multiply(f, (1, -2, 0.3)))
        return backend.projector(grid, rs.parallel_beam(half_turn(11), (20, 27), 1.1 * f, axis_column=12.2, tilt=tilt))

    plain, other = scaled(1), scaled(factor)
    for name, (call, shape) in operations(other).items():
        expected = operations(plain)[name][0](noise(shape)) * np.float64(factor) ** (-1 if name == "fbp" else 1)
        assert distance(call(noise(shape)), expected) <= 2 * backend.tolerance, name
    assert distance(other.squared_row_norms(), plain.squared_row_norms() * np.float64(factor) ** 2) <= 3e-5


def test_non_cubic_voxels_along_each_axis(backend):
    grid = rs.Grid(CUBE.shape, (1, 2, 3))
    for ray, u, v, length in [(Z, X, Y, 8), (Y, X, Z, 16), (X, Y, Z, 24)]:
        scan = rs.parallel_vectors((1, 1), ray=ray, center=(0, 0, 0), u=u, v=v)
        assert backend.projector(grid, scan)(CUBE).item() == pytest.approx(length, rel=backend.tolerance)


@pytest.mark.parametrize("tilt", [0, 0.6])
def test_non_cubic_voxels_give_analytic_chords(backend, tilt):
    grid, scan = rs.Grid((144, 72, 48), (1, 2, 3)), rs.parallel_beam(half_turn(7), (33, 35), 4.5, tilt=tilt)
    body = oracle.Ellipsoid((3, -2, 1), (62, 60, 64))
    assert chord_error(backend.projector(grid, scan)(body.volume(grid)), body, scan) < 0.005


@pytest.mark.parametrize("ratio", [0.25, 0.95, 1.05, 4])
def test_every_view_holds_the_whole_mass(backend, ratio):
    grid, pixels = rs.Grid((48, 48, 48)), int(52 / ratio)
    ball = oracle.Ellipsoid((0.4, -1, 0.7), 21).volume(grid)
    y = backend.projector(grid, rs.parallel_beam(half_turn(8), (pixels, pixels), ratio))(ball)
    np.testing.assert_allclose(y.sum(axis=(1, 2), dtype=float) * ratio**2, 4 / 3 * np.pi * 21**3, rtol=0.01)


@pytest.mark.parametrize("views", [1023, 1024, 1025, 2049, 2561, 16_385, 100_001])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_any_number_of_views(backend, views, tilt):
    """Seven directions repeat, and their dominant axis keeps flipping."""
    grid, angles = rs.Grid((3, 5, 4)), np.array([0.1, 1.5, 0.4, 1.9, 3.0, 1.2, 2.7])
    few = rs.parallel_beam(angles, (3, 6), tilt=tilt)
    projector = backend.projector(grid, rs.parallel_beam(np.resize(angles, views), (3, 6), tilt=tilt))
    x, y = noise(grid.shape), noise(projector.scan.shape)
    expected = np.resize(oracle.forward(grid, few, x), y.shape)
    assert distance(projector(x), expected, axis=(1, 2)).max() <= 3 * backend.tolerance  # 18 outputs a view
    folded = np.array([y[first::7].sum(axis=0, dtype=float) for first in range(7)])
    assert distance(projector.T(y), oracle.adjoint(grid, few, folded)) <= 2 * backend.tolerance  # 60 outputs
    interpolated = projector.back_project(y, interpolate=True)
    assert distance(interpolated, oracle.interpolating(grid, few, folded)) <= 2 * backend.tolerance


@pytest.mark.parametrize("length", [4097, 16_385, 70_001])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_width(backend, axis, length):
    shape = [2, 2, 2]
    shape[axis] = length
    angles = [[0.2, 1.3], [np.pi / 2, np.pi / 2 + 0.3], [0, 0.3]][axis]
    assert_matches_oracle(backend, rs.Grid(shape), rs.parallel_beam(angles, (length, 2) if axis == 0 else (2, length)))


@pytest.mark.parametrize("cols", [8, 9], ids=["through-centres", "on-faces"])
def test_special_angles_are_smooth(backend, cols):
    angles = np.add.outer(np.arange(8) * np.pi / 4, [-1e-7, 0, 1e-7])
    scan = rs.parallel_beam(angles.ravel(), (cols, cols))
    y = backend.projector(rs.Grid(CUBE.shape), scan)(CUBE)[:, 4].reshape(8, 3, cols)
    t = abs(oracle.centered(cols))
    straight, diagonal = 8 * np.clip(4.5 - t, 0, 1), 8 * np.sqrt(2) - 2 * t
    expected = np.broadcast_to(np.array([straight, diagonal] * 4)[:, None], y.shape)
    np.testing.assert_allclose(y, expected, atol=12 * backend.tolerance)


@pytest.mark.parametrize("tilt", [0, 1e-9, 0.3])
def test_a_cube_slides_out_of_the_beam(backend, tilt):
    scan = rs.parallel_beam([0, 1e-12, np.pi], (8, 8), tilt=tilt)
    for shift in (7.5, 8 - 1e-6, 8):
        assert_matches_oracle(backend, rs.Grid(CUBE.shape, center=(shift, 0, 0)), scan)
    for shift, direction in itertools.product((12, 1e3, 1e10, -1e20), (X, Z)):
        projector = backend.projector(rs.Grid(CUBE.shape, center=shift * direction), scan)
        assert not projector(CUBE).any()
        assert not projector.T(np.ones(scan.shape)).any()
        assert not projector.back_project(np.ones(scan.shape), interpolate=True).any()
        assert not projector.squared_row_norms().any()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_rays_along_an_axis_sum_the_array(backend, order, sign):
    ray, v, u = order
    for x in (np.ones((3, 5, 7), np.float32), noise((3, 5, 7))):
        expected = x.T.transpose(order).sum(axis=0)
        scan = rs.parallel_vectors(expected.shape, ray=sign * AXES[ray], center=(0, 0, 0), u=AXES[u], v=AXES[v])
        assert distance(backend.projector(rs.Grid(x.shape), scan)(x)[0], expected) <= 2 * backend.tolerance


@pytest.mark.parametrize("degrees", [0.01, 10, 45, 80, 90])
def test_detector_roll(backend, degrees):
    grid, ball = rs.Grid((40, 40, 40)), oracle.Ellipsoid((3, -2, 4), 14)
    scan = rolled(rs.parallel_beam(half_turn(3) + 0.2, (30, 33), 1.4), np.radians(degrees))
    assert chord_error(backend.projector(grid, scan)(ball.volume(grid)), ball, scan) < 0.005
    assert_matches_oracle(backend, rs.Grid((14, 15, 16)), scan)


@pytest.mark.parametrize("cols", [64, 65])
@pytest.mark.parametrize("width", [64, 65])
def test_no_half_pixel_shift(backend, width, cols):
    grid, disc = rs.Grid((width, width)), oracle.Ellipsoid((0, 0), 25)
    projector = backend.projector(grid, rs.parallel_beam(half_turn(90), cols))
    y, x = projector(disc.volume(grid)), rs.fbp(projector, disc.chords(projector.scan))
    assert distance(y, y[:, ::-1]) <= 2 * backend.tolerance
    assert distance(x, x[::-1, ::-1]) <= 2 * backend.tolerance
    np.testing.assert_allclose(x[disc.radius_of(grid) < 0.8], 1, atol=0.02)


def test_a_voxel_lands_where_the_conventions_say(backend):
    x = np.zeros((5, 7, 9), np.float32)
    x[3, 1, 7] = 1  # at (x, y, z) = (3, -2, 1), and with the grid's centre at (4, -2, 2)
    grid = rs.Grid(x.shape, center=(1, 0, 1))
    y = backend.projector(grid, rs.parallel_beam([0, np.pi / 2], (7, 11), axis_column=4, axis_row=2))(x)
    assert np.argwhere(y > 1e-3).tolist() == [[0, 2 + 2, 4 + 4], [1, 2 + 2, 4 - 2]]
    y = backend.projector(rs.Grid((7, 9)), rs.parallel_beam([0, np.pi / 2], 11))(x[3])
    assert np.argwhere(y > 1e-3).tolist() == [[0, 5 + 3], [1, 5 - 2]]


@pytest.mark.parametrize("width", [1, 2, 3, 31, 33, 545])
def test_odd_and_tiny_widths(backend, width):
    assert_matches_oracle(backend, rs.Grid((width, width)), rs.parallel_beam([0.5], width))
    assert_matches_oracle(backend, rs.Grid((3, 5, width)), rs.parallel_beam([0.5, 2], (3, width)))


@pytest.mark.parametrize("tilt", [0, 0.4])
@pytest.mark.parametrize("axis", range(6))
def test_each_axis_of_length_one(backend, axis, tilt):
    sizes = [4, 5, 6, 7, 4, 8]
    sizes[axis] = 1
    assert_matches_oracle(
        backend, rs.Grid(sizes[:3]), rs.parallel_beam(half_turn(sizes[3]) + 0.2, sizes[4:], tilt=tilt)
    )
