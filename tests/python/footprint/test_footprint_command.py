"""`--model`, and slabs of the footprint model against the whole volume."""

import numpy as np
import pytest

import raysum as rs
from command_support import Command, body, load, save_line_integrals
from raysum._pipeline.reconstruct import by_slabs
from raysum.io.readers.formats import read_settings
from support import cone, distance, full_turn, half_turn, noise

ROWS, COLS = 30, 16
SCANS = {
    "level": rs.parallel_beam(half_turn(16), (ROWS, COLS)),
    "cone": cone(full_turn(16), (ROWS, COLS), 1.3, (60, 20), axis_row=12),
    "half acquisition": cone(full_turn(16), (ROWS, COLS), 1.3, (90, 30), axis_column=4.5),
    "laminography": rs.parallel_beam(full_turn(16), (ROWS, COLS), tilt=0.2),
    "steep laminography": rs.parallel_beam(full_turn(16), (12, COLS), tilt=0.9),
    "tilt series": rs.parallel_beam(np.radians(np.arange(-60, 61, 12)), (ROWS, COLS)).corrected(roll=0.04),
}
AS_GIVEN = {"model": "footprint", "trust_geometry": True, "screening": False, "preview": False}


def saved(folder, scan):
    """With noise, on which other virtual detectors would show, and with air at the sides."""
    y = rs.phantoms.project(body(ROWS, COLS / 2), scan)
    y *= 1 + 0.2 * noise(y.shape)
    return save_line_integrals(folder / "scan.npy", y, scan), y


@pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")
@pytest.mark.parametrize("name", SCANS)
def test_slabs_equal_the_whole_volume(tmp_path, monkeypatch, device, name):
    path, y = saved(tmp_path, SCANS[name])
    options = AS_GIVEN | {"device": device, "method": "fbp", "padding": 2}
    monkeypatch.setattr(by_slabs, "_SLAB_SLICES", 7)
    report = rs.reconstruct_file(path, tmp_path / "all.npy", **options)
    rs.reconstruct_file(path, tmp_path / "some.npy", rows="5:8", **options)
    whole = rs.fbp(rs.Projector(report.grid, report.scan, device=device, model="footprint"), y, padding=2)
    tolerance = 1e-5 if device == "cpu" else 3e-3
    assert distance(load(tmp_path / "all.npy"), whole) < tolerance
    assert distance(load(tmp_path / "some.npy"), whole[5:8]) < tolerance


def test_a_solver_couples_the_slices_of_a_level_scan(tmp_path, device):
    scan = SCANS["level"]
    y = rs.phantoms.project(rs.phantoms.Ellipsoid((5, 4, 9)), scan)
    path = save_line_integrals(tmp_path / "scan.npy", y, scan)
    report = rs.reconstruct_file(path, tmp_path / "out.npy", method="sirt", iterations=3, device=device, **AS_GIVEN)
    whole = rs.sirt(rs.Projector(report.grid, report.scan, device=device, model="footprint"), y, iterations=3)
    assert distance(load(tmp_path / "out.npy"), whole) < (1e-5 if device == "cpu" else 3e-3)


@pytest.mark.parametrize("model", ["joseph", "footprint"])
def test_the_model_is_printed_and_stored(tmp_path, capsys, model):
    command, flags = Command(capsys), ["--model", model, "--device", "cpu"]
    volume, scan, out = (tmp_path / name for name in ("volume.npy", "scan.npy", "out.npy"))
    np.save(volume, x := rs.phantoms.sample(body(6, 12), rs.Grid((6, 12, 12))))
    beam = ["--source-distance", 40, "--detector-distance", 20]
    assert f"Model:   {model}\n" in command("project", volume, "-o", scan, *beam, *flags)
    assert f"Model:   {model}\n" in command("reconstruct", scan, "-o", out, "--no-preview", *flags)
    assert read_settings(scan)["model"] == read_settings(out)["model"] == model
    with rs.io.open_scan(scan) as file:
        np.testing.assert_array_equal(
            load(scan), rs.Projector(rs.Grid(x.shape), file.scan(), device="cpu", model=model)(x)
        )


def test_refusals(tmp_path, capsys):
    command, (path, _) = Command(capsys), saved(tmp_path, SCANS["cone"])
    start = ["reconstruct", path, "-o", tmp_path / "out.npy", "--trust-geometry", "--model"]
    assert "--model: invalid choice" in command.refusal(*start, "siddon")
    assert "--model is the footprint model, which cannot" in command.refusal(*start, "footprint", "--size", 120)
    assert not (tmp_path / "out.npy").exists()
    with pytest.raises(ValueError, match="model is 'siddon'"):
        rs.reconstruct_file(tmp_path / "absent.npy", tmp_path / "out.npy", model="siddon")
