"""The command's geometry where little moves: a small inclusion in noise, and a wide disc of voxels."""

import numpy as np
import pytest

import raysum as rs
from command_support import DENSITY
from raysum import _command

Y, X = np.mgrid[:100, :100] - 49.5


def disc(radius, x=0, y=0):
    return DENSITY * (np.hypot(X - x, Y - y) < radius)


def run(folder, image, span, given, column=31.5, noise=0):
    """The command's status for 90 views over `span` degrees, which it is told span `given`."""
    scan = rs.parallel_beam(np.radians(np.arange(90) * span / 90), (2, 64), axis_column=column)
    values = rs.Projector(rs.Grid((2, 100, 100)), scan, device="cpu")(np.array([image, image], "f4"))
    values += noise * values.max() * np.random.default_rng(0).normal(size=values.shape)
    np.save(folder / "scan.npy", values)
    paths = str(folder / "scan.npy"), "-o", str(folder / "x.npy")
    return _command.main(["reconstruct", *paths, "--angles", f"0:{given}", "--no-preview"])


@pytest.mark.parametrize(("span", "given"), [(360, 180), (180, 360)])
def test_an_inclusion_in_noise_shows_the_span(span, given, tmp_path, capsys):
    image = disc(24) + disc(3.6, 6, 2.4) - disc(2.4, -4.8, -7.2) / 2
    assert run(tmp_path, image, span, given, noise=0.025) != 0
    assert f"--angles 0:{span}" in capsys.readouterr().err
    assert run(tmp_path, image, span, span, noise=0.025) == 0


@pytest.mark.parametrize(("span", "column"), [(120, 31.5), (165, 34)])
def test_a_wide_disc_on_the_axis_shows_it_over_a_short_arc(span, column, tmp_path, capsys):
    assert run(tmp_path, disc(48), span, span, column) == 0
    assert f"column {column:.2f}, found" in "".join(capsys.readouterr())


def test_a_wide_disc_beside_the_axis_is_not_taken_for_it(tmp_path, capsys):
    assert run(tmp_path, disc(46, 2, 2), 120, 120) != 0
    assert "--axis-column" in capsys.readouterr().err


@pytest.mark.parametrize("seed", [5, 10])
def test_the_edges_of_a_wide_disc_in_a_fan_do_not_pass_for_air(seed, tmp_path, capsys):
    angles, image = np.radians(np.arange(90) * 165 / 90), disc(48) + disc(7.2, 12, 4.8) - disc(4.8, -9.6, -14.4) / 2
    scan = rs.cone_beam(angles, (4, 64), 2, source_distance=150, detector_distance=150, axis_column=34)
    values = rs.Projector(rs.Grid((8, 100, 100)), scan, device="cpu")(np.array([image] * 8, "f4"))
    values += 0.02 * values.max() * np.random.default_rng(seed).normal(size=values.shape)
    np.save(tmp_path / "scan.npy", values)
    paths = str(tmp_path / "scan.npy"), "-o", str(tmp_path / "x.npy")
    geometry = "--angles", "0:165", "--source-distance", "150", "--detector-distance", "150", "--pixel-size", "2"
    assert _command.main(["reconstruct", *paths, *geometry]) != 0
    assert "--axis-column" in capsys.readouterr().err
