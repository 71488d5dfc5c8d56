"""A scan takes its own flats, angles and transforms from the files beside it, and no others."""

import errno
import time
from pathlib import Path

import numpy as np
import pytest

from raysum import io
from raysum.io import _inputs
from support import refusal

tifffile = pytest.importorskip("tifffile")

COUNTS = np.tile(900 - 500 * np.exp(-(np.linspace(-3, 3, 16) ** 2)), (12, 2, 1)).astype(np.uint16)


def write(folder, name, images):
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    for place, image in enumerate(images if "{" in name else [images]):
        tifffile.imwrite(folder / name.format(place), image, photometric="minisblack")


def level(value):
    return np.full((2, 2, 16), value, np.uint16)


def flat_level(path):
    with io.open_scan(path) as file:
        return file.flats.read().mean()


@pytest.mark.parametrize(
    ("locked", "option"),
    [("flats", "flats"), ("darks", "darks"), ("flats/0.tif", "flats"), ("angles.txt", "angles"), ("", "flats")],
)
def test_what_cannot_be_read_is_not_absent(locked, option, tmp_path, monkeypatch):
    for name, images in [("scan.tif", COUNTS), ("flats/{}.tif", level(900)), ("darks/{}.tif", level(9))]:
        write(tmp_path, name, images)
    np.savetxt(tmp_path / "angles.txt", np.arange(12) * 15)

    def guarded(method):
        def call(path, *arguments, **options):
            if path == tmp_path / locked:
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return method(path, *arguments, **options)

        return call

    for name in ["iterdir", "open"]:
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    refusal(io.open_scan, tmp_path / "scan.tif", cause=f"{locked} may hold the .*Permission denied.*{option}=")
    with io.open_scan(tmp_path / "scan.tif", flats=900, darks="none", angles="0:180") as file:
        assert len(file.projections) == 12


def test_flats_that_are_gone_or_in_another_format_are_not_absent(tmp_path):
    write(tmp_path, "scan.tif", COUNTS)
    (tmp_path / "flats").symlink_to("unmounted")
    refusal(io.open_scan, tmp_path / "scan.tif", cause="flats may hold the flats")
    (tmp_path / "unmounted").mkdir()
    (tmp_path / "flats" / "0.edf").write_text("{")
    refusal(io.open_scan, tmp_path / "scan.tif", cause="0.edf is in no known format")


def test_a_spoilt_list_of_the_scans_name_is_not_taken_for_a_log(tmp_path):
    write(tmp_path, "scan.tif", COUNTS)
    (tmp_path / "scan.txt").write_text("0\n15\n3O\n45\n60\n")
    refusal(io.open_scan, tmp_path / "scan.tif", cause="Line 3")


@pytest.mark.parametrize(
    ("opened", "scans", "own", "other"),
    [
        ("oak.tif", ["oak.tif", "oak_2.tif"], "oak_flat.tif", "oak_2_flat.tif"),
        ("oak.tif", ["oak.tif", "elm.tif"], "flat_oak.tif", "flat_elm.tif"),
        ("oak.tif", ["oak.tif", "elm.tif"], "flats/oak_{}.tif", "flats/elm_{}.tif"),
        ("oak_proj.tif", ["oak_proj.tif", "oak.tif", "elm.tif"], "oak_flat.tif", "elm_flat.tif"),
        ("oak_p*.tif", ["oak_p{}.tif", "elm_p{}.tif"], "oak_flat_{}.tif", "elm_flat_{}.tif"),
        ("oak", ["oak/{}.tif", "elm/{}.tif"], "oak_flats/{}.tif", "elm_flats/{}.tif"),
        ("oak", ["oak/{}.tif", "slices/{}.tif"], "flats/{}.tif", "white_pine/{}.tif"),
    ],
)
def test_flats_of_other_scans_are_left_out(opened, scans, own, other, tmp_path):
    for name, images in [*((scan, COUNTS) for scan in scans), (own, level(901)), (other, level(950))]:
        write(tmp_path, name, images)
    assert flat_level(tmp_path / opened) == 901


def test_a_crowded_folder_costs_time_in_proportion(tmp_path):
    def seconds(count):
        folder = tmp_path / str(count)
        write(folder, "scan_0.tif", COUNTS)
        write(folder, "flat.tif", level(901))
        for place in range(1, count):
            for ending in [".tif", "_flat.tif", "_angles.txt"]:
                (folder / f"scan_{place}{ending}").touch()
        start = time.process_time()
        assert flat_level(folder / "scan_0.tif") == 901
        return time.process_time() - start

    assert seconds(1600) < 30 * seconds(200)  # 8 times as long in proportion, and 64 times if quadratic.


def turned(degrees, shifts):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.c_[np.tile([cos, -sin, sin, cos], (len(shifts), 1)), shifts]


