"""The filters of FBP, its padding and its uniform weights."""

import numpy as np
import pytest

import oracle
import raysum as rs
from support import cone, distance, full_turn, half_turn, noise

WINDOWS = {
    "ramp": np.ones_like,
    "shepp-logan": lambda q: np.sinc(q / 2),
    "cosine": lambda q: np.cos(np.pi * q / 2),
    "hamming": lambda q: 0.54 + 0.46 * np.cos(np.pi * q),
    "hann": lambda q: np.cos(np.pi * q / 2) ** 2,
    "parzen": lambda q: np.where(q < 0.5, 1 - 6 * q**2 + 6 * q**3, 2 * (1 - q) ** 3),
}


def taps_of(response, cols, highest=0.5):
    """The inverse Fourier integral, by the midpoint rule."""
    frequency = (np.arange(6000) + 0.5) / 6000 * highest
    return 2 * highest * (response(frequency) * np.cos(2 * np.pi * np.outer(np.arange(cols), frequency))).mean(axis=1)


def impulse_response(backend, cols, **options):
    """One view, whose pixels each meet one voxel."""
    projector = backend.projector(rs.Grid((1, cols)), rs.parallel_beam([0], cols))
    return rs.fbp(projector, np.eye(1, cols), padding=0, **options)[0] / np.pi


@pytest.mark.parametrize("cutoff", [1, 0.37])
@pytest.mark.parametrize("name", WINDOWS)
def test_a_named_filter_is_the_ramp_times_its_window(backend, name, cutoff):
    expected = taps_of(lambda f: f * WINDOWS[name](2 * f / cutoff), 70, cutoff / 2)
    assert distance(impulse_response(backend, 70, filter=name, cutoff=cutoff), expected) < 3e-4


@pytest.mark.parametrize(("size", "cutoff"), [(2, 1), (8, 1), (31, 1), (31, 0.6)])
def test_an_own_response_is_linear_between_its_values(backend, size, cutoff):
    values = 1 + noise(size)
    expected = taps_of(lambda f: np.interp(f, np.linspace(0, 0.5, size), values), 70, cutoff / 2)
    assert distance(impulse_response(backend, 70, filter=values, cutoff=cutoff), expected) < 3e-4


def test_each_view_can_have_its_own_filter(backend):
    scan = cone(full_turn(7), (3, 20), axis_column=4.2)
    projector, y, responses = backend.projector(rs.Grid((3, 9, 9)), scan), noise((2, *scan.shape)), noise((7, 5), 1)
    parts = [rs.fbp(projector, y * (np.arange(7) == view)[:, None, None], filter=responses[view]) for view in range(7)]
    assert distance(rs.fbp(projector, y, filter=responses), sum(parts)) < 2 * backend.tolerance


def test_uniform_weights_ignore_the_angles_and_the_axis(backend):
    scan = rs.parallel_beam([0, 0.1, 0.3, 0.35, 3.2], 30, axis_column=6.3)
    projector, y = backend.projector(rs.Grid((21, 23)), scan), noise(scan.shape)
    unfiltered = rs.fbp(projector, y, filter=[1, 1], weighting="uniform")
    assert distance(unfiltered, np.pi / 5 * projector.back_project(y, interpolate=True)) < 2 * backend.tolerance


@pytest.mark.parametrize(
    "scan",
    [
        rs.parallel_beam(half_turn(90), 60),
        rs.parallel_beam(full_turn(90), 54, axis_column=23.2),
        cone(full_turn(90), 60, 2, (300, 300)),
        rs.parallel_beam(full_turn(90), 40, axis_column=9.5),
    ],
    ids=["parallel", "offset", "fan", "half-acquisition"],
)
def test_padding_serves_an_object_wider_than_the_detector(backend, scan):
    grid, y = rs.Grid((56, 56)), oracle.Ellipsoid((0, 0), 42).chords(scan)
    inside = oracle.Ellipsoid((0, 0), 28).radius_of(grid) < 0.8
    plain, padded = (rs.fbp(backend.projector(grid, scan), y, padding=padding)[inside] for padding in (0, 12))
    assert abs(plain - 1).max() > 0.1
    np.testing.assert_allclose(padded, 1, atol=0.04)


def test_padding_leaves_a_smaller_object_alone(backend):
    scan = rs.parallel_beam(half_turn(20), 40)
    projector, y = backend.projector(rs.Grid((30, 30)), scan), oracle.Ellipsoid((1, 2), 12).chords(scan)
    assert distance(rs.fbp(projector, y, padding=50), rs.fbp(projector, y, padding=0)) < backend.tolerance


def test_options_do_not_leak_between_calls(backend):
    grid, scan = rs.Grid((9, 9)), cone(full_turn(8), 15, axis_column=4)
    choices = [{}, {"filter": "hann"}, {"cutoff": 0.5}, {"weighting": "uniform"}, {"filter": [0, 1]}]
    choices += [{"padding": 0}, {"padding": 2}]
    projector, y = backend.projector(grid, scan), noise(scan.shape)
    for options in choices + choices[::-1]:
        expected = rs.fbp(backend.projector(grid, scan), y, **options)
        np.testing.assert_array_equal(rs.fbp(projector, y, **options), expected)
