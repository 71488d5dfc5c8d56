"""Frames that are not of their kind are left out, sound ones are kept, and a changing beam is followed."""

import numpy as np
import pytest

import raysum as rs
from command_support import Command, h5py, load, save_counts
from image_cases import (
    BEAM,
    COLS,
    DARK,
    DEGREES,
    OBJECTS,
    ROWS,
    TILTS,
    darks,
    exposed,
    flats,
    integrals,
    prepared,
    saved,
)
from raysum.io._images import InMemory
from support import distance, noise, refusal, shared

FIELDS = {"flats": flats(), "darks": darks()}
SAMPLE = np.exp(-integrals("small")[0])


def spoilt(stack, frames, share):
    """With that share of the open beam in those frames."""
    stack = stack.copy()
    stack[frames] = exposed(np.zeros(stack[frames].shape), BEAM * share, seed=3)
    return stack


@pytest.mark.parametrize(
    ("role", "frames", "share"),
    [
        ("darks", [2, 5], 1),
        ("darks", [0, 1, 2, 3, 4, 5], 1),
        ("darks", [0, 1], 0.02),
        ("darks", [6, 7], SAMPLE),
        ("flats", [0, 1], 0),
        ("flats", [0, 1, 2, 3, 4, 5], 0),
        ("flats", [3, 4], 0.5),
        ("flats", [3, 4], 2),
        ("flats", [6, 7], SAMPLE),
        ("flats", [0, 1, 2, 3, 4], SAMPLE),
        ("flats", [0, 1], np.arange(ROWS)[:, None] > 1),
    ],
)
def test_odd_flats_and_darks_are_left_out(role, frames, share, tmp_path):
    values, stack = integrals("wide"), spoilt({"flats": flats, "darks": darks}[role](8), frames, share)
    counts, fields = exposed(values), FIELDS | {role: stack}
    found = prepared(saved(tmp_path, counts), **fields)
    assert f"{len(frames)} of the 8 {role} ({frames[0]}" in found.notes
    expected = rs.prepare.line_integrals(counts, **FIELDS | {role: np.delete(stack, frames, axis=0)})
    assert found.error(expected) < 1e-6
    np.testing.assert_array_equal(rs.prepare.line_integrals(counts, **fields), expected)


@pytest.mark.parametrize("beam", [20, BEAM])
def test_sound_flats_and_darks_are_kept(beam, tmp_path):
    fields = {"flats": exposed(np.zeros((8, ROWS, COLS)), beam * np.linspace(0.85, 1.1, 8)[:, None, None])}
    assert "Left" not in prepared(saved(tmp_path, exposed(integrals("wide"), beam)), darks=darks(8), **fields).notes


def test_saturated_flats_do_not_outvote_the_others(tmp_path):
    values, beam = integrals("wide"), BEAM * np.linspace(0.85, 1.15, COLS)
    stack = exposed(np.zeros((8, ROWS, COLS)), beam)
    stack[:2] = 65535
    assert prepared(saved(tmp_path, exposed(values, beam)), flats=stack, darks=DARK).error(values) < 0.02


def test_fields_that_are_all_wrong_are_refused(tmp_path):
    path, everything = saved(tmp_path, exposed(integrals("small"))), slice(None)
    for fields, cause in [
        ({"darks": spoilt(darks(), everything, 1)}, "no brighter than the darks"),
        ({"darks": spoilt(darks(), everything, 0.6)}, "darker than the darks.*darks="),
        ({"flats": spoilt(flats(), everything, SAMPLE**3)}, "brighter than the flats.*flats="),
    ]:
        refusal(prepared, path, **FIELDS | fields, cause=cause)
    refusal(prepared, saved(tmp_path, darks(90)), **FIELDS, cause="no beam")


def post(width, opacity):
    """The line integrals of a post that crosses the detector within a few views."""
    places = np.arange(COLS) / COLS - (np.arange(len(DEGREES))[:, None, None] - 40) / 4
    return opacity * (abs(places - 0.5) < width / 2)


def shadow(views, rows=slice(None), cols=slice(None), opacity=12):
    values = np.zeros((len(DEGREES), ROWS, COLS))
    values[views, rows, cols] = opacity
    return values


