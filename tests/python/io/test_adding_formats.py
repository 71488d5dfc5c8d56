"""A format is one `Format` and one entry in a table. These two are made up, and nothing else knows of them."""

import json
import shutil

import numpy as np
import pytest

import raysum as rs
from raysum import io
from raysum.io import readers, writers
from raysum.io._angle_lists.angles import Angles
from raysum.io._images import MissingImages, constant_image, contiguous
from raysum.io.readers.cone_mounting import ConeMounting
from raysum.io.readers.description import FileDescription
from raysum.io.writers.store import Store
from support import refusal

SHAPE, DEGREES = (90, 12, 40), np.arange(0, 360, 4.0)
SCAN = rs.cone_beam(np.radians(DEGREES), SHAPE[1:], 0.4, source_distance=60, detector_distance=60, axis_column=21.5)


def read_acme(path, request):
    """A header in JSON, and the counts as raw uint16 beside it."""
    header = json.loads(path.read_text())
    try:
        images = contiguous(path.with_suffix(".bin"), header["shape"], np.dtype("<u2"), 0)
    except FileNotFoundError as error:
        images = MissingImages(header["shape"], error)
    cone = ConeMounting(header["source"], header["detector"], detector_offset=(header["offset"], 0))
    return FileDescription(
        "Acme scan",
        images,
        is_scan=True,
        quantity="counts",
        flats=lambda: constant_image(header["white"], images.shape[1:]),
        spacing=(None, header["pixel"], header["pixel"]),
        length_unit="mm",
        angles=lambda: Angles(np.array(header["angles"]), str(path), "degrees", unit_is_certain=True),
        cone=cone,
        axis_column=cone.axis_column(images.shape[2], header["pixel"]),
    )


class SliceFolder(Store):
    """One .npy file for each slice."""

    def __init__(self, target, volume):
        self.path, self.draft = target.path, target.path.with_suffix(f".{target.token}")

    def create(self):
        self.draft.mkdir()

    def join(self, rank):
        pass

    def write(self, first, slices):
        for index, image in enumerate(slices, first):
            np.save(self.draft / f"{index:04}.npy", image)

    def close(self, sync):
        pass

    def finish(self, statistics):
        self.draft.rename(self.path)

    def remove_drafts(self):
        shutil.rmtree(self.draft, ignore_errors=True)


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """The header of a scan of a cylinder that attenuates by 0.1 per mm."""
    reader = readers.description.Format(
        "Acme", (".acme",), read_acme, is_self_contained=True, find_in_folder=lambda folder: [*folder.glob("*.acme")]
    )
    writer = writers.store.Format((".slices",), SliceFolder)
    monkeypatch.setattr(readers.formats, "FORMATS", (*readers.formats.FORMATS, reader))
    monkeypatch.setattr(writers.formats, "FORMATS", (*writers.formats.FORMATS, writer))
    y, x = np.mgrid[-19.5:20, -19.5:20]
    cylinder = np.tile(np.float32(0.1) * (np.hypot(y - 2, x + 1) < 12), (20, 1, 1))
    integrals = rs.Projector(rs.Grid(cylinder.shape, 0.2), SCAN, device="cpu")(cylinder)
    np.round(50000 * np.exp(-integrals)).astype("<u2").tofile(tmp_path / "part.bin")
    header = {"shape": SHAPE, "source": 60, "detector": 60, "offset": -0.8, "pixel": 0.4, "white": 50000}
    (tmp_path / "part.acme").write_text(json.dumps(header | {"angles": DEGREES.tolist()}))
    return tmp_path / "part.acme"


def test_a_cone_beam_format_is_read(acme):
    with io.open_scan(acme.parent) as file:
        assert (file.format, file.length_unit, file.axis_column) == ("Acme scan", "mm", 21.5)
        for name in ("source", "center", "u", "v"):
            np.testing.assert_allclose(getattr(file.scan(), name), getattr(SCAN, name), atol=1e-9)
    acme.with_suffix(".bin").unlink()
    refusal(io.open_scan, acme, cause="part.bin")
    assert "source 60 and detector 60 mm" in io.describe(acme)
    assert "90 from 0 to 356 degrees" in io.describe(acme)


def test_the_way_from_one_new_format_to_the_other(acme):
    rs.reconstruct_file(acme, acme.with_suffix(".slices"), device="cpu")
    volume = np.array([np.load(file) for file in sorted(acme.with_suffix(".slices").iterdir())])
    nz, ny, nx = volume.shape
    assert volume[nz // 2, ny // 2 - 4 : ny // 2 + 4, nx // 2 - 4 : nx // 2 + 4] == pytest.approx(0.1, rel=0.03)


def test_messages_list_the_new_suffixes(acme):
    refusal(io.open_scan, acme.with_suffix(".bin"), cause=r"no known format.*Acme \(.acme\)")
    refusal(io.create, acme, SHAPE, cause=r"one of .tif, .*, .slices\.")
