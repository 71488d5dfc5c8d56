import sys

import numpy as np
import pytest

h5py = pytest.importorskip("h5py")
pytest.importorskip("tifffile")

import files  # noqa: E402


def test_both_formats_are_measured_and_checked(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["files.py", "--on-cpu", "--shrink", "12", "--folder", str(tmp_path)])
    assert files.main() == 0
    printed = capsys.readouterr().out
    for figure in ("plain writing", "the command |", "of that, computing", "peak memory", "the worst slice"):
        assert printed.count(figure) == 2
    assert not list(tmp_path.iterdir())


def test_a_wrong_volume_shows(tmp_path):
    scan = files.Scan(32)
    with h5py.File(tmp_path / "volume.h5", "w") as file:
        file["exchange/data"] = np.broadcast_to(scan.densities[0, :, None], (32, 32, 32))  # without the rod
    assert scan.error(tmp_path / "volume.h5") > 0.3
