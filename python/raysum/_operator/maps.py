"""Goes once its importer takes this name from `_linear_maps`."""

from .._linear_maps.maps import LinearMap

__all__ = ["LinearMap"]
