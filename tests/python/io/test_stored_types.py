"""Volumes of integers and of halves: what their usual readers find, and the values that Raysum reads back."""

import json
import os

import numpy as np
import pytest

import raysum as rs
from raysum import io
from raysum._errors import ArgumentError
from stored_volumes import load
from support import noise

h5py, mrcfile, tifffile = (pytest.importorskip(name) for name in ("h5py", "mrcfile", "tifffile"))
pytest.importorskip("tensorstore")

NAMES = ["x.tif", "x.h5", "x.mrc", "x.npy", "x/", "x.ome.zarr"]
RANGE = (-1.5, 2.25)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in NAMES for dtype in ("uint16", "uint8") if dtype + name != "uint8x.mrc"],
)
def test_integers_span_the_range(tmp_path, name, dtype):
    path, top, volume = f"{tmp_path}/{name}", np.iinfo(dtype).max, noise((5, 17, 31))
    volume[0, 0, :2] = RANGE
    scaled = (volume.astype(float) - RANGE[0]) / (RANGE[1] - RANGE[0]) * top
    expected = np.clip(scaled, 0, top)
    with io.create(path, volume.shape, dtype=dtype, range=RANGE) as writer:
        writer.write(0, volume[:3])
        writer.write(3, np.rint(expected[3:]).astype(dtype))
    assert writer.clipped == np.count_nonzero(np.rint(scaled[:3]) != np.rint(expected[:3])) > 0
    stored = load(path)
    assert (stored.dtype, stored[0, 0, :2].tolist()) == (dtype, [0, top])
    np.testing.assert_allclose(stored, expected, atol=0.51)
    with io.open_volume(path) as file:
        assert (file.range, file.images.dtype) == (RANGE, np.float32)
        np.testing.assert_allclose(file.images.read(), np.clip(volume, *RANGE), atol=0.52 * np.ptp(RANGE) / top)
    assert f"Stored as:   {dtype}, from -1.5 to 2.25" in io.describe(path)


@pytest.mark.parametrize("name", NAMES)
def test_halves(tmp_path, name):
    io.write_volume(path := f"{tmp_path}/{name}", volume := noise((5, 17, 31)), dtype=np.float16)
    np.testing.assert_array_equal(load(path), volume.astype(np.float16), strict=True)
    with io.open_volume(path) as file:
        np.testing.assert_array_equal(file.images.read(), volume.astype(np.float16), strict=True)
        assert file.range is None


def test_values_that_the_type_cannot_hold(tmp_path):
    values = np.float32([[[-np.inf, -1e5, np.nan, 0, 1e5, np.inf]]])
    with io.create(tmp_path / "a.npy", values.shape, dtype="uint8", range=(-10, 245)) as writer:
        writer.write(0, values)
    assert np.load(tmp_path / "a.npy").ravel().tolist() == [0, 0, 10, 10, 255, 255]
    with io.create(tmp_path / "b.npy", (1, 1, 2), dtype="float16") as writer:
        writer.write(0, [[[-1e5, 1e5]]])
    assert (np.load(tmp_path / "b.npy").ravel().tolist(), writer.clipped) == ([-65504, 65504], 2)


def test_other_programs_find_the_calibration(tmp_path):
    for name in ("x.tif", "x.h5"):
        io.write_volume(tmp_path / name, noise((2, 3, 4)), dtype="uint8", range=(-1, 50))
    with tifffile.TiffFile(tmp_path / "x.tif") as file:
        assert [file.imagej_metadata[key] for key in ("cf", "c0", "c1")] == [0, -1, 0.2]
    with h5py.File(tmp_path / "x.h5") as file:
        assert dict(file["exchange/data"].attrs) == {"add_offset": -1, "scale_factor": 0.2}


@pytest.mark.parametrize("dtype", ["uint16", "float16"])
def test_mrc_statistics_are_of_what_is_stored(tmp_path, dtype):
    io.write_volume(tmp_path / "x.mrc", 1000 * noise((6, 20, 30)) + 5000, dtype=dtype)
    with mrcfile.open(tmp_path / "x.mrc") as file:
        stored, data = [file.header[name] for name in ("dmin", "dmax", "dmean", "rms")], file.data.astype(float)
    np.testing.assert_allclose(stored, [data.min(), data.max(), data.mean(), data.std()], rtol=1e-5)


@pytest.mark.parametrize(
    ("volume", "expected"),
    [
        (np.float32([[-2, np.nan, 3, np.inf]]), (-2, 3)),
        (np.uint8([[3, 7]]), (0, 255)),
        (np.array([[300, 700]]), (300, 700)),
        (np.zeros((1, 2)), (0, 1)),
    ],
)
def test_a_volume_in_memory_gives_its_own_range(tmp_path, volume, expected):
    io.write_volume(tmp_path / "x.npy", volume, dtype="uint8")
    with io.open_volume(tmp_path / "x.npy") as file:
        assert file.range == expected
        np.testing.assert_array_equal(file.images.read()[0][np.isfinite(volume)], volume[np.isfinite(volume)])


@pytest.mark.parametrize("name", NAMES)
def test_values_are_projected_and_not_integers(tmp_path, name):
    volume = 0.01 * noise((3, 8, 8))
    io.write_volume(tmp_path / "exact.npy", volume)
    io.write_volume(f"{tmp_path}/{name}", volume, dtype="uint16")
    for source, target in [("exact.npy", "a.npy"), (name, "b.npy")]:
        rs.project_file(f"{tmp_path}/{source}", tmp_path / target, views=4, device="cpu")
    np.testing.assert_allclose(np.load(tmp_path / "b.npy"), np.load(tmp_path / "a.npy"), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "argument", "message"),
    [
        ("x.mrc", {"dtype": "uint8", "range": RANGE}, "dtype", "only float32, float16, uint16"),
        ("x.tif", {"dtype": "int16"}, "dtype", "must be float32"),
        ("x.tif", {"dtype": "16 bit"}, "dtype", "must be float32"),
        ("x.tif", {"dtype": "uint8"}, "range", "is missing"),
        ("x.tif", {"dtype": "float16", "range": RANGE}, "range", "is for integers"),
        ("x.tif", {"dtype": "uint8", "range": (2, 1)}, "range", "less than HIGH"),
        ("x.tif", {"dtype": "uint8", "range": (1, 1 + 1e-12)}, "range", "less than HIGH"),
        ("x.tif", {"dtype": "uint8", "range": (0, np.inf)}, "range", "two finite numbers"),
        ("x.tif", {"dtype": "uint8", "range": 3}, "range", "two finite numbers"),
    ],
)
def test_bad_types_and_ranges(tmp_path, name, options, argument, message):
    with pytest.raises(ArgumentError, match=message) as caught:
        io.create(tmp_path / name, (2, 3, 4), **options)
    assert (caught.value.argument, os.listdir(tmp_path)) == (argument, [])


def test_a_broken_record_is_refused(tmp_path):
    io.write_volume(tmp_path / "x.npy", noise((2, 3)), dtype="uint8")
    settings = json.loads((tmp_path / "x.npy.json").read_text())
    (tmp_path / "x.npy.json").write_text(json.dumps(settings | {"stored_as": {"dtype": "uint8"}}))
    with pytest.raises(ValueError, match="stored_as in the record"):
        io.open_volume(tmp_path / "x.npy")
