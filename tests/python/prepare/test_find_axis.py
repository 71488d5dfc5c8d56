"""The axis of random phantoms and of real scans."""

import warnings

import numpy as np
import pytest

import raysum as rs
from axis_cases import ANGLES, case
from raysum import prepare
from raysum.prepare._axis.coverage import has_opposite_views
from support import cone, full_turn, half_turn, noise, shared

pytestmark = pytest.mark.filterwarnings("error::raysum.ReconstructionWarning")

FAULTS = ("air", "rings", "noise")
FULL_TURNS = [name for name in ANGLES if name.startswith("full")]


def assert_found(projections, angles, column, within=0.5):
    assert rs.find_axis(projections, angles) == pytest.approx(column, abs=within)


@pytest.mark.parametrize("place", ["near", "far", "wide"])
@pytest.mark.parametrize("angles", ANGLES)
def test_clean_scans(angles, place):
    assert_found(*case([0, len(angles), len(place)], angles, place), within=0.25)


@pytest.mark.parametrize("place", ["near", "far", "wide"])
@pytest.mark.parametrize("angles", ANGLES)
def test_uneven_air_rings_and_noise(angles, place):
    assert_found(*case([1, len(angles), len(place)], angles, place, faults=FAULTS, noise=0.01))


@pytest.mark.parametrize("faults", [(), FAULTS])
@pytest.mark.parametrize(("place", "fan"), [("edge", False), ("edge", True), ("near", True), ("wide", True)])
@pytest.mark.parametrize("angles", FULL_TURNS)
def test_half_acquisitions_and_fans(angles, place, fan, faults):
    assert_found(*case([2, len(angles), len(place)], angles, place, fan, faults, noise=0.01))


@pytest.mark.parametrize("sigma", [0, 0.03])
@pytest.mark.parametrize("angles", [half_turn(120), full_turn(120)], ids=["half", "full"])
@pytest.mark.parametrize(("radius", "center"), [(40, (0, 0)), (3, (0, 0)), (2, (0, 2)), (3, (0, 55)), (3, (50, 20))])
def test_cylinders_on_the_axis_and_far_from_it(radius, center, angles, sigma):
    scan = rs.parallel_beam(angles, 160, axis_column=70.3)
    sinogram = rs.phantoms.project(rs.phantoms.Ellipsoid((radius, radius), center), scan, supersampling=4)
    assert_found(sinogram / (2 * radius) + sigma * noise(scan.shape), angles, 70.3)


@pytest.mark.parametrize("angles", [half_turn(180), full_turn(180)], ids=["half", "full"])
@pytest.mark.parametrize(
    "phantom",
    [
        rs.phantoms.shepp_logan(rs.Grid((180, 180))),
        [rs.phantoms.Ellipsoid((60, 60)), rs.phantoms.Ellipsoid((57, 57), density=-1)],
        rs.phantoms.Ellipsoid((60, 60), (1, 0.5)),
        rs.phantoms.Ellipsoid((3, 3)),
        rs.phantoms.Ellipsoid((4, 4), (5, 3)),
    ],
    ids=["head", "tube", "rod", "pin", "pin off the axis"],
)
def test_chance_matches_in_the_air_do_not_win(phantom, angles):
    rng = np.random.default_rng(0)
    for column in [127.5, 140.3, 100.8]:
        sinogram = rs.phantoms.project(phantom, rs.parallel_beam(angles, 256, axis_column=column))
        sinogram /= sinogram.max()
        assert_found(sinogram, angles, column)
        assert_found(sinogram + rng.normal(0, 0.02, sinogram.shape), angles, column)
        assert_found(prepare.line_integrals(rng.poisson(500 * np.exp(-4 * sinogram)), 500), angles, column)


@pytest.mark.parametrize("angles", ["half", "full"])
def test_a_wide_stripe_is_not_taken_for_the_axis(angles):
    sinogram, angles, column = case(5, angles, cols=256)
    sinogram[:, 90:95] += 0.15
    assert_found(sinogram, angles, column)


@pytest.mark.parametrize("sense", [1, -1])
def test_a_cone_beam(sense):
    angles = sense * full_turn(90)
    scan = cone(angles, (48, 96), 2, (120, 120), axis_column=55.7)
    projections = rs.phantoms.project(rs.phantoms.shepp_logan(rs.Grid((60, 70, 70))), scan.shifted((6, -4, 0)))
    assert_found(projections + 0.2 * noise(scan.shape), angles, 55.7, within=0.25)


@pytest.mark.parametrize("angles", ["half", "full"])
def test_the_rows_with_the_object_are_chosen(angles):
    sinogram, angles, column = case(3, angles, cols=128, views=90)
    stack = 0.02 * noise((len(angles), 200, 128))
    stack[:, 170:176] += sinogram[:, None]
    assert_found(stack, angles, column)


@pytest.mark.parametrize("angles", ["half", "full"])
def test_scale_sign_and_holes_do_not_matter(angles):
    sinogram, angles, column = case(4, angles)
    for scale in [1e-20, 1e20, -1]:
        assert_found(scale * sinogram, angles, column, within=0.1)
    assert_found((sinogram * 60_000).astype(">u2"), angles, column, within=0.1)
    sinogram[::7, 50], sinogram[:, 90], sinogram[3, 20:30] = np.nan, np.inf, -np.inf
    before = sinogram.copy()
    assert_found(sinogram, angles, column, within=0.1)
    np.testing.assert_array_equal(sinogram, before)


