"""A check of the installation."""

import numpy as np

from ._geometry import Description, read_projections, read_volume
from ._operator import Operator
from .astra import credits, get_gpu_info
from .creators import create_proj_geom, create_vol_geom

__all__ = ["test", "test_CUDA", "test_noCUDA"]

_SIZE = 16
_ANGLES = [0, np.pi / 2]


def _check(label: str, volume: Description, projections: Description, is_cuda: bool) -> None:
    """Along an axis, each ray crosses `_SIZE` voxels, and each voxel meets one ray of a view."""
    operator = Operator(read_volume(volume), read_projections(projections), is_cuda)
    x, y = np.ones(operator.volume.shape, np.float32), np.zeros(operator.projections.shape, np.float32)
    operator.forward(x, y)
    operator.back(x, y)
    if not (np.allclose(y, _SIZE, rtol=1e-3) and np.allclose(x, len(_ANGLES) * _SIZE, rtol=1e-3)):
        raise RuntimeError(f"The test of {label} failed on {operator.projector().describe()}")
    print(f"Testing basic {label} functionality... Ok")


def test_noCUDA() -> None:
    """Checks the CPU projectors, and raises if they fail."""
    credits()
    _check("CPU 2D", create_vol_geom(_SIZE), create_proj_geom("parallel", 1, _SIZE, _ANGLES), is_cuda=False)


def test_CUDA() -> None:
    """Checks the CPU and the CUDA projectors, and raises if they fail."""
    test_noCUDA()
    print(get_gpu_info())
    _check("CUDA 2D", create_vol_geom(_SIZE), create_proj_geom("parallel", 1, _SIZE, _ANGLES), is_cuda=True)
    panel = create_proj_geom("parallel3d", 1, 1, _SIZE, _SIZE, _ANGLES)
    _check("CUDA 3D", create_vol_geom(_SIZE, _SIZE, _SIZE), panel, is_cuda=True)


test = test_CUDA
