"""2D projectors."""

from . import _projectors
from . import matrix as _matrix

__all__ = [
    "clear",
    "create",
    "delete",
    "direct_BP",
    "direct_FP",
    "info",
    "is_cuda",
    "matrix",
    "projection_geometry",
    "splat",
    "volume_geometry",
    "weights_projection",
    "weights_single_ray",
]

_objects = _projectors.PROJECTORS[2]

create, delete, clear, info = _objects.create, _objects.delete, _objects.clear, _objects.info
projection_geometry, volume_geometry = _objects.projection_geometry, _objects.volume_geometry
is_cuda, direct_FP, direct_BP = _objects.is_cuda, _objects.direct_FP, _objects.direct_BP
weights_single_ray, weights_projection = _projectors.weights_single_ray, _projectors.weights_projection
splat = _projectors.splat


def matrix(i: int) -> int:
    """The id of a new matrix with the forward projection's weights: rays x pixels, both in C order. Needs SciPy."""
    return _matrix.create(_objects.find("i", i).projector().as_sparse())
