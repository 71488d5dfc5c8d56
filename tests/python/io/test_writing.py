"""Output files, as their usual readers see them. The ranks' side is in writing_cases.py."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from launching import mpirun
from raysum._arrays import positioned
from raysum.io import create, write_volume
from raysum.io.readers.formats import read_settings
from stored_volumes import load
from support import HELPERS, noise

h5py, mrcfile, tifffile = (pytest.importorskip(name) for name in ("h5py", "mrcfile", "tifffile"))

CASES = HELPERS / "writing_cases.py"
SUFFIXES = [".tif", ".h5", ".mrc", ".npy"]


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"volume{request.param}"


@pytest.mark.parametrize("shape", [(23, 17, 31), (1, 5, 3), (3, 4, 1), (4, 1, 3), (1, 1, 1)])
def test_slices_in_any_order_from_threads(path, shape):
    volume = noise(shape) + 3
    settings = {"filter": "hann", "axis": np.float32(1.5), "from": Path("prøve.h5"), "long": list(range(20_000))}
    with create(path, shape, voxel_size=2, settings=settings) as writer, ThreadPoolExecutor(3) as pool:
        firsts = np.random.default_rng(0).permutation(range(0, shape[0], 2))
        list(pool.map(lambda first: writer.write(first, np.asfortranarray(volume[first : first + 2], ">f8")), firsts))
        assert not path.exists()
    np.testing.assert_array_equal(load(path).reshape(shape), volume)
    own = {"shape": list(shape), "voxel_size": [2, 2, 2], "length_unit": None}
    assert read_settings(path) == settings | {"from": "prøve.h5"} | own
    assert len(os.listdir(path.parent)) == (2 if path.suffix == ".npy" else 1)


@pytest.mark.parametrize(("unit", "scale", "in_tiff"), [("um", 1, "um"), ("mm", 1e-3, "mm"), ("m", 1e-6, "um")])
def test_voxel_size_in_each_format(tmp_path, unit, scale, in_tiff):
    microns = np.array([3, 2.5, 0.65])
    for suffix in SUFFIXES:
        write_volume(tmp_path / f"x{suffix}", noise((5, 6, 7)), voxel_size=microns * scale, length_unit=unit)
    with tifffile.TiffFile(tmp_path / "x.tif") as file:
        assert (file.series[0].kind, file.series[0].axes, len(file.pages)) == ("imagej", "ZYX", 5)
        assert file.imagej_metadata["unit"] == in_tiff
        size = file.imagej_metadata["spacing"], *(1 / np.array(file.pages.first.resolution[::-1]))
        np.testing.assert_allclose(size, microns * (scale if in_tiff == unit else 1))
    with h5py.File(tmp_path / "x.h5") as file:
        np.testing.assert_allclose(file["exchange/data"].attrs["element_size_um"], microns)
    with mrcfile.open(tmp_path / "x.mrc") as file:
        np.testing.assert_allclose(file.voxel_size.tolist()[::-1], microns * 1e4, rtol=1e-6)
    np.testing.assert_allclose(read_settings(tmp_path / "x.npy")["voxel_size"], microns * scale)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e4), (1e-25, 0), (1e25, 0), (0, 2)])
def test_mrc_statistics(tmp_path, scale, offset):
    volume = (noise((6, 20, 30)) + np.arange(6, dtype=np.float32)[:, None, None]) * scale + offset
    write_volume(tmp_path / "x.mrc", volume)
    with mrcfile.open(tmp_path / "x.mrc") as file:
        stored = [file.header[name] for name in ("dmin", "dmax", "dmean", "rms")]
    np.testing.assert_allclose(stored, [f(volume.astype(float)) for f in (np.min, np.max, np.mean, np.std)], rtol=1e-3)


def test_a_large_tiff_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(positioned, "claim", os.ftruncate)  # The file stays sparse.
    with create(tmp_path / "x.tif", (1025, 1024, 1024), voxel_size=0.5, length_unit="mm") as writer:
        writer.write(1024, last := noise((1, 1024, 1024)))
        writer._written[:] = True
    with tifffile.TiffFile(tmp_path / "x.tif") as file:
        assert (file.is_bigtiff, file.series[0].shape) == (True, (1025, 1024, 1024))
        assert file.imagej_metadata["spacing"] == 0.5
        np.testing.assert_array_equal(file.pages[1024].asarray(), last[0])
    assert read_settings(tmp_path / "x.tif")["length_unit"] == "mm"


def test_replacing_needs_force_and_a_whole_file(path):
    write_volume(path, old := noise((2, 3, 5)))
    path.chmod(0o640)
    before = sorted(os.listdir(path.parent))
    with pytest.raises(FileExistsError, match=f"{path.name} exists already.*force="):
        create(path, (2, 3, 5))
    with pytest.raises(ValueError, match=r"1 of its 2 slices were never written, the first being 1"):  # noqa: SIM117
        with create(path, (2, 3, 5), force=True) as writer:
            writer.write(0, -old[:1])
    with pytest.raises(ValueError, match="is closed"):
        writer.write(1, old[:1])
    np.testing.assert_array_equal(load(path), old)
    write_volume(path, -old, force=True)
    np.testing.assert_array_equal(load(path), -old)
    assert (sorted(os.listdir(path.parent)), path.stat().st_mode & 0o777) == (before, 0o640)


def failing(code):
    def call(*arguments):
        raise OSError(code, os.strerror(code))

    return call


@pytest.mark.parametrize("links", [True, False])
def test_a_name_taken_meanwhile_is_kept(path, links, monkeypatch):
    if not links:
        monkeypatch.setattr(os, "link", failing(errno.EPERM))
    writer = create(path, (2, 3, 5))
    writer.write(0, noise((2, 3, 5)))
    path.write_text("theirs")
    with pytest.raises(FileExistsError):
        writer.close()
    assert (os.listdir(path.parent), path.read_text()) == ([path.name], "theirs")
    path.unlink()
    write_volume(path, noise((2, 3, 5)))
    np.testing.assert_array_equal(load(path), noise((2, 3, 5)))


@pytest.mark.parametrize("call", ["ftruncate", "pwrite", "fsync"])
def test_a_full_disk_leaves_nothing(path, call, monkeypatch):
    monkeypatch.setattr(os, call, failing(errno.ENOSPC))
    with pytest.raises(OSError, match=rf"^\S+{path.name} \(.* MB\) cannot be written: No space left") as caught:
        write_volume(path, noise((2, 3, 5)))
    assert (os.listdir(path.parent), caught.value.errno) == ([], errno.ENOSPC)


def test_more_than_the_disk_holds_is_refused_at_once(tmp_path):
    with pytest.raises(OSError, match="No space left"):
        create(tmp_path / "x.npy", (1 << 16,) * 3)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("case", "status"),
    [("SIGINT", -signal.SIGINT), ("SIGTERM", -signal.SIGTERM), ("SIGHUP", -signal.SIGHUP), ("limit", 1), ("exit", 0)],
)
def test_a_process_that_ends_early_leaves_nothing(tmp_path, case, status):
    done = subprocess.run([sys.executable, CASES, case], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, os.listdir(tmp_path)) == (status, []), done.stderr
    assert ("cannot be written: File too large" in done.stderr) == (case == "limit")


def test_signals_are_left_as_they_were(path):
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = [signal.getsignal(number) for number in numbers]
    write_volume(path, noise((3, 5)), voxel_size=(1, 2))
    assert [signal.getsignal(number) for number in numbers] == before


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_write_one_file(tmp_path, ranks):
    done = mpirun(ranks, CASES, "ranks", folder=tmp_path)
    assert (done.returncode, done.stdout.count("passed")) == (0, ranks), done.stderr
    assert sorted(os.listdir(tmp_path)) == sorted(["x.npy.json", *(f"x{suffix}" for suffix in SUFFIXES)])
    for suffix in SUFFIXES:
        np.testing.assert_array_equal(load(tmp_path / f"x{suffix}"), np.arange(210).reshape(7, 5, 6))
        assert read_settings(tmp_path / f"x{suffix}")["by"] == "0"


def test_a_failing_rank_leaves_nothing(tmp_path):
    done = mpirun(3, CASES, "one rank fails", folder=tmp_path)
    assert (done.returncode != 0, os.listdir(tmp_path)) == (True, [])
    assert "ZeroDivisionError" in done.stderr


def test_settings_of_other_files_and_versions(tmp_path):
    volume = noise((2, 5, 6))
    tifffile.imwrite(tmp_path / "x.tif", volume, imagej=True, metadata={"Info": "theirs"})
    mrcfile.write(tmp_path / "x.mrc", volume)
    h5py.File(tmp_path / "x.h5", "w").close()
    write_volume(tmp_path / "x.npy", volume[:1])
    np.save(tmp_path / "x.npy", volume)
    assert [read_settings(tmp_path / f"x{suffix}") for suffix in SUFFIXES] == [None] * 4
    (tmp_path / "x.npy.json").write_text('{"format": "raysum.settings", "version": 3}')
    with pytest.raises(ValueError, match="Upgrade Raysum"):
        read_settings(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("x.png", {}, ValueError, "one of .tif"),
        ("no/x.tif", {}, FileNotFoundError, "there is no folder"),
        ("x.tif", {"shape": (2, 0, 3)}, ValueError, "three positive sizes"),
        ("x.tif", {"shape": (1 << 40, 1, 1)}, ValueError, "at most 2"),
        ("x.tif", {"voxel_size": (1, np.nan, 1)}, ValueError, "voxel_size is"),
        ("x.tif", {"voxel_size": 1e-12}, ValueError, "TIFF holds"),
        ("x.tif", {"settings": {"a": {1}}}, TypeError, "it holds a set"),
        ("x.tif", {"settings": {"version": 1}}, ValueError, "key 'version'"),
        ("x.tif", {"force": "no"}, TypeError, "force is"),
    ],
)
def test_bad_arguments(tmp_path, name, options, error, message):
    with pytest.raises(error, match=message):
        create(tmp_path / name, **{"shape": (2, 3, 4)} | options)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(("first", "shape"), [(1, (2, 3, 4)), (0, (3, 4)), (0, (1, 4, 3)), (-1, (1, 3, 4))])
def test_slices_must_fit(tmp_path, first, shape):
    with pytest.raises(ValueError, match=r"must fit|first is -1"), create(tmp_path / "x.npy", (2, 3, 4)) as writer:
        writer.write(first, np.ones(shape))
