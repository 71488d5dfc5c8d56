"""The names of a series give each image its angle, and each flat its time."""

import numpy as np
import pytest

import raysum as rs
from raysum import io
from support import refusal

tifffile = pytest.importorskip("tifffile")

GOLDEN = np.arange(40) * 111.246118
INTERLACED = (np.arange(10) * 18 + np.array([0, 9, 4.5, 13.5])[:, None]).ravel()
SYMMETRIC = np.array([0, *(sign * step for step in range(3, 61, 3) for sign in (1, -1))], float)


def view(degrees):
    """A spot off the axis. The first pixel holds the angle, too faintly to tell the images' order."""
    image = np.tile(np.exp(-((np.arange(-16, 16) - 9 * np.cos(np.radians(degrees) - 0.4)) ** 2) / 18), (2, 1))
    image[0, 0] = degrees * 1e-9
    return image


def series(folder, form, degrees):
    for place, angle in enumerate(degrees):
        name = form(place, angle) if callable(form) else form.format(n=place, a=angle)
        tifffile.imwrite(folder / f"{name}.tif", view(angle))
    return folder


def assert_paired(folder, tolerance=1e-3, **options):
    with io.open_scan(folder, quantity="line integrals", **options) as file:
        miss = np.degrees(file.angles) - file.projections.read()[:, 0, 0] * 1e9
        assert np.abs((miss + 180) % 360 - 180).max() < tolerance
        return " ".join(file.notes)


@pytest.mark.parametrize("order", [np.asarray, np.sort])
@pytest.mark.parametrize(
    ("form", "degrees"),
    [
        ("rod_{a:.2f}_{n:04}", GOLDEN % 180),
        ("rod_{n}_{a:07.3f}deg", GOLDEN % 360),
        ("rod-{a:.1f}-{n}", SYMMETRIC),
        ("TS_01_{n:03}_{a:+.1f}", SYMMETRIC),
        ("rod_{a:.0f}_{n}", GOLDEN % 180),
        ("rod_{a:.2f}", GOLDEN % 180),
        ("rod_{a:g}_{n}", INTERLACED),
        ("rod_a{a:.2f}_i{n}", GOLDEN % 180),
        ("rod_{a:g}_{n}", -2 * INTERLACED - 9),
        ("rod_{a:g}_{n}", np.arange(60, -61, -5)),
        (lambda n, a: f"rod_{a % 360:.2f}_{n}", GOLDEN),
        (lambda n, a: f"rod_{a * 1000:06.0f}_{n + 1}", GOLDEN % 180),
        (lambda n, a: f"rod_{np.radians(a):.4f}_{n}", GOLDEN % 180),
        (lambda n, a: f"rod_{a:06.2f}_{n}".replace(".", "p"), GOLDEN % 180),
        (lambda n, a: f"rod_{a:06.2f}_{n}".replace(".", "_"), INTERLACED),
        (lambda n, a: f"rod_{'m' if a < 0 else 'p'}{abs(a):.1f}_{n}", SYMMETRIC),
    ],
)
def test_a_list_in_either_order(form, degrees, order, tmp_path):
    np.savetxt(tmp_path / "angles.txt", order(degrees))
    assert_paired(series(tmp_path, form, degrees))


@pytest.mark.parametrize("form", ["rod_{a:.1f}_{n}", "rod_{n}_{a:.1f}"])
def test_a_range_and_a_saved_scan(form, tmp_path):
    assert "angles in their names" in assert_paired(series(tmp_path, form, INTERLACED), angles="0:180")
    for degrees in [INTERLACED, np.sort(INTERLACED)]:
        assert_paired(tmp_path, scan=rs.parallel_beam(np.radians(degrees), (2, 32)))


