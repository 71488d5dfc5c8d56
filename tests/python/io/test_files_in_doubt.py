"""What a list or a header leaves open is settled by the images, or refused."""

import numpy as np
import pytest

import raysum as rs
from raysum import io
from support import refusal

tifffile, mrcfile = map(pytest.importorskip, ["tifffile", "mrcfile"])

#: x, y, z and the radius.
BALLS = [(0, 0, 0, 9), (7, 3, 5, 4), (-6, 7, -6, 3), (2, -8, 8, 3)]


def views(radians, rows=4, rise=0):
    angles, rise = np.reshape(radians, (-1, 1, 1)), np.reshape(rise, (-1, 1, 1))
    u, v = np.arange(40) - 19.5, (np.arange(rows) - (rows - 1) / 2)[:, None]
    squares = (r**2 - (u - x * np.cos(angles) - y * np.sin(angles)) ** 2 - (v - z - rise) ** 2 for x, y, z, r in BALLS)
    return sum(np.sqrt(np.maximum(each, 0)) / 20 for each in squares).astype("f4")


def angles_found(folder, images, listed):
    np.save(folder / "scan.npy", images + np.random.default_rng(0).normal(0, 0.005, images.shape))
    with io.open_scan(folder / "scan.npy", angles=listed) as file:
        return file.angles


@pytest.mark.parametrize(("turns", "jitter"), [(2.3, 0), (8, 0.03), (8.2, 0), (12.7, 0.001), (23.4, 0), (41.3, 0.01)])
@pytest.mark.parametrize("rows", [1, 4])
def test_the_images_show_that_odd_turns_are_radians(turns, jitter, rows, tmp_path):
    radians = np.arange(497) * 2 * np.pi * turns / 497 + np.random.default_rng(0).normal(0, jitter, 497)
    assert np.array_equal(angles_found(tmp_path, views(radians, rows, -5), radians), radians)


@pytest.mark.parametrize(
    "degrees",
    [np.linspace(-56.55, 56.55, 77), np.linspace(10, 83.7, 100), np.random.default_rng(0).uniform(-50, 50, 50)],
)
def test_the_images_show_that_an_odd_arc_is_in_degrees(degrees, tmp_path):
    refusal(io.read_angles, degrees, cause="angle_unit=")
    assert np.array_equal(angles_found(tmp_path, views(np.radians(degrees)), degrees), np.radians(degrees))


def test_images_in_another_order_than_the_list_do_not_tell_its_unit(tmp_path):
    degrees = np.arange(60) * 111.2461 % 180
    for count, image in enumerate(views(np.radians(degrees))):
        tifffile.imwrite(tmp_path / f"rod_{degrees[count]:.2f}_{count:04}.tif", image)
    with io.open_scan(tmp_path, angles=np.sort(degrees)) as file:
        assert np.allclose(file.angles, np.radians(degrees))


def test_images_of_noise_leave_the_unit_open(tmp_path):
    listed = np.linspace(10, 83.7, 100)
    refusal(angles_found, tmp_path, np.zeros((100, 4, 40)), listed, cause="angle_unit=")


@pytest.mark.parametrize(
    ("header", "end"), [("radiograph position\n", ""), ("radiograph\n", ""), ("# Frame\n", ""), ("", ",")]
)
def test_a_counter_without_angles_is_refused(header, end, tmp_path):
    (path := tmp_path / "a.txt").write_text(header + "".join(f"{count}{end}\n" for count in range(60)))
    refusal(io.read_angles, path, cause="Line [12] .* has a counter but no angle")
    assert np.allclose(io.read_angles(f"{path}[:,0]"), np.radians(range(60)))


def test_a_first_angle_with_a_letter_is_no_header(tmp_path):
    (path := tmp_path / "a.txt").write_text("angle\nO.0\n30.0\n60.0\n90.0\n")
    refusal(io.read_angles, path, cause="Line 2 ")


def test_a_named_counter_may_follow_the_angles(tmp_path):
    (path := tmp_path / "a.csv").write_text("position,radiograph\n" + "".join(f"{7.5 * k},{k}\n" for k in range(24)))
    assert np.allclose(io.read_angles(path), np.radians(7.5 * np.arange(24)))


@pytest.mark.parametrize("header", ["", "Projection angles\n", "position\n", "view (deg)\n"])
def test_whole_degrees_are_no_counter(header, tmp_path):
    (path := tmp_path / "a.txt").write_text(header + "".join(f"{count}\n" for count in range(120)))
    assert np.allclose(io.read_angles(path), np.radians(range(120)))


@pytest.mark.parametrize(
    "header", ["A\tB\tC\n0\t708\t1\nProj\tAng\tTime\n", "Projections\n60\n\n", "A B\n60 1\nData\n"]
)
def test_nikons_list_has_three_lines_of_header(header, tmp_path):
    rows = "".join(f"{view + 1}\t{3.0 * view}\t{0.8 * view:.1f}\n" for view in range(60))
    (tmp_path / "a_ctdata.txt").write_text(header + rows)
    assert np.allclose(io.read_angles(tmp_path / "a_ctdata.txt"), np.radians(np.arange(60) * 3))


