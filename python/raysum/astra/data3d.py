"""Volumes (slices, rows, cols) and projections (detector rows, views, detector cols)."""

from ._data import DATA
from .pythonutils import GPULink

__all__ = [
    "GPULink",
    "change_geometry",
    "clear",
    "create",
    "delete",
    "dimensions",
    "get",
    "get_geometry",
    "get_shared",
    "get_single",
    "info",
    "link",
    "shepp_logan",
    "store",
]

_objects = DATA[3]

create, link, shepp_logan = _objects.create, _objects.link, _objects.shepp_logan
get, get_shared, get_single, store = _objects.get, _objects.get_shared, _objects.get_single, _objects.store
get_geometry, change_geometry = _objects.get_geometry, _objects.change_geometry
delete, clear, info = _objects.delete, _objects.clear, _objects.info


def dimensions(i: int) -> tuple[int, ...]:
    """The shape of the object's array."""
    return _objects.find("i", i).geometry.shape
