import sys

import numpy as np
import pytest

h5py = pytest.importorskip("h5py")
pytest.importorskip("tifffile")

import files  # noqa: E402


def run(monkeypatch, capsys, folder, *cases):
    arguments = ["--on-cpu", "--shrink", "12", "--folder", str(folder), "--cases", *cases]
    monkeypatch.setattr(sys, "argv", ["files.py", *arguments])
    status, printed = files.main(), capsys.readouterr().out
    assert status == 0, printed
    assert not list(folder.iterdir())
    return printed


def test_both_formats_are_measured_and_checked(monkeypatch, capsys, tmp_path):
    printed = run(monkeypatch, capsys, tmp_path, "hdf5", "tiffs")
    for figure in ("plain writing", "the command |", "computing", "peak memory", "the worst slice"):
        assert printed.count(figure) == 2


def test_the_steps_are_timed_against_a_plain_run(monkeypatch, capsys, tmp_path):
    assert "uint16: the command over plain" in run(monkeypatch, capsys, tmp_path, "uint16", "plain")


def test_a_wrong_volume_shows(tmp_path):
    scan = files.Scan(32, 32, 32)
    with h5py.File(tmp_path / "volume.h5", "w") as file:
        file["exchange/data"] = np.broadcast_to(scan.densities[0, :, None], (32, 32, 32))  # without the rod
    assert scan.error(tmp_path / "volume.h5") > 0.3
