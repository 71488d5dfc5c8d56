"""Reads outputs with the usual library of each format, and without Raysum."""

import io
from pathlib import Path

import numpy as np
import pytest


def load(name):
    path = Path(name)
    if path.suffix == ".zarr":
        return pytest.importorskip("zarr").open_group(path, mode="r")["0"][...]
    if path.is_dir():
        return np.array([load(file) for file in sorted(path.glob("*.tif"))])
    if path.suffix == ".h5":
        with pytest.importorskip("h5py").File(path) as file:
            return file["exchange/data"][()]
    if path.suffix == ".mrc":
        mrcfile = pytest.importorskip("mrcfile")
        assert mrcfile.validate(path, report := io.StringIO()), report.getvalue()
        return mrcfile.read(path)
    return np.load(path) if path.suffix == ".npy" else pytest.importorskip("tifffile").imread(path)