COARSE_SHIFTS, FINE_SHIFTS = np.random.default_rng(0).normal(0, 2, (2, 5, 2))
COARSE, FINE = turned(0, COARSE_SHIFTS), turned(-90, FINE_SHIFTS)
#: With the prealigned stack binned by 2. A turn by -90 degrees takes (x, y) to (y, -x).
WHOLE = turned(-90, COARSE_SHIFTS[:, ::-1] * [1, -1] + 2 * FINE_SHIFTS)


def imod(folder, stacks, lists):
    mrcfile = pytest.importorskip("mrcfile")
    for name in stacks:
        size = 16 if "bin" in name or "ali" in name else 32
        mrcfile.write(folder / name, np.random.default_rng(0).normal(0, 1, (5, size, size)).astype(np.float32))
    for suffix in lists.split():
        np.savetxt(folder / f"TS.{suffix}", {"xf": WHOLE, "prexg": COARSE, "prexf": COARSE, "tltxf": FINE}[suffix])
    np.savetxt(folder / "TS.tlt", [-40, -20, 0, 20, 40])
    return folder / stacks[0]


@pytest.mark.parametrize(
    ("stacks", "lists", "expected"),
    [
        (["TS.st", "TS.preali"], "xf prexg prexf tltxf", WHOLE),
        (["TS.st", "TS.preali"], "prexg tltxf", WHOLE),
        (["TS_fixed.mrc"], "xf", WHOLE),
        (["TS.mrc"], "prexg prexf", COARSE),
        (["TS.preali", "TS.st"], "xf prexg", FINE),
        (["TS_preali.mrc"], "xf prexg tltxf", FINE),
        (["TS_bin2.st"], "xf", WHOLE / [1, 1, 1, 1, 2, 2]),
        (["TS.preali"], "prexg", None),
        (["TS.ali"], "xf prexg tltxf", None),
        (["TS_ali_bin2.mrc"], "xf", None),
        (["TS_ctfcorr_ali.mrc"], "xf", None),
    ],
)
def test_each_of_imods_stacks_gets_its_own_transforms(stacks, lists, expected, tmp_path):
    with io.open_scan(imod(tmp_path, stacks, lists), quantity="line integrals") as file:
        np.testing.assert_allclose(np.degrees(file.angles), [-40, -20, 0, 20, 40])
        if expected is None:
            assert file.alignment is None
        else:
            np.testing.assert_allclose(file.alignment.transforms, expected, atol=1e-9)


@pytest.mark.parametrize("stack", ["TS.preali", "TS_preali.mrc", "TS_bin2.mrc"])
def test_the_raw_stacks_transforms_are_refused_for_another(stack, tmp_path):
    path = imod(tmp_path, [stack], "xf")
    refusal(io.open_scan, path, quantity="line integrals", cause="TS.xf aligns the raw stack.*alignment=")


def test_side_files_are_inputs(tmp_path):
    with _inputs.recorded() as inputs:
        io.open_scan(imod(tmp_path, ["TS.preali", "TS.st"], "xf prexg"), quantity="line integrals").close()
    assert inputs == set(tmp_path.iterdir())


def test_a_stack_that_was_sorted_after_its_list(tmp_path):
    tilts = np.array([0, *(sign * step for step in range(3, 61, 3) for sign in (1, -1))])
    images = np.exp(-((np.arange(-16, 16) - 12 * np.sin(np.radians(tilts))[:, None, None]) ** 2) / 18)
    np.savetxt(tmp_path / "TS.rawtlt", tilts)
    for order in [np.arange(41), np.argsort(tilts)]:
        np.save(tmp_path / "TS.npy", images[order])
        with io.open_scan(tmp_path / "TS.npy", quantity="line integrals") as file:
            np.testing.assert_allclose(np.degrees(file.angles), tilts[order])


@pytest.mark.parametrize("stage", [np.arange(13) * 30.0, np.arange(12) * 137.508 % 360])
def test_a_nikon_scan_follows_its_list(stage, tmp_path):
    write(tmp_path, "part_{}.tif", COUNTS)
    keys = "Name=part SrcToObject=50 SrcToDetector=99 DetectorPixelsX=16 DetectorPixelsY=2 DetectorPixelSizeX=1"
    keys += " DetectorPixelSizeY=1 WhiteLevel=900 Projections=12 InitialAngle=10 AngularStep=30"
    (tmp_path / "part.xtekct").write_text("\n".join(["[XTekCT]", *keys.split()]))
    header = "Projections\tFrames\tExposure\n12\t1\t500\nProjection\tAngle(deg)\tTime(s)"
    rows = np.c_[1 + np.arange(len(stage)), stage, 0.6 * np.arange(len(stage))]
    np.savetxt(tmp_path / "_ctdata.txt", rows, "%g", "\t", header=header, comments="")
    for angles in [None, tmp_path / "_ctdata.txt"]:
        with io.open_scan(tmp_path, angles=angles) as file:
            np.testing.assert_allclose(np.degrees(file.angles), 170 - stage[:12])
    with io.open_scan(tmp_path, angles=f"{tmp_path}/_ctdata.txt[:12]", reverse_angles=True) as file:
        np.testing.assert_allclose(np.degrees(file.angles), -stage[:12])
