"""``device=x.device`` names the device of an array of any library."""

import pickle

import numpy as np
import pytest

import raysum as rs
from support import half_turn

GRID, SCAN = rs.Grid((8, 8)), rs.parallel_beam(half_turn(8), 12)


def ones(library, where):
    module = pytest.importorskip(library)
    if library == "jax":
        return module.device_put(np.ones(GRID.shape, "f4"), module.devices(where)[0])
    return module.ones(GRID.shape, **({"device": where} if library == "torch" else {}))


@pytest.mark.parametrize(
    ("library", "where"),
    [
        *((library, "cpu") for library in ("numpy", "torch", "jax")),
        *(pytest.param(library, "cuda", marks=pytest.mark.gpu) for library in ("torch", "jax", "cupy")),
    ],
)
def test_the_device_of_an_array(library, where):
    x = ones(library, where)
    A = rs.Projector(GRID, SCAN, device=getattr(x, "device", "cpu"))  # NumPy 1 has none.
    assert float(A(x)[0, 5]) == pytest.approx(8, rel=1e-3)
    assert f"device='{'cpu' if where == 'cpu' else 'cuda:0'}'" in repr(pickle.loads(pickle.dumps(A)))


def test_a_file_is_reconstructed_on_the_device_of_a_tensor(tmp_path):
    device = ones("torch", "cpu").device
    np.save(tmp_path / "volume.npy", np.ones((2, 8, 8)))
    rs.parallel_beam(half_turn(8), (2, 12)).save(tmp_path / "scan.json")
    report = rs.project_file(tmp_path / "volume.npy", tmp_path / "y.npy", scan=tmp_path / "scan.json", device=device)
    assert report.device.startswith("cpu")


def test_a_device_that_raysum_lacks_is_named():
    with pytest.raises(ValueError, match="device is 'meta', but must be"):
        rs.Projector(GRID, SCAN, device=pytest.importorskip("torch").device("meta"))
