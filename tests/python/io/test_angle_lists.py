"""The unit of a list of angles, and its column in a table, are right or refused."""

import numpy as np
import pytest

from raysum import io
from support import refusal

DEGREES = np.arange(24) * 7.5


def table(folder, header, form, values=DEGREES, name="a.csv"):
    rows = [form.format(place=place, angle=angle, time=3 + 0.37 * place) for place, angle in enumerate(values)]
    (folder / name).write_text("\n".join([header, *rows]) + "\n")
    return folder / name


@pytest.mark.parametrize(
    ("angles", "stop"), [("0:3.14159", 3.14159), ("0:3.14", 3.14), ("0:6.283", 6.283), ("0:50.26548", 50.26548)]
)
def test_a_range_that_holds_pi_is_in_radians(angles, stop):
    np.testing.assert_allclose(io.read_angles(angles, 90), np.arange(90) * stop / 90)
    np.testing.assert_allclose(io.read_angles(angles, 90, angle_unit="degrees"), np.radians(np.arange(90) * stop / 90))


def test_other_ranges_and_typed_lists():
    np.testing.assert_allclose(io.read_angles("-1.05:1.05:inclusive", 41), np.linspace(-1.05, 1.05, 41))
    for stop in [179.9, 179.005, 22, 44, 7.5, 188.5, 359.8]:
        np.testing.assert_allclose(io.read_angles(f"0:{stop}:inclusive", 50)[-1], np.radians(stop))
    for angles in ["0:3:90", "-1:1:41", "0:3.1:90", "0:2.345:90", "0:50.27:400", "0,0.785,1.571,2.356"]:
        refusal(io.read_angles, angles, cause="angle_unit=")
    np.testing.assert_allclose(io.read_angles("-2,0,2"), np.radians([-2, 0, 2]))


@pytest.mark.parametrize("turns", [0.5, 1, 2, 7, 8, 16, 20])
@pytest.mark.parametrize("convert", [np.radians, np.asarray])
def test_jittered_turns(turns, convert):
    degrees = np.linspace(0, 360 * turns, 800, endpoint=False) + np.random.default_rng(0).normal(0, 0.02, 800)
    np.testing.assert_allclose(io.read_angles(convert(degrees)), np.radians(degrees))


def test_tiny_golden_angles_in_radians():
    radians = np.arange(400) * np.pi / ((1 + 5**0.5) / 2 + 6)
    np.testing.assert_allclose(io.read_angles(radians.round(4)), radians, atol=1e-4)


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).uniform(0, 16 * np.pi, 400),
        np.arange(0, 16 * np.pi, 0.1),
        np.arange(-3, 3.1, 0.5),
        np.linspace(88, 92, 18),
        np.arange(100) / 100,
        np.arange(360) * 500,
        np.linspace(0, 1000 * np.pi, 200),
    ],
)
def test_numbers_that_leave_their_unit_open(values):
    refusal(io.read_angles, values, cause="angle_unit=")


def test_a_tilt_file_in_radians(tmp_path):
    np.savetxt(tmp_path / "a.tlt", np.radians(np.arange(-60, 61, 3)), "%.4f")
    refusal(io.read_angles, tmp_path / "a.tlt", cause="like radians.*angle_unit=")


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("radiograph,position", "{place},{angle}"),
        ("graphic;protocol", "{place};{angle}"),
        ("rotation_index,position", "{place},{angle}"),
        ("index,position,time", "{place},{angle},{time}"),
        ("time,rotationAngle", "{time},{angle}"),
        ("Zeit;Drehwinkel", "{time};{angle}"),
        ("tilt,rotation,time", "0,{angle},{time}"),
        ("index,comment,angle,time", "{place},,{angle},{time}"),
        (",angle,time", "{place},{angle},{time}"),
        ("angle (deg),dose (rad)", "{angle},{time}"),
        ("angle in deg of each image", "{angle}"),
    ],
)
def test_headers_are_matched_by_whole_words(header, form, tmp_path):
    np.testing.assert_allclose(io.read_angles(table(tmp_path, header, form)), np.radians(DEGREES))