SHADOWS = {
    "one": shadow(17),
    "aborted": shadow(slice(70, None)),
    "scattered": shadow(slice(3, None, 4)),
    "dim": shadow(slice(20, 30), opacity=3),
    "left": shadow(slice(20, 30), cols=slice(30)),
    "middle": shadow([5, 50], cols=slice(40, 60), opacity=4),
    "faint": shadow(slice(20, 26), cols=slice(45), opacity=0.7),
    "top": shadow(slice(0, 6), rows=slice(2)),
    "wide post": post(2, 12),
    "narrow post": post(0.3, 5),
    "faint post": post(1.5, 0.4),
    "post at both ends": np.roll(post(1.5, 0.6), -40, axis=0),
}


@pytest.mark.parametrize("name", ["wide, off centre", "plate"])
@pytest.mark.parametrize("fault", SHADOWS)
@pytest.mark.parametrize("as_counts", [True, False])
def test_blocked_views_are_left_out(name, fault, as_counts, tmp_path):
    values, extra = integrals(name), SHADOWS[fault]
    counts = exposed(values + extra)
    if as_counts:
        found = prepared(saved(tmp_path, counts), **FIELDS)
    else:
        found = prepared(saved(tmp_path, rs.prepare.line_integrals(counts, **FIELDS)))
    assert found.views == np.flatnonzero(~extra.any(axis=(1, 2))).tolist()
    assert found.error(values) < 0.02


@pytest.mark.parametrize("name", ["small", "wide"])
@pytest.mark.parametrize("views", [slice(30, None), slice(0, None, 7)])
@pytest.mark.parametrize("fault", ["zeros", "noisy zeros", "nan", "no counts", "no flats", "saturated", "open beam"])
def test_blank_views_are_left_out(name, views, fault, tmp_path):
    values = integrals(name)
    images, blank, fields = {
        "zeros": (values.copy(), 0, {}),
        "noisy zeros": (values + 0.003 * noise(values.shape), 0, {}),
        "nan": (values.copy(), np.nan, {}),
        "no counts": (exposed(values), 0, FIELDS),
        "no flats": (exposed(values, dark=0), 0, {"flats": BEAM if name == "wide" else None}),
        "saturated": (exposed(values), 65535, FIELDS),
        "open beam": (exposed(values), flats(90)[views], FIELDS),
    }[fault]
    images[views] = blank
    found = prepared(saved(tmp_path, images), **fields)
    assert found.views == np.delete(np.arange(90), views).tolist()
    assert found.error(values) < 0.02


@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("thickest", [0.2, 5, 25])
@pytest.mark.parametrize("degrees", [np.arange(0, 180, 5.0), np.arange(100) * 137.508])
def test_sound_views_are_kept_as_they_are(name, thickest, degrees, tmp_path):
    values = integrals(name, thickest, degrees)
    assert prepared(saved(tmp_path, values), degrees, quantity="line integrals").values.shape == values.shape
    if values.min(axis=(1, 2)).max() < 8:  # Otherwise whole views have no beam.
        counts = exposed(values)
        found = prepared(saved(tmp_path, counts), degrees, **FIELDS)
        np.testing.assert_array_equal(found.values, rs.prepare.line_integrals(counts, **FIELDS))


@pytest.mark.parametrize("degrees", [DEGREES, np.arange(0, 126, 5.0)])
@pytest.mark.parametrize("face_on", [0.05, 2])
def test_a_wide_and_featureless_plate_keeps_its_views(degrees, face_on, tmp_path):
    cos, sin = (abs(each(np.radians(degrees)))[:, None, None] + 1e-6 for each in (np.cos, np.sin))
    u = abs(np.linspace(-1, 1, COLS)) * np.ones((ROWS, 1))
    chords = np.clip((2.5 * cos + 0.2 * sin - u) / (cos * sin), 0, np.minimum(5 / sin, 0.4 / cos))
    assert "Left" not in prepared(saved(tmp_path, exposed(chords * face_on / 0.4)), degrees, **FIELDS).notes


@pytest.mark.parametrize("name", ["wide plate", "thick plate"])
def test_a_plate_keeps_its_views_in_coarse_steps(name, tmp_path):
    degrees = np.arange(1, 360, 9.0)
    assert (
        "Left"
        not in prepared(
            saved(tmp_path, exposed(integrals(name, 2, degrees), 300)), degrees, flats=300, darks=DARK
        ).notes
    )


