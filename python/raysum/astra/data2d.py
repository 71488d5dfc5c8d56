"""Images (rows, cols), with y falling along the rows, and sinograms (views, detectors)."""

from ._data import DATA
from ._geometry import Description

__all__ = [
    "change_geometry",
    "clear",
    "create",
    "delete",
    "get",
    "get_geometry",
    "get_shared",
    "get_single",
    "info",
    "link",
    "shepp_logan",
    "store",
]

_objects = DATA[2]

create, link, shepp_logan = _objects.create, _objects.link, _objects.shepp_logan
get, get_shared, get_single, store = _objects.get, _objects.get_shared, _objects.get_single, _objects.store
get_geometry = _objects.get_geometry
delete, clear, info = _objects.delete, _objects.clear, _objects.info


def change_geometry(i: int, geom: Description) -> None:
    """Gives the values another geometry of the same shape."""
    _objects.change_geometry(i, geom)
