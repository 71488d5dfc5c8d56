"""Outputs that are folders: TIFF slices, and what OME-Zarr shares with them. Other processes run folder_cases.py."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import raysum as rs
from launching import mpirun
from raysum import io
from raysum._command import main
from raysum.io.readers.formats import read_settings
from stored_volumes import load
from support import HELPERS, noise

tifffile, _ = (pytest.importorskip(name) for name in ("tifffile", "tensorstore"))

CASES = HELPERS / "folder_cases.py"
NAMES = ["x/", "x.ome.zarr"]
VOLUME = noise((3, 5, 6))
both_formats = pytest.mark.parametrize("name", NAMES)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tree():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def values(name):
    with io.open_volume(name) as file:
        return file.images.read()


@pytest.mark.parametrize(
    ("name", "folder", "first"),
    [
        ("out/", "out", "slice_0000.tif"),
        ("sample 1.5/", "sample 1.5", "slice_0000.tif"),
        ("out/s_%03d.tif", "out", "s_000.tif"),
        ("out/flat 50% [1]-%04d.TIFF", "out", "flat 50% [1]-0000.TIFF"),
        ("out/%d.tif", "out", "0.tif"),
    ],
)
def test_a_tiff_for_each_slice(name, folder, first):
    volume = noise((12, 5, 6))
    with io.create(name, volume.shape, voxel_size=(3, 2, 0.5), length_unit="um", settings={"a": 1}) as writer:
        writer.write(7, volume[7:])
        writer.write(0, volume[:7])
        assert not os.path.exists(folder)
    assert (os.listdir(), len(os.listdir(folder))) == ([folder], 13)
    with tifffile.TiffFile(Path(folder, first)) as file:
        np.testing.assert_array_equal(file.asarray(), volume[0], strict=True)
        keys = file.imagej_metadata
        assert (keys["spacing"], keys["unit"], file.pages.first.resolution) == (3, "um", (2, 0.5))
    for spelling in (name, folder):
        with io.open_volume(spelling) as file:
            np.testing.assert_array_equal(file.images.read(), volume)
            assert (file.voxel_size, file.length_unit, file.settings["a"], file.notes) == ((3, 2, 0.5), "um", 1, [])
        assert read_settings(Path(spelling))["a"] == 1
        assert "Setting:     a: 1" in io.describe(spelling)


def test_slices_sort_as_text():
    with io.create("x/", (10_001, 1, 1)) as writer:
        writer.write(7, [[[1]]])
        assert [path.name for path in Path().glob("*/*")] == ["slice_00007.tif"]
        writer.discard()


def test_a_part_of_the_slices_keeps_its_values_and_sizes():
    io.write_volume("x/", volume := noise((6, 5, 6)), dtype="uint16", voxel_size=(3, 2, 1), length_unit="mm")
    os.remove("x/slice_0005.tif")
    tifffile.imwrite("x/MAX_x.tif", volume.max(axis=0))
    for name, part in [("x", volume[:5]), ("x/slice_*.tif", volume[:5]), ("x/slice_0002.tif", volume[2:3])]:
        with io.open_volume(name) as file:
            np.testing.assert_allclose(file.images.read(), part, atol=1e-4)
            assert (file.voxel_size, file.settings) == ((3, 2, 1), None)
            assert file.notes == ["These are 5 of the 6 slices that were written."] * (len(part) > 1)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("s_%04d.tif", "slices/s_%04d.tif"),
        ("./", "slices/"),
        ("s_%04d.h5", "slices/s_%04d.tif"),
        ("s_%d_%d.tif", "slices/s_%04d.tif"),
        ("s_*.tif", "slices/s_%04d.tif"),
        ("s_####.tif", "slices/s_%04d.tif"),
        ("s_{:04d}.tif", "slices/s_%04d.tif"),
        ("out", "end it in /"),
    ],
)
def test_a_refusal_has_the_right_spelling(name, advice):
    with pytest.raises(ValueError, match=f" {advice}$"):
        io.write_volume(name, VOLUME, force=True)
    assert os.listdir() == []


def test_a_percent_sign_alone_is_no_pattern():
    io.write_volume("50%dose.tif", VOLUME)
    np.testing.assert_array_equal(tifffile.imread("50%dose.tif"), VOLUME)


@both_formats
def test_an_empty_folder_is_taken_and_keeps_its_mode(name):
    os.mkdir("real")
    os.chmod("real", 0o2750)
    Path(name).symlink_to("real")
    io.write_volume(Path(name), VOLUME)
    np.testing.assert_array_equal(values(name), VOLUME)
    assert (Path(name).is_symlink(), os.stat("real").st_mode & 0o7777, len(os.listdir())) == (True, 0o2750, 2)


@both_formats
def test_replacing_needs_force_and_leaves_no_stale_slices(name):
    io.write_volume(name, VOLUME)
    fresh = tree()
    io.write_volume(name, noise((40, 5, 6)), force=True)
    Path(name, ".DS_Store").write_text("a viewer's")
    before = tree()
    with pytest.raises(FileExistsError, match=r"exists already.*force="):
        io.create(name, VOLUME.shape)
    with pytest.raises(ValueError, match="never written"), io.create(name, VOLUME.shape, force=True) as writer:
        writer.write(0, VOLUME[:1])
    assert tree() == before
    io.write_volume(name, VOLUME, force=True)
    assert tree() == fresh


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("x/", "notes.txt"),
        ("x/", ".notes"),
        ("x/", "mask_0001.tif"),
        ("x/", "slice_0003.tif"),
        ("x/", "masks/slice_0001.tif"),
        ("x.ome.zarr", "labels/.zattrs"),
        ("x.ome.zarr", "0/0/notes.txt"),
    ],
)
def test_force_never_deletes_a_users_file(name, theirs):
    io.write_volume(name, VOLUME)
    before, writer = tree(), io.create(name, VOLUME.shape, force=True)
    writer.write(0, -VOLUME)
    Path(name, theirs).parent.mkdir(exist_ok=True)
    Path(name, theirs).write_text("theirs")
    for attempt in (writer.close, lambda: io.create(name, VOLUME.shape, force=True)):
        with pytest.raises(FileExistsError, match="no part of an earlier output"):
            attempt()
    assert (before.items() <= tree().items(), Path(name, theirs).read_text()) == (True, "theirs")
    assert len(os.listdir()) == 1


@pytest.mark.parametrize(("name", "mark"), [("x/", "raysum.json"), ("x.ome.zarr", ".zattrs")])
def test_force_never_deletes_another_programs_volume(name, mark):
    io.write_volume(name, VOLUME)
    Path(name, mark).write_text("{}")
    with pytest.raises(FileExistsError, match="no part of an earlier output"):
        io.create(name, VOLUME.shape, force=True)


@both_formats
def test_force_never_replaces_a_file_with_a_folder(name):
    Path(name).write_text("theirs")
    with pytest.raises(ValueError, match="is a file, but the output is a folder"):
        io.create(name, VOLUME.shape, force=True)


@both_formats
def test_a_name_taken_meanwhile_is_kept(name):
    writer = io.create(name, VOLUME.shape)
    writer.write(0, VOLUME)
    io.write_volume(name, -VOLUME)
    with pytest.raises(FileExistsError):
        writer.close()
    np.testing.assert_array_equal(values(name), -VOLUME)
    assert len(os.listdir()) == 1


@both_formats
@pytest.mark.parametrize("call", ["mkdir", "pwrite", "fsync"])
def test_a_full_disk_leaves_the_earlier_output(name, call, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    io.write_volume(name, VOLUME)
    before = tree()
    monkeypatch.setattr(os, call, fail)
    with pytest.raises(OSError, match=r"^x\S* \(.* MB\) cannot be written: No space left") as caught:
        io.write_volume(name, -VOLUME, force=True)
    assert (tree(), caught.value.errno) == (before, errno.ENOSPC)


@both_formats
def test_more_than_the_disk_holds_is_refused_at_once(name):
    with pytest.raises(OSError, match="No space left"):
        io.create(name, (1 << 20, 1 << 14, 1 << 14))
    assert os.listdir() == []


@both_formats
@pytest.mark.parametrize(("case", "status"), [("SIGINT", -signal.SIGINT), ("SIGTERM", -signal.SIGTERM), ("limit", 1)])
def test_a_process_that_ends_while_threads_write_leaves_the_earlier_output(name, case, status):
    io.write_volume(name, VOLUME)
    before = tree()
    done = subprocess.run([sys.executable, CASES, case, name], capture_output=True, text=True, timeout=60)
    assert (done.returncode, tree()) == (status, before), done.stderr
    assert ("cannot be written: File too large" in done.stderr) == (case == "limit")


def test_ranks_write_what_one_process_does(tmp_path):
    for name in NAMES:
        io.write_volume(name, np.arange(3000).reshape(100, 5, 6), settings={"by": 0})
    alone = tree()
    for name in NAMES:
        shutil.rmtree(name)
    done = mpirun(3, CASES, "ranks", *NAMES, folder=tmp_path)
    assert (done.returncode, tree()) == (0, alone), done.stderr


def test_a_failing_rank_leaves_nothing(tmp_path):
    done = mpirun(3, CASES, "one rank fails", "x.ome.zarr", folder=tmp_path)
    assert (done.returncode != 0, os.listdir()) == (True, [])
    assert "ZeroDivisionError" in done.stderr


@pytest.fixture
def scan():
    """A folder with the projections of a disc in a subfolder."""
    y, x = np.mgrid[-11.5:12, -11.5:12]
    io.write_volume("disc.npy", np.tile(0.05 * (np.hypot(y - 1, x) < 8), (3, 1, 1)))
    os.mkdir("scan")
    rs.project_file("disc.npy", "scan/views/", device="cpu")
    return "scan/views"


@pytest.mark.parametrize(
    ("name", "made"),
    [
        ("x/", ["x", "x.preview.png"]),
        ("x/s_%04d.tif", ["x", "x.preview.png"]),
        ("x.ome.zarr/", ["x.ome.zarr", "x.ome.zarr.png"]),
    ],
)
def test_the_command_writes_folders(scan, name, made):
    rs.reconstruct_file(scan, "reference.npy", device="cpu")
    for more in ([], ["--force"]):
        assert main(["reconstruct", scan, "-o", name, "--device", "cpu", *more]) == 0
    assert sorted(path.name for path in Path().glob("x*")) == made
    np.testing.assert_array_equal(load(made[0]), np.load("reference.npy"))
    assert values(name)[1, 12, 12] == pytest.approx(0.05, rel=0.05)


@pytest.mark.parametrize("out", ["scan/views/", "scan/views/s_%04d.tif", "scan/", "link/"])
def test_an_input_folder_is_never_replaced(scan, out):
    os.symlink(scan, "link")
    before = tree()
    for path in (scan, f"{scan}/*.tif"):
        with pytest.raises(ValueError, match=r"is an input|holds the input"):
            rs.reconstruct_file(path, out, force=True, device="cpu")
    with pytest.raises(ValueError, match="holds the input"):
        rs.project_file(f"{scan}/slice_0000.tif", out, force=True, device="cpu")
    assert tree() == before


def test_slices_beside_their_scan_are_not_taken_for_projections(scan):
    os.remove(f"{scan}/raysum.json")
    io.write_volume("scan/volume/", VOLUME)
    np.testing.assert_array_equal(values("scan"), load(scan))