@pytest.mark.parametrize(("seed", "fan"), [(4, False), (9, False), (12, False), (6, True), (7, True), (12, True)])
def test_a_half_acquisition_whose_detail_is_lost_in_noise(seed, fan):
    """Slopes alone put these hundreds of pixels off."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rs.ReconstructionWarning)
        assert_found(*case([77, seed], "full", "edge", fan, FAULTS, noise=0.06), within=1.2)


@pytest.mark.parametrize(("place", "seed"), [("wide", 2), ("edge", 0)])
def test_a_doubtful_half_turn_warns(place, seed):
    sinogram, angles, _ = case([77, seed], "half", place, faults=FAULTS, noise=0.06)
    with pytest.warns(rs.ReconstructionWarning, match="in doubt.*axis_sweep"):
        rs.find_axis(sinogram, angles)


@pytest.mark.parametrize("angles", [half_turn(90), full_turn(90)], ids=["half", "full"])
def test_noise_alone_warns(angles):
    with pytest.warns(rs.ReconstructionWarning, match="in doubt"):
        rs.find_axis(noise((90, 4, 200)), angles)


def test_more_rows_settle_a_doubt(tmp_path):
    sinogram, angles, column = case([77, 14], "half", "wide", cols=128, views=90)
    stack = sinogram[:, None] + np.random.default_rng(0).normal(0, 0.4, (90, 256, 128))
    with pytest.warns(rs.ReconstructionWarning, match="in doubt"):
        rs.find_axis(stack[:, :4], angles)
    assert_found(stack, angles, column)
    np.save(tmp_path / "scan.npy", stack)
    options = {"angles": angles, "angle_unit": "radians", "quantity": "line integrals", "rows": 0, "padding": 0}
    report = rs.reconstruct_file(tmp_path / "scan.npy", tmp_path / "x.npy", **options)
    assert report.axis_column == pytest.approx(column, abs=0.5)


def test_two_opposite_views_are_enough():
    scan = rs.parallel_beam([0, np.pi], 128, axis_column=58.2)
    assert_found(rs.phantoms.project(rs.phantoms.shepp_logan(rs.Grid((90, 90))), scan), [0, np.pi], 58.2)


@pytest.mark.parametrize("degrees", [np.arange(-60, 61, 3), np.arange(170), [0], [5, 5], [0, 120, 240]], ids=len)
def test_a_short_arc_without_an_object_is_refused(degrees):
    assert not has_opposite_views(np.radians(degrees))
    with pytest.raises(ValueError, match=r"span only \d+ degrees.*axis_column=.*axis_sweep"):
        rs.find_axis(noise((len(degrees), 32)), np.radians(degrees))


@pytest.mark.parametrize(
    "degrees", [np.arange(178), np.arange(0, 180, 10), np.r_[0:180, 360:540], np.r_[0:60, 180:240]]
)
def test_enough_of_an_arc(degrees):
    assert has_opposite_views(np.radians(degrees))


@pytest.mark.parametrize(
    ("projections", "angles", "message"),
    [
        (np.ones((90, 32)), half_turn(90), "blank"),
        (np.full((90, 32), np.nan), full_turn(90), "blank"),
        (noise((90, 32)), half_turn(91), "angles has 91 entries, but projections has 90 views"),
        (noise((90, 32)), half_turn(90) * np.nan, "must be finite"),
        (noise((90, 5)), half_turn(90), "5 columns"),
        (noise(90), half_turn(90), "projections has shape"),
    ],
)
def test_bad_input(projections, angles, message):
    with pytest.raises(ValueError, match=message):
        rs.find_axis(projections, angles)


def test_the_tooth():
    with pytest.importorskip("h5py").File(shared("data", "aps_tooth", "tooth.h5")) as file:
        data, flats, darks, theta = (
            file["exchange"][name][()] for name in ("data", "data_white", "data_dark", "theta")
        )
    assert_found(prepare.line_integrals(data, flats, darks), np.radians(theta), 295.9)


def test_the_pin():
    folder, read = shared("data", "dls_pin_tiffs"), pytest.importorskip("tifffile").imread
    counts = np.array([read(path) for path in sorted(folder.glob("tiffs/*"))])
    projections = prepare.line_integrals(counts, read(folder / "flat_00001.tiff"), read(folder / "dark_00001.tiff"))
    assert_found(projections, np.radians(np.loadtxt(folder / "angles.txt")[10:101]), 85.85, within=0.25)


@pytest.mark.parametrize(("views", "first"), [(459, 0), (229, 0), (459, 225)], ids=["full", "half", "one side"])
def test_the_neutron_scan(views, first):
    counts = pytest.importorskip("tifffile").imread(shared("data", "neutron_360", "sinogram_360_neutron_image.tif"))
    sinogram = prepare.line_integrals(counts, counts[:, :30].mean())
    assert_found(sinogram[:views, first:], np.linspace(0, 2 * np.pi, 459)[:views], 244.8 - first)