def test_a_wide_and_faint_post_is_no_dimmer_beam(tmp_path):
    values, extra = integrals("small", 2), post(1.5, 0.3)
    found = prepared(saved(tmp_path, exposed(values + extra)), **FIELDS)
    assert found.views == np.flatnonzero(~extra.any(axis=(1, 2))).tolist()
    assert found.error(values) < 0.03


def test_a_few_open_views_do_not_outvote_those_of_a_dense_object(tmp_path):
    counts = exposed(integrals("very wide", 5))
    counts[:8] = flats(8)
    assert prepared(saved(tmp_path, counts), **FIELDS).views == list(range(8, 90))


def test_a_tilt_series_loses_its_dark_and_shadowed_images(tmp_path):
    values = integrals("wide plate", 1, TILTS) + 0.1 * noise((len(TILTS), 1, 1))
    values[0] += 4
    values[-2:, :, :30] += 3
    assert prepared(saved(tmp_path, exposed(values, dark=0)), TILTS).views == list(range(1, len(TILTS) - 2))


def drifting(times):
    """A beam that fades, tilts, and recovers in part."""
    level, lean = (np.interp(times, [-0.5, 44.5, 89.5], each) for each in ([1, 0.7, 0.8], [0.1, -0.1, 0]))
    return BEAM * (level[:, None, None] + lean[:, None, None] * np.linspace(-1, 1, COLS)) * np.ones((ROWS, 1))


def test_flats_are_interpolated_in_time(tmp_path):
    values, before = integrals("wide"), np.repeat([0, 45, 90], 3)
    counts, stack = DARK + drifting(np.arange(90)) * np.exp(-values), DARK + drifting(before - 0.5)
    counts[10:20] = stack[4] = DARK
    timed = InMemory("flats", stack)
    timed.views_before = before
    found = prepared(saved(tmp_path, counts), flats=timed, darks=DARK)
    assert len(found.views) == 80
    assert found.error(values) < 1e-5
    assert "at 3 times" in found.notes


