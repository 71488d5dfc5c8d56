"""The parts of a scan are found in each format, and the options replace them."""

import json

import numpy as np
import pytest

import raysum as rs
from raysum import io
from support import cone, half_turn, refusal, shared

h5py, tifffile = map(pytest.importorskip, ["h5py", "tifffile"])

RANDOM = np.random.default_rng(0)
IMAGES, FLATS, DARKS = (RANDOM.integers(1, 999, (count, 5, 8), np.uint16) for count in (12, 3, 2))
DEGREES = np.arange(12) * 15.0


def assert_whole(path, **options):
    with io.open_scan(path, **options) as file:
        for found, expected in [(file.projections, IMAGES), (file.flats, FLATS), (file.darks, DARKS)]:
            np.testing.assert_array_equal(found.read(), expected)
        np.testing.assert_allclose(file.angles, np.radians(DEGREES))
        assert file.quantity == "counts"
    return file


def hdf5(path, datasets, attributes=()):
    with h5py.File(path, "w") as file:
        for name, value in datasets.items():
            file[name] = value
        for name, key, value in attributes:
            file[name].attrs[key] = value
    return path


def exchange(path, spell=str, axes="theta:y:x", theta=DEGREES):
    order = [["theta", "y", "x"].index(name) for name in axes.split(":")]
    stacks = {"data": IMAGES, "data_white": FLATS, "data_dark": DARKS}
    datasets = {spell(f"exchange/{name}"): stack.transpose(order) for name, stack in stacks.items()}
    return hdf5(path, datasets | {spell("exchange/theta"): theta}, [(name, spell("axes"), axes) for name in datasets])


@pytest.mark.parametrize("options", [{}, {"spell": str.upper}, {"axes": "y:theta:x"}, {"theta": np.radians(DEGREES)}])
def test_data_exchange(options, tmp_path):
    assert assert_whole(exchange(tmp_path / "a.h5", **options)).scan().shape == IMAGES.shape


def test_wrong_angles_in_the_file_give_way_to_the_option(tmp_path):
    path = exchange(tmp_path / "a.h5", theta=DEGREES[:9])
    refusal(io.open_scan, path, cause="9 angles for 12 images.*angles=")
    assert_whole(path, angles="0:180")
    refusal(io.open_volume, path, cause="is a scan")


KEYS = np.array([2, 1, 1, *[0] * 6, 3, *[0] * 6, 1, 2], float)


def nxtomo(folder, link="frames.h5", entries=("entry",), **more):
    frames, angles = np.zeros((len(KEYS), 5, 8), np.uint16), np.zeros(len(KEYS))
    frames[KEYS == 0], frames[KEYS == 1], frames[KEYS == 2], angles[KEYS == 0] = IMAGES, FLATS, DARKS, DEGREES
    hdf5(folder / "frames.h5", dict.fromkeys(entries, frames))
    datasets, attributes = {}, []
    for place, entry in enumerate(entries):
        detector = {"data": h5py.ExternalLink(link, entry), "image_key": KEYS, "x_pixel_size": 6.5} | more
        datasets |= {f"{entry}/instrument/detector/{name}": value for name, value in detector.items()}
        datasets |= {f"{entry}/definition": [b"NXtomo"], f"{entry}/sample/rotation_angle": angles + place}
        datasets |= {f"{entry}/unrelated": h5py.ExternalLink("gone.h5", "x"), f"{entry}/loop": h5py.SoftLink("/")}
        attributes.append((f"{entry}/instrument/detector/x_pixel_size", "units", np.array([b"microns"])))
    return hdf5(folder / "a.nxs", datasets, attributes)


@pytest.mark.parametrize("link", ["frames.h5", "/moved/away/frames.h5"])
def test_nxtomo_with_external_links(link, tmp_path):
    file = assert_whole(nxtomo(tmp_path, link, y_pixel_size=np.nan, x_rotation_axis_pixel_position=3.25))
    assert (file.pixel_size, file.length_unit, file.axis_column) == ((6.5, 6.5), "um", None)
    assert file.scan(file.axis_hint) == rs.parallel_beam(file.angles, (5, 8), 6.5, axis_column=3.25)


def test_broken_and_ambiguous_nxtomo(tmp_path):
    refusal(io.open_scan, nxtomo(tmp_path, "gone.h5"), cause="dangling link: gone.h5 is missing")
    refusal(io.open_scan, nxtomo(tmp_path, image_key=KEYS[1:]), cause="17 entries for 18 images")
    refusal(io.open_scan, nxtomo(tmp_path, image_key=KEYS * 0 + 1), cause="no projections")
    path = nxtomo(tmp_path, entries=("first", "second"))
    refusal(io.open_scan, path, cause="several stacks.*dataset=")
    assert_whole(path, dataset="first/instrument/detector/data")
    with io.open_scan(path, dataset="second/instrument/detector/data") as file:
        np.testing.assert_allclose(file.angles, np.radians(DEGREES + 1))


