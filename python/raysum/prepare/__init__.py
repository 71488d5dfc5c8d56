"""The steps between a detector's counts and a reconstruction. They work on NumPy arrays."""

from .. import _pickling
from ._axis import find_axis
from ._binning import binned
from ._correction import line_integrals
from ._hardening import fit_hardening
from ._preview import Preview
from ._rings import remove_rings
from ._sweep import axis_sweep

__all__ = ["Preview", "axis_sweep", "binned", "find_axis", "fit_hardening", "line_integrals", "remove_rings"]

_pickling.publish(globals())
