"""Counts are told from line integrals, or the command says which flag settles it."""

import numpy as np
import pytest

import raysum as rs
from command_support import Command, load
from image_cases import BEAM, COLS, DARK, ROWS, TILTS, darks, exposed, flats, integrals, prepared, saved
from support import distance, noise, refusal

WITH_AIR = ["small", "snug", "plate"]
WITHOUT_AIR = ["wide", "wide, off centre", "very wide", "tube", "wide tube"]


@pytest.mark.parametrize("name", [*WITH_AIR, *WITHOUT_AIR[:-1]])
@pytest.mark.parametrize(("thickest", "scatter"), [(0.05, 0.02), (1, 0), (4, 0.02), (60, 0)])
def test_line_integrals_stay_as_they_are(name, thickest, scatter, tmp_path):
    values = (integrals(name, thickest) + scatter * thickest * noise((90, ROWS, COLS))).astype("f4")
    np.testing.assert_array_equal(prepared(saved(tmp_path, values)).values, values)


@pytest.mark.parametrize(("name", "thickest"), [("small", 1), ("wide", 4), ("tube", 1), ("small", 60)])
def test_line_integrals_are_not_corrected_again(name, thickest, tmp_path):
    values = integrals(name, thickest)
    saved(tmp_path, darks(), "dark.npy")
    path, flat = saved(tmp_path, values), saved(tmp_path, flats(), "flat.npy")
    found = prepared(path)
    assert found.error(values) < 1e-5
    assert "corrected already" in found.notes
    refusal(prepared, path, flats=flat, cause="corrected already. Leave out flats=")


@pytest.mark.parametrize("quantity", [None, "counts"])
def test_transmissions_only_get_their_logarithm(quantity, tmp_path):
    values = integrals("small")
    saved(tmp_path, flats(), "flat.npy")
    saved(tmp_path, darks(), "dark.npy")
    assert prepared(saved(tmp_path, np.exp(-values)), quantity=quantity).error(values) < 1e-5


@pytest.mark.parametrize("name", ["wide tube", "filled tube"])
@pytest.mark.parametrize("thickest", [0.3, 0.9, 1.3, 3])
def test_a_wide_tube_is_told_from_the_transmissions_of_a_rod(name, thickest, tmp_path):
    tube, rod = integrals(name, thickest), integrals("wide", thickest)
    assert prepared(saved(tmp_path, tube + 0.003 * noise(tube.shape))).error(tube) < 0.01
    assert prepared(saved(tmp_path, np.exp(-rod))).error(rod) < 1e-5


def test_a_rise_that_fits_both_is_refused_once(tmp_path, capsys):
    values = integrals("very wide") + 0.01 * noise((90, ROWS, COLS))
    path = saved(tmp_path, np.exp(-values))
    refusal(prepared, path, cause="no air.*1 for transmissions.*quantity=line-integrals")
    assert prepared(path, flats="1").error(values) < 1e-5
    assert prepared(path, quantity="line integrals").error(np.exp(-values)) < 1e-5
    with pytest.raises(ValueError, match="no air"):
        rs.reconstruct_file(path, tmp_path / "x.npy", angles="0:180", verbose=True)
    assert "Note" not in capsys.readouterr().out


def test_few_counts_take_their_flat_from_the_air(tmp_path):
    with rs.io.open_scan(saved(tmp_path, exposed(integrals("small", 1.3), 40, dark=0))) as file:
        assert file.doubt is None
        assert file.flats.read().mean() == pytest.approx(40, rel=0.03)


@pytest.mark.parametrize("name", WITH_AIR)
@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("thickest", [0.3, 3])
def test_counts_take_their_flat_from_the_air(name, dtype, thickest, tmp_path):
    values = integrals(name, thickest)
    assert prepared(saved(tmp_path, exposed(values, dark=0).astype(dtype))).error(values) < 0.03


@pytest.mark.parametrize("name", WITHOUT_AIR)
@pytest.mark.parametrize("scale", [np.uint16(1), np.float32(0.37)])
@pytest.mark.parametrize("quantity", [None, "counts"])
def test_counts_without_air_need_flats(name, scale, quantity, tmp_path):
    values = integrals(name)
    path = saved(tmp_path, exposed(values, dark=0) * scale)
    refusal(prepared, path, quantity=quantity, cause="no flats.*no air. Give flats=")
    assert prepared(path, flats=float(BEAM * scale)).error(values) < 0.02


