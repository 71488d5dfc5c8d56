"""The shapes of geometries, and raw device pointers."""

from dataclasses import dataclass
from typing import Any

from ._geometry import Description, read_geometry

__all__ = ["GPULink", "geom_size"]


@dataclass
class GPULink:
    """Float32 CUDA memory of shape (z, y, x) at address ``ptr``, with rows ``pitch`` bytes apart. You free it."""

    ptr: int
    x: int
    y: int
    z: int
    pitch: int


def geom_size(geom: Description, dim: int | None = None) -> Any:
    """The shape of a geometry's arrays, or its entry ``dim``."""
    shape = read_geometry(geom).shape
    return shape if dim is None else shape[dim]