def test_a_header_tells_that_a_comma_separates(tmp_path):
    path = table(tmp_path, "angle,exposure", "{angle},250", np.arange(0, 180, 2))
    np.testing.assert_allclose(io.read_angles(path), np.radians(np.arange(0, 180, 2)))


def test_lines_are_put_in_the_order_of_their_counter(tmp_path):
    order = np.random.default_rng(0).permutation(24)
    np.savetxt(tmp_path / "a.csv", np.c_[order, DEGREES], "%g", ";", header="frame;angle")
    np.testing.assert_allclose(io.read_angles(tmp_path / "a.csv")[order], np.radians(DEGREES))


@pytest.mark.parametrize(
    ("header", "form", "cause"),
    [
        ("index,angle", "{place},", "Line 2 .* no value under 'angle'"),
        ("angle;index", ";{place}", "Line 2 .* no value under 'angle'"),
        ("index\tangle\ttime", "{place}\t\t{time}", "Line 2 .* no value under 'angle'"),
        ("radiograph,position", "{place},", "Line 2 .* no value under 'position'"),
        ("radiograph,angle", "{place}", "Line 2 .* no value under 'angle'"),
        ("index angle", "{place}", "Line 2 .* no value under 'angle'"),
        ("index angle time", "{place}  {time}", "Line 2 .* no value under 'angle'"),
        ("index,angle", "{place},nan", "Line 2"),
        ("index,angle,time", "{place},n/a,{time}", "Line 2"),
        ("index,time", "{place},{time}", "Choose one"),
        ("", "{place} 0.0", "Choose one"),
        ("index,angle (mrad)", "{place},{angle}", "mrad"),
    ],
)
def test_a_counter_or_a_clock_is_not_taken_for_missing_angles(header, form, cause, tmp_path):
    refusal(io.read_angles, table(tmp_path, header, form), cause=cause)


@pytest.mark.parametrize("cell", ["", "x", "1e12", "#N/A", "7 8"])
@pytest.mark.parametrize("place", [0, 5, 23])
def test_a_bad_cell_is_named_by_its_line(cell, place, tmp_path):
    path = table(tmp_path, "index;angle", "{place};{angle}", [*DEGREES[:place], cell, *DEGREES[place + 1 :]])
    refusal(io.read_angles, path, cause=f"Line {place + 2} ")


@pytest.mark.parametrize(
    ("name", "header", "form"),
    [
        ("a_ctdata.txt", "Projections\tFrames\tExposure\n24\t1\t500\nProjection\tAngle(deg)\tTime(s)", "\t{0}\t{1}"),
        ("_ctdata.txt", "Projections Exposure(ms)\n24 500\nProj Pos Time", " {0} {1}"),
        ("copy.txt", "Projections\n24\nProjection\tAngle(deg)\tTime(s)", "\t{0}\t{1}"),
        ("a.ang", "Proj\tAngle(deg)", ":\t{0:07.3f}"),
        ("a.ang", "Angles", ":{0:.3f}"),
    ],
)
def test_nikon_lists(name, header, form, tmp_path):
    rows = [str(place + 1) + form.format(angle, 0.51 * place) for place, angle in enumerate(DEGREES)]
    (tmp_path / name).write_text("\r\n".join([header, *rows]))
    np.testing.assert_allclose(io.read_angles(tmp_path / name, 24), np.radians(DEGREES))


def test_the_times_of_a_nikon_list_are_no_angles(tmp_path):
    header = "Projections\tFrames\n24\t1\nProjection\tAngle(deg)\tTime(s)"
    refusal(io.read_angles, table(tmp_path, header, "{place}\t\t{time}", name="_ctdata.txt"), cause="Line 4 ")
