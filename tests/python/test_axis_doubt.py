"""The axis where opposite views do not settle it: short arcs, noise and rings, and objects without detail."""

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
