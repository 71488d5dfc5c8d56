"""Every way of storing a stack gives the same pixels, and every broken one a line with its cause."""

import gzip
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from raysum import io
from support import refusal, run_python

h5py, mrcfile, tifffile = map(pytest.importorskip, ["h5py", "mrcfile", "tifffile"])

STACK = np.random.default_rng(0).integers(0, 30000, (7, 40, 48), np.uint16)


def hdf5(dtype="<u2", shape=None, **options):
    def write(folder, data):
        with h5py.File(folder / "a.h5", "w") as file:
            file.create_dataset("x", data=data.astype(dtype).reshape(shape or data.shape), **options)
        return folder / "a.h5"

    return write


def tiff(dtype="u2", **options):
    def write(folder, data):
        if options.get("compression") == "lzw":
            pytest.importorskip("imagecodecs")
        tifffile.imwrite(folder / "a.TIF", data.astype(dtype), **{"photometric": "minisblack"} | options)
        return folder / "a.TIF"

    return write


def series(**options):
    def write(folder, data):
        for place, image in enumerate(data):  # 8, 9, 10: not in alphabetical order
            tifffile.imwrite(folder / (f"p{place + 8}.tif" if place % 2 else f"P{place + 8}.TIFF"), image, **options)
        (folder / "._p9.tif").write_bytes(b"\0\5")
        return folder

    return write


def mrc(dtype="<u2", axes=(0, 1, 2), packed=False):
    def write(folder, data):
        with mrcfile.new(folder / "a.mrc", data.transpose(axes).astype(dtype, order="C")) as file:
            file.header.maps, file.header.mapr, file.header.mapc = (3 - axis for axis in axes)
            file.set_extended_header(np.zeros(100, "V1"))
        if packed:
            (folder / "a.map.gz").write_bytes(gzip.compress((folder / "a.mrc").read_bytes(), 1))
        return folder / ("a.map.gz" if packed else "a.mrc")

    return write


def npy(dtype="<u2", order="C"):
    def write(folder, data):
        np.save(folder / "a.npy", data.astype(dtype, order=order))
        return folder / "a.npy"

    return write


