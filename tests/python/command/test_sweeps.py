"""Pictures of one slice for several values of a preparing step."""

import pytest

import raysum as rs
from command_support import h5py, load, names, save_small_scan
from raysum._pipeline import sweep
from raysum._pipeline.options import checked_options
from support import distance

PHASE = {"energy": 20, "propagation_distance": "9mm", "pixel_size": 2, "length_unit": "um"}


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("ring_width", [0, 3, 11], {"filter": "hann"}),
        ("delta_beta", [0, 20, 400], PHASE | {"remove_rings": True, "binning": 2}),
    ],
)
def test_each_slice_is_that_of_a_run_with_its_value(raysum, monkeypatch, name, values, options):
    with h5py.File(save_small_scan("scan.h5"), "r+") as file:
        file["exchange/data"][:, :, 19:22] = file["exchange/data"][:, :, 19:22] * 0.9
        file["exchange/data"][:, :, 11] = file["exchange/data"][:, :, 11] * 0.9
    drawn, save = [], sweep.save_sweep
    monkeypatch.setattr(sweep, "save_sweep", lambda *given, **more: (drawn.extend(given), save(*given, **more)))
    options = options | {"rows": 3, "axis_column": 16.4, "device": "cpu"}
    rs.reconstruct_file("scan.h5", "sweep.png", **{f"sweep_{name}": values}, **options)
    assert names(".") == ["scan.h5", "sweep.png"]
    _, slices, labels = drawn
    assert [label.split()[-1] for label in labels] == ["off", *map(str, values[1:])]
    for value, image in zip(values, slices, strict=True):
        own = {key: each for key, each in options.items() if value or key not in ("energy", "propagation_distance")}
        rs.reconstruct_file("scan.h5", "v.h5", force=True, preview=False, **{name: value or None}, **own)
        assert [distance(each, load("v.h5")[0]) < 1e-3 for each in slices] == [each is image for each in slices]


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"sweep_delta_beta": "10:2560"}, [10, 20, 40, 80, 160, 320, 640, 1280, 2560]),
        ({"sweep_delta_beta": True, "delta_beta": 160}, [10, 20, 40, 80, 160, 320, 640, 1280, 2560]),
        ({"sweep_delta_beta": "0:300:100"}, [0, 100, 200, 300]),
        ({"sweep_ring_width": "0:8"}, [0, 3, 4, 5, 6, 7, 8]),
        ({"sweep_ring_width": "9,21"}, [9, 21]),
    ],
)
def test_the_values(options, values):
    assert checked_options(options).sweep.values == values


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o x.tif --sweep-ring-width", "--sweep-ring-width writes a picture instead of a volume"),
        ("-o x.png --sweep-ring-width 2,9", "whole widths from 3 on"),
        ("-o x.png --sweep-delta-beta -5:9", "positive ratios"),
        ("-o x.png --sweep-delta-beta 1:1000:1", "1 to 100 values"),
        ("-o x.png --sweep --sweep-delta-beta", "a picture sweeps one option"),
    ],
)
def test_refusals(raysum, flags, message):
    assert message in raysum.refusal("reconstruct", "absent.h5", *flags.split())