def test_air_may_be_on_one_side_or_above(tmp_path):
    half, capped = integrals("small", cols=2 * COLS)[..., :COLS], integrals("wide")
    capped[:, 0] = 0
    for values in (half, capped):
        assert prepared(saved(tmp_path, exposed(values, dark=0))).error(values) < 0.02
        assert prepared(saved(tmp_path, values)).error(values) < 1e-5


def test_whole_numbers_with_dark_sides(tmp_path):
    counts = exposed(integrals("small"))
    counts[..., :8] = counts[..., -8:] = DARK
    refusal(prepared, saved(tmp_path, counts), cause="Give flats=")
    scaled = (3000 * integrals("small")).astype("u2")
    assert prepared(saved(tmp_path, scaled)).error(scaled) == 0
    saved(tmp_path, flats(), "flat.npy")
    refusal(prepared, tmp_path / "scan.npy", cause="zero at their sides.*quantity=")


def tilt_series(sign=1, slab=0.0):
    """Line integrals of spots, which are holes for a negative sign, in a slab."""
    random, u = np.random.default_rng(0), np.arange(COLS) - COLS / 2
    x, z = random.uniform(-1, 1, (2, 1, ROWS, 1, 6)) * np.reshape([COLS / 2, 8], (2, 1, 1, 1, 1))
    tilts = np.radians(TILTS)[:, None, None, None]
    spots = np.exp(-((u[:, None] - x * np.cos(tilts) - z * np.sin(tilts)) ** 2) / 6).sum(axis=3)
    return 0.1 * sign * spots + slab / np.cos(tilts[..., 0])


def saved_mrc(folder, images, with_tilts):
    pytest.importorskip("mrcfile").write(folder / "series.mrc", images.astype("f4"), overwrite=True)
    if with_tilts:
        np.savetxt(folder / "series.tlt", TILTS)
    return folder / "series.mrc"


@pytest.mark.parametrize("with_tilts", [False, True])
@pytest.mark.parametrize(("sign", "slab", "scale"), [(1, 0, 1), (1, 0.5, 1), (-1, 0.5, 1), (1, 0.5, 3e-4)])
def test_a_tilt_series_of_counts_gets_its_logarithm(sign, slab, scale, with_tilts, tmp_path):
    doses = np.random.default_rng(1).normal(0, 0.03, (len(TILTS), 1, 1))
    values = tilt_series(sign, slab) + doses
    found = prepared(saved_mrc(tmp_path, exposed(values, dark=0) * scale, with_tilts), TILTS)
    assert len(found.views) == len(TILTS)
    assert np.std(found.values - values) < 0.015


@pytest.mark.parametrize("with_tilts", [False, True])
@pytest.mark.parametrize(
    "images",
    [
        tilt_series(),
        tilt_series(1, 0.5),
        tilt_series(-1, 0.5),
        tilt_series(-1) - tilt_series(-1).mean(),
        1000 + 300 * tilt_series(),
        np.rint(5000 * tilt_series(1, 0.2)),
    ],
    ids=["spots", "slab", "holes", "zero mean", "grey level", "dark field"],
)
def test_other_tilt_series_stay_as_they_are(images, with_tilts, tmp_path):
    np.testing.assert_array_equal(prepared(saved_mrc(tmp_path, images, with_tilts), TILTS).values, images.astype("f4"))


def test_other_mrc_stacks(tmp_path):
    assert not prepared(saved_mrc(tmp_path, np.full((41, 4, 192), 1000), False), TILTS).values.any()
    values = integrals("small")
    assert prepared(saved_mrc(tmp_path, exposed(values, dark=0), False)).error(values) < 0.02
    assert prepared(saved_mrc(tmp_path, integrals("wide"), False)).error(integrals("wide")) < 1e-5
    refusal(prepared, saved_mrc(tmp_path, exposed(integrals("wide")), False), cause="no air")


