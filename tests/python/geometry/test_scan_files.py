"""Scans as JSON."""

import errno
import json
import os
import tracemalloc

import pytest

import raysum as rs
from support import FIXTURES, noise

VERSION_1 = FIXTURES / "scan_version_1.json"
ANGLES = noise(5)
CONE = {"source_distance": 1 / 3, "detector_distance": 0.7}
SCANS = [
    rs.parallel_beam(ANGLES, (3, 4), 1e-300, tilt=0.1),
    rs.parallel_beam(0, 1),
    rs.cone_beam(ANGLES, (3, 4), 0.01, rise_per_turn=0.1, **CONE),
    rs.cone_beam(ANGLES, 4, 0.01, axis_column=ANGLES, curved=True, **CONE),
]


@pytest.mark.parametrize("scan", SCANS)
def test_round_trips_are_exact(scan, tmp_path):
    scan.save(tmp_path / "scan.json")
    for copy in (rs.Scan.from_json(scan.to_json()), rs.Scan.load(str(tmp_path / "scan.json"))):
        assert copy == scan
        assert copy.__getstate__() == scan.__getstate__()  # Bytes, so the sign of a zero too.
    assert os.listdir(tmp_path) == ["scan.json"]


def test_version_1_stays_readable():
    expected = rs.cone_vectors(
        (3, 4),
        source=[(0, -20, 0), (20, 0, 0.1)],
        center=[(0, 10, 0), (-10, -0.0, 0.1 + 0.2)],
        u=[(1.5, 0, 0), (0, 1.5, 0)],
        v=(0, 0, 2),
        radius=[30, 31],
    )
    assert rs.Scan.load(VERSION_1) == expected
    assert expected.to_json() == VERSION_1.read_text()


def changed(**fields):
    """The fixture with other fields; None removes one."""
    fields = json.loads(VERSION_1.read_text()) | fields
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()


BAD_FILES = [
    (b"", "not valid JSON"),
    (changed()[:-9], "not valid JSON.*cut short"),
    (b"\x89HDF\r\n\x1a\n", "not valid JSON"),
    (b"[" * 100_000, "not valid JSON"),
    (b"[1, 2]", "names no format"),
    (changed(format=None), "names no format.*'raysum.scan'"),
    (changed(format="other"), "has the format 'other'"),
    (changed(version=2, beam="new"), "version 2.*Upgrade"),
    (changed(version=None), "positive integer"),
    (changed(version=True), "positive integer"),
    (changed(beam="pencil"), "beam is 'pencil'"),
    (changed(source=None), "source is missing"),
    (changed(v=None), "v is missing"),
    (changed(radius=None, raduis=30), "field is 'raduis'"),
    (changed(radius=[30, True]), "true or false in 'radius'"),
    (changed().replace(b'"u"', b'"v"'), "field 'v' twice"),
    (changed(detector=[3.5, 4]), "detector is"),
    (changed(u=[[1, 0, 0], [1, 0]]), "u is"),
    (changed(u=[[1, 0, 0], [0, 0, 1]]), "of view 1 are parallel"),
    (changed(radius=[30, float("nan")]), r"radius holds nan at index 1"),
]


@pytest.mark.parametrize(("content", "words"), BAD_FILES, ids=[words for _, words in BAD_FILES])
def test_bad_files_are_named_with_their_fault(content, words, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=rf"bad\.json.*{words}"):
        rs.Scan.load(tmp_path / "bad.json")
    with pytest.raises(ValueError, match=rf"text.*{words}"):
        rs.Scan.from_json(content)


def test_a_huge_file_that_is_named_by_mistake_is_not_read(tmp_path):
    with (tmp_path / "projections.h5").open("wb") as file:
        file.write(b"\x89HDF\r\n")
        file.truncate(2**27)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"projections\.h5.*not valid JSON"):
            rs.Scan.load(tmp_path / "projections.h5")
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_bad_paths(tmp_path):
    for call in (rs.Scan.load, SCANS[0].save):
        with pytest.raises(FileNotFoundError, match=r"absent/scan\.json"):
            call(tmp_path / "absent" / "scan.json")
        with pytest.raises(TypeError, match="path is None"):
            call(None)
    with pytest.raises(ValueError, match="not a regular file"):
        SCANS[0].save(tmp_path)
    with pytest.raises(TypeError, match=r"Scan\.load"):
        rs.Scan.from_json(VERSION_1)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    SCANS[0].save(tmp_path / "scan.json")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*scan\.json"):
        SCANS[1].save(tmp_path / "scan.json")
    assert rs.Scan.load(tmp_path / "scan.json") == SCANS[0]
    assert os.listdir(tmp_path) == ["scan.json"]


def test_saving_again_keeps_links_and_permissions(tmp_path):
    file, link = tmp_path / "scan.json", tmp_path / "link.json"
    SCANS[0].save(file)
    file.chmod(0o640)
    link.symlink_to(file)
    SCANS[1].save(link)
    assert (rs.Scan.load(file), link.is_symlink(), file.stat().st_mode & 0o777) == (SCANS[1], True, 0o640)


@pytest.mark.parametrize("data", [b"\x89HDF\r\n", b'{"format": "raysum.volume", "version": 1}', b"0\n1\n"])
def test_saving_replaces_other_data_only_with_force(data, tmp_path):
    file = tmp_path / "scan"
    file.write_bytes(data)
    with pytest.raises(FileExistsError, match="force=True"):
        SCANS[0].save(file)
    assert file.read_bytes() == data
    SCANS[0].save(file, force=True)
    assert rs.Scan.load(file) == SCANS[0]
