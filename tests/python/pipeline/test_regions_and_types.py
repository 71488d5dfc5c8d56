"""`region`, `mask`, `dtype` and `range`, against the whole volume in float32."""

import re

import numpy as np
import pytest

import raysum as rs
from command_support import DENSITY, body, load, names, save_counts, save_line_integrals
from launching import mpirun
from raysum._pipeline.reconstruct import by_slabs
from raysum.io.readers.formats import read_settings
from support import cone, distance, full_turn, half_turn, noise

pytestmark = pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")

ROWS, COLS = 20, 32
SCANS = {
    "stack": rs.parallel_beam(half_turn(30), (ROWS, COLS), axis_column=16.2),
    "half acquisition": rs.parallel_beam(full_turn(40), (ROWS, COLS), axis_column=7),
    "cone": cone(full_turn(30), (ROWS, COLS), 1.5, (40, 20)),
}
SOLVER = {"method": "sirt", "iterations": 3}


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Reconstructs a scan of `SCANS` into x.npy, and returns the stored array and the report."""
    monkeypatch.setattr(by_slabs, "_SLAB_SLICES", 4)

    def reconstruct(name, values=None, scale=1, **options):
        scan = SCANS[name]
        if values is None:
            values = rs.phantoms.project(body(ROWS / 2, COLS), scan) * (1 + 0.1 * noise(scan.shape))
        (tmp_path / "scan.npy").unlink(missing_ok=True)
        (tmp_path / "scan.npy.json").unlink(missing_ok=True)
        path = save_line_integrals(tmp_path / "scan.npy", scale * values, scan)
        options = {"screening": False, "trust_geometry": True, "preview": False, "device": "cpu"} | options
        report = rs.reconstruct_file(path, tmp_path / "x.npy", force=True, **options)
        return np.load(tmp_path / "x.npy"), report

    return reconstruct


@pytest.mark.parametrize("options", [{}, SOLVER], ids=["fbp", "sirt"])
@pytest.mark.parametrize("name", SCANS)
def test_a_region_is_that_box_of_the_whole(name, options, run, tmp_path):
    whole, of_whole = run(name, **options)
    part, report = run(name, region="3:14,-20:,2:13", **options)
    assert distance(part, whole[3:14, -20:, 2:13]) < 2e-5
    (nz, ny, nx), (hz, hy, hx) = whole.shape, of_whole.grid.voxel_size
    shift = (7.5 - nx / 2) * hx, (ny / 2 - 10) * hy, (8.5 - nz / 2) * hz
    assert read_settings(tmp_path / "x.npy")["center"] == pytest.approx(np.add(of_whole.grid.center, shift))
    assert report.grid.shape == part.shape


def test_a_region_counts_before_binning(run):
    whole, _ = run("stack", binning=2)
    assert distance(run("stack", binning=2, region="5:9,4:21,:")[0], whole[2:5, 2:11]) < 2e-5


def test_a_region_beside_the_volume_is_refused(run):
    with pytest.raises(ValueError, match="region has 40:50 along x, but the volume has only 0:32"):
        run("stack", region=":,:,40:50")


@pytest.mark.parametrize(
    ("name", "radius"), [("stack", 16), ("half acquisition", 24.5), ("cone", 40 * np.sin(np.arctan(0.4)))]
)
def test_the_mask_keeps_the_field_of_view(name, radius, run):
    whole, report = run(name)
    y, x = np.ogrid[: whole.shape[1], : whole.shape[2]]
    expected = whole * (np.hypot(y - y.mean(), x - x.mean()) * report.grid.voxel_size[2] <= radius)
    np.testing.assert_array_equal(run(name, mask=True)[0], expected)
    part, _ = run(name, mask=True, region="2:6,1:9,12:30")
    np.testing.assert_array_equal(part == 0, expected[2:6, 1:9, 12:30] == 0)


def test_a_mask_needs_an_axis_along_z(tmp_path):
    scan = SCANS["stack"].rotated(np.pi / 2, axis=(0, 1, 0))
    path = save_line_integrals(tmp_path / "scan.npy", noise(scan.shape), scan)
    with pytest.raises(ValueError, match="mask needs a scan that turns around z"):
        rs.reconstruct_file(path, tmp_path / "x.npy", mask=True, screening=False, trust_geometry=True)


@pytest.mark.parametrize("dtype", ["uint16", "uint8"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("stack", {}), ("cone", {}), ("stack", {"method": "osem", "iterations": 2}), ("cone", SOLVER)],
    ids=["stack", "cone", "slabs of a solver", "coupled slices"],
)
def test_a_measured_range_holds_the_volume(name, options, dtype, run, tmp_path):
    whole, _ = run(name, **options)
    stored, report = run(name, dtype=dtype, **options)
    low, high = read_settings(tmp_path / "x.npy")["range"]
    step = (high - low) / np.iinfo(dtype).max
    assert stored.dtype == dtype
    assert np.ptp(whole) > 0.6 * (high - low)
    assert abs(load(tmp_path / "x.npy") - whole.clip(low, high)).max() < 0.51 * step
    clipped = np.count_nonzero((whole < low - step / 2) | (whole > high + step / 2))
    assert clipped < 1e-3 * whole.size
    assert f"{clipped} of {whole.size} voxels" in report.notes[-1]
    assert names(tmp_path) == ["scan.npy", "scan.npy.json", "x.npy", "x.npy.json"]


def test_a_given_range_clips_and_says_so(run):
    whole, _ = run("stack")
    stored, report = run("stack", dtype="uint8", range=(0, DENSITY), mask=True, region=":,10:22,10:22")
    inside = whole[:, 10:22, 10:22]
    assert abs(stored - 255 * (inside / DENSITY).clip(0, 1)).max() < 0.51
    assert (
        int(re.match(r"\d+", report.notes[-1])[0]) == np.count_nonzero(abs(255 * inside / DENSITY - 127.5) > 128) > 100
    )


def test_a_range_that_misses_the_values_is_a_warning(run):
    with pytest.warns(rs.ReconstructionWarning, match="misses most of the values"):
        run("stack", dtype="uint8", range=(5, 6))


def test_a_range_from_a_lighter_scan_is_a_warning(tmp_path):
    scan = rs.parallel_beam(np.arange(48) * np.pi / 48, (2, 32))
    for name, density in [("light", 0.02), ("dense", 0.06)]:
        save_counts(
            tmp_path / f"{name}.h5",
            rs.phantoms.project(rs.phantoms.Ellipsoid((9, 9, 9), density=density), scan),
            np.arange(48) * np.pi / 48,
        )
    rs.reconstruct_file(tmp_path / "light.h5", tmp_path / "a.npy", dtype="uint16")
    with pytest.warns(rs.ReconstructionWarning, match="measured on another scan"):
        rs.reconstruct_file(tmp_path / "dense.h5", tmp_path / "b.npy", settings=tmp_path / "a.npy")


def test_the_preview_of_integers_shows_the_same(run, tmp_path):
    image = pytest.importorskip("PIL.Image")
    pictures = []
    for dtype in ("float32", "uint16", "float16"):
        run("stack", dtype=dtype, preview=True)
        pictures.append(np.array(image.open(tmp_path / "x.npy.png"), int))
    assert abs(pictures[1:] - pictures[0]).max() <= 1


def test_float16_is_the_rounded_volume(run):
    np.testing.assert_array_equal(run("stack", dtype="float16")[0], run("stack")[0].astype(np.float16))


@pytest.mark.parametrize(("scale", "cause"), [(1e7, "ends at 65504"), (1e-4, "loses its digits")])
def test_float16_loses_no_values_silently(scale, cause, run, tmp_path):
    with pytest.raises(ValueError, match=f"dtype is float16, but the values reach.*{cause}"):
        run("stack", scale=scale, dtype="float16")
    assert names(tmp_path) == ["scan.npy", "scan.npy.json"]
    with pytest.warns(rs.ReconstructionWarning, match=f"stored as float32.*{cause}"):
        kept, _ = run("cone", scale=scale, dtype="float16", **SOLVER)
    np.testing.assert_array_equal(kept, run("cone", scale=scale, **SOLVER)[0])


def test_ranks_agree_on_the_range(run, tmp_path):
    alone, report = run("stack", dtype="uint16", mask=True)
    flags = ["--dtype=uint16", "--mask", "--no-screening", "--trust-geometry", "--no-preview", "--device=cpu"]
    done = mpirun(2, "-m", "raysum", "reconstruct", "scan.npy", "-o", "shared.npy", *flags, folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert read_settings(tmp_path / "shared.npy")["range"] == read_settings(tmp_path / "x.npy")["range"]
    assert abs(np.load(tmp_path / "shared.npy").astype(int) - alone).max() <= 1
    assert report.notes[-1] in done.stdout
