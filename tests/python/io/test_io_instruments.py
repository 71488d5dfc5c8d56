"""The geometry of tilt series and of Nikon scans, against images that are made without Raysum."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import raysum as rs
from raysum import io
from support import distance, refusal

mrcfile, tifffile = map(pytest.importorskip, ["mrcfile", "tifffile"])

SPOTS, WIDTH = np.array([(5.0, -3, 4), (-4, 4, -5), (0, -5, -1)]), 2.0
TILTS = np.array([0.0, 20, -20, -40, 40, 60, -60])


def projected(scan):
    """The Gaussian spots, by Raysum, along the one ray of each pixel that the images below have."""
    z, y, x = np.meshgrid(*3 * [np.arange(-12, 12.1, 0.5)], indexing="ij")
    volume = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / (2 * WIDTH**2)) for a, b, c in SPOTS)
    return rs.Projector(rs.Grid(volume.shape, 0.5), scan, device="cpu", supersampling=1)(volume)


def line_integral(squared_distance):
    return np.sqrt(2 * np.pi) * WIDTH * np.exp(-squared_distance / (2 * WIDTH**2))


def aligned_series():
    y, x = np.mgrid[:40, :44] - np.array([19.5, 21.5])[:, None, None]
    turns = np.radians(TILTS)[:, None, None]
    return sum(line_integral((x - a * np.cos(turns) - b * np.sin(turns)) ** 2 + (y - c) ** 2) for a, b, c in SPOTS)


def write_stack(path, images):
    mrcfile.write(path, np.array(images, np.float32), voxel_size=1)


def test_xf_files_turn_stretch_and_shift(tmp_path):
    random, raw, lines = np.random.default_rng(0), [], []
    for image in aligned_series():
        turn = Rotation.from_euler("z", random.normal(-84, 3), degrees=True).as_matrix()[:2, :2]
        matrix, shift, middle = turn + random.normal(0, 0.03, (2, 2)), random.normal(0, 2, 2), np.array([21.5, 19.5])
        lines.append([*matrix.ravel(), *shift])
        raw.append(ndimage.affine_transform(image.T, matrix, middle + shift - matrix @ middle).T)
    write_stack(tmp_path / "TS.st", raw)
    write_stack(tmp_path / "TS_ali.mrc", aligned_series())
    np.savetxt(tmp_path / "ts.XF", lines)
    np.savetxt(tmp_path / "TS.tlt", TILTS)
    np.savetxt(tmp_path / "TS.rawtlt", TILTS + 10)
    for name in ["TS.st", "TS_ali.mrc"]:
        with io.open_scan(tmp_path / name) as file:
            assert (file.quantity, file.has_own_geometry) == ("line integrals", name == "TS.st")
            assert distance(projected(file.scan()), file.projections.read()) < 0.015
    with io.open_scan(tmp_path / "TS.st", alignment="none") as file:
        assert file.scan() == rs.parallel_beam(np.radians(TILTS), (40, 44))
    np.savetxt(tmp_path / "ts.XF", lines[1:])
    refusal(io.open_scan, tmp_path / "TS.st", cause="6 lines for 7 images.*alignment=")


@pytest.mark.parametrize("title", ["[T =  Tilt axis angle = 75.3, binning = 4  spot = 8]", ""])
@pytest.mark.parametrize("opened", ["TS.mrc", "TS.mrc.mdoc"])
def test_mdoc_files_give_the_order_and_the_tilt_axis(title, opened, tmp_path):
    # Anticlockwise with y upwards is clockwise for SciPy, whose rows run downwards.
    write_stack(tmp_path / "TS.mrc", ndimage.rotate(aligned_series(), -75.3, (1, 2), reshape=False))
    sections = [f"[ZValue = {z}]\nTiltAngle = {tilt}\nrotationangle = 165.3\n" for z, tilt in enumerate(TILTS)]
    (tmp_path / "TS.mrc.mdoc").write_text("\n".join([title, *reversed(sections)]))
    with io.open_scan(tmp_path / opened) as file:
        assert distance(projected(file.scan()), file.projections.read()) < 0.015


def nikon_images(axis_point, axis_direction, detector_centre, rows, cols):
    """In the room: the source is at the origin and shines along y, z is up, and the first pixel is at high x and z.

    The stage turns clockwise as seen from above. Raysum's volume hangs upside down in the room.
    """
    z, x = np.meshgrid(1.5 * (19.5 - np.arange(40)[rows]), 1.25 * (23.5 - np.arange(48)[cols]), indexing="ij")
    rays = np.stack([x, 0 * x, z], axis=2) + detector_centre
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    lean = Rotation.align_vectors([axis_direction], [[0, 0, 1]])[0]
    for stage in 10 + 45 * np.arange(8):
        spots = (lean * Rotation.from_euler("z", 180 - stage, degrees=True)).apply(SPOTS * [-1, 1, -1]) + axis_point
        yield sum(line_integral(spot @ spot - (rays @ spot) ** 2) for spot in spots)


def nikon(folder, keys="", point=(0, 50, 0), direction=(0, 0, 1), centre=(0, 100, 0), rows=slice(40), cols=slice(48)):
    for place, image in enumerate(nikon_images(point, direction, centre, rows, cols), 1):
        tifffile.imwrite(folder / f"Part 1_{place:04}.tif", np.round(60000 * np.exp(-image / 4)).astype(np.uint16))
    text = (
        "[XTekCT];Name=part 1;InputSeparator=_;InputFolderName=;SrcToObject=50;SrcToDetector=100;DetectorPixelsX=48;"
        "DetectorPixelsY=40;DetectorPixelSizeX=1.25;detectorpixelsizey=1,5;WhiteLevel=60000;Projections=8;"
        f"InitialAngle=10;AngularStep=45;Units=mm;{keys};[Xrays];Name=other"
    )
    (folder / "part.XTEKCT").write_text(text.replace(";", "\r\n"), "utf-8-sig")
    return folder / "part.XTEKCT"


def nikon_error(file, axis_column=None):
    return distance(projected(file.scan(axis_column)), -4 * np.log(file.projections.read() / file.flats.read()))


@pytest.mark.parametrize(
    ("keys", "room"),
    [
        ("RegionPixelsX=2000;RegionPixelsY=40", {}),
        ("CentreOfRotationTop=5;CentreOfRotationBottom=-1", {"point": (-1, 50, 0), "direction": (-6, 0, 60)}),
        ("ObjectOffsetX=1.5;ObjectRoll=4", {"point": (-1.5, 50, 0), "direction": (np.tan(np.radians(4)), 0, 1)}),
        ("ObjectTilt=5", {"direction": (0, np.tan(np.radians(5)), 1)}),
        ("DetectorOffsetX=2;DetectorOffsetY=3", {"centre": (-2, 100, 3)}),
        (
            "RegionStartX=6;RegionPixelsX=40;RegionStartY=2;RegionPixelsY=38",
            {"rows": slice(2, 40), "cols": slice(6, 46)},
        ),
    ],
)
def test_nikon_geometry(keys, room, tmp_path):
    with io.open_scan(nikon(tmp_path, keys, **room)) as file:
        assert (file.quantity, file.length_unit) == ("counts", "mm")
        assert nikon_error(file) < 0.015


def test_a_nikon_axis_that_the_file_does_not_know(tmp_path):
    nikon(tmp_path, "CentreOfRotationTop=0", point=(-1.25, 50, 0))
    with io.open_scan(tmp_path) as file:
        assert file.axis_column is None
        assert nikon_error(file, 25.5) < 0.015 < nikon_error(file, 25)


def test_missing_and_spare_nikon_images(tmp_path):
    path = nikon(tmp_path)
    (tmp_path / "Part 1_0009.tif").write_bytes((tmp_path / "Part 1_0001.tif").read_bytes())
    with io.open_scan(path) as file:
        assert nikon_error(file) < 0.015
    (tmp_path / "Part 1_0004.tif").unlink()
    refusal(io.open_scan, path, cause="skip from Part 1_0003.tif")
    for image in tmp_path.glob("*.tif"):
        image.unlink()
    refusal(io.open_scan, path, cause="images of .* are missing")
    assert "source 50 and detector 50 mm" in io.describe(path)


def test_a_nikon_unit_is_kept_and_an_absurd_bench_is_named(tmp_path):
    path = nikon(tmp_path, "DetectorOffsetX=1e12")
    path.write_bytes(path.read_bytes().replace(b"Units=mm", b"Units=inch"))
    with io.open_scan(path) as file:
        assert file.length_unit == "inch"
        refusal(file.scan, cause="part.XTEKCT make no scan")
