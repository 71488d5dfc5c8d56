"""Angles and other text files, as people save them."""

import numpy as np
import pytest

from raysum import io
from support import refusal

DEGREES = np.arange(24) * 7.5 - 30


def lines(form, header="", end="\n"):
    return header + end.join(form.format(angle, place) for place, angle in enumerate(DEGREES)) + end


def commas(text):
    return text.replace(".", ",")


FORMS = {
    "plain": lines("{}"),
    "windows": "\ufeff" + lines("{}", end="\r\n"),
    "old mac": lines(" {:8.2f}", end="\r"),
    "utf-16": lines("{}", "Winkel\n").encode("utf-16"),
    "latin-1 header": lines("{}", "Angle in \u00b0\n").encode("latin-1"),
    "titles and comments": lines("{} # fine", "Scan 12 of 2024\n\n# 24 angles\n% more\nangle\n", "\n\n"),
    "decimal commas": commas(lines("{}")),
    "one line": lines("{}", end=","),
    "one line with spaces": lines("{}", end=", "),
    "one line with decimal commas": commas(lines("{}", end=" ")),
    "printed array": str(DEGREES),
    "list": str(DEGREES.tolist()),
    "counter": lines("{1},{0}"),
    "nikon": lines("{1}: {0}", "Proj: Angle\n"),
    "named column": lines("{1},{1}.25,{0}", "Index,Time (s),THETA\n"),
    "row of units": lines("{1},{1}.25,{0}", "index,time,angle\n,s,\n"),
    "semicolons": commas(lines("{1};{0};;", "Nr;Winkel [Grad];;\n")),
    "quoted": lines('{1},"{0}"').replace(".", ","),
    "file names": lines("raw_{1:04}.tif\t{0}"),
    "file names and commas": lines("raw_{1:04}.tif,{0:g}"),
    "units": lines("{}\u00b0").replace("-", "\u2212"),
    "units as words": lines("{} deg", "deg\n"),
    "units from Windows": lines("0.25, {}\u00b0").encode("cp1252"),
    "wide digits": lines("{}").translate({digit: digit + 0xFEE0 for digit in range(48, 58)}),
    "a date above file names": lines("{1},{0},raw_{1:04}.tif", "2024-03-01\n"),
    "a header that starts with a digit": lines("{}", "2theta\n"),
    "words around one line": lines("{}", "angles = ", " ") + "(nominal)",
    "exponents": lines("{:.6E}"),
    "radians": "\n".join(map(str, np.radians(DEGREES))),
}