def tiffs(folder, projections="raw_{}.tif", flats="flat_{}.tif", darks="dark_{}.tif", angles="angles.txt"):
    for form, stack in [(projections, IMAGES), (flats, FLATS), (darks, DARKS)]:
        for place, image in enumerate(stack if "{" in form else [stack]):
            path = folder / form.format(place)
            path.parent.mkdir(exist_ok=True)
            tifffile.imwrite(path, image, photometric="minisblack")
    np.savetxt(folder / angles, DEGREES)
    return folder


@pytest.mark.parametrize(
    ("names", "opened"),
    [
        ((), ""),
        ((), "raw_*.tif"),
        (("white_oak_{}.tif", "white_oak_OB_{}.tif", "white_oak_DC_{}.tif", "THETA.CSV"), ""),
        (("tiffs/a{}.tiff", "FlatField.TIF", "Dark.tif"), ""),
        (("tiffs/a{}.tiff", "FlatField.TIF", "Dark.tif"), "tiffs"),
        (("Projections/{}.tif", "Flats/{}.tif", "Darks/{}.tif"), ""),
        (("Projections/{}.tif", "Flats/{}.tif", "Darks/{}.tif"), "Projections"),
        (("scan.tif", "scan_flats.tif", "darks.tif", "scan_angles.txt"), "scan.tif"),
        (("scan.tif", "scan_flats.tif", "darks.tif", "scan.txt"), "scan.tif"),
        (("scan.tif", "flat{}.tif", "darks.tif"), ""),
    ],
)
def test_layouts_of_tiffs(names, opened, tmp_path):
    (tmp_path / "scan").mkdir()
    assert_whole(tiffs(tmp_path / "scan", *names) / opened)


def test_doubts_about_a_folder(tmp_path):
    tifffile.imwrite(tiffs(tmp_path) / "volume.tif", IMAGES[0, :2])
    assert "volume.tif" in " ".join(assert_whole(tmp_path).notes)
    np.savetxt(tmp_path / "angles.txt", np.r_[0, 0, 0, DEGREES, 165, 165])
    remedy = refusal(io.open_scan, tmp_path, cause=r"17 angles for 12 images.*\[3:15\]")
    assert_whole(tmp_path, angles=remedy.split("'")[1])
    np.savetxt(tmp_path / "theta.txt", DEGREES)
    refusal(io.open_scan, tmp_path, cause="Both .*angles=")
    (tmp_path / "raw_4.tif").unlink()
    refusal(io.open_scan, tmp_path, angles="0:180", cause="skip from raw_3.tif to raw_5.tif")
    refusal(io.open_scan, tiffs(tmp_path, "other{}.tif"), cause="several series")


def test_files_of_another_scan_are_not_borrowed(tmp_path):
    tiffs(tmp_path, "oak.tif", "oak_flat.tif", "oak_dark.tif", "oak_angles.txt")
    tifffile.imwrite(tmp_path / "pine.tif", IMAGES)
    assert_whole(tmp_path / "oak.tif")
    with io.open_scan(tmp_path / "pine.tif") as file:
        assert (file.angles, file.darks) == (None, None)


def test_flats_and_darks_as_options(tmp_path):
    (tmp_path / "away").mkdir()
    away, source = tiffs(tmp_path / "away"), exchange(tmp_path / "away" / "a.h5")
    np.save(tmp_path / "a.npy", IMAGES)
    for flats, darks in [(FLATS, DARKS), (away, away), (source, source), (sorted(away.glob("f*")), away / "dark*")]:
        assert_whole(tmp_path / "a.npy", angles=np.radians(DEGREES), flats=flats, darks=darks)
    with io.open_scan(source, flats="1:3", darks="none") as file:
        expected = np.broadcast_to(IMAGES[:, :, 1:3].mean(axis=(0, 2))[:, None], (1, 5, 8))
        np.testing.assert_allclose(file.flats.read(), expected, rtol=1e-6)
        assert file.darks is None
    refusal(io.open_scan, source, flats=FLATS[:, 1:], cause="flats have 4 x 8 pixels.*flats=")
    refusal(io.open_scan, source, flats="0", cause="positive")
    refusal(io.open_scan, source, flats="6:30", cause="images have 0:8")


CHORDS = np.tile(np.sqrt(np.maximum(1 - np.linspace(-1.3, 1.3, 64) ** 2, 0)), (12, 1))


@pytest.mark.parametrize(
    ("sinogram", "air"),
    [
        (CHORDS, None),
        (CHORDS + RANDOM.normal(0, 0.05, CHORDS.shape), None),
        (CHORDS[:, 20:44], None),
        ((1000 * CHORDS).astype(np.uint16), None),
        (np.exp(-CHORDS), 1),
        (np.exp(-CHORDS[:, :40]), 1),
        (4000 * np.exp(-CHORDS), 4000),
        ((4000 * np.exp(-CHORDS)).astype(np.uint16), 4000),
    ],
)
def test_a_sinogram_without_flats(sinogram, air, tmp_path):
    np.save(tmp_path / "a.npy", sinogram)
    with io.open_scan(tmp_path / "a.npy") as file:
        np.testing.assert_array_equal(file.projections.read([7, 2]), sinogram[[7, 2], None])
        assert file.quantity == ("counts" if air else "line integrals")
        assert (file.flats and file.flats.read().mean()) == air
        assert "quantity=" in file.notes[0]
        refusal(file.scan, cause="no angles.*angles=")


