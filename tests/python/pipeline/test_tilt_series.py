"""Tilt series of a slab that is wider than the images, each of which has its own level."""

import numpy as np
import pytest

import raysum as rs
from command_support import load

mrcfile = pytest.importorskip("mrcfile")
ndimage = pytest.importorskip("scipy.ndimage")
pytestmark = pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")

ROWS, COLS, THICKNESS = 3, 48, 16
DEGREES = np.linspace(-60, 60, 31)
METHODS = ["sirt", "sart", "cgls", "osem", "tv"]


def save_series(folder, *, sign=1, noise=0.0, counts=False, shifted=False):
    """Returns the specimen's contrast within the images."""
    random, tilts = np.random.default_rng(0), np.radians(DEGREES)
    specimen = sign * ndimage.gaussian_filter(1.0 * (random.random((ROWS, THICKNESS, 4 * COLS)) < 0.01), 1.3)
    shifts = random.integers(-2, 3, len(tilts)) * shifted
    scan = rs.parallel_beam(tilts, (ROWS, COLS)).corrected(shift_u=shifts)
    images = rs.Projector(rs.Grid(specimen.shape), scan, device="cpu")(specimen)
    images = 0.05 * (images / images.std() + noise * random.normal(size=images.shape))
    images += (0.5 / np.cos(tilts) + random.normal(0, 0.1, len(tilts)))[:, None, None]
    mrcfile.write(folder / "series.mrc", np.float32(2000 * np.exp(-images) if counts else images + 30))
    np.savetxt(folder / "series.tlt", DEGREES)
    if shifted:
        np.savetxt(folder / "series.xf", [[1, 0, 0, 1, -shift, 0] for shift in shifts])
    return specimen[..., 3 * COLS // 2 : 5 * COLS // 2]


def run(folder, method, **options):
    options = {"method": method, "weight": 0.05 if method == "tv" else None, "force": True, "preview": False} | options
    report = rs.reconstruct_file(folder / "series.mrc", folder / "x.npy", **options)
    return report, load(folder / "x.npy")


def correlation(folder, truth, method, **options):
    volume = run(folder, method, **options)[1]
    margin = (volume.shape[1] - THICKNESS) // 2
    return np.corrcoef(volume.ravel(), np.pad(truth, [(0, 0), (margin, margin), (0, 0)]).ravel())[0, 1]


@pytest.mark.parametrize("method", ["fbp", *METHODS])
def test_even_images_give_an_even_volume(method, tmp_path):
    mrcfile.write(tmp_path / "series.mrc", np.full((41, 2, COLS), 1000, "f4"))
    _, volume = run(tmp_path, method, angles="-60:60:inclusive", thickness=16, quantity="line integrals")
    np.testing.assert_allclose(volume, 1000 * np.cos(np.radians(30)) / 16, rtol=1e-5)


@pytest.mark.parametrize(
    ("series", "options"),
    [
        ({}, {"thickness": THICKNESS}),
        ({"sign": -1, "noise": 0.1}, {}),
        ({"noise": 0.7, "shifted": True}, {"thickness": THICKNESS}),
        ({"noise": 0.3, "counts": True}, {"thickness": 24}),
    ],
    ids=["clean", "no thickness", "noisy and aligned", "counts"],
)
def test_every_solver_shows_the_specimen_as_well_as_fbp(series, options, tmp_path):
    truth = save_series(tmp_path, **series)
    options = options | {"quantity": None if "counts" in series else "line integrals"}
    found = {method: correlation(tmp_path, truth, method, **options) for method in ["fbp", *METHODS]}
    assert min(found.values()) == found["fbp"] > 0.55


def test_noise_ends_a_solver_early_unless_iterations_are_given(tmp_path):
    save_series(tmp_path, noise=1)
    report, early = run(tmp_path, "cgls", thickness=THICKNESS)
    count = int(report.notes[-1].split("stops after ")[1].split()[0])
    assert count < 10
    np.testing.assert_array_equal(run(tmp_path, "cgls", thickness=THICKNESS, iterations=count)[1], early)
    assert run(tmp_path, "cgls", thickness=THICKNESS, iterations=20)[1].std() > 1.3 * early.std()


@pytest.mark.parametrize("method", ["sirt", "osem"])
def test_a_slab_keeps_its_density_and_the_bounds_hold_for_that(method, tmp_path):
    slab = np.full((1, THICKNESS, 4 * COLS), 2.0)
    slab[:, 6:10, 2 * COLS - 2 : 2 * COLS + 2] = 3
    scan = rs.parallel_beam(np.radians(DEGREES), (1, COLS))
    mrcfile.write(tmp_path / "series.mrc", rs.Projector(rs.Grid(slab.shape), scan)(slab))
    options = {"angles": "-60:60:inclusive", "quantity": "line integrals", "thickness": THICKNESS}
    _, volume = run(tmp_path, method, min=0, max=2.5, **options)
    assert np.median(volume) == pytest.approx(2, rel=0.02)
    assert volume.max() == pytest.approx(2.5, abs=1e-3)
