"""Values, sizes and angles mean what the programs that write TIFF, MRC and .mdoc files mean by them."""

import numpy as np
import pytest

from raysum import io
from support import refusal

h5py, mrcfile, tifffile = map(pytest.importorskip, ["h5py", "mrcfile", "tifffile"])

RAMP = np.arange(6 * 5 * 8).reshape(6, 5, 8)


def opened(path, **options):
    with io.open_volume(path, **options) as file:
        return file, file.images.read()


def imagej(path, values, **keys):
    tifffile.imwrite(path, values, imagej=True, resolution=(2, 4), metadata={"axes": "ZYX"} | keys)
    return path


@pytest.mark.parametrize(
    ("stored", "keys", "dtype", "expected"),
    [
        ((RAMP + 31768).astype("u2"), {"cf": 0, "c0": -32768.0, "c1": 1.0}, "i2", RAMP - 1000),
        ((RAMP - 1000).astype("i2"), {"cf": 0, "c0": -32768.0, "c1": 1.0}, "i2", RAMP - 1000),
        (RAMP.astype("u1"), {"cf": 0, "c0": -1024, "c1": 0.5}, "f4", RAMP / 2 - 1024),
        (RAMP.astype("u2"), {"cf": 1, "c0": 1, "c1": 2, "c2": 3}, "f4", 1 + 2 * RAMP + 3 * RAMP**2),
        (RAMP.astype("f4"), {"cf": 0, "c0": -32768.0, "c1": 1.0}, "f4", RAMP),
    ],
)
def test_calibrations_of_imagej(stored, keys, dtype, expected, tmp_path):
    _, values = opened(imagej(tmp_path / "a.tif", stored, **keys))
    np.testing.assert_array_equal(values, expected.astype(dtype), strict=True)


def test_a_calibration_that_is_no_polynomial_is_refused(tmp_path):
    refusal(opened, imagej(tmp_path / "a.tif", RAMP.astype("u2"), cf=4, c0=1, c1=2), cause="calibration function 4")


@pytest.mark.parametrize(
    ("keys", "size", "unit"),
    [
        ({"unit": "micron", "zunit": "nm", "spacing": 300}, (0.3, 0.25, 0.5), "um"),
        ({"unit": "\\u00B5m", "yunit": "mm", "spacing": 3}, (3, 250, 0.5), "um"),
        ({"unit": "um", "zunit": "mm"}, (1000, 0.25, 0.5), "um"),
        ({"unit": "pixel", "spacing": 3}, (3, 0.25, 0.5), None),
        ({"unit": "inch", "spacing": 3}, (3, 0.25, 0.5), "inch"),
    ],
)
def test_units_of_imagej(keys, size, unit, tmp_path):
    file, _ = opened(imagej(tmp_path / "a.tif", RAMP.astype("u2"), **keys))
    assert (file.voxel_size, file.length_unit) == (pytest.approx(size), unit)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), (">u2", 65535)])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"truncate": True}])
def test_white_is_zero(dtype, white, options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RAMP.astype(dtype), photometric="miniswhite", **options)
    file, values = opened(tmp_path / "a.tif")
    np.testing.assert_array_equal(values, white - RAMP)
    assert "inverted" in file.notes[0]


def test_an_inverted_display_of_imagej_keeps_its_values(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RAMP[0].astype("u1"), photometric="miniswhite", description="ImageJ=1.54\n")
    np.testing.assert_array_equal(opened(tmp_path / "a.tif")[1], RAMP[:1])


@pytest.mark.parametrize(
    ("shape", "options", "metadata", "cause"),
    [
        ((3, 2), {"ome": True}, {"axes": "ZCYX"}, "2 channels and 3 slices"),
        ((2, 3), {"ome": True}, {"axes": "TZYX"}, "3 slices and 2 frames"),
        ((2,), {"ome": True}, {"axes": "CYX"}, "2 channels"),
        ((6,), {"ome": True}, {"axes": "CYX", "Channel": {"Name": list("abcdef")}}, "6 channels"),
        ((2,), {"imagej": True}, {"axes": "CYX", "mode": "composite"}, "2 channels"),
        ((3, 2), {}, {}, "hyperstack"),
    ],
)
def test_channels_are_no_slices(shape, options, metadata, cause, tmp_path):
    values = np.ones((*shape, 5, 8), "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", metadata=metadata, **options)
    refusal(opened, tmp_path / "a.tif", cause=cause)


def test_plain_ome_stacks(tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 3, "PhysicalSizeZUnit": "mm"}
    for metadata in [{}, {"axes": "TYX"}, {"axes": "ZYX"} | sizes]:
        tifffile.imwrite(tmp_path / "a.ome.tif", RAMP.astype("u2"), metadata=metadata)
        file, values = opened(tmp_path / "a.ome.tif")
        np.testing.assert_array_equal(values, RAMP)
    assert (file.voxel_size, file.length_unit) == ((3000, 0.25, 0.5), "um")


def test_ome_planes_in_another_order_or_in_other_files(tmp_path):
    def write(path, pages, planes):
        listed = "".join(f'<TiffData IFD="{page}" FirstZ="{z}" PlaneCount="1"/>' for page, z in enumerate(planes))
        text = f'<OME xmlns="ome"><Image><Pixels SizeC="1" SizeZ="6" SizeT="1">{listed}</Pixels></Image></OME>'
        tifffile.imwrite(path, pages.astype("u2"), photometric="minisblack", description=text, metadata=None)
        return path

    order = [2, 0, 1, 5, 3, 4]
    np.testing.assert_array_equal(opened(write(tmp_path / "a.tif", RAMP[order], order))[1], RAMP)
    for part in range(2):
        path = write(tmp_path / f"part_{part}.tif", RAMP[3 * part :][:3], range(3 * part, 3 * part + 3))
    refusal(opened, path, cause="3 of the 6 images")
    np.testing.assert_array_equal(opened(tmp_path / "part_*.tif")[1], RAMP)


