"""Scan files with known contents, and ways to run the command on them."""

import os
import subprocess
import sys

import numpy as np
import pytest

import raysum as rs
from raysum import _command

h5py = pytest.importorskip("h5py")

DENSITY = 0.02


def body(rows, cols):
    """Unlike itself under any mirroring, and in any two slices."""
    return [
        rs.phantoms.Ellipsoid((0.3 * cols, 0.25 * cols, 0.7 * rows), density=DENSITY),
        rs.phantoms.Ellipsoid(
            (0.1 * cols, 0.08 * cols, 0.3 * rows), (0.1 * cols, 0.05 * cols, 0.1 * rows), density=DENSITY
        ),
    ]


def save_counts(path, line_integrals, angles, **storage):
    """As Data Exchange, from a detector whose pixels all differ."""
    random = np.random.default_rng(0)
    dark = random.integers(90, 110, line_integrals.shape[1:])
    beam = random.integers(40000, 50000, line_integrals.shape[1:])
    with h5py.File(path, "w") as file:
        file.create_dataset(
            "exchange/data", data=np.rint(dark + beam * np.exp(-line_integrals)).astype("u2"), **storage
        )
        file["exchange/data_white"] = np.array([dark + beam] * 3, "u2")
        file["exchange/data_dark"] = np.array([dark] * 3, "u2")
        file["exchange/theta"] = np.degrees(angles)
    return path


def save_line_integrals(path, values, scan):
    rs.io.write_volume(path, values, settings={"scan": scan.to_json(), "quantity": "line integrals"}, sync=False)
    return path


def load(path):
    with rs.io.open_volume(path) as file:
        return file.images.read()


def names(folder):
    return sorted(os.listdir(folder))


class Command:
    """Runs in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        """What it prints."""
        status = _command.main(list(map(str, arguments)))
        printed, self.errors = self._capsys.readouterr()
        assert status == 0, self.errors
        return printed

    def refusal(self, *arguments):
        status = _command.main(list(map(str, arguments)))
        self.errors = self._capsys.readouterr().err
        (line,) = self.errors.splitlines()
        assert status in (1, 2)
        assert line.startswith("raysum: error: ")
        assert "fault in Raysum" not in line
        return line


def start(*arguments, **options):
    command = [sys.executable, "-m", "raysum", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def save_small_scan(path, axis_column=16.4, views=40, density=1):
    """A full turn of `body`, on 8 x 32 pixels."""
    angles = np.arange(views) * 2 * np.pi / views
    values = rs.phantoms.project(body(8, 32), rs.parallel_beam(angles, (8, 32), axis_column=axis_column))
    return save_counts(path, density * values, angles)


def settings_of(path):
    with rs.io.open_volume(path) as file:
        return file.settings