def test_geometry_from_options(tmp_path):
    path, angles = exchange(tmp_path / "a.h5"), np.radians(DEGREES)
    distances = {"source_distance": 60, "detector_distance": 40}
    with io.open_scan(path, pixel_size=(2, 3), length_unit="mm", reverse_angles=True, **distances) as file:
        assert file.scan(2.5) == cone(-angles, (5, 8), (2, 3), axis_column=2.5)
        assert (file.length_unit, file.axis_column, file.has_own_geometry) == ("mm", None, False)
    saved = cone(angles, (5, 8), 2, axis_column=4.25)
    saved.save(tmp_path / "scan.json")
    with io.open_scan(path, scan=tmp_path / "scan.json") as file:
        assert (file.scan(), file.axis_column, file.has_own_geometry) == (saved, 4.25, True)
        np.testing.assert_allclose(file.scan(3).center, cone(angles, (5, 8), 2, axis_column=3).center, atol=1e-9)
    refusal(io.open_scan, path, scan=saved[:3], cause=r"shape \(3, 5, 8\)")
    refusal(io.open_scan, path, scan=saved, angles="0:180", cause="angles= must be left out")
    refusal(io.open_scan, path, source_distance=60, cause="detector_distance=")
    np.save(tmp_path / "sinogram.npy", IMAGES[:, 0])
    with io.open_scan(tmp_path / "sinogram.npy", scan=rs.parallel_beam(half_turn(12), 8, 2)) as file:
        assert file.scan() == rs.parallel_beam(half_turn(12), (1, 8), 2)


@pytest.mark.parametrize("suffix", [".tif", ".h5", ".mrc", ".npy"])
def test_our_own_files_come_back(suffix, tmp_path):
    if suffix == ".mrc":
        pytest.importorskip("mrcfile")
    scan = cone(half_turn(12), (5, 8), axis_column=3)
    stored = {"quantity": "line integrals", "scan": json.loads(scan.to_json())}
    for name, voxel_size, settings in [("volume", (1, 2, 3), {}), ("scan", None, stored)]:
        path = tmp_path / (name + suffix)
        with io.create(path, IMAGES.shape, voxel_size=voxel_size, length_unit="mm", settings=settings) as writer:
            writer.write(0, IMAGES.astype(np.float32))
    with io.open_volume(tmp_path / f"volume{suffix}") as file:
        np.testing.assert_array_equal(file.images.read(), IMAGES)
        assert (file.voxel_size, file.length_unit) == ((1, 2, 3), "mm")
    with io.open_scan(tmp_path / f"scan{suffix}") as file:
        assert (file.scan(), file.quantity, file.length_unit) == (scan, "line integrals", "mm")


@pytest.mark.parametrize(
    ("name", "angles", "shape", "flats", "arc"),
    [
        ("aps_tooth/tooth.h5", None, (181, 2, 640), 10, 179),
        ("dls_k11_diad/k11-18014.nxs", None, (3001, 22, 26), 100, 180),
        ("dls_pin_tiffs", "{}/angles.txt[10:101]", (91, 135, 160), 1, 180),
        ("neutron_360/sinogram_360_neutron_image.tif", "0:360:inclusive", (459, 1, 503), 1, 360),
    ],
)
def test_real_scans(name, angles, shape, flats, arc):
    path = shared("data", name)
    with io.open_scan(path, angles=angles and angles.format(path)) as file:
        assert file.projections.read().shape == file.scan().shape == shape
        assert (file.quantity, len(file.flats)) == ("counts", flats)
        assert np.degrees(np.ptp(file.angles)) == pytest.approx(arc, abs=0.01)


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("dls_pin_tiffs", "angles.txt[10:101]"),
        ("formats/mrc/EMD-3001.map", "73 of 25 x 43"),
        ("formats/nikon/radiogram.xtekct", "region reaches beyond"),
        ("formats/nikon/settings.xtekct", "source 76.7193 and detector 1050.74 mm"),
        ("formats/tilt/HAADF.rawtlt", "77 from -76 to 76"),
        ("formats/tilt/TS_001.xf", "84.1"),
        ("formats/tilt/tilt_series.mdoc", "85.3 degrees"),
    ],
)
def test_real_files_are_described(name, fact):
    if name.endswith(".map"):
        pytest.importorskip("mrcfile")
    assert fact in io.describe(shared("data", name))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("formats/nxtomo/112482.nxs", "dangling link: pco1-112482.hdf"),
        ("formats/nxtomo/24888.nxs", "dangling link: .*pco1-24888.hdf"),
        ("dls_k11_diad/k11-18014/k11-18014-pcompPanda.h5", "no images"),
        ("htc2022/htc2022_ta_sparse_example.mat", "MATLAB"),
    ],
)
def test_real_files_are_refused_with_their_cause(name, cause):
    refusal(io.describe, shared("data", name), cause=cause)
