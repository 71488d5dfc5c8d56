"""Ellipsoids, their voxels and their exact projections."""

import dataclasses
import pickle

import numpy as np
import pytest

import oracle
import raysum as rs
from raysum.phantoms import Ellipsoid, project, sample, shepp_logan
from support import CPU, cone, distance, full_turn, rolled, scan_like

ANGLES = full_turn(5) + 0.2
SCANS = {
    "parallel": rs.parallel_beam(ANGLES, (21, 23), 2.2, axis_column=9.4),
    "tilted": rs.parallel_beam(ANGLES, (21, 23), 2.2, tilt=0.5),
    "helical": cone(ANGLES, (21, 23), 3.5, rise_per_turn=12),
    "curved": cone(ANGLES, (21, 23), 3.5, (30, 20), curved=True, axis_column=8),
    "rolled": rolled(cone(ANGLES, (21, 23), 3.5), 0.4),
    "source-inside": cone(ANGLES, (21, 23), 3.5, (5, 20)),
    "any-cylinder": rs.cone_vectors(
        (21, 23), source=(4, 60, 1), center=(0, -9, 0), u=(2, 0, 0), v=(1, 0, 2), radius=30
    ),
    "parallel-2d": rs.parallel_beam(ANGLES, 47),
    "fan": cone(ANGLES, 47, 1.7, axis_column=20.2),
    "curved-fan": cone(ANGLES, 47, 1.7, (25, 20), curved=True),
}
CENTER, RADII = (2, -1, 3), (17, 11, 14)


def turn(ndim):
    return np.linalg.qr(np.random.default_rng(0).normal(size=(ndim, ndim)))[0]


@pytest.mark.parametrize("name", SCANS)
def test_projections_are_the_chords(name):
    """Turning the ellipsoid is turning the scan the other way."""
    scan = SCANS[name]
    center, radii, rotation = CENTER[: scan.ndim], RADII[: scan.ndim], turn(scan.ndim)
    result = project(Ellipsoid(radii, center, density=-0.3, rotation=rotation), scan)
    chords = oracle.Ellipsoid(center @ rotation, radii).chords(scan_like(scan, change=lambda each: each @ rotation))
    assert result.dtype == np.float32
    assert distance(result, -0.3 * chords) < 1e-6


@pytest.mark.parametrize("name", ["tilted", "curved", "curved-fan"])
def test_the_voxels_project_to_the_exact_projections(name):
    scan = SCANS[name]
    grid = rs.Grid((44, 50, 56)[-scan.ndim :], (1.1, 0.9, 0.8)[-scan.ndim :], (1, -2, 0.5)[: scan.ndim])
    phantom = [
        Ellipsoid(RADII[: grid.ndim], CENTER[: grid.ndim], rotation=turn(grid.ndim)),
        Ellipsoid((9, 3, 5)[: grid.ndim], density=2, rotation=0.6),
    ]
    result = CPU.projector(grid, scan, supersampling=2)(sample(phantom, grid, supersampling=3))
    assert distance(result, project(phantom, scan, supersampling=2)) < 0.025  # the voxels blur the edges


def test_a_distant_source_keeps_the_precision():
    result = project(Ellipsoid((5, 5)), cone([0.7], 5, 3, (1e9, 0)))
    np.testing.assert_allclose(result.ravel(), [0, 8, 10, 8, 0], atol=1e-5)


def test_what_lies_behind_the_source_is_not_seen():
    assert not project(Ellipsoid((5, 5), (0, -70)), cone([0], 9)).any()


def test_supersampling_averages_finer_pixels_and_voxels():
    body = Ellipsoid((7, 5, 4), (1, 0, -1), rotation=0.3)
    coarse, fine = (cone([0.4], (4 * n, 5 * n), 6 / n, curved=True) for n in (1, 3))
    assert (
        distance(project(body, coarse, supersampling=3), project(body, fine).reshape(1, 4, 3, 5, 3).mean((2, 4))) < 1e-6
    )
    coarse, fine = (rs.Grid((4 * n, 5 * n, 6 * n), np.divide((3.1, 2.3, 2.9), n)) for n in (1, 3))
    expected = sample(body, fine).reshape(4, 3, 5, 3, 6, 3).mean((1, 3, 5))
    assert distance(sample(body, coarse, supersampling=3), expected) < 1e-6


@pytest.mark.parametrize("shape", [(37, 41, 43), (3, 40_000), (200, 210)], ids=str)
def test_voxels_hold_the_density_at_their_centres(shape):
    ndim = len(shape)
    grid = rs.Grid(shape, np.divide(40, shape), (1, -2, 0.5)[:ndim])
    inside = oracle.Ellipsoid(CENTER[:ndim], RADII[:ndim]).radius_of(grid) <= 1
    np.testing.assert_array_equal(sample(Ellipsoid(RADII[:ndim], CENTER[:ndim], density=2), grid), 2 * inside)


