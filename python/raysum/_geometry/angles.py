"""Arithmetic on angles."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Angles = TypeVar("_Angles", float, NDArray[np.float64])


def wrapped(angles: _Angles, period: float) -> _Angles:
    """The equivalent angles in [-period / 2, period / 2). A whole turn has the period 360 or 2 pi."""
    return (angles + period / 2) % period - period / 2
