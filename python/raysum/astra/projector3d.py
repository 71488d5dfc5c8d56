"""3D projectors."""

from . import _projectors

__all__ = [
    "clear",
    "create",
    "delete",
    "direct_BP",
    "direct_FP",
    "info",
    "is_cuda",
    "projection_geometry",
    "splat",
    "volume_geometry",
    "weights_projection",
    "weights_single_ray",
]

_objects = _projectors.PROJECTORS[3]

create, delete, clear, info = _objects.create, _objects.delete, _objects.clear, _objects.info
projection_geometry, volume_geometry = _objects.projection_geometry, _objects.volume_geometry
is_cuda, direct_FP, direct_BP = _objects.is_cuda, _objects.direct_FP, _objects.direct_BP
weights_single_ray, weights_projection = _projectors.weights_single_ray, _projectors.weights_projection
splat = _projectors.splat
