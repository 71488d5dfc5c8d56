"""The steps between a detector's counts and a reconstruction. They work on NumPy arrays."""

from ._binning import binned
from ._correction import Correction, line_integrals

__all__ = ["Correction", "binned", "line_integrals"]
