"""To be removed once the pipeline imports `_alignment`."""

from .._alignment import Alignment

__all__ = ["Alignment"]
