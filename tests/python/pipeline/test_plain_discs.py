"""Uniform discs of voxels, as a first trial would make them, pass all the command's guesses with no flag."""

import numpy as np
import pytest

import raysum as rs
from support import half_turn, noise


def projected_disc(tmp_path, scan, radius):
    width = 2 * scan.shape[2]
    disc = np.hypot(*(np.indices((width, width)) - (width - 1) / 2)) <= radius
    np.save(tmp_path / "scan.npy", rs.Projector(rs.Grid((1, width, width)), scan)(disc[None].astype("f4")))
    return tmp_path / "scan.npy"


@pytest.mark.parametrize(("cols", "views"), [(32, 60), (48, 90), (128, 180)])
def test_a_wide_disc_of_ones(cols, views, tmp_path):
    path = projected_disc(tmp_path, rs.parallel_beam(half_turn(views), (1, cols)), 0.75 * cols)
    report = rs.reconstruct_file(path, tmp_path / "x.npy", angles="0:180", preview=False)
    assert report.axis_column == pytest.approx((cols - 1) / 2, abs=0.1)
    middle = slice(cols // 4, -cols // 4)
    assert np.load(tmp_path / "x.npy")[0, middle, middle].mean() == pytest.approx(1, abs=0.05)


def test_a_rough_wide_disc_does_not_draw_the_axis_to_the_middle(tmp_path):
    path = projected_disc(tmp_path, rs.parallel_beam(half_turn(360), (1, 96), axis_column=50), 72)
    np.save(path, np.load(path) + 0.3 * noise((360, 8, 96)))
    report = rs.reconstruct_file(path, tmp_path / "x.npy", angles="0:180", preview=False)
    assert report.axis_column == pytest.approx(50, abs=0.5)


@pytest.mark.parametrize(("views", "radius"), [(90, 6.4), (180, 12.8)])
def test_the_steps_of_voxels_do_not_pass_for_a_full_turn(views, radius, tmp_path):
    path = projected_disc(tmp_path, rs.parallel_beam(half_turn(views), (1, 32), axis_column=18), radius)
    report = rs.reconstruct_file(path, tmp_path / "x.npy", angles="0:180", preview=False)
    assert report.axis_column == pytest.approx(18, abs=0.2)
