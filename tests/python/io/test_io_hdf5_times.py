"""HDF5 files tell when their flats were taken, as the number of projections before each."""

import numpy as np
import pytest

from raysum import io
from raysum.io._images import Flipped, Selected, joined

h5py = pytest.importorskip("h5py")

VIEWS, FLATS, THETA = np.full((12, 2, 8), 50, "u2"), np.full((4, 2, 8), 90, "u2"), np.arange(12) * 15.0
LOG = [b"/exchange/data_white", b"/exchange/data_dark", *12 * [b"/exchange/data"], *3 * [b"/exchange/data_white"]]


def save(path, datasets):
    with h5py.File(path, "w") as file:
        file.update({name: value for name, value in datasets.items() if value is not None})
    return path


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, None),
        ({"theta_white": np.zeros(4)}, None),
        ({"theta_white": [0, 180]}, None),
        ({"theta_white": [0, 0, 180, 180]}, [0, 0, 12, 12]),
        ({"theta_white": [0, 82.5, 90, 165]}, [0, 6, 6, 12]),
        ({"theta_white": [0, 90, 0, 0]}, [0, 6, 12, 12]),
        ({"theta": -THETA, "theta_white": [0, -50, -100, -180]}, [0, 4, 7, 12]),
        ({"time": 10.0 + np.arange(12), "time_white": [1, 2, 14.5, 30]}, [0, 0, 5, 12]),
        ({"/defaults/HDF5FrameLocation": LOG}, [0, 12, 12, 12]),
        ({"/process/acquisition/flat_fields/flat_field_mode": [b"Both"]}, [0, 0, 12, 12]),
        ({"data_white": None, "data_white_pre": FLATS[:1], "data_white_post": FLATS[1:]}, [0, 12, 12, 12]),
    ],
)
def test_data_exchange(more, expected, tmp_path):
    datasets = {"data": VIEWS, "data_white": FLATS, "theta": THETA} | more
    path = save(tmp_path / "a.h5", {name if "/" in name else f"exchange/{name}": datasets[name] for name in datasets})
    with io.open_scan(path) as file:
        assert len(file.flats) == 4
        np.testing.assert_equal(file.flats.views_before, expected)


def test_image_keys(tmp_path):
    keys = np.array([2, 1, 0, 0, 3, 0, 1, 1, 0, 0, 1])
    frames = np.choose(keys, [50, 90, 1, 0])[:, None, None] + np.zeros((2, 8), "u2")
    path = save(tmp_path / "a.nxs", {"entry/data": frames, "entry/image_key": keys})
    with io.open_scan(path) as file:
        flats = file.flats
        assert flats.views_before.tolist() == [0, 3, 3, 5]
        parts = [("a", Selected(flats, np.array([3, 1]))), ("b", Flipped(flats, True, False))]
        assert joined(parts).views_before.tolist() == [5, 3, 0, 3, 3, 5]
    np.save(tmp_path / "other.npy", VIEWS)
    with io.open_scan(tmp_path / "other.npy", flats=path) as file:
        assert file.flats.views_before is None
