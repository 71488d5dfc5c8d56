"""Goes once its importers take this name from `_errors`."""

from .._errors import ReconstructionWarning

__all__ = ["ReconstructionWarning"]
