"""The fit against beam hardening, on scans with a spectrum of three lines."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial

import raysum as rs
from raysum import prepare
from raysum.phantoms import Ellipsoid
from support import full_turn, half_turn

ndimage = pytest.importorskip("scipy.ndimage")

SIZE = 128
GRID = rs.Grid((SIZE, SIZE))
CONE = {"source_distance": 256, "detector_distance": 128}
SCANS = {
    "parallel": rs.parallel_beam(half_turn(192), SIZE, axis_column=65.2),
    "fan": rs.cone_beam(full_turn(192), SIZE, 1.55, **CONE),
    "half acquisition": rs.parallel_beam(full_turn(384), 80, axis_column=16),
}


def disc(radius, x=0, y=0, density=1):
    return Ellipsoid((radius, radius), (x, y), density=density)


OBJECTS = {
    "disc": [disc(51)],
    "tube": [disc(51), disc(30, density=-1)],
    "irregular": [Ellipsoid((50, 16), (0, -12), rotation=0.2), disc(17, -15, 26), disc(9, 28, 28)],
    "porous": [
        disc(51),
        *(disc(1 + k % 5, 8.8 * k**0.5 * np.cos(2.4 * k), 8.8 * k**0.5 * np.sin(2.4 * k), -1) for k in range(26)),
    ],
}


def lengths(body, scan):
    values = rs.phantoms.project(body, scan, supersampling=2)
    return 2.5 * values / values.max()


def hardened(values, spread=1.9):
    return -np.log(0.3 * np.exp(-spread * values) + 0.4 * np.exp(-values) + 0.3 * np.exp(-values / spread))


def noisy(values, photons=5000):
    return -np.log(np.random.default_rng(0).poisson(photons * np.exp(-values)) / photons)


def cupping(values, body, scan):
    """The spread of the material's level, away from its edges, as a share of the highest."""
    image = rs.fbp(rs.Projector(GRID, scan, device="cpu"), values.astype("f4"), filter="hann")
    inside = ndimage.binary_erosion(rs.phantoms.sample(body, GRID, supersampling=3) > 0.99, iterations=2)
    level = ndimage.gaussian_filter(image * inside, 2)[inside] / ndimage.gaussian_filter(1.0 * inside, 2)[inside]
    return np.ptp(level) / level.max()


def fit(values, scan):
    return prepare.fit_hardening(values, scan, device="cpu")


@pytest.mark.parametrize("scan", SCANS.values(), ids=SCANS)
@pytest.mark.parametrize("body", OBJECTS.values(), ids=OBJECTS)
def test_one_material_comes_out_flat_and_a_monochromatic_scan_stays(body, scan):
    true = lengths(body, scan)
    measured = hardened(true)
    polynomial = Polynomial([0, 1, *fit(noisy(measured), scan)])
    assert cupping(measured, body, scan) > (0.16 if body is OBJECTS["disc"] else 0.1)
    assert cupping(polynomial(measured), body, scan) < 0.015
    assert fit(true, scan) == fit(noisy(true), scan) == (0.0,)


def test_pores_of_about_a_voxel_do_not_pass_for_a_second_material():
    fine, scan = rs.Grid((3 * SIZE, 3 * SIZE), 1 / 3), SCANS["parallel"]
    field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=fine.shape), 2)
    rock = rs.phantoms.sample(disc(51), fine) * (field < field.std())
    true = rs.Projector(fine, scan, device="cpu", supersampling=3)(rock) / 36
    assert fit(true, scan) == (0.0,)
    ratio = Polynomial([0, 1, *fit(noisy(hardened(true)), scan)])(hardened(true))[true > 0.3] / true[true > 0.3]
    assert np.ptp(ratio) < 0.04 * ratio.mean()


@pytest.mark.parametrize(("spread", "left"), [(1.3, 0.015), (3, 0.015), (4, 0.015), (6, 0.025)])
def test_the_polynomial_rises_for_any_spectrum(spread, left):
    """The last makes a cupping of 39%."""
    body, scan = OBJECTS["irregular"], SCANS["parallel"]
    measured = hardened(lengths(body, scan), spread)
    polynomial = Polynomial([0, 1, *fit(measured, scan)])
    assert (np.diff(polynomial(np.linspace(0, 1.2) * measured.max())) > 0).all()
    assert cupping(polynomial(measured), body, scan) < left


@pytest.mark.parametrize(
    "scan",
    [rs.parallel_beam(half_turn(96), (24, 96)), rs.cone_beam(full_turn(96), (24, 96), 1.5, axis_row=7.5, **CONE)],
    ids=["parallel", "cone"],
)
def test_the_rows_with_the_object_are_found(scan):
    true = lengths([Ellipsoid((40, 32, 6), (0, 0, 2))], scan)
    # Air is not quite at 0, as after a drift of the beam.
    corrected = Polynomial([0, 1, *fit(hardened(true) + 0.01, scan)])(hardened(true))
    ratio = corrected[true > 0.5] / true[true > 0.5]
    assert np.ptp(ratio) < 0.015 * ratio.mean()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ([disc(51), disc(38, density=-0.1)], "not of one material"),
        ([disc(51), disc(48, density=-0.5)], "not of one material"),
        ([disc(51), disc(13, 20)], "not of one material"),
        ([disc(25), disc(54, density=0.15)], "not of one material"),
        ([disc(90)], "passes the detector's sides"),
        ([disc(40, 35)], "passes the detector's sides"),
        ([disc(51), disc(49, density=-1)], "too thin"),
    ],
)
def test_other_objects_are_refused(body, cause):
    scan = SCANS["parallel"]
    for values in (lengths(body, scan), noisy(hardened(lengths(body, scan)))):
        with pytest.raises(ValueError, match=cause):
            fit(values, scan)


def test_scans_that_cannot_tell_are_refused():
    scan, body = SCANS["parallel"], OBJECTS["disc"]
    tilted = rs.parallel_beam(full_turn(32), (8, 32)).corrected(roll=0.3)
    for values, rays, cause in [
        (np.zeros(scan.shape), scan, "no object"),
        (noisy(np.zeros(scan.shape), 100), scan, "cannot be fitted"),
        (lengths(body, scan[:120]), scan[:120], "would not be exact"),
        (np.ones(tilted.shape), tilted, "one plane"),
        (np.ones(scan[:4].shape), scan[:4], "16 views"),
        (np.full(scan.shape, np.nan), scan, "finite"),
        (np.ones((3, 4)), scan, "this scan needs"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit(values, rays)
