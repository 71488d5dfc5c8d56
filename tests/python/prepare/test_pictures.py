"""The preview and the sweep, as a PNG reader sees them."""

import errno
import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import raysum as rs
from raysum import prepare
from raysum.prepare._preview import merged
from support import half_turn, noise

ndimage = pytest.importorskip("scipy.ndimage")


def tiles(path):
    """The pictures on a sheet, row by row. Its background is the grey of its corner."""
    with Image.open(path) as image:
        sheet = np.array(image)
    boxes = ndimage.find_objects(ndimage.label(sheet != sheet[0, 0])[0])
    return [sheet[box] for box in boxes if sheet[box].shape[0] > 20]


def test_a_preview_shows_the_middle_to_scale(tmp_path):
    volume = np.zeros((20, 80, 40), np.float32)
    volume[8:, 30:60, 10:25], volume[0, 0, 0] = 1, np.nan
    mine, theirs = (prepare.Preview(volume.shape, (2, 1, 1)) for _ in range(2))
    mine.add(13, volume[13:])
    mine.add(0, volume[:5])
    theirs.add(5, volume[5:13])
    mine = merged([mine, pickle.loads(pickle.dumps(theirs))])
    mine.save(tmp_path / "x.png")
    cuts = [(volume[10], 4), (volume[:, 40], 8), (volume[:, :, 20], 8)]
    for tile, (cut, zoom) in zip(tiles(tmp_path / "x.png"), cuts, strict=True):
        np.testing.assert_array_equal(tile, 255 * cut.repeat(zoom, 0).repeat(4, 1))
    with pytest.raises(FileExistsError):
        mine.save(tmp_path / "x.png")
    prepare.Preview((1, 9, 9)).save(tmp_path / "x.png", force=True)
    assert len(tiles(tmp_path / "x.png")) == 1


def test_a_preview_of_a_large_volume_is_small(tmp_path):
    preview = prepare.Preview((1280, 1280, 2560))
    preview.add(640, np.broadcast_to(np.arange(2560) % 2 + 2 * (np.arange(2560) >= 1280), (1, 1280, 2560)))
    assert len(pickle.dumps(preview)) < 7e6
    preview.save(tmp_path / "x.png")
    np.testing.assert_array_equal(tiles(tmp_path / "x.png")[0], np.tile(np.repeat([0, 255], 320), (320, 1)))


@pytest.mark.parametrize(("detector", "center"), [((120,), (10, 5)), ((3, 120), (10, 5, 0)), ((900,), (-280, 90))])
def test_the_right_column_of_a_sweep_is_the_cleanest(tmp_path, detector, center):
    def scan_of(column):
        return rs.parallel_beam(half_turn(detector[-1] // 2), detector, axis_column=column)

    right = detector[-1] / 2 + 2
    projections = rs.phantoms.project(rs.phantoms.Ellipsoid([30] * len(center), center), scan_of(right))
    prepare.axis_sweep(projections, scan_of, right + np.array([-2, 0, 2, 4]), tmp_path / "x.png", device="cpu")
    shown = tiles(tmp_path / "x.png")
    assert len(shown) == 4
    assert np.argmin([np.abs(tile - np.median(tile))[tile < 200].mean() for tile in shown]) == 1
    assert (shown[1] > 200).sum() == pytest.approx(np.pi * 30**2 * (1 if right > 400 else 4), rel=0.1)


def test_a_label_stands_whole_above_a_narrow_picture(tmp_path):
    prepare.Preview((1, 300, 1)).save(tmp_path / "x.png")
    with Image.open(tmp_path / "x.png") as image:
        sheet = np.array(image)
    label = Image.new("L", (200, 50), int(sheet[0, 0]))
    ImageDraw.Draw(label).text((0, 0), "z = 0", 255, ImageFont.load_default(18))
    shown, expected = (each[each > sheet[0, 0]] for each in (sheet, np.array(label)))
    np.testing.assert_array_equal(shown, expected)
    assert np.nonzero(sheet > sheet[0, 0])[0].max() < np.nonzero(sheet == 0)[0].min()


def test_a_picture_that_fails_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "x.png").write_text("earlier")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space left"):
        prepare.Preview((4, 5, 6)).save(tmp_path / "x.png", force=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_bad_arguments(tmp_path):
    preview = prepare.Preview((4, 5, 6))
    with pytest.raises(ValueError, match="must fit into"):
        preview.add(3, noise((2, 5, 6)))
    with pytest.raises(ValueError, match=r"must end in \.png"):
        preview.save(tmp_path / "x.jpg")
    with pytest.raises(ValueError, match="columns is"):
        prepare.axis_sweep(noise((9, 9)), print, [np.nan], tmp_path / "x.png")
    with pytest.raises(TypeError, match="result of scan_of_column"):
        prepare.axis_sweep(noise((9, 9)), float, [4], tmp_path / "x.png")
