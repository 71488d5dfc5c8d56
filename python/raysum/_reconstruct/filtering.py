"""Goes once its importers take these names from `_linear_maps`."""

from .._linear_maps.maps import ReconstructionWarning
from .._linear_maps.options import FILTERS as _FILTERS

__all__ = ["_FILTERS", "ReconstructionWarning"]
