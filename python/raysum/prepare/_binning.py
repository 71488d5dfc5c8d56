"""Merging detector pixels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._arrays import Floats
from ._checks import projection_array


def binned(projections: ArrayLike, factor: int | Sequence[int]) -> Floats:
    """The means of ``factor`` pixels, which is the data for ``scan.binned(factor)``.

    Args:
        projections: (views, rows, cols), or (views, cols) in 2D.
        factor: (rows, cols), or one number for both. Bins start at pixel 0, and what is left at the end is dropped.
    """
    array = projection_array(projections)
    detector, factors = array.shape[1:], _arguments.sizes("factor", factor)
    if len(factors) == 1:
        factors *= len(detector)
    fits = len(factors) == len(detector) and all(1 <= n <= size for n, size in zip(factors, detector, strict=True))
    if not fits:
        raise _arguments.refusal("factor", factor, f"from 1 to the detector's size, {detector}")
    # Adding strided views is several times quicker than a mean over a short axis.
    for axis, each in enumerate(factors, 1):
        end = array.shape[axis] // each * each
        parts = [array[(slice(None),) * axis + (slice(first, end, each),)] for first in range(each)]
        array = np.add(parts[0], parts[1] if each > 1 else 0, dtype=np.float32)
        for part in parts[2:]:
            array += part
    array /= np.prod(factors, dtype=np.float32)
    return array
