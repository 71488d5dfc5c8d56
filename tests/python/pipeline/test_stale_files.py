"""What lies beside an output that is replaced."""

import numpy as np
import pytest

import raysum as rs
from command_support import names, save_line_integrals
from support import half_turn


@pytest.fixture
def scan(tmp_path):
    geometry = rs.parallel_beam(half_turn(12), (2, 16))
    values = rs.phantoms.project(rs.phantoms.Ellipsoid((5, 4, 9)), geometry)
    return save_line_integrals(tmp_path / "scan.npy", values, geometry)


def test_the_picture_of_a_replaced_volume_goes(scan, tmp_path):
    rs.reconstruct_file(scan, tmp_path / "x.npy")
    rs.reconstruct_file(scan, tmp_path / "x.npy", size=8, force=True, preview=False)
    assert names(tmp_path) == ["scan.npy", "scan.npy.json", "x.npy", "x.npy.json"]
    assert '"shape": [2, 8, 8]' in (tmp_path / "x.npy.json").read_text()


def test_projections_that_replace_a_volume_remove_its_picture(scan, tmp_path):
    rs.reconstruct_file(scan, tmp_path / "x.npy")
    np.save(tmp_path / "volume.npy", np.ones((2, 4, 4)))
    rs.project_file(tmp_path / "volume.npy", tmp_path / "x.npy", force=True)
    assert not (tmp_path / "x.npy.png").exists()


def test_a_failed_run_keeps_the_picture_with_its_volume(scan, tmp_path):
    rs.reconstruct_file(scan, tmp_path / "x.npy")
    with pytest.raises(ValueError, match=r"^rows is 7"):
        rs.reconstruct_file(scan, tmp_path / "x.npy", rows=7, force=True, preview=False)
    assert (tmp_path / "x.npy.png").exists()


def test_no_picture_goes_without_force(scan, tmp_path):
    (tmp_path / "x.npy.png").write_text("mine")
    report = rs.reconstruct_file(scan, tmp_path / "x.npy", preview=False)
    assert (tmp_path / "x.npy.png").read_text() == "mine"
    assert "does not show this output" in report.notes[-1]


def test_an_input_with_a_side_file_s_name_stays(scan, tmp_path):
    rs.parallel_beam(half_turn(12), (2, 16)).save(tmp_path / "x.npy.json")
    with pytest.raises(ValueError, match=r"x\.npy\.json is an input"):
        rs.reconstruct_file(scan, tmp_path / "x.npy", scan=tmp_path / "x.npy.json", force=True)
    (tmp_path / "x.npy.json").rename(tmp_path / "x.npy.png")
    rs.reconstruct_file(scan, tmp_path / "x.npy", scan=tmp_path / "x.npy.png", force=True, preview=False)
    assert rs.Scan.load(tmp_path / "x.npy.png").views == 12
