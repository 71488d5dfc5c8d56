"""The axis where opposite views do not settle it: short arcs, noise and rings, and objects without detail."""

import warnings

import numpy as np
import pytest

import raysum as rs
from axis_cases import case
from raysum import prepare
from support import full_turn, half_turn, noise, shared

pytestmark = pytest.mark.filterwarnings("error::raysum.ReconstructionWarning")

FAULTS = ("air", "rings", "noise")


@pytest.mark.parametrize(("arc", "faults"), [("arc 165", ()), ("arc 165", ("noise",)), ("arc 120", ()), ("arc 60", ())])
def test_a_short_arc(arc, faults):
    sinogram, angles, column = case(1, arc, faults=faults)
    assert rs.find_axis(sinogram, angles) == pytest.approx(column, abs=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_a_short_arc_of_a_wide_object_is_refused(seed):
    sinogram, angles, _ = case(seed, "arc 120", "wide")
    with pytest.raises(ValueError, match=r"span only 120 degrees.*axis_column=.*axis_sweep"):
        rs.find_axis(sinogram, angles)


@pytest.mark.parametrize("views", [165, 120])
def test_the_first_views_of_the_tooth(views):
    pytest.importorskip("h5py")
    with rs.io.open_scan(shared("data", "aps_tooth", "tooth.h5")) as file:
        values = prepare.line_integrals(file.projections.read(), file.flats.read(), file.darks.read())
    assert rs.find_axis(values[:views], file.angles[:views]) == pytest.approx(295.9, abs=0.8)


@pytest.mark.parametrize(
    ("angles", "place", "seed"),
    [("half", "wide", 2), ("half", "wide", 5), ("half", "wide", 19), ("full", "edge", 7), ("full", "edge", 9)],
)
def test_what_matching_alone_misses(angles, place, seed):
    """Trial slices settle the half turns. In the half acquisitions, flicker would move the axis."""
    sinogram, angles, column = case([77, seed], angles, place, faults=FAULTS)
    assert rs.find_axis(sinogram, angles) == pytest.approx(column, abs=0.5)


def test_a_noisy_half_turn_with_strong_rings_and_a_wide_object():
    rng, angles = np.random.default_rng(0), half_turn(180)
    grains = [
        rs.phantoms.Ellipsoid(rng.uniform(3, 20, 2), rng.uniform(-320, 320, 2), density=rng.uniform(-1, 1))
        for _ in range(150)
    ]
    scan = rs.parallel_beam(angles, 630, axis_column=341.3)
    sinogram = rs.phantoms.project([rs.phantoms.Ellipsoid((450, 400), (15, 5)), *grains], scan)
    rings = np.convolve(rng.normal(0, 0.06, 630) * (rng.random(630) < 0.04), np.ones(4), "same")
    sinogram = sinogram / sinogram.max() + rings + rng.normal(0, 0.01, 630) + rng.normal(0, 0.02, scan.shape)
    assert rs.find_axis(sinogram, angles) == pytest.approx(341.3, abs=0.5)


@pytest.mark.parametrize("angles", [half_turn(90), full_turn(90)], ids=["half", "full"])
@pytest.mark.parametrize(("center", "sigma"), [((0, 0), 0), ((0, 0), 0.01), ((2.4, 3.2), 0)])
@pytest.mark.parametrize("column", [31.5, 27.3, 12])
def test_a_plain_cylinder_whose_edges_are_out_of_view(column, center, sigma, angles):
    scan = rs.parallel_beam(angles, 64, axis_column=column)
    sinogram = rs.phantoms.project(rs.phantoms.Ellipsoid((48, 48), center), scan) / 96 + sigma * noise(scan.shape)
    assert rs.find_axis(sinogram, angles) == pytest.approx(column, abs=0.4)


def test_degrees_are_refused():
    with pytest.raises(ValueError, match="degrees"):
        rs.find_axis(noise((180, 32)), np.arange(180))


@pytest.mark.parametrize(("cols", "degrees"), [(8, 120), (12, 180), (24, 90), (32, 165)])
def test_an_object_that_fills_a_small_detector(cols, degrees):
    angles, column = np.radians(np.linspace(0, degrees, 40)), cols / 2 - 0.4
    parts = [rs.phantoms.Ellipsoid((0.46 * cols, 0.35 * cols)), rs.phantoms.Ellipsoid((cols / 8,) * 2, (cols / 6, 1))]
    sinogram = rs.phantoms.project(parts, rs.parallel_beam(angles, cols, axis_column=column), supersampling=4)
    assert rs.find_axis(sinogram, angles) == pytest.approx(column, abs=0.1)


def assert_found_or_doubted(sinogram, angles, column, within):
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", rs.ReconstructionWarning)
        found = rs.find_axis(sinogram, angles)
    assert doubts or found == pytest.approx(column, abs=within)


@pytest.mark.parametrize("angles", [half_turn(90), full_turn(90)], ids=["half", "full"])
@pytest.mark.parametrize(("radius", "offset", "sigma"), [(48, 1, 0.01), (48, 4, 0.01), (25, 0.7, 0), (57, 0, 0.01)])
def test_a_plain_cylinder_near_an_edge_gets_no_wrong_axis_in_silence(radius, offset, sigma, angles):
    scan = rs.parallel_beam(angles, 64, axis_column=12)
    sinogram = rs.phantoms.project(rs.phantoms.Ellipsoid((radius, radius), (0.6 * offset, 0.8 * offset)), scan)
    assert_found_or_doubted(sinogram / sinogram.max() + sigma * noise(scan.shape), angles, 12, within=0.5)


@pytest.mark.parametrize("seed", [3, 23])
def test_a_half_acquisition_that_drowns_in_noise_is_doubted(seed):
    assert_found_or_doubted(*case([8, seed], "full", "edge", True, FAULTS, 0.1, cols=160, views=100), within=1)


def test_trial_slices_do_not_overturn_a_sure_full_turn():
    sinogram, angles, column = case([8, 14], "full", "far", faults=FAULTS, noise=0.1, cols=160, views=100)
    assert rs.find_axis(sinogram, angles) == pytest.approx(column, abs=0.3)


def test_a_seam_that_is_clearer_without_its_stripes():
    sinogram, angles, column = case([77, 22], "half", "wide", faults=FAULTS)
    with pytest.warns(rs.ReconstructionWarning, match="in doubt"):
        assert rs.find_axis(sinogram, angles) == pytest.approx(column, abs=0.5)


def test_strong_rings_in_the_tooth_do_not_pass_for_its_axis():
    pytest.importorskip("h5py")
    with rs.io.open_scan(shared("data", "aps_tooth", "tooth.h5")) as file:
        values = prepare.line_integrals(file.projections.read(), file.flats.read(), file.darks.read())
    sinogram = np.repeat(values[:, 0, 190:430], 3, axis=1) / values.max()
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rings = np.convolve(rng.normal(0, 0.15, 720) * (rng.random(720) < 0.04), np.ones(4), "same")
        assert_found_or_doubted(sinogram + rings + rng.normal(0, 0.1, sinogram.shape), file.angles, 319.2, within=1.5)


@pytest.mark.parametrize("angles", [half_turn(90), full_turn(90)], ids=["half", "full"])
@pytest.mark.parametrize("sigma", [0, 0.02])
def test_a_thin_pin_on_the_axis_is_no_stripe(sigma, angles):
    scan = rs.parallel_beam(angles, 64, axis_column=27.5)
    sinogram = rs.phantoms.project(rs.phantoms.Ellipsoid((1.5, 1.5)), scan) / 3 + sigma * noise(scan.shape)
    assert rs.find_axis(sinogram, angles) == pytest.approx(27.5, abs=0.2)
