"""OME-Zarr as zarr and ome-zarr-models see it, and as other programs write it. test_folders.py has the drafts."""

import errno
import itertools
import os
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from raysum import io
from raysum.io.readers.formats import read_settings
from support import noise

_, zarr, models = (pytest.importorskip(name) for name in ("tensorstore", "zarr", "ome_zarr_models"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.ome.zarr"


def halved(volume):
    """The means of blocks of 2 x 2 x 2 voxels, which are smaller at the far faces."""
    blocks = np.pad(volume.astype(float), [(0, size % 2) for size in volume.shape], "edge")
    return blocks.reshape([n for size in blocks.shape for n in (size // 2, 2)]).mean(axis=(1, 3, 5))


def check_pyramid(path, volume, count, tolerance=1e-6):
    group = zarr.open_group(path, mode="r")
    (image,) = models.v04.Image.from_zarr(group).attributes.multiscales
    levels = [group[dataset.path][...] for dataset in image.datasets]
    assert len(levels) == count
    np.testing.assert_array_equal(levels[0], volume, strict=True)
    for fine, coarse in itertools.pairwise(levels):
        assert coarse.dtype == volume.dtype
        np.testing.assert_allclose(coarse, halved(fine), rtol=0, atol=tolerance)
    assert sorted(os.listdir(path)) == [".zattrs", ".zgroup", *map(str, range(count))]
    return image


@pytest.mark.parametrize(
    ("shape", "thickness", "count"),
    [
        ((67, 131, 259), 32, 2),
        ((67, 131, 259), 5, 2),
        ((531, 3, 7), 1, 3),
        ((531, 3, 7), 50, 3),
        ((1, 1030, 515), 1, 4),
        ((1, 1, 1), 1, 1),
    ],
)
def test_slabs_in_any_order_from_threads(path, shape, thickness, count):
    volume = noise(shape)
    with io.create(path, shape, sync=False) as writer, ThreadPoolExecutor(3) as pool:
        firsts = np.random.default_rng(0).permutation(range(0, shape[0], thickness))
        list(pool.map(lambda first: writer.write(first, volume[first : first + thickness]), firsts))
    check_pyramid(path, volume, count)
    with io.open_volume(path) as file:
        np.testing.assert_array_equal(file.images.read(), volume)
        np.testing.assert_array_equal(file.images.read([-1, 0], slice(1, 130)), volume[[-1, 0], 1:130])


@pytest.mark.parametrize(("dtype", "tolerance"), [("uint8", 0.5), ("uint16", 0.5), ("float16", 16)])
def test_means_of_large_values_do_not_overflow(path, dtype, tolerance):
    volume = np.random.default_rng(0).uniform(0.5, 1, (6, 9, 10)) * (255 if dtype == "uint8" else 65000)
    io.write_volume(path, volume.astype(dtype), dtype=dtype)
    check_pyramid(path, volume.astype(dtype), 2, tolerance)


def test_slices_may_be_written_again(path):
    volume = noise((70, 5, 6))
    with io.create(path, volume.shape) as writer:
        writer.write(3, -volume[3:5])
        writer.write(0, np.where(np.arange(70)[:, None, None] == 40, 7, volume))
        writer.write(40, volume[40:41])
    check_pyramid(path, volume, 2)


@pytest.mark.parametrize(("unit", "name"), [("µm", "micrometer"), ("A", "angstrom"), ("furlong", None), (None, None)])
def test_each_level_lies_where_the_volume_does(path, unit, name):
    size = np.array([3, 2, 0.65])
    z, y, x = np.indices((2, 8, 520)) * size[:, None, None, None]
    volume = (z + 10 * y + x / 100).astype(np.float32)
    io.write_volume(path, volume, voxel_size=size, length_unit=unit, settings={"a": [1]})
    image = check_pyramid(path, volume, 3, 1e-4)
    assert [(axis.name, axis.type, axis.unit) for axis in image.axes] == [(axis, "space", name) for axis in "zyx"]
    for dataset in image.datasets:  # The mean of a linear function is its value at the voxel's centre.
        level, (scale, shift) = zarr.open_array(path / dataset.path), dataset.coordinateTransformations
        centres = np.moveaxis(np.indices(level.shape), 0, -1) * scale.scale + shift.translation
        np.testing.assert_allclose(level[...], centres @ [1, 10, 0.01], atol=1e-4)
    with io.open_volume(path) as file:
        assert (file.format, file.voxel_size, file.length_unit) == ("OME-Zarr", (3, 2, 0.65), unit)
    assert (read_settings(path)["a"], "Setting:     a: [1]" in io.describe(path)) == ([1], True)


def test_a_coarser_level_opens_with_its_own_size_and_the_values(path):
    io.write_volume(path, volume := noise((4, 6, 8)), dtype="uint16", voxel_size=(3, 2, 1), length_unit="mm")
    with io.open_volume(path / "1") as file:
        assert (file.voxel_size, file.length_unit) == ((6, 4, 2), "mm")
        np.testing.assert_allclose(file.images.read(), halved(volume), atol=np.ptp(volume) / 65535)


@pytest.mark.parametrize(("limit", "slices"), [(None, 200), (24 << 18, 24)])
def test_unfinished_layers_take_bounded_memory(path, limit, slices):
    image = noise((1, 1024, 64))
    with io.create(path, (256, 1024, 64), sync=False, memory_limit=limit) as writer:
        tracemalloc.start()
        for index in np.argsort(np.arange(256) % 32, kind="stable"):  # No layer is whole before the end.
            writer.write(index, image)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < slices * image.nbytes


def test_a_write_that_failed_can_be_repeated(path, monkeypatch):
    volume = noise((40, 5, 6))
    with io.create(path, volume.shape) as writer:
        writer.write(0, -volume)
        writer.write(0, volume[:31])
        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", Mock(side_effect=OSError(errno.ENOSPC, "")))
            with pytest.raises(OSError, match="No space left"):
                writer.write(31, volume[31:])
        writer.write(31, volume[31:])
    check_pyramid(path, volume, 2)


def test_a_missing_chunk_is_not_read_as_zeros(path):
    io.write_volume(path, np.zeros((40, 5, 6)))
    (path / "0/1/0/0").unlink()
    with io.open_volume(path) as file:
        assert not file.images.read(slice(32)).any()
        with pytest.raises(ValueError, match="damaged or truncated Zarr"):
            file.images.read([39])


def foreign_image(path, version, data, scale):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer" if name == "z" else "micrometer"} for name in "zyx"]
    image = {
        "axes": axes,
        "datasets": [{"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}],
    }
    attributes = {"multiscales": [image | {"version": "0.4"}]}
    if version == 3:
        attributes = {"ome": {"version": "0.5", "multiscales": [image]}}
    group = zarr.create_group(path, zarr_format=version, attributes=attributes)
    group.create_array("s0", data=data, chunks=(1, 1, 2, 4, 4))


@pytest.mark.parametrize("version", [2, 3])
def test_images_of_other_programs(path, version):
    data = np.arange(210, dtype=np.int16).reshape(1, 1, 5, 6, 7)
    data[..., :2, :4, :4] = 0  # zarr leaves this chunk out.
    foreign_image(path, version, data, [1, 1, 3000, 2, 0.5])
    shutil.copytree(path / "s0", alone := path.with_name("alone"))
    for name, size in [(path, (3, 2, 0.5)), (path / "s0", (3, 2, 0.5)), (alone, None)]:
        with io.open_volume(name) as file:
            np.testing.assert_array_equal(file.images.read(), data[0, 0], strict=True)
            assert (file.voxel_size, file.length_unit, file.settings) == (size, size and "um", None)
    with pytest.raises(FileExistsError, match="no part of an earlier output"):
        io.create(path, (2, 3, 4), force=True)


def test_what_is_no_grey_volume_is_refused(path):
    foreign_image(path, 2, np.ones((1, 3, 1, 6, 7)), [1] * 5)
    with pytest.raises(ValueError, match="has 3 channels"):
        io.open_volume(path)
    shutil.rmtree(path / "s0")
    with pytest.raises(ValueError, match="damaged or truncated Zarr"):
        io.open_volume(path)
    (path / ".zattrs").unlink()
    with pytest.raises(ValueError, match="group without an OME image"):
        io.open_volume(path)