def timed_flats(stack):
    """Half from before the scan, and half from after it."""
    timed = InMemory("flats", stack)
    timed.views_before = np.repeat([0, len(DEGREES)], len(stack) // 2)
    return timed


def test_a_beam_that_fades_far_is_followed(tmp_path):
    values, ends = integrals("wide"), np.repeat([1, 0.15], 3)[:, None, None] * np.full((ROWS, COLS), BEAM)
    counts = BEAM * np.interp(np.arange(90), [-0.5, 89.5], [1, 0.15])[:, None, None] * np.exp(-values)
    assert prepared(saved(tmp_path, counts), flats=timed_flats(ends)).error(values) < 1e-5


@pytest.mark.parametrize("name", ["small", "wide"])
@pytest.mark.parametrize("end", [0, -1])
def test_a_set_of_flats_with_a_faint_sample_is_left_out(name, end, tmp_path):
    values, seen = integrals(name, 0.3), np.zeros((2, 3, ROWS, COLS))
    seen[end] = values[end]
    stack = timed_flats(exposed(seen.reshape(6, ROWS, COLS), seed=1))
    assert prepared(saved(tmp_path, exposed(values)), flats=stack, darks=DARK).error(values) < 0.015


@pytest.mark.parametrize("name", ["small", "wide"])
def test_the_views_tell_when_the_flats_were_taken(name, tmp_path):
    values = integrals(name)
    stack = exposed(np.zeros((9, 1, 1)), drifting(np.repeat([-0.5, 44.5, 89.5], 3)), seed=1)
    path = saved(tmp_path, exposed(values, drifting(np.arange(90))))
    assert prepared(path, flats=stack, darks=DARK).error(values) < 0.02
    assert "interpolated" not in prepared(saved(tmp_path, exposed(values)), flats=stack, darks=DARK).notes


@pytest.mark.parametrize("layout", ["nxtomo", "tiffs"])
def test_the_files_tell_when_the_flats_were_taken(layout, tmp_path):
    values, keys = integrals("wide"), np.r_[1, 1, [0] * 45, 1, [0] * 45, 1, 1]
    times = np.cumsum(keys == 0) - np.where(keys, 0.5, 1)
    frames = drifting(times).astype("f4")
    frames[keys == 0] *= np.exp(-values)
    if layout == "nxtomo":
        with h5py.File(path := tmp_path / "scan.nxs", "w") as file:
            file["entry/definition"] = "NXtomo"
            file["entry/instrument/detector/data"], file["entry/instrument/detector/image_key"] = frames, keys
    else:
        for number, (key, frame) in enumerate(zip(keys, frames, strict=True)):
            pytest.importorskip("tifffile").imwrite(tmp_path / f"{'flat' if key else 'raw'}_{number:03}.tif", frame)
        path = tmp_path
    assert prepared(path).error(values) < 1e-5


@pytest.mark.parametrize(
    "level",
    [
        1.5,
        np.where(np.arange(90) // 6 == 3, 0.4, 1),
        np.linspace(1, 0.8, 90),
        1 - np.arange(90) % 30 / 200,
    ],
)
def test_air_corrects_the_level_of_the_beam(level, tmp_path):
    values = integrals("small")
    found = prepared(saved(tmp_path, exposed(values, BEAM * np.reshape(level, (-1, 1, 1)))), **FIELDS)
    assert len(found.views) == 90
    assert found.error(values) < 0.015
    assert "air beside the object transmits" in found.notes


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, ROWS, COLS), "compression": "gzip"}])
def test_the_command_gives_the_volume_of_the_sound_frames(storage, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    degrees = np.arange(0, 360, 3.0)
    values, raysum = integrals("small", 1, degrees), Command(capsys)
    for name in ("sound.h5", "spoilt.h5"):
        save_counts(name, values, np.radians(degrees), **storage)
    with h5py.File("spoilt.h5", "r+") as file:
        file["exchange/data"][100:] = file["exchange/data"][10:14, :, :40] = 100
        file["exchange/data_dark"][:2] = file["exchange/data_white"][:2]
    raysum("reconstruct", "sound.h5", "-o", "x.npy")
    printed = raysum("reconstruct", "spoilt.h5", "-o", "y.npy")
    assert "24 of the 120 images (10 to 13, 100 to 119, counted from 0)" in printed
    assert distance(load("y.npy")[:, 16:-16, 16:-16], load("x.npy")[:, 16:-16, 16:-16]) < 0.06
    with rs.io.open_volume("y.npy") as file:
        assert "2 of the 3 darks" in " ".join(file.settings["notes"])


def test_screening_can_be_switched_off(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, raysum = exposed(integrals("small") + SHADOWS["left"], 1.3 * BEAM), Command(capsys)
    saved(tmp_path, counts)
    saved(tmp_path, flats(), "flat.npy")
    options = ["--angles", "0:180", "--axis-column", "47.5", "--padding", "0", "--no-preview"]
    assert "With --no-screening every" in raysum("reconstruct", "scan.npy", *options, "-o", "x.npy")
    raysum("reconstruct", "scan.npy", *options, "-o", "y.npy", "--no-screening")
    projector = rs.Projector(rs.Grid((ROWS, COLS, COLS)), rs.parallel_beam(np.radians(DEGREES), (ROWS, COLS)))
    assert distance(load("y.npy"), rs.fbp(projector, rs.prepare.line_integrals(counts, flats()), padding=0)) < 0.01


def test_the_real_pin_keeps_its_flats():
    """Its sides transmit 0.66 and its middle 0.72, as inside a wide tube."""
    path = shared("data", "dls_pin_tiffs")
    found = prepared(path, np.loadtxt(path / "angles.txt")[10:101])
    assert len(found.views) == 91
    assert np.exp(-np.median(found.values[:, 10])) == pytest.approx(0.71, abs=0.02)


def test_the_posts_of_the_real_rig_are_left_out():
    """The mean transmission falls from 0.86 to under 0.83 in the views 1360 to 1590."""
    found = prepared(shared("data", "dls_k11_diad", "k11-18014.nxs"), np.linspace(0, 180, 3001))
    assert set(range(1360, 1591)) <= set(range(3001)) - set(found.views) <= set(range(1330, 1620))
