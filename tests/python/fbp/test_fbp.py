"""Filtered back projection of analytic line integrals."""

import numpy as np
import pytest
from scipy import signal

import oracle
import raysum as rs
from support import distance, half_turn, noise, scan_like

pytestmark = pytest.mark.filterwarnings("error::raysum.ReconstructionWarning")


def interior(backend, grid, scan, body):
    """The reconstruction of a body of density 1, away from its edge."""
    return rs.fbp(backend.projector(grid, scan), body.chords(scan))[body.radius_of(grid) < 0.75]


@pytest.mark.parametrize("cols", [1, 2, 31, 64, 301])
def test_is_the_ramp_and_the_interpolating_back_projection(backend, cols):
    grid, scan = rs.Grid((17, 21, 23), 0.6), rs.parallel_beam(half_turn(12), (17, cols), (0.6, 0.8))
    y = noise(scan.shape)
    n = abs(np.subtract.outer(np.arange(cols), np.arange(cols)))
    ramp = np.where(n == 0, 0.25, -(n % 2) / (np.pi * n.clip(1)) ** 2) / 0.8
    expected = np.pi / 12 * oracle.interpolating(grid, scan, y @ ramp) / (0.6**3 / (0.6 * 0.8))
    assert (
        distance(rs.fbp(backend.projector(grid, scan), y, padding=0), expected) <= 1.2 * backend.tolerance
    )  # 8211 outputs


@pytest.mark.parametrize(("views", "cols"), [(1025, 7), (2561, 7), (16_385, 7), (8, 4097), (8, 16_385)])
def test_any_width_and_any_number_of_views(backend, views, cols):
    """Eight directions repeat, and the grid sees the last columns."""
    grid, few = rs.Grid((2, 4, 5)), rs.parallel_beam(half_turn(8), (2, cols), axis_column=cols - 4.3)
    projector = backend.projector(grid, few[np.arange(views) % 8])
    y, n = noise(projector.scan.shape), np.arange(1 - cols, cols)
    ramp = np.where(n == 0, 0.25, -(n % 2) / (np.pi * abs(n).clip(1)) ** 2)
    means = np.array([y[first::8].mean(axis=0, dtype=float) for first in range(8)])
    expected = np.pi / 8 * oracle.interpolating(grid, few, signal.fftconvolve(means, [[ramp]], "same", axes=2))
    assert distance(rs.fbp(projector, y, padding=0), expected) <= 1e-3


ANGLES = {
    "180": half_turn(180),
    "720": half_turn(720),
    "full-turn": 2 * half_turn(361),
    "both-ends": np.linspace(0, np.pi, 121),
    "rounded": np.radians(np.round(np.arange(347) * 360 / 347, 1)),
    "200-degrees": np.radians(np.arange(200)),
    "shuffled": np.random.default_rng(0).permutation(half_turn(180)),
    "uneven": np.concatenate([half_turn(400)[:200], half_turn(100)[50:]]),
    "dropped-frames": np.delete(half_turn(360), np.s_[100:110]),
}


@pytest.mark.parametrize("angles", ANGLES)
def test_density_does_not_depend_on_the_views(backend, angles):
    """A long ellipse shows wrong view weights, which a centred disc would hide."""
    scan = rs.parallel_beam(ANGLES[angles], 150, axis_column=72.3)
    values = interior(backend, rs.Grid((100, 110)), scan, oracle.Ellipsoid((5, -8), (45, 22)))
    np.testing.assert_allclose(values, 1, atol=0.01)


def test_density_holds_where_half_the_views_are_far_apart(backend):
    scan = rs.parallel_beam(np.radians(np.r_[0:90:0.25, 90:180:6]), 100)
    values = interior(backend, rs.Grid((80, 80)), scan, oracle.Ellipsoid((2, -3), (36, 28)))
    np.testing.assert_allclose(values, 1, atol=0.01)


@pytest.mark.parametrize(("voxel", "pixel"), [(0.01, 0.01), (7, 7), (1, 0.25), (1, 4)])
def test_density_does_not_depend_on_the_spacing(backend, voxel, pixel):
    size = max(voxel, pixel)
    grid, scan = (
        rs.Grid([int(64 * size / voxel)] * 2, voxel),
        rs.parallel_beam(half_turn(180), int(70 * size / pixel), pixel),
    )
    np.testing.assert_allclose(interior(backend, grid, scan, oracle.Ellipsoid((0, 0), 28 * size)), 1, atol=0.01)


def test_a_ball_in_non_cubic_voxels(backend):
    grid, scan = rs.Grid((72, 36, 24), (1, 2, 3)), rs.parallel_beam(half_turn(90), (60, 80), (1.3, 1.0))
    np.testing.assert_allclose(interior(backend, grid, scan, oracle.Ellipsoid((2, -1, 3), 30)), 1, atol=0.01)


@pytest.mark.parametrize("swapped", [False, True], ids=["axis-along-v", "axis-along-u"])
@pytest.mark.parametrize("shift", [0, 1, 2], ids=["z", "x", "y"])
def test_any_rotation_axis(backend, shift, swapped):
    scan = rs.parallel_beam(half_turn(60), (64, 64))
    axes = {"u": scan.v, "v": scan.u} if swapped else {}
    scan = scan_like(scan, change=lambda vectors: np.roll(vectors, shift, axis=1), **axes)
    values = interior(backend, rs.Grid((30, 30, 30), 2), scan, oracle.Ellipsoid((2, -1, 1), (26, 24, 28)))
    np.testing.assert_allclose(values, 1, atol=0.015)


def test_a_short_scan_is_continuous_in_the_axis_offset(backend):
    grid, body = rs.Grid((64, 64)), oracle.Ellipsoid((3, -4), (26, 18))
    scans = (rs.parallel_beam(ANGLES["200-degrees"], 81, axis_column=40 + offset) for offset in (0, 1e-3))
    assert distance(*(interior(backend, grid, scan, body) for scan in scans)) < 1e-3


def test_refuses_rays_without_a_common_axis(backend):
    frames = np.linalg.qr(np.random.default_rng(0).normal(size=(9, 3, 3)))[0]
    scan = rs.parallel_vectors((4, 4), ray=frames[:, 0], center=(0, 0, 0), u=frames[:, 1], v=frames[:, 2])
    with pytest.raises(ValueError, match=r"no common axis.*sirt"):
        rs.fbp(backend.projector(rs.Grid((4, 4, 4)), scan), np.ones(scan.shape))