def test_the_names_refine_a_range_or_contradict_it(tmp_path):
    series(tmp_path, "rod_{a:.2f}_{n}", GOLDEN % 360)
    assert_paired(tmp_path, 0.01, angles="0:360")
    refusal(io.open_scan, tmp_path, angles="0:180", quantity="line integrals", cause="angles=names")
    assert_paired(tmp_path, 0.01, angles="names")


@pytest.mark.parametrize("form", ["rod_{a:03}_{n:03}", "rod_{n:03}_{a:03}", "rod_{a:03}", "rod_{n:03}"])
def test_whole_degrees_are_told_from_the_counter_by_the_images(form, tmp_path):
    degrees = np.arange(45) * 19 % 45
    assert_paired(series(tmp_path, form, degrees), angles=degrees, angle_unit="degrees")
    if "a" in form:
        assert_paired(tmp_path, angles="0:45")


def test_other_numbers_in_the_names_change_nothing(tmp_path):
    current = np.random.default_rng(0).uniform(100, 200, 40)
    series(tmp_path, lambda n, a: f"rod_{n}_{current[n]:.1f}mA", np.sort(INTERLACED))
    assert "paired" not in assert_paired(tmp_path, angles="0:180")


def test_a_list_that_names_the_files(tmp_path):
    series(tmp_path, "my rod {n}", INTERLACED)
    lines = sorted(f"{angle} my rod {place}.tif" for place, angle in enumerate(INTERLACED))
    (tmp_path / "angles.txt").write_text("\n".join(line.replace(" ", ",", 1).replace(" ", "_") for line in lines))
    for file in tmp_path.glob("*.tif"):
        file.rename(tmp_path / file.name.replace(" ", "_"))
    assert "file names" in assert_paired(tmp_path)


def test_a_missing_file_is_noticed_in_any_place_of_the_names(tmp_path):
    (series(tmp_path, "rod_{n}_{a:.1f}", INTERLACED) / "rod_3_54.0.tif").unlink()
    refusal(io.open_scan, tmp_path, angles="0:180", quantity="line integrals", cause="skip from rod_2_")


@pytest.mark.parametrize(
    ("numbers", "flats"),
    [
        ([*range(2, 8), *range(9, 15)], {"flat_0": 0, "flat_1": 0, "flat_8": 6, "flat_15": 12}),
        ([*range(2, 8), *range(9, 15)], {"flats/1": 0, "flats/8": 6, "flats/15": 12}),
        (range(12), {"flat_after_0": 12, "flat_before_0": 0, "flat_mid_0": 6}),
        (range(12), {"postflat": 12, "preflat": 0}),
        (range(12), {"flat": 0, "flatEnd": 12}),
        (range(12), {"flats_post/0": 12, "flats_pre/0": 0}),
        (range(12), {"flats/after/0": 12, "flats/before/0": 0}),
        (range(12), {"ref_0000_0000": 0, "ref_0000_0012": 12, "ref_0001_0000": 0, "ref_0001_0012": 12}),
        (range(12), {"refHST0000": 0, "refHST0006": 6, "refHST0012": 12}),
        (range(12), {"flat_0": None, "flat_1": None, "flat_2": None}),
        (range(12), {"flat_0_0": None, "flat_0_1": None, "flat_1_0": None, "flat_1_1": None}),
    ],
)
def test_the_times_of_flats(numbers, flats, tmp_path):
    for number in numbers:
        tifffile.imwrite(tmp_path / f"raw_{number}.tif", (900 - 500 * view(15 * number)).astype(np.uint16))
    for name, time in flats.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        tifffile.imwrite(tmp_path / f"{name}.tif", np.full((2, 32), 900 + (time or 0), np.uint16))
    for given in [None, [tmp_path / f"{name}.tif" for name in flats]]:
        with io.open_scan(tmp_path, angles="0:180", flats=given) as file:
            assert len(file.flats) == len(flats)
            expected = None if None in flats.values() else file.flats.read()[:, 0, 0] - 900
            np.testing.assert_equal(file.flats.views_before, expected)
