"""Many scans in one call."""

import os
import shutil
import signal
import threading
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import raysum as rs
from command_support import h5py, load, names, save_small_scan, settings_of
from raysum import _command
from raysum._pipeline import stages

AXES = {"a": 16.4, "b": 14.2, "c": 15.1}
ALL = "reconstruct", "a.h5", "b.h5", "c.h5", "-o", "out/{name}.h5", "--no-preview"


@pytest.fixture(autouse=True)
def scans(raysum):
    for name, column in AXES.items():
        save_small_scan(f"{name}.h5", column)


def times():
    return {file.name: file.stat().st_mtime_ns for file in Path("out").iterdir()}


def test_each_scan_is_as_if_alone_and_the_logs_are_unmixed(raysum):
    *logs, summary = raysum(*ALL).split("\n\n")
    assert summary == "Scans: 3 made, 0 skipped as finished, 0 failed\n"
    for number, (name, log) in enumerate(zip(AXES, logs, strict=True), 1):
        alone = raysum("reconstruct", f"{name}.h5", "-o", f"{name}_alone.h5", "--no-preview")
        assert log.splitlines()[:-2] == [f"[{number}/3] {name}.h5 -> out/{name}.h5", *alone.splitlines()[:-2]]
        assert np.array_equal(load(f"out/{name}.h5"), load(f"{name}_alone.h5"))


def test_the_next_scan_and_no_other_is_started_meanwhile(raysum, monkeypatch):
    calibrate, finish = stages.read_and_calibrate, stages.reconstruct_and_write
    started, seen = {name: threading.Event() for name in AXES}, []

    def calibrating(run, *others):
        result = calibrate(run, *others)
        started[run.path.stem].set()
        return result

    def finishing(run, calibrated):
        if run.path.stem == "a":
            seen.extend([started["b"].wait(60), started["c"].wait(0.2)])
        return finish(run, calibrated)

    monkeypatch.setattr(stages, "read_and_calibrate", calibrating)
    monkeypatch.setattr(stages, "reconstruct_and_write", finishing)
    raysum(*ALL)
    assert seen == [True, False]


def test_a_bad_scan_is_reported_and_a_second_start_makes_only_that(raysum, capsys):
    Path("b.h5").write_bytes(Path("b.h5").read_bytes()[:9000])
    assert _command.main([*ALL, "-q"]) == 1
    printed, errors = capsys.readouterr()
    assert not printed
    assert errors.startswith("raysum: error: b.h5: ")
    assert errors.splitlines()[1:] == ["raysum: error: Scans: 2 made, 0 skipped as finished, 1 failed: b.h5"]
    before = times()
    assert sorted(before) == ["a.h5", "c.h5"]
    save_small_scan("b.h5")
    assert "1 made, 2 skipped as finished" in raysum(*ALL, "--force")
    assert before.items() < times().items()


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda: None, {"binning": 2}, "another binning="),
        (lambda: None, {"filter": None}, "another filter="),
        (lambda: save_small_scan("a.h5", 15), {}, "files last changed"),
        (lambda: rs.reconstruct_file("b.h5", "out/a.h5", filter="hann", force=True), {}, "b.h5"),
        (lambda: os.truncate("out/a.h5", 9000), {}, "no whole volume"),
    ],
)
def test_another_output_does_not_pass_for_finished(change, options, reason):
    rs.reconstruct_files("a.h5", "out/{name}.h5", filter="hann")
    change()
    before, options = times(), {"filter": "hann"} | options
    with pytest.warns(RuntimeWarning, match="1 failed: a.h5"):
        (outcome,) = rs.reconstruct_files(["a.h5"], "out/{name}.h5", **options)
    assert (outcome.status, type(outcome.error), times()) == ("failed", FileExistsError, before)
    assert reason in str(outcome.error)
    statuses = [rs.reconstruct_files("a.h5", "out/{name}.h5", force=True, **options)[0].status for _ in range(2)]
    assert statuses == ["made", "skipped"]


def test_a_series_follows_its_first_volume(raysum):
    raysum("reconstruct", "a.h5", "-o", "a_volume.h5", "--dtype=uint8", "--remove-rings")
    line = "reconstruct", "*.h5", "-o", "{name}_volume.h5", "--settings", "a_volume.h5"
    assert "2 made, 1 skipped" in raysum(*line)
    assert "0 made, 3 skipped" in raysum(*line)  # By now the pattern matches all volumes too.
    assert settings_of("c_volume.h5")["range"] == settings_of("a_volume.h5")["range"]
    assert settings_of("c_volume.h5")["axis_column"] == pytest.approx(AXES["c"], abs=0.1)


@pytest.mark.parametrize("out", ["out/{name}/", "out/{name}/s_%04d.tif", "out/{name}.ome.zarr"])
def test_outputs_that_are_folders(raysum, out):
    pytest.importorskip("tensorstore" if "zarr" in out else "tifffile")
    for counted in ("2 made", "2 skipped"):
        assert counted in raysum("reconstruct", "a.h5", "b.h5", "-o", out, "--binning=2", "--no-preview")
    raysum("reconstruct", "a.h5", "-o", "again.h5", "--settings", min(Path("out").iterdir()))
    assert np.array_equal(load("again.h5"), load(min(Path("out").iterdir())))


