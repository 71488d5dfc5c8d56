"""No file that a scan or a volume reaches can be an output, whether it is read or not."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import raysum as rs
from command_support import Command
from support import half_turn, shared

h5py, tifffile = map(pytest.importorskip, ["h5py", "tifffile"])

STACK, DEGREES = np.full((8, 4, 20), 9, "u2"), np.arange(8) * 22.5


@pytest.fixture
def raysum(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


def assert_kept(raysum, line, victim):
    before = Path(victim).read_bytes()
    assert "is an input" in raysum.refusal(*line.split(), "--force")
    assert Path(victim).read_bytes() == before


def hdf5(name, **members):
    with h5py.File(name, "w") as file:
        for key, member in members.items():
            if isinstance(member, h5py.VirtualLayout):
                file.create_virtual_dataset(key, member)
            else:
                file[key] = member


def drawing_on(name, shape):
    layout = h5py.VirtualLayout(shape, "u2")
    layout[:] = h5py.VirtualSource(name, "x", shape)
    return layout


@pytest.mark.parametrize("command", ["reconstruct --angles 0:180", "project"])
def test_all_that_an_hdf5_file_reaches(command, raysum):
    hdf5("frames.h5", x=STACK)
    hdf5("inner.h5", x=drawing_on("frames.h5", STACK.shape))
    hdf5("hop.h5", x=h5py.SoftLink("/y"), y=h5py.ExternalLink("/moved/inner.h5", "x"))
    hdf5("outer.h5", x=drawing_on("hop.h5", STACK.shape))
    hdf5("first.h5", x=h5py.ExternalLink("outer.h5", "x"))
    for name in ("theta.h5", "monitor.h5", "lacking.h5", "group.h5"):
        hdf5(name, x=DEGREES)
    Path("broken.h5").write_text("no HDF5")
    Path("raw.npy").write_bytes(bytes(16))
    links = {"data": "first.h5", "theta": "theta.h5", "log": "broken.h5"}
    hdf5(
        "main.nxs",
        **{key: h5py.ExternalLink(name, "x") for key, name in links.items()},
        monitor=drawing_on("monitor.h5", (8,)),
        dangling=h5py.ExternalLink("lacking.h5", "y"),
        group=h5py.ExternalLink("group.h5", "/"),
    )
    with h5py.File("main.nxs", "r+") as file:
        file.create_dataset("current", (8,), "u2", external=[("raw.npy", 0, 16)])
    for victim in [*Path().glob("*.h5"), "raw.npy"]:
        assert_kept(raysum, f"{command} main.nxs -o {victim}", victim)


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("victim", ["a.tlt", "a.rawtlt", "a.xf", "a.mrc.mdoc", "flat.npy", "dark.tif", "a.mrc"])
def test_side_files_that_flags_replace_under_any_name(link, victim, raysum):
    pytest.importorskip("mrcfile").write("a.mrc", STACK)
    for name in ("a.tlt", "a.rawtlt"):
        np.savetxt(name, DEGREES)
    Path("a.xf").write_text("broken")
    Path("a.mrc.mdoc").write_text("[ZValue = 0]\nTiltAngle = 0")
    np.save("flat.npy", STACK[:1, :3])
    tifffile.imwrite("dark.tif", STACK[0])
    line = "reconstruct a.mrc --angles 0:180 --flats 10 --darks none --alignment none -o out.npy"
    for name in ["out.npy", "out.npy.png", "out.npy.json"]:
        link(victim, name)
        assert_kept(raysum, line, victim)
        os.unlink(name)


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("project a.npy --angles list.npy[0:4] -o list.npy", "list.npy"),
        ("project a.npy --scan out.npy.json -o out.npy", "out.npy.json"),
        ("reconstruct a.npy --scan out.npy.json -o out.npy", "out.npy.json"),
        ("reconstruct a.npy --angles 0:180 --flats one.tif --flats two.tif -o two.tif", "two.tif"),
        ("reconstruct a.npy --angles 0:180 --flats t*.tif -o two.tif", "two.tif"),
        ("reconstruct a.npy --angles 0:180 --flats two.mrc.gz -o packed.mrc", "two.mrc.gz"),
        ("project a.npy -o settings.h5", "a.npy.json"),
    ],
)
def test_the_files_of_flags_and_settings(line, victim, raysum):
    rs.io.write_volume("a.npy", STACK, sync=False)
    np.save("list.npy", DEGREES)
    rs.parallel_beam(half_turn(8), (4, 20)).save("out.npy.json")
    for name in ("one.tif", "two.tif"):
        tifffile.imwrite(name, 2 * STACK[0])
    pytest.importorskip("mrcfile").new("two.mrc.gz", 2 * STACK, compression="gzip").close()
    os.link("two.mrc.gz", "packed.mrc")
    os.link("a.npy.json", "settings.h5")
    assert_kept(raysum, line, victim)


def test_an_earlier_output_beside_the_scan_is_replaced(raysum):
    for view, image in enumerate(STACK):
        tifffile.imwrite(f"raw_{view}.tif", image)
    line = "reconstruct . --angles 0:180 --flats 10 --axis-column 9.5 -o volume.tif --force"
    for _ in range(2):
        raysum(*line.split())
    assert tifffile.imread("volume.tif").shape == (4, 20, 20)


@pytest.mark.parametrize("flags", ["", "--angles 0:180"])
def test_the_angles_of_a_real_scan(flags, raysum):
    shutil.copytree(shared("data", "dls_k11_diad"), "scan", copy_function=shutil.copyfile)
    victim = "scan/k11-18014/k11-18014-pcompPanda.h5"
    assert_kept(raysum, f"reconstruct scan/k11-18014.nxs {flags} -o {victim}", victim)
