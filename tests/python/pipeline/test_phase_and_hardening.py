"""What the command settles for phase retrieval and beam hardening, and the volumes that come of it."""

import shlex

import numpy as np
import pytest

import raysum as rs
from command_support import Command, h5py, load, save_counts
from phase_cases import DELTA_BETA, ENERGY, MU, cylinder_in_a_cone, sphere
from support import full_turn, half_turn

APS = {
    "measurement/instrument/monochromator/energy": (ENERGY, "keV"),
    "measurement/instrument/sample_motor_stack/detector_distance": (20, "mm"),
    "measurement/instrument/detector/pixel_size": (6.5, "microns"),
    "measurement/instrument/detection_system/objective/resolution": (1, "\u03bcm"),
}
ENERGY_PATH, DISTANCE_PATH, _, PIXEL_PATH = APS
SPHERE = sphere(radius=30, distance=20e3)


def save(path, image, angles, fields):
    save_counts(path, np.tile(image, (len(angles), 1, 1)), angles)
    with h5py.File(path, "r+") as file:
        for name, field in fields.items():
            if field is not None:
                file[name] = [field[0]]
                file[name].attrs["units"] = field[1]
    return path


def arguments(path, flags):
    common = "--device", "cpu", "--axis-column", 47.5, "--no-preview", "--force"
    return "reconstruct", path, "-o", path.with_suffix(".npy"), *common, *shlex.split(flags)


def assert_is_the_material(path, mu=MU):
    """Up to 4 um from its surface, where a filter of the wrong length shows."""
    volume = load(path.with_suffix(".npy"))
    image = volume[len(volume) // 2]
    radii = np.hypot(*(np.indices(image.shape) - (len(image) - 1) / 2)) * 96 / len(image)
    assert [image[abs(radii - radius) < 2].mean() for radius in (10, 24)] == pytest.approx([mu, mu], rel=0.02)


@pytest.mark.parametrize(
    ("fields", "flags", "mu"),
    [
        ({}, "", MU),
        ({}, "--binning 2", MU),
        ({DISTANCE_PATH: (7, "mm"), ENERGY_PATH: (9, "keV")}, "--propagation-distance 2cm --energy 20", MU),
        ({DISTANCE_PATH: None}, "--propagation-distance 20000", MU),
        ({PIXEL_PATH: None}, "--pixel-size 0.001 --length-unit mm", 1000 * MU),
        (dict.fromkeys(APS), "--pixel-size 0.001 --length-unit mm --energy 20 --propagation-distance 20", 1000 * MU),
    ],
)
def test_a_parallel_scan(fields, flags, mu, tmp_path, capsys):
    path = save(tmp_path / "a.h5", SPHERE, half_turn(100), APS | fields)
    printed = Command(capsys)(*arguments(path, f"--delta-beta {DELTA_BETA} --rows 48 {flags}"))
    assert "20 keV" in printed
    assert "20 mm from sample to detector" in printed
    assert_is_the_material(path, mu)


def test_slabs_show_no_seams_behind_a_dense_object(tmp_path, capsys):
    """A rod that transmits 1% ends within the images."""
    across = np.sqrt(np.maximum(1 - (np.arange(96) / 40 - 47.5 / 40) ** 2, 0))
    path = save(tmp_path / "a.h5", np.outer(np.arange(300) > 100, 4.6 * across), half_turn(48), APS)
    volumes = []
    for rows in ("0:300", "96:104", "160:170"):
        Command(capsys)(*arguments(path, f"--delta-beta 200 --rows {rows}"))
        volumes.append(load(path.with_suffix(".npy")))
    np.testing.assert_allclose(np.concatenate(volumes[1:]), volumes[0][np.r_[96:104, 160:170]], atol=1e-3 * 4.6 / 80)


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({}, "--pixel-size 3 --length-unit um --source-distance 30e3 --detector-distance 60e3"),
        # A virtual detector at the axis, with the pixel size at the sample.
        ({}, "--source-distance 30e3 --detector-distance 0 --propagation-distance 60mm"),
        # The rays spread by less than a pixel, so the scan counts as parallel.
        ({"instrument/source/distance": (-30, "mm"), "instrument/detector/distance": (0.06, "m")}, ""),
    ],
)
def test_a_magnified_scan(fields, flags, tmp_path, capsys):
    rows = np.tile(cylinder_in_a_cone(radius=30, source=30e3, behind=60e3), (3, 1))
    path = save(tmp_path / "a.h5", rows, full_turn(200), APS | {"sample/x_pixel_size": (1, "um")} | fields)
    printed = Command(capsys)(*arguments(path, f"--delta-beta {DELTA_BETA} {flags}"))
    assert "60 mm from sample to detector" in printed
    assert "magnification 3\n" in printed
    assert_is_the_material(path)