def test_slices_of_other_names_do_not_pass_for_finished(raysum):
    pytest.importorskip("tifffile")
    raysum("reconstruct", "a.h5", "-o", "{name}/s_%04d.tif")
    assert "1 made" in raysum("reconstruct", "a.h5", "-o", "{name}/", "--force")
    assert names("a")[:2] == ["raysum.json", "slice_0000.tif"]


def test_a_zarr_scan_that_has_changed_is_made_again(raysum):
    pytest.importorskip("tensorstore")
    for level in (1, 2):
        with h5py.File("a.h5") as file:
            rs.io.write_volume("scan.zarr", level * file["exchange/data"][()].astype(np.float32), force=True)
        flags = "--angles=0:360", "--flats=0:3", "--force"
        assert "1 made" in raysum("reconstruct", "scan.zarr", "-o", "{name}.h5", *flags)


def test_zarr_shares_the_memory_limit(monkeypatch):
    pytest.importorskip("tensorstore")
    monkeypatch.setattr(rs.io, "create", create := Mock(wraps=rs.io.create))
    monkeypatch.setattr(stages, "reconstruct_slices", reconstruct := Mock(wraps=stages.reconstruct_slices))
    rs.reconstruct_file("a.h5", "v.zarr", memory_limit=9e6)
    assert (create.call_args.kwargs["memory_limit"], reconstruct.call_args.args[0].budget) == (3e6, 6e6)


def test_series_of_tiffs_with_their_own_flats(raysum):
    tifffile = pytest.importorskip("tifffile")
    for name in "ab":
        os.mkdir(f"day_{name}")
        with h5py.File(f"{name}.h5") as file:
            np.save(f"day_{name}.npy", file["exchange/data_white"])
            for index, image in enumerate(file["exchange/data"]):
                tifffile.imwrite(f"day_{name}/raw_{index}.tif", image)
    flags = "--angles=0:360", "--flats={parent}.npy", "-o", "{parent}/{name}.h5"
    assert "2 made" in raysum("reconstruct", "day_*/raw_*.tif", *flags)
    assert "2 skipped" in raysum("reconstruct", "day_a/raw_*.tif", "day_b/raw_*.tif", *flags)
    assert settings_of("day_b/raw.h5")["flats"].endswith("day_b.npy")
    for counted in ("2 made", "2 skipped"):
        assert counted in raysum("reconstruct", "day_a/", "day_b", "--angles=0:360", "-o", "{name}/volume.tif")
    for name in "ab":
        tifffile.imwrite(f"day_{name}/white_0.tif", np.load(f"day_{name}.npy")[0])
    raysum("reconstruct", "day_a/raw_%d.tif", "--angles=0:360", "--flats=day_a/white_%d.tif", "-o", "a/{name}.h5")
    raysum("reconstruct", "day_b/raw_%d.tif", "--settings=a/raw.h5", "-o", "b/{name}.h5")
    assert settings_of("b/raw.h5")["flats"] == str(Path("day_b/white_%d.tif").resolve())
    line = raysum.refusal("reconstruct", *Path("day_a").glob("raw_*.tif"), "-o", "volume.h5")
    assert "If they are the images of one scan, name their folder, or put their pattern in quotes" in line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.h5 more/a.h5 -o out/{name}.h5", "gives out/a.h5 for both a.h5 and more/a.h5. Put {parent} into"),
        ("a.h5 b.h5 -o out/{name}_%04d.tif", "gives out for both a.h5 and b.h5. Put {name} into"),
        ("a.h5 b.h5 -o {name}.h5 --force", "gives a.h5 for a.h5, but that is a scan"),
        ("more/a.h5 a.h5 -o {parent}/../{name}.h5 --force", "for both"),
        ("a.h5 b.h5 -o out/{stem}.h5", "has {stem}, but only {name} and {parent}"),
        ("a.h5 b.h5 -o out/{name}.jpg", "chooses the format"),
        ("a.h5 b.h5 -o out/{name}.h5 --binning 0", "--binning is 0"),
        ("a.h5 b.h5 -o out/{name}.h5 --no-remove-rings --ring-width 9", "cannot go with --no-remove-rings"),
        ("*.h5 -o out.h5", "HDF5 files are not joined into one stack. Name one of them. For many scans, put {name}"),
        ("a.h5 b.h5 -o out/{name}.h5 --device tpu", "--device"),
    ],
)
def test_refused_before_any_work(raysum, line, message):
    os.mkdir("more")
    shutil.copy("a.h5", "more")
    assert message in raysum.refusal("reconstruct", *line.split())
    assert names(".") == ["a.h5", "b.h5", "c.h5", "more"]


def test_a_warning_names_each_of_its_scans(raysum):
    Path("old.json").write_text('{"format": "raysum.settings", "version": 1, "input": "x.h5", "slices": [0, 8]}')
    raysum(*ALL, "--settings=old.json", "-q")
    assert [line.split(": ")[2] for line in raysum.errors.splitlines()] == ["a.h5", "b.h5", "c.h5"]


def test_ctrl_c_stops_all(raysum, monkeypatch):
    reconstruct = stages.reconstruct_slices

    def interrupted(run, *others):
        if run.path.stem == "b":
            signal.raise_signal(signal.SIGINT)
        return reconstruct(run, *others)

    monkeypatch.setattr(stages, "reconstruct_slices", interrupted)
    assert _command.main(ALL) == 128 + signal.SIGINT
    assert names("out") == ["a.h5"]
    h5py.File("c.h5", "r+").close()  # It could not be written if it were still open.
