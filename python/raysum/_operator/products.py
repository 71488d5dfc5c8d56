"""Goes once `_released_pickles` takes this name from `projector`."""

from .projector import Transpose

__all__ = ["Transpose"]
