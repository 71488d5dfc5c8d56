"""The settings in a written file, after other programs and people have been at it."""

import json
import tracemalloc

import numpy as np
import pytest

import raysum as rs
from raysum import io
from support import refusal

h5py = pytest.importorskip("h5py")

VOLUME = np.ones((4, 6, 8), np.float32)


@pytest.fixture
def record(tmp_path):
    settings = {"quantity": "line integrals", "scan": json.loads(rs.parallel_beam(range(4), (6, 8)).to_json())}
    io.write_volume(tmp_path / "a.npy", VOLUME, voxel_size=2, settings=settings | {"mine": [True]}, sync=False)
    return tmp_path / "a.npy.json"


def voxel_size(path):
    with io.open_volume(path) as file:
        return file.voxel_size


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("shape", None),
        ("voxel_size", 2.5),
        ("voxel_size", [1, 2]),
        ("voxel_size", [1, -1, 1]),
        ("voxel_size", ["1"] * 3),
        ("voxel_size", [10**400] * 3),
        ("length_unit", 1),
        ("quantity", "line integral"),
        ("volume_shape", "abc"),
        ("volume_shape", [2**30] * 3),
        ("scan", {}),
        ("scan", rs.parallel_beam(range(4), (6, 8), 1e100).to_json()),
    ],
)
def test_a_broken_field_is_named_with_its_file(name, value, record):
    record.write_text(json.dumps(json.loads(record.read_text()) | {name: value}))
    refusal(io.open_scan, record.with_suffix(""), cause=rf"{name} in .*a\.npy")
    if name in ("quantity", "volume_shape", "scan"):  # In a volume, these are the caller's own.
        assert voxel_size(record.with_suffix("")) == (2, 2, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_editor_may_save_the_record(encoding, record):
    record.write_text(record.read_text().replace("mine", "\u00e9"), encoding)
    assert voxel_size(record.with_suffix("")) == (2, 2, 2)


def test_a_huge_foreign_file_in_its_place_is_not_read(record):
    with record.open("wb") as file:
        file.truncate(2**27)
    tracemalloc.start()
    try:
        assert voxel_size(record.with_suffix("")) is None
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_the_record_of_images_that_were_binned_since_is_left_out(tmp_path):
    io.write_volume(tmp_path / "a.h5", VOLUME, voxel_size=2, sync=False)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        del file["exchange/data"]
        file["exchange/data"] = VOLUME[::2, ::2, ::2]
    assert voxel_size(tmp_path / "a.h5") is None
