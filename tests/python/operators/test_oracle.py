"""The oracle against values worked out without it."""

import numpy as np
import pytest

import oracle
import raysum as rs
from support import chord_error, cone, distance, full_turn, half_turn, noise


def test_one_ray_by_hand():
    # The ray crosses x = -0.5 and 0.5 at y = 0 and 0.5, with steps of sqrt(1.25).
    scan = rs.parallel_vectors(1, ray=(2, 1), center=(0, 0.25), u=(0, 1))
    weights = oracle.matrix(rs.Grid((2, 2)), scan).toarray().reshape(2, 2)
    np.testing.assert_allclose(weights, np.sqrt(1.25) * np.array([[0.5, 0], [0.5, 1]]), atol=1e-15)


def test_chords_of_a_ball_by_hand():
    chords = oracle.Ellipsoid((0, 0, 0), 5).chords(rs.parallel_beam([0.7], (1, 5), 3.0))
    np.testing.assert_allclose(chords.ravel(), [0, 8, 10, 8, 0])


@pytest.mark.parametrize("tilt", [0, 0.9])
def test_projection_approaches_the_chords(tilt):
    grid = rs.Grid((40, 48, 56), (1.1, 0.9, 0.8), (1, -2, 0.5))
    scan = rs.parallel_beam(half_turn(5), (20, 24), 2.3, axis_column=10.2, tilt=tilt)
    body = oracle.Ellipsoid((3, -1, 2), (17, 15, 18))
    assert chord_error(oracle.forward(grid, scan, body.volume(grid)), body, scan) < 0.005


def test_supersampling_averages_a_finer_detector():
    grid, x = rs.Grid((5, 6, 7)), noise((5, 6, 7))
    coarse, fine = (rs.parallel_beam([0.4], (2 * n, 3 * n), 3 / n, tilt=0.2) for n in (1, 3))
    expected = oracle.forward(grid, fine, x).reshape(1, 2, 3, 3, 3).mean(axis=(2, 4))
    assert distance(oracle.forward(grid, coarse, x, supersampling=3), expected) < 1e-12


def test_interpolation_reproduces_a_ramp():
    grid, scan = rs.Grid((3, 4), (0.5, 2.0)), rs.parallel_beam([0.3], 9, 1.6)
    along_u = oracle.voxel_centers(grid) @ [np.cos(0.3), np.sin(0.3)]
    result = oracle.interpolating(grid, scan, 1.6 * oracle.centered(9)[None])
    np.testing.assert_allclose(result.ravel(), along_u * 0.5 * 2.0 / 1.6, atol=1e-12)


def test_each_cone_ray_has_its_own_dominant_axis():
    # From (-2, -2), one ray crosses x = -0.5, 0.5 at y = -0.875, -0.125; the other is its mirror image.
    scan = rs.cone_vectors(2, source=(-2, -2), center=(1.5, 1.5), u=(-1, 1))
    weights = oracle.matrix(rs.Grid((2, 2)), scan).toarray().reshape(2, 2, 2)
    along_x = 1.25 * np.array([[0.625, 0.625], [0, 0.375]])
    np.testing.assert_allclose(weights, [along_x, along_x.T], atol=1e-15)


@pytest.mark.parametrize(("start", "planes"), [(-9, 5), (-0.5, 3), (-1e-8, 3), (-1e-10, 2), (0, 2), (2, 0)])
@pytest.mark.parametrize("sign", [1, -1])
def test_only_planes_ahead_of_the_source_count(sign, start, planes):
    scan = rs.cone_vectors(1, source=(sign * start, 0), center=(sign * (start + 0.1), 0), u=(0, 1))
    weights = oracle.matrix(rs.Grid((1, 5)), scan).toarray().ravel()
    assert weights[::sign].tolist() == [0] * (5 - planes) + [1] * planes


def test_curved_pixels_by_hand():
    scan = rs.cone_vectors((2, 3), source=(0, -9, 0), center=(0, 5, 0), u=(np.pi / 3, 0, 0), v=(0, 0, 4), radius=2)
    row = [(-1, 3 + np.sqrt(3)), (0, 5), (1, 3 + np.sqrt(3))]
    np.testing.assert_allclose(oracle.pixel_centers(scan, 0), [(*xy, z) for z in (-2, 2) for xy in row], atol=1e-14)


@pytest.mark.parametrize("radius", [None, 9, 14, 50])
def test_points_of_a_ray_land_on_its_pixel(radius):
    vectors = {"source": (1, -9, 2), "center": (0, 5, 0), "u": (1, 0.1, 0), "v": (0.3, -0.2, 2)}
    scan = rs.cone_vectors((3, 7), radius=radius, **vectors)
    source, direction = oracle.rays(scan, 0)
    positions, magnification = oracle.landing(scan, 0, source + direction / 2.5)
    np.testing.assert_allclose(positions + np.array([1, 3]), list(np.ndindex(3, 7)), atol=1e-12)
    np.testing.assert_allclose(magnification, 2.5)
    assert not oracle.landing(scan, 0, source - direction / 2.5)[1].any()


def test_cone_chords_by_hand():
    ball = oracle.Ellipsoid((0, 0), 13)
    np.testing.assert_allclose(ball.chords(cone([0.7], 3, 30, (20, 20))).ravel(), [10, 26, 10])
    np.testing.assert_allclose(ball.chords(cone([0.7], 1, 1, (5, 0))), 18)


@pytest.mark.parametrize("curved", [False, True])
def test_a_cone_projection_approaches_the_chords(curved):
    grid = rs.Grid((40, 48, 56), (1.1, 0.9, 0.8), (1, -2, 0.5))
    scan = cone(full_turn(3), (20, 24), 4.5, (40, 30), axis_column=10.2, rise_per_turn=9, curved=curved)
    body = oracle.Ellipsoid((3, -1, 2), (17, 15, 18))
    assert chord_error(oracle.forward(grid, scan, body.volume(grid)), body, scan) < 0.005


def test_supersampling_follows_the_arc():
    grid, x = rs.Grid((5, 6, 7)), noise((5, 6, 7))
    coarse, fine = (cone([0.4], (2 * n, 3 * n), 4 / n, (6, 3), curved=True) for n in (1, 3))
    expected = oracle.forward(grid, fine, x).reshape(1, 2, 3, 3, 3).mean(axis=(2, 4))
    assert distance(oracle.forward(grid, coarse, x, supersampling=3), expected) < 1e-12


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_interpolating_weight_by_hand(ndim):
    # The voxels are at y = -4, 0 and 4: behind the source, and with magnifications 6 and 2.
    grid, scan = rs.Grid((1, 3, 1)[-ndim:], 4), cone([0], (3, 3)[3 - ndim :], 0.5, (2, 10))
    result = oracle.interpolating(grid, scan, np.ones(scan.shape))
    np.testing.assert_allclose(result.ravel(), 4**ndim * (np.array([0, 6, 2]) / 0.5) ** (ndim - 1))
