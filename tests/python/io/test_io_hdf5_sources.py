"""Links, virtual datasets and raw files give their true values or an error, and never HDF5's zeros."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from raysum import io
from support import refusal

h5py = pytest.importorskip("h5py")

STACK = np.random.default_rng(0).integers(1, 999, (6, 4, 8), np.uint16)


def plain(path, values=STACK, **storage):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, **storage)
    return path


def virtual(path, *sources, count=6):
    """Equal runs of frames from each source."""
    layout, each = h5py.VirtualLayout(STACK.shape, STACK.dtype), count // len(sources)
    for place, source in enumerate(sources):
        layout[place * each : (place + 1) * each] = h5py.VirtualSource(str(source), "x", (each, 4, 8))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout)
    return path


def linked(path, target):
    with h5py.File(path, "w") as file:
        file["data"] = file["x"] = h5py.ExternalLink(str(target), "x")
    return path


def read(path):
    with io.open_scan(path, quantity="line integrals") as file:
        return file.projections.read()


def in_new_process(path, before=""):
    code = f"{before}\nfrom raysum import io\nprint(io.open_volume({str(path)!r}).images.read().sum())"
    return int(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


@pytest.mark.parametrize("outer", [virtual, linked])
@pytest.mark.parametrize("inner", [None, virtual, linked])
@pytest.mark.parametrize("name", ["a.h5", "raw/a.h5", "../raw/a.h5", "/gone/raw/a.h5", "C:\\raw\\a.h5"])
def test_a_source_beside_the_main_file_is_found_and_a_missing_one_is_named(outer, inner, name, tmp_path):
    path = outer(tmp_path / "main.h5", inner(tmp_path / "middle.h5", name).name if inner else name)
    assert "damaged" not in refusal(read, path, cause="a.h5 is missing. Put that file at")
    plain(tmp_path / "a.h5")
    np.testing.assert_array_equal(read(path), STACK)


def test_sources_of_one_name_keep_their_folders(tmp_path):
    path = virtual(tmp_path / "main.h5", "/gone/first/a.h5", "/gone/second/a.h5")
    plain(tmp_path / "a.h5", STACK[:3])
    refusal(read, path, cause="both /gone/first/a.h5 and /gone/second/a.h5")
    plain(tmp_path / "first/a.h5", STACK[:3]), plain(tmp_path / "second/a.h5", STACK[3:])
    np.testing.assert_array_equal(read(path), STACK)


def test_the_prefix_and_a_symbolic_link_to_the_main_file(tmp_path, monkeypatch):
    plain(tmp_path / "scan/a.h5")
    (tmp_path / "short.h5").symlink_to(virtual(tmp_path / "scan/main.h5", "a.h5"))
    np.testing.assert_array_equal(read(tmp_path / "short.h5"), STACK)
    monkeypatch.setenv("HDF5_VDS_PREFIX", "${ORIGIN}/scan")
    np.testing.assert_array_equal(read(shutil.copy(tmp_path / "scan/main.h5", tmp_path)), STACK)


def test_sources_that_lack_values(tmp_path):
    path, source = virtual(tmp_path / "main.h5", "a.h5"), tmp_path / "a.h5"
    for name, shape, chunks, written, cause in [
        ("y", (6, 4, 8), None, 6, "a.h5 lacks x"),
        ("x", (6, 4, 8), (1, 4, 8), 4, "4 of its 6 chunks"),
        ("x", (6, 4, 8), None, 0, "never written"),
        ("x", (5, 4, 8), None, 5, r"only the shape \(5, 4, 8\)"),
    ]:
        with h5py.File(source, "w") as file:
            file.create_dataset(name, shape, "u2", chunks=chunks)[:written] = STACK[:written]
        refusal(read, path, cause=cause)
    source.write_bytes(source.read_bytes()[:500])
    refusal(read, path, cause="a.h5 cannot be opened")
    plain(source, STACK[:4])
    refusal(read, virtual(path, "a.h5", count=4), cause="lacks a source for 2 of its frames, first for number 4")
    refusal(read, virtual(path, "main.h5"), cause="draws on itself")


def test_what_a_virtual_dataset_does_not_use_may_be_unwritten(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (20, 4, 4), "u2", chunks=(1, 4, 4))[2:14:2] = STACK[..., :4]
    layout = h5py.VirtualLayout(STACK.shape, "u2")
    for frame in range(6):
        layout[frame, :, :4] = h5py.VirtualSource("old/a.h5", "x", (20, 4, 4))[2 + 2 * frame]
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=7)
    np.testing.assert_array_equal(read(tmp_path / "main.h5"), np.where(np.arange(8) < 4, STACK, 7))


@pytest.mark.parametrize("numbered", [False, True])
def test_virtual_datasets_without_end(numbered, tmp_path):
    endless = h5py.h5s.UNLIMITED
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple(STACK.shape, (endless, 4, 8))
    for first in range(2):
        source = h5py.h5s.create_simple((1, 4, 8), (1 if numbered else endless, 4, 8))
        space.select_hyperslab((first, 0, 0), (endless, 1, 1), (2, 1, 1), (1, 4, 8))
        if numbered:
            for block in range(3):
                plain(tmp_path / f"{first}_{block}.h5", STACK[None, 2 * block + first])
        else:
            source.select_hyperslab((0, 0, 0), (endless, 1, 1), (1, 1, 1), (1, 4, 8))
            plain(tmp_path / f"{first}_2.h5", STACK[first::2])
        creation.set_virtual(space, f"{first}_{'%b' if numbered else 2}.h5".encode(), b"x", source)
    with h5py.File(tmp_path / "main.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_UINT16, space, creation)
    np.testing.assert_array_equal(read(tmp_path / "main.h5"), STACK)
    (tmp_path / "0_2.h5").unlink()
    refusal(read, tmp_path / "main.h5", cause="0_2.h5 is missing")


def test_virtual_angles_need_their_source(tmp_path):
    layout = h5py.VirtualLayout((6,), "f8")
    layout[:3], layout[3:] = (h5py.VirtualSource(name, "x", (3,)) for name in ("a.h5", "old/b.h5"))
    with h5py.File(plain(tmp_path / "main.h5"), "r+") as file:
        file.create_virtual_dataset("theta", layout)
    plain(tmp_path / "a.h5", [0.0, 30, 60])
    refusal(read, tmp_path / "main.h5", cause="b.h5 is missing.*angles=")
    plain(tmp_path / "b.h5", [90.0, 120, 150])
    with io.open_scan(tmp_path / "main.h5", quantity="line integrals") as file:
        np.testing.assert_allclose(np.degrees(file.angles), np.arange(6) * 30)


def test_raw_files(tmp_path):
    data = STACK.tobytes()
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file.create_dataset("x", STACK.shape, "u2", external=[("a.raw", 3, 100), ("b.raw", 0, h5py.h5f.UNLIMITED)])
    (tmp_path / "a.raw").write_bytes(b"abc" + data[:100])
    refusal(read, tmp_path / "main.h5", cause="b.raw, which is missing")
    (tmp_path / "b.raw").write_bytes(data[100:-2])
    refusal(read, tmp_path / "main.h5", cause="b.raw is truncated")
    (tmp_path / "b.raw").write_bytes(data[100:])
    np.testing.assert_array_equal(read(tmp_path / "main.h5"), STACK)
    np.testing.assert_array_equal(read(virtual(tmp_path / "outer.h5", "main.h5")), STACK)


def test_the_filters_of_sources_are_loaded(tmp_path):
    plain(tmp_path / "a.h5", **pytest.importorskip("hdf5plugin").Bitshuffle())
    assert in_new_process(virtual(tmp_path / "main.h5", "a.h5")) == STACK.sum()


def test_more_sources_than_may_be_open(tmp_path):
    layout = h5py.VirtualLayout((80, 4, 8), "u2")
    for frame in range(80):
        layout[frame] = h5py.VirtualSource(plain(tmp_path / f"{frame}.h5", STACK[0]).name, "x", (4, 8))
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    limit = "from resource import *; setrlimit(RLIMIT_NOFILE, (50, getrlimit(RLIMIT_NOFILE)[1]))"
    assert in_new_process(tmp_path / "main.h5", limit) == 80 * STACK[0].sum()