def written(folder, text, name="angles.txt"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_an_angle_file(form, tmp_path):
    np.testing.assert_allclose(io.read_angles(written(tmp_path, FORMS[form]), 24), np.radians(DEGREES), atol=1e-12)


@pytest.mark.parametrize(
    ("form", "expected"), [("{0},0", np.arange(90)), ("{0},5", np.arange(90) + 0.5), ("{0},{1}", 2 * np.arange(90))]
)
def test_one_comma_is_decimal_unless_it_follows_a_counter(form, expected, tmp_path):
    path = written(tmp_path, "\n".join(form.format(place, 2 * place) for place in range(90)))
    np.testing.assert_allclose(io.read_angles(path), np.radians(expected))


@pytest.mark.parametrize(
    "degrees",
    [
        np.linspace(0, 180, 181, endpoint=False),
        np.linspace(360, 0, 459),
        np.linspace(-60, 60, 41),
        np.linspace(0, 400, 201),
        np.linspace(0, 720, 333, endpoint=False),
        np.linspace(-1800, 1800, 1000),
        np.linspace(0, 360 * 30, 5400, endpoint=False),
        np.arange(300) * 180 * (3 - 5**0.5),
        np.arange(300) * 90 * (5**0.5 - 1) % 180,
    ],
)
@pytest.mark.parametrize("convert", [np.radians, np.asarray])
def test_the_unit_is_found_for_any_order_and_number_of_turns(degrees, convert, tmp_path):
    degrees = np.random.default_rng(0).permutation(degrees)
    np.savetxt(tmp_path / "a.txt", convert(degrees), "%.6f")
    np.testing.assert_allclose(io.read_angles(tmp_path / "a.txt"), np.radians(degrees), atol=1e-6)


def test_a_doubtful_unit_is_asked_for(tmp_path):
    values = np.random.default_rng(0).uniform(0, 15, 50)
    np.savetxt(tmp_path / "a.txt", values)
    refusal(io.read_angles, tmp_path / "a.txt", cause="angle_unit=")
    np.testing.assert_allclose(io.read_angles(tmp_path / "a.txt", angle_unit="radians"), values)
    np.savetxt(tmp_path / "a.tlt", values / 5)
    np.testing.assert_allclose(io.read_angles(tmp_path / "a.tlt"), np.radians(values / 5))
    np.savetxt(tmp_path / "a.txt", np.radians(DEGREES), header="degrees")
    refusal(io.read_angles, tmp_path / "a.txt", cause="like radians, but are marked degrees.*angle_unit=")


def test_ranges_and_selections(tmp_path):
    path = written(tmp_path, lines("{1}.5 {0} {1}.25"))
    np.save(tmp_path / "a.npy", DEGREES)
    for angles, count, degrees in [
        ("0:180", 4, [0, 45, 90, 135]),
        ("90:-90:inclusive", 3, [90, 0, -90]),
        ("0:1:2", None, [0, 0.5]),
        ("-20,0,20", 3, [-20, 0, 20]),
        (f"{path}[2:-1:2,1]", None, DEGREES[2:-1:2]),
        (f"{tmp_path}/a.npy[4:]", 20, DEGREES[4:]),
    ]:
        np.testing.assert_allclose(io.read_angles(angles, count), np.radians(degrees))
    refusal(io.read_angles, path, cause=r"3 columns.*\[:,1\]")
    refusal(io.read_angles, "0:180:2", 90, cause="2 angles for 90 images.*third part")
    refusal(io.read_angles, "0:180", cause="number of views")
    refusal(io.read_angles, "0:180:1e12", cause="number of views")
    for angles in ["nowhere.txt", f"{path}[-:]", "0:9:3[:,1]", "0:9:3" + "[:]" * 2000]:
        refusal(io.read_angles, angles, cause="names no file")
    refusal(io.read_angles, f"{tmp_path}/a.npy[:,1]", cause="a.npy is one list")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n10\n2O\n30\n", "Line 3 .* '2O'"),
        ("0\n10\nnan\n30\n", "Line 3"),
        ("0\n10\n20 5\n30\n", "from 1 to 2 values"),
        ("angle\nnan\n10\n20\n", "Line 2"),
        ("0,1*,5\n1,2,6\n2,4,8\n", "Line 1"),
        ("n,angle,time\n0,about 1,5\n1,2,6\n2,4,8\n", "Line 2"),
        ("0 10 2O 30", "Line 1 .* '2O'"),
        ("0 10 to 30", "Line 1 .* 'to'"),
        ("0 10 20 3O", "Line 1 .* '3O'"),
        ("-3O.5\n\n10\n20\n", "Line 1"),
        ("a.tif 1O.5\nb.tif 20\nc.tif 30\n", "Line 1"),
        ("0.5_\u00b0\n10\u00b0\n20\u00b0\n", "Line 1"),
        ("1O deg\n20 deg\n30 deg\n", "Line 1"),
        ("0\n10\u00b2\n20\n", "Line 2"),
        ("0\n12\u00b030'\n25\n", "Line 2"),
        pytest.param("9" * 10**6 + "xx\n0\nx\n0\n", "Line 3", id="a long line"),
        ("angles\n", "no list of numbers"),
        ("", "no list of numbers"),
    ],
)
def test_broken_angle_files(text, cause, tmp_path):
    refusal(io.read_angles, written(tmp_path, text), cause=cause)


MDOC = "PixelSpacing = {}\n[T = Tilt axis angle = {}]\n[ZValue = 0]\nTiltAngle = 0\n[ZValue = {}]\nTiltAngle = 3\n"


@pytest.mark.parametrize(
    ("title", "angle"), [("8.53e1, binning = 4", 85.3), (".5", 0.5), ("85,3, spot = 8", 85.3), ("-85,binning = 4", -85)]
)
def test_the_tilt_axis_angle_is_read_whole(title, angle, tmp_path):
    assert f" {angle} degrees from the y axis" in io.describe(written(tmp_path, MDOC.format(1, title, 1), "a.mdoc"))


def test_broken_mdoc_files(tmp_path):
    refusal(io.describe, written(tmp_path, MDOC.format(1, "8O.3", 1), "a.mdoc"), cause="a.mdoc is '8o.3'")
    refusal(io.read_angles, written(tmp_path, MDOC.format(1, 85, "l"), "a.mdoc"), cause="a.mdoc has .*'ZValue = l'")
    assert "Pixel size" not in io.describe(written(tmp_path, MDOC.format(-1, 85, 1), "a.mdoc"))