def test_no_flag_is_dropped(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    raysum, values = Command(capsys), integrals("wide")
    saved(tmp_path, BEAM * np.exp(-values))
    saved(tmp_path, values, "values.npy")
    saved(tmp_path, np.full((ROWS, COLS), 0.9 * BEAM), "a.npy")
    saved(tmp_path, np.full((ROWS, COLS), 1.1 * BEAM), "b.npy")
    common = ["--angles", "0:180", "--axis-column", "47.5", "--no-preview"]
    raysum("reconstruct", "scan.npy", *common, "-o", "x.npy", "--flats", "a.npy", "--flats", "b.npy")
    raysum("reconstruct", "values.npy", *common, *common, "-o", "y.npy", "--flats", "none")
    assert distance(load("x.npy"), load("y.npy")) < 1e-3
    for flags, cause in [
        ("--flats a.npy --quantity line-integrals", "--flats corrects counts, but --quantity says"),
        ("--darks a.npy --quantity line-integrals", "--darks corrects counts, but --quantity says"),
        ("--darks 100", "--darks corrects counts, but the images look like line integrals"),
        ("--flats a.npy --flats 100", "--flats is given 2 times"),
        ("--angles 0:360", "--angles is given twice"),
        ("-o w.npy", "--out is given twice"),
    ]:
        assert cause in raysum.refusal("reconstruct", "values.npy", *common, "-o", "z.npy", *flags.split())


def test_several_ranges_of_air_are_all_used(tmp_path):
    counts = np.full((5, ROWS, COLS), 100.0)
    counts[..., -4:] = 200
    with rs.io.open_scan(saved(tmp_path, counts), flats=["0:4", "-4:"]) as file:
        np.testing.assert_array_equal(file.flats.read(), 150)


@pytest.mark.parametrize("with_tilts", [False, True])
def test_a_tilt_series_of_a_wide_body_gets_its_logarithm(with_tilts, tmp_path):
    chords = np.sqrt(1 - np.linspace(-0.67, 0.67, COLS) ** 2)
    values = np.broadcast_to(chords, (len(TILTS), ROWS, COLS))
    found = prepared(saved_mrc(tmp_path, exposed(values, dark=0), with_tilts), TILTS)
    assert np.std(found.values - values) < 0.015


def test_a_wide_tube_in_pixels_is_told_from_the_few_counts_of_a_rod(tmp_path):
    def chords(radius):
        half = np.sqrt(np.maximum(radius**2 - (np.arange(COLS) - (COLS - 1) / 2) ** 2, 0))
        return np.broadcast_to(2 * half, (90, ROWS, COLS)).astype("f4")

    def reconstructed(values):
        np.save(tmp_path / "scan.npy", values)
        rs.reconstruct_file(tmp_path / "scan.npy", tmp_path / "x.npy", angles="0:180", preview=False, force=True)
        return np.load(tmp_path / "x.npy")

    volume = reconstructed(chords(0.55 * COLS) - chords(0.49 * COLS))
    assert abs(volume[:, COLS // 2, COLS // 2]).max() < 0.1
    refusal(reconstructed, 200 * np.exp(-chords(0.75 * COLS) / COLS), cause="no air")


def test_the_level_of_a_slab_outweighs_chance_shapes_at_the_sides(tmp_path):
    x = np.linspace(-1, 1, COLS)
    slab = 1 / np.cos(np.radians(TILTS))[:, None, None] + np.zeros((ROWS, COLS))
    values = 0.3 * slab + 0.15 * x**2
    assert np.std(prepared(saved_mrc(tmp_path, np.exp(-values), False), TILTS).values - values) < 1e-3
    images = (1000 + 30 * slab + 15 * (abs(x) > 0.6)).astype("f4")
    np.testing.assert_array_equal(prepared(saved_mrc(tmp_path, images, False), TILTS).values, images)


@pytest.mark.parametrize("name", ["run7ff2", "41dc9", "tmp2io20"])
def test_a_serial_number_names_no_flats_or_darks(name, tmp_path):
    counts = exposed(integrals("small"), dark=0)
    (tmp_path / name).mkdir()
    for path in (tmp_path / "scan.npy", tmp_path / name / "other.npy"):
        np.save(path, counts)
    with rs.io.open_scan(tmp_path / "scan.npy", angles="0:180") as file:
        assert file.darks is None
        assert not any(name in note for note in file.notes)