@pytest.mark.parametrize(
    ("fields", "flags", "cause"),
    [
        ({ENERGY_PATH: None}, "", "does not state it. Give --energy"),
        ({ENERGY_PATH: (20, "eV")}, "", "not plausible. Give --energy"),
        ({DISTANCE_PATH: (0, "mm")}, "", "does not state it. Give --propagation-distance"),
        ({DISTANCE_PATH: (20, "")}, "", "without a unit. Give --propagation-distance"),
        ({PIXEL_PATH: None}, "", "Give --pixel-size and --length-unit"),
        ({PIXEL_PATH: (1, "")}, "", "--length-unit"),
        ({PIXEL_PATH: None}, "--pixel-size 1 --length-unit px", "'px' is no known unit"),
        ({}, "--propagation-distance 20", "as in --propagation-distance 20mm"),
        ({}, "--propagation-distance 20 --pixel-size 1 --length-unit um", "as in --propagation-distance 20mm"),
        ({PIXEL_PATH: (1e-6, "m")}, "--propagation-distance 20", "as in --propagation-distance 20mm"),
        ({PIXEL_PATH: (1e-3, "mm")}, "--propagation-distance 0.02", "without a unit"),
        ({PIXEL_PATH: (1e-3, "mm")}, "--pixel-size 1", "name the unit with --length-unit"),
        ({}, "--propagation-distance 20,5mm", "such as 50mm"),
        ({}, "--propagation-distance 0mm", "must be positive"),
        ({}, "--propagation-distance 20m --energy 0.02", "Check the units"),
        ({}, "--energy 20000", "--energy is 20000, but must be in keV"),
    ],
)
def test_what_is_missing_or_in_doubt_is_refused(fields, flags, cause, tmp_path, capsys):
    path = save(tmp_path / "a.h5", SPHERE[46:50], half_turn(16), APS | fields)
    assert cause in Command(capsys).refusal(*arguments(path, f"--delta-beta {DELTA_BETA} {flags}"))
    assert not path.with_suffix(".npy").exists()


def test_a_filter_that_does_nothing_is_pointed_out(tmp_path):
    path = save(tmp_path / "a.h5", SPHERE[46:50], half_turn(100), APS)
    with pytest.warns(rs.ReconstructionWarning, match="changes next to nothing"):
        rs.reconstruct_file(path, tmp_path / "a.npy", delta_beta=1e-6, axis_column=47.5, device="cpu")


def rod(*inside):
    scan = rs.parallel_beam(half_turn(120), (4, 96))
    return rs.phantoms.project([rs.phantoms.Ellipsoid((40, 40, 1000), density=0.03), *inside], scan, supersampling=2)


def test_beam_hardening_is_fitted_stored_and_applied(tmp_path, capsys):
    path = save_counts(tmp_path / "a.h5", -np.log((np.exp(-1.8 * rod()) + np.exp(-0.6 * rod())) / 2), half_turn(120))
    cupping = []
    for flags in ("", "--beam-hardening auto"):
        printed = Command(capsys)(*arguments(path, flags))
        image = load(path.with_suffix(".npy"))[2]
        cupping.append(1 - image[44:52, 44:52].mean() / image[46:50, 11:15].mean())
    assert cupping[0] > 0.16
    assert abs(cupping[1]) < 0.015
    assert "The fit gave --beam-hardening 0." in printed
    run = Command(capsys)
    run("reconstruct", path, "-o", tmp_path / "b.npy", "--settings", path.with_suffix(".npy"), "--device", "cpu")
    np.testing.assert_array_equal(load(tmp_path / "b.npy")[2], image)


def test_beam_hardening_does_no_harm(tmp_path, capsys):
    path, run = save_counts(tmp_path / "a.h5", rod(), half_turn(120)), Command(capsys)
    run(*arguments(path, ""))
    plain = load(path.with_suffix(".npy"))
    assert "no beam hardening" in run(*arguments(path, "--beam-hardening auto"))
    np.testing.assert_array_equal(load(path.with_suffix(".npy")), plain)
    save_counts(path, rod(rs.phantoms.Ellipsoid((30, 30, 1000), density=-0.006)), half_turn(120))
    assert "not of one material" in run.refusal(*arguments(path, "--beam-hardening auto"))


def test_a_given_polynomial_that_turns_back_is_pointed_out(tmp_path):
    """The rod's line integrals reach 2.4."""
    path = save_counts(tmp_path / "a.h5", rod(), half_turn(120))
    options = {"axis_column": 47.5, "device": "cpu"}
    with pytest.warns(rs.ReconstructionWarning, match="falls from a line integral of 2 on"):
        rs.reconstruct_file(path, tmp_path / "a.npy", beam_hardening=(-0.25, 0), **options)
    report = rs.reconstruct_file(path, tmp_path / "b.npy", beam_hardening=(-0.2,), **options)
    assert not any("falls" in note for note in report.notes)