def virtual(folder, data):
    layout = h5py.VirtualLayout(data.shape, data.dtype)
    layout[:] = h5py.VirtualSource(hdf5()(folder, data).name, "x", data.shape)
    with h5py.File(folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    return folder / "virtual.h5"


DIRECT = {
    "hdf5": hdf5(),
    "hdf5 in frames": hdf5(chunks=(1, 40, 48)),
    "hdf5 in bands": hdf5(">f4", chunks=(3, 16, 48)),
    "tiff": tiff(),
    "big-endian bigtiff": tiff(byteorder=">", bigtiff=True, rowsperstrip=3),
    "imagej with one directory": tiff(imagej=True, truncate=True, byteorder=">"),
    "series": series(),
    "mrc": mrc(),
    "big-endian mrc": mrc(">i2"),
    "npy": npy(">f8"),
}
OTHERS = {
    "hdf5 in tiles": hdf5(chunks=(2, 16, 16)),
    "hdf5 with gzip": hdf5(chunks=(1, 40, 48), compression="gzip"),
    "shuffled hdf5": hdf5(">f4", chunks=(3, 16, 48), compression="gzip", shuffle=True),
    "hdf5 with lzf": hdf5(compression="lzf"),
    "hdf5 in 4D": hdf5(shape=(7, 1, 40, 48), chunks=True),
    "virtual hdf5": virtual,
    "tiff with deflate": tiff(compression="zlib", predictor=True, rowsperstrip=7, byteorder=">"),
    "tiff with lzw": tiff(compression="lzw"),
    "tiff in tiles": tiff("f4", tile=(16, 32)),
    "tiff in planes": tiff(planarconfig="separate"),
    "compressed series": series(compression="zlib"),
    "mrc with other axes": mrc(axes=(1, 2, 0)),
    "mrc with gzip": mrc(packed=True),
    "npy in Fortran order": npy(order="F"),
}
LAYOUTS = DIRECT | OTHERS


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_selection_from_several_threads(name, tmp_path):
    selections = [
        (slice(None), slice(None)),
        ([6, 0, 0, 1, 2, -2], slice(13, 35)),
        (slice(5, 1, -2), slice(39, 99)),
        ([3], slice(30, 2, -3)),
        (slice(0), slice(4, 4)),
    ]
    with io.open_volume(LAYOUTS[name](tmp_path, STACK)) as file, ThreadPoolExecutor(4) as threads:
        assert file.images.shape == STACK.shape
        results = threads.map(lambda selection: file.images.read(*selection), 3 * selections)
        for (images, rows), result in zip(3 * selections, results, strict=True):
            assert result.dtype.isnative
            np.testing.assert_array_equal(result, STACK[images, rows])


@pytest.mark.parametrize("name", DIRECT)
def test_a_band_costs_its_own_bytes(name, tmp_path, monkeypatch):
    lengths, preadv = [], os.preadv
    with io.open_volume(DIRECT[name](tmp_path, STACK)) as file:
        monkeypatch.setattr(os, "preadv", lambda *arguments: lengths.append(preadv(*arguments)) or lengths[-1])
        assert file.images.read(rows=slice(14, 18)).nbytes == sum(lengths)
        assert not file.images.whole_frames


@pytest.mark.parametrize("name", ["hdf5 with gzip", "compressed series"])
def test_compressed_frames_say_that_they_are_read_whole(name, tmp_path):
    with io.open_volume(OTHERS[name](tmp_path, STACK)) as file:
        assert file.images.whole_frames
        assert file.images.rows_per_block == 40


def test_reading_into_an_array(tmp_path):
    with io.open_volume(npy()(tmp_path, STACK)) as file:
        out = np.zeros((7, 2, 48), np.uint16)
        assert file.images.read(rows=slice(3, 5), out=out) is out
        np.testing.assert_array_equal(out, STACK[:, 3:5])
        with pytest.raises(ValueError, match="out is uint16"):
            file.images.read(out=out)


@pytest.mark.parametrize(
    "stems",
    [
        ["t_-10.0", "t_-7.5", "t_-7", "t_0.25", "t_0.5", "t_+2", "t_10"],
        ["t_-10", "t_-8.75", "t_-7.5"],
        ["a-1", "a-2", "a-10"],
        ["a -1", "a -2", "a -10"],
        ["a1.2", "a1.9", "a1.10"],
        ["a_2_10", "a_10_2", "a_10_10"],
    ],
)
def test_natural_order(stems, tmp_path):
    for stem, image in zip(stems, STACK, strict=False):
        tifffile.imwrite(tmp_path / f"{stem}.tif", image)
    (tmp_path / "log 2.5.txt").touch()
    for path in [tmp_path, tmp_path / "*.tif"]:
        np.testing.assert_array_equal(read_volume(path), STACK[: len(stems)])


def test_series_of_mixed_types_lose_nothing(tmp_path):
    tifffile.imwrite(tmp_path / "a1.tif", STACK[0])
    tifffile.imwrite(tmp_path / "a2.tif", STACK[1] + np.float32(0.5))
    with io.open_volume(tmp_path / "a*.tif") as file:
        np.testing.assert_array_equal(file.images.read(), [STACK[0], STACK[1] + 0.5])


def read_volume(path):
    with io.open_volume(path) as file:
        return file.images.read()


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_truncated_file_is_refused_in_one_line(name, tmp_path, caplog):
    path = LAYOUTS[name](tmp_path, STACK)
    victim = tmp_path / "p9.tif" if path.is_dir() else path
    whole = victim.read_bytes()
    for length in [len(whole) * 9 // 10, len(whole) // 2, 100, 9, 3, 0]:
        victim.write_bytes(whole[:length])
        assert victim.name.removesuffix(".gz") in refusal(read_volume, path, cause="truncated|damaged|empty")
    assert not caplog.records


def test_a_file_that_shrinks_after_opening(tmp_path):
    path = npy()(tmp_path, STACK)
    with io.open_volume(path) as file:
        os.truncate(path, 5000)
        refusal(file.images.read, cause="truncated")


def test_missing_parts_of_hdf5_are_not_read_as_zeros(tmp_path):
    path = virtual(tmp_path, STACK)
    (tmp_path / "a.h5").unlink()
    refusal(io.open_scan, path, cause="a.h5 is missing")
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.create_dataset("x", STACK.shape, "u2", chunks=(1, 40, 48))[:5] = STACK[:5]
    refusal(io.open_scan, tmp_path / "b.h5", cause="5 of its 7 chunks")
    np.testing.assert_array_equal(read_volume(tmp_path / "b.h5")[4:6], [STACK[4], 0 * STACK[5]])


def test_frames_of_unequal_size_and_colour(tmp_path):
    tifffile.imwrite(series()(tmp_path, STACK) / "p9.tif", STACK[0, :30])
    refusal(io.open_scan, tmp_path, cause="p9.tif has 30 x 48 pixels, but .* 40 x 48")
    tifffile.imwrite(tmp_path / "p9.tif", np.zeros((40, 48, 3), np.uint8))
    refusal(io.open_scan, tmp_path, cause="colour")


@pytest.mark.parametrize("shape", [(2**30, 8, 8), (2, 2**15, 2**15), (2**19, 2**11, 2**11)])
def test_absurd_headers(shape, tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.create_dataset("x", shape, "f4", chunks=(1, 8, 8))
    (tmp_path / "c.mrc").write_bytes(struct.pack("<4i", *shape[::-1], 2).ljust(1024, b"\0"))
    tifffile.imwrite(tmp_path / "d.tif", STACK[0], compression="zlib")
    with tifffile.TiffFile(tmp_path / "d.tif", mode="r+") as file:
        file.pages[0].tags["ImageLength"].overwrite(max(shape))
        file.pages[0].tags["ImageWidth"].overwrite(max(shape))
    for name in ["a.npy", "b.h5", "c.mrc", "d.tif"]:
        refusal(io.describe, tmp_path / name, cause="beyond the limits")


def test_voxel_sizes(tmp_path):
    mrcfile.write(tmp_path / "a.mrc", STACK, voxel_size=(1.5, 2, 4))
    metadata = {"spacing": 4, "unit": "micron", "axes": "ZYX"}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(1 / 1.5, 1 / 2), metadata=metadata)
    for name, unit in [("a.mrc", "angstrom"), ("a.tif", "um")]:
        with io.open_volume(tmp_path / name) as file:
            assert (file.voxel_size, file.length_unit) == (pytest.approx((4, 2, 1.5)), unit)
    with io.open_volume(tmp_path / "a.mrc", voxel_size=3) as file:
        assert (file.voxel_size, file.length_unit) == ((3, 3, 3), "angstrom")


def test_bytes_of_imod_are_unsigned(tmp_path):
    mrcfile.write(tmp_path / "a.mrc", np.full((2, 2, 2), -56, np.int8))
    assert read_volume(tmp_path / "a.mrc").max() == -56
    with (tmp_path / "a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(struct.pack("<2i", 1146047817, 0))
    assert read_volume(tmp_path / "a.mrc").min() == 200


@pytest.mark.parametrize(
    "options", [{"compression": "lzw"}, {"compression": "zstd"}, {"compression": "zlib", "predictor": True}]
)
def test_a_missing_codec_is_named(options, tmp_path):
    pytest.importorskip("imagecodecs")
    code = f"""
import sys
sys.modules["imagecodecs"] = sys.modules["compression.zstd"] = None
from raysum import io
try:
    io.open_volume({str(tiff("f4", **options)(tmp_path, STACK))!r}).images.read()
except OSError as error:
    print(error)
"""
    assert run_python(code).endswith("pip install imagecodecs")


def test_libraries_are_imported_only_when_needed(tmp_path):
    path = tiff()(tmp_path, STACK)
    code = f"""
import sys
from raysum import io
print({{"h5py", "tifffile", "mrcfile"}} & set(sys.modules))
sys.modules["tifffile"] = None
try:
    io.describe({str(path)!r})
except OSError as error:
    print(error)
"""
    assert run_python(code).splitlines() == ["set()", "Reading TIFF files needs tifffile: pip install tifffile"]


def patch(path, place, data):
    with path.open("r+b") as file:
        file.seek(place)
        file.write(data)
    return path


def test_a_wrong_length_of_an_npy_header(tmp_path):
    refusal(read_volume, patch(npy()(tmp_path, STACK), 8, b"\x70"), cause="a.npy has a damaged")
    refusal(read_volume, patch(npy()(tmp_path, STACK), 6, b"\2"), cause="a.npy has a damaged")


def test_a_header_that_describes_too_little_is_noted(tmp_path):
    array = npy()(tmp_path, STACK)
    array.write_bytes(array.read_bytes().replace(b"48)", b"47)", 1))
    for path in [array, patch(mrc()(tmp_path, STACK), 0, b"\x2f")]:
        assert f"{path} has 560 bytes more than its header" in io.describe(path)


def test_an_mrc_cell_without_samples_gives_no_voxel_size(tmp_path):
    mrcfile.write(tmp_path / "a.mrc", STACK, voxel_size=2)
    with io.open_volume(patch(tmp_path / "a.mrc", 28, bytes(12))) as file:
        assert file.voxel_size is None


def test_a_hyperstack_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:6].reshape(3, 2, 40, 48), imagej=True, metadata={"axes": "ZCYX"})
    refusal(read_volume, tmp_path / "a.tif", cause="a.tif is a hyperstack of 2 channels and 3 slices")