def test_views_between_flats_are_in_the_order_of_their_list(tmp_path):
    degrees = np.arange(20) * 111.246 % 180
    counts = 1000 * np.exp(-views(np.radians(degrees)))
    for angle, image in zip(degrees, counts, strict=True):
        tifffile.imwrite(tmp_path / f"rod_{angle:.2f}.tif", image)
    for moment in ("before", "after"):
        tifffile.imwrite(tmp_path / f"flat_{moment}.tif", np.full((4, 40), 1000, "f4"))
    np.savetxt(tmp_path / "angles.txt", degrees)
    with io.open_scan(tmp_path) as file:
        assert np.allclose(file.angles, np.radians(degrees))
        assert np.array_equal(file.projections.read(), counts)


def test_a_tilt_axis_that_both_keys_agree_on(tmp_path):
    mrcfile.new(tmp_path / "a.mrc", views([-1, 0, 1], 40)).close()
    sections = "".join(f"[ZValue = {z}]\nTiltAngle = {30 * z - 30}\nRotationAngle = 84.1\n" for z in range(3))
    (tmp_path / "a.mrc.mdoc").write_text(f"[T = Tomography]\n[T = TiltAxisAngle = 84.1  Binning = 1]\n{sections}")
    with io.open_scan(tmp_path / "a.mrc") as file:
        assert file.alignment.transforms[0, :2] == pytest.approx([np.cos(np.radians(84.1)), np.sin(np.radians(84.1))])


@pytest.mark.parametrize(("size", "binning"), [(0, 1), (1, 1), (1, 2), (1, 4)])
def test_a_prealigned_stack_without_its_raw_one(size, binning, tmp_path):
    degrees, rng = np.arange(-60, 61, 6), np.random.default_rng(0)
    coarse, fine = np.tile([1.0, 0, 0, 1, 0, 0], (2, len(degrees), 1))
    coarse[:, 4:], fine[:, 5] = rng.uniform(-8, 8, (len(degrees), 2)), size * rng.uniform(-1.5, 1.5, len(degrees))
    mrcfile.new(tmp_path / "a.preali", views(np.radians(degrees), 40, -fine[:, 5])).close()
    np.savetxt(tmp_path / "a.tlt", degrees)
    np.savetxt(tmp_path / "a.prexg", coarse)
    np.savetxt(tmp_path / "a.xf", np.hstack([coarse[:, :4], coarse[:, 4:] + binning * fine[:, 4:]]))
    if binning > 1:
        refusal(io.open_scan, tmp_path / "a.preali", cause="may be binned")
        return
    with io.open_scan(tmp_path / "a.preali") as file:
        assert np.allclose(file.alignment.transforms, fine)


def scan_with_flats(folder, *names):
    np.save(folder / "oak_counts.npy", 1000 * np.exp(-views(np.arange(30) * np.pi / 30)))
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / name, np.full((4, 40), 1100, "f4"))
    return folder / "oak_counts.npy"


@pytest.mark.parametrize("output", ["oak.tif", "oak.npy", "oak.mrc"])
def test_an_earlier_volume_does_not_claim_the_flats(output, tmp_path):
    path, volumes = scan_with_flats(tmp_path, "oak_flat.npy"), []
    for _ in range(2):
        rs.reconstruct_file(path, tmp_path / output, angles="0:180", device="cpu", force=True)
        with io.open_volume(tmp_path / output) as file:
            volumes.append(file.images.read())
    assert np.array_equal(*volumes)


@pytest.mark.parametrize("name", ["flat/flat_1.npy", "flats/flats.npy", "oak_flat/oak_flat_1.npy", "flat.npy"])
def test_a_namesake_of_a_side_file_is_no_other_scan(name, tmp_path):
    path = scan_with_flats(tmp_path, name)
    np.savetxt(tmp_path / "angles.txt", np.arange(30) * 6)
    for plot in ("flat.png", "angles.png"):
        (tmp_path / plot).write_bytes(b"\x89PNG")
    with io.open_scan(path) as file:
        assert (file.flats.read() == 1100).all()
        assert np.allclose(file.angles, np.arange(30) * np.pi / 30)


def test_other_files_do_not_hide_or_spoil_the_flats(tmp_path):
    path = scan_with_flats(tmp_path, "flat_1.npy", "flat_2.npy", "1.npy", "flat_80kV.npy")
    (tmp_path / "80kV").mkdir()
    (tmp_path / "dark.png").write_bytes(b"\x89PNG")
    with io.open_scan(path) as file:
        assert (len(file.flats), file.darks) == (3, None)
    (tmp_path / "dark.raw").write_bytes(b"12345678")
    refusal(io.open_scan, path, cause="dark.raw.*darks=none")


def test_a_volume_gives_back_its_unit_as_it_was_written(tmp_path):
    io.write_volume(tmp_path / "a.tif", np.ones((2, 3, 4)), voxel_size=2, length_unit="\u00b5m")
    with io.open_volume(tmp_path / "a.tif") as file:
        assert file.length_unit == "\u00b5m"