def test_a_wide_detector():
    scan = rs.parallel_beam([0, 1], (2, 40_000), (9, 0.001))
    assert distance(project(Ellipsoid(RADII, CENTER), scan), oracle.Ellipsoid(CENTER, RADII).chords(scan)) < 1e-6


def test_an_angle_turns_x_towards_y():
    np.testing.assert_array_equal(sample(Ellipsoid((9, 0.3), rotation=np.pi / 4), rs.Grid((5, 5))), np.eye(5))


def density_at(phantom, *point):
    return sample(phantom, rs.Grid((1,) * len(point), center=point)).item()


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize(
    ("point", "modified", "original"),
    [
        ((0, 0.9, 0), 1, 2),  # the skull
        ((0, -0.4, 0), 0.2, 1.02),
        ((0, 0.35, 0), 0.3, 1.03),
        ((0.3, 0.25, 0), 0, 1),  # The upper ends of the two ventricles lean outwards.
        ((-0.33, 0.35, 0), 0, 1),
        ((0.3, -0.25, 0), 0.2, 1.02),
        ((-0.11, -0.605, 0), 0.3, 1.03),
        ((0.11, -0.605, 0), 0.2, 1.02),
        ((0.7, 0, 0), 0, 0),
    ],
    ids=str,
)
def test_shepp_logan_is_stretched_to_the_grid(ndim, point, modified, original):
    grid = rs.Grid((10, 20, 30)[-ndim:], (7, 1, 2)[-ndim:], (5, -6, 7)[:ndim])
    where = (np.multiply(point, (30, 10, 35)) + np.array([5, -6, 7]))[:ndim]
    assert density_at(shepp_logan(grid), *where) == np.float32(modified)
    assert density_at(shepp_logan(grid, modified=False), *where) == np.float32(original)


def test_shepp_logan_has_its_known_mass():
    grid = rs.Grid((200, 200), 0.01)
    assert sample(shepp_logan(grid), grid, supersampling=2).sum() * 0.01**2 == pytest.approx(0.4953, abs=1e-3)


def test_an_ellipsoid_is_a_value():
    body = Ellipsoid(np.array([3, 2, 1]), [1, 0, 0], density=2, rotation=0.3)
    assert body == pickle.loads(pickle.dumps(body)) == eval(repr(body)) != dataclasses.replace(body, density=1)
    assert len({body, dataclasses.replace(body)}) == 1
    with pytest.raises(AttributeError):
        body.density = 1


def test_phantoms_may_be_empty_or_iterators():
    scan, body = SCANS["fan"], Ellipsoid((9, 7))
    assert not project([], scan).any()
    assert not sample([], rs.Grid((3, 4))).any()
    np.testing.assert_array_equal(project(iter([body, body]), scan), 2 * project(body, scan))


BALL, GRID = Ellipsoid((1, 1, 1)), rs.Grid((3, 4, 5))
GOOD = {
    Ellipsoid: {"semi_axes": (1, 2, 3)},
    shepp_logan: {"grid": GRID},
    sample: {"phantom": BALL, "grid": GRID},
    project: {"phantom": BALL, "scan": SCANS["parallel"]},
}


@pytest.mark.parametrize(
    ("function", "name", "wrong_values", "wrong_types"),
    [
        (Ellipsoid, "semi_axes", [1, (1,), (1, 2, 3, 4), (1, 0, 1), (1, np.nan, 1)], ["big", None]),
        (Ellipsoid, "center", [0, (0, 0), (0, 0, np.inf)], ["origin"]),
        (Ellipsoid, "density", [np.nan, (1, 2)], [None, 1j]),
        (Ellipsoid, "rotation", [np.nan, (0, 0, 1), np.eye(2), 2 * np.eye(3)], ["z"]),
        (shepp_logan, "grid", [], [(3, 4, 5)]),
        (shepp_logan, "modified", [], [1]),
        (sample, "phantom", [Ellipsoid((1, 1)), [BALL, Ellipsoid((1, 1))]], [None, "head", np.ones((3, 4, 5))]),
        (sample, "grid", [rs.Grid((3, 4))], [SCANS["parallel"]]),
        (sample, "supersampling", [0, 65], [1.5]),
        (project, "scan", [SCANS["fan"]], [GRID]),
        (project, "supersampling", [0, 65], [None]),
    ],
)
def test_a_bad_argument_is_named(function, name, wrong_values, wrong_types):
    for error, values in [(ValueError, wrong_values), (TypeError, wrong_types)]:
        for value in values:
            with pytest.raises(error, match=rf"\b{name}\b"):
                function(**GOOD[function] | {name: value})