def mrc(path, values, **header):
    with mrcfile.new(path, values, overwrite=True) as file:
        for name, value in header.items():
            file.header[name] = value
    return path


@pytest.mark.parametrize(
    ("low", "version", "stated"),
    [(10, 0, (10, 249)), (10, 0, (0, -1)), (10, 0, (0, 0)), (10, 20140, (10, 249))]
    + [(-120, version, stated) for version in (0, 20141) for stated in [(-120, 119), (0, -1)]],
)
def test_bytes_of_mrc(low, version, stated, tmp_path):
    values = low + RAMP.reshape(1, 5, 48)
    path = mrc(tmp_path / "a.mrc", values.astype("i1"), nversion=version, dmin=stated[0], dmax=stated[1])
    np.testing.assert_array_equal(opened(path)[1], values)


def test_the_tilt_axis_in_a_label_and_rows_that_fei_stores_in_reverse(tmp_path):
    labels = [b"SerialEM", b"    Tilt axis angle = 85.3, binning = 1", b"NEWSTACK: Images copied, transformed"]
    for name, count, turned in [("a.st", 2, True), ("b.st", 3, False), ("c.ali", 2, False)]:
        path = mrc(tmp_path / name, RAMP.astype("f4"), label=labels + [b""] * 7, nlabl=count)
        with io.open_scan(path, angles="-60:60", quantity="line integrals") as file:
            assert file.scan().u[0, 2] == pytest.approx(-np.sin(np.radians(85.3)) * turned)
    for header in [{"mapr": -2}, {"exttyp": b"FEI1", "nversion": 20140}]:
        with io.open_scan(mrc(tmp_path / "d.mrc", RAMP.astype("f4"), **header), quantity="line integrals") as file:
            np.testing.assert_array_equal(file.projections.read(), RAMP[:, ::-1])


@pytest.mark.parametrize(
    ("title", "rotation", "expected"),
    [
        ("TiltAxisAngle = -174.10  Binning = 1", 84.1, 84.1),
        ("TiltAxisAngle = 5.3", -95.3, -95.3),
        ("TiltAxisAngle = 95", 175, 175),
        ("TiltAxisAngle = 84.1", 174.1, 84.1),
        ("TiltAxisAngle = -84.1", 174.1, 84.1),
        ("Binning = 1", 84.1, 84.1),
        ("TiltAxisAngle = -174.10", "", None),
        ("TiltAxisAngle = -174.10", 20, None),
    ],
)
def test_tilt_axes_of_thermo_fisher(title, rotation, expected, tmp_path):
    sections = (f"[ZValue = {z}]\nTiltAngle = {10 * z}\nRotationAngle = {rotation}\n" for z in range(6))
    (tmp_path / "a.mdoc").write_text(f"[T = Tomography: KRIOS]\n[T =   {title}]\n{''.join(sections)}")
    path = mrc(tmp_path / "a.mrc", RAMP.astype("f4"))
    if expected is None:
        refusal(io.open_scan, path, cause="TiltAxisAngle -174.1 .*alignment=")
    else:
        with io.open_scan(path) as file:
            x, _, z = file.scan().u[0]
            assert np.degrees(np.arctan2(-z, x)) == pytest.approx(expected)


SPELLINGS = {
    "um": (1e4, ["microns", "Micron", "\u03bcm", "\u00b5m", "micrometres", " UM "]),
    "mm": (1e7, ["millimeter", "Millimetres"]),
    "angstrom": (1, ["\u00c5", "\u212b", "\u00c5ngstr\u00f6m", "Angstroms", "A"]),
    "nm": (10, ["nanometers"]),
    "inch": (2.54e8, ["inches"]),
}


@pytest.mark.parametrize(("unit", "spelt"), [(unit, each) for unit, (_, all) in SPELLINGS.items() for each in all])
def test_readers_and_writers_know_the_same_units(unit, spelt, tmp_path):
    io.write_volume(tmp_path / "a.mrc", RAMP, voxel_size=0.65, length_unit=spelt, sync=False)
    with mrcfile.open(tmp_path / "a.mrc") as file:
        assert file.voxel_size.x == pytest.approx(0.65 * SPELLINGS[unit][0])
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update(data=RAMP, x_pixel_size=2)
        file["x_pixel_size"].attrs["units"] = spelt
    for path in ("a.mrc", "b.h5"):
        for options in [{}, {"length_unit": spelt}, {"length_unit": unit}, {"pixel_size": 3}]:
            with io.open_scan(tmp_path / path, quantity="line integrals", **options) as file:
                assert file.length_unit == unit


def test_units_that_differ_or_are_unknown(tmp_path):
    path = imagej(tmp_path / "a.tif", RAMP.astype("u2"), unit="um")
    refusal(io.open_scan, path, length_unit="mm", quantity="line integrals", cause="contradicts.*pixel_size=")
    with io.open_scan(path, pixel_size=2, length_unit="millimeter", quantity="line integrals") as file:
        assert (file.pixel_size, file.length_unit) == ((2, 2), "mm")
    refusal(io.write_volume, tmp_path / "a.mrc", RAMP, voxel_size=1, length_unit="mciron", cause="length_unit= as one")
