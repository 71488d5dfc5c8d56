"""The steps between a detector's counts and a reconstruction. They work on NumPy arrays."""

from ._axis import can_find_axis, find_axis
from ._binning import binned
from ._correction import Correction, line_integrals
from ._preview import Preview
from ._rings import remove_rings
from ._sweep import axis_sweep

__all__ = [
    "Correction",
    "Preview",
    "axis_sweep",
    "binned",
    "can_find_axis",
    "find_axis",
    "line_integrals",
    "remove_rings",
]
