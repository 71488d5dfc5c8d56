"""Finding the column on which the rotation axis lands.

`search` chooses among the methods by the `coverage` of the angles: `harmonics` for more than half a turn, `seam` for
half a turn, `centres_of_mass` for less, and `mean_view` for an object without detail. `trial_slices` settles a doubt.
"""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from ... import _arguments
from ..._arrays import Array
from ..._errors import ArgumentError, ReconstructionWarning, option
from ..._geometry.beams import refuse_degrees
from .._checks import projection_array
from .coverage import coverage_of
from .rows import band_means, chosen_rows
from .search import search


def find_axis(projections: ArrayLike, angles: ArrayLike, *, check_angles: bool = True) -> float:
    """The zero-based column on which the rotation axis lands, for ``axis_column``.

    It serves parallel beams, and fan and cone beams over a full turn. Over less than half a turn the whole object must
    be in view. Of a large stack it reads only a few rows.

    Args:
        projections: Line integrals of shape (views, rows, cols) or (views, cols).
        angles: In radians, one per view, in any order and over any number of turns.
        check_angles: Refuses angles that are plainly in degrees.

    Raises:
        ValueError: If the projections are blank, or span less than half a turn and do not fix the column.

    Warns:
        ReconstructionWarning: If even trial slices leave the column in doubt.
    """
    array, coverage = projection_array(projections), coverage_of(angles)
    if _arguments.flag("check_angles", check_angles):
        refuse_degrees(angles)
    stack = array if array.ndim == 3 else array[:, None]
    if len(coverage.angles) != len(stack):
        raise ArgumentError("angles", f"has {len(coverage.angles)} entries, but projections has {len(stack)} views.")
    with np.errstate(all="ignore"):
        rows = chosen_rows(stack, near_middle=coverage.has_pairs)

    def less_noisy() -> Array:
        return band_means(lambda band: stack[:, band.start : band.stop], rows, stack.shape[1])

    found = search(stack[:, rows], angles, less_noisy if stack.shape[1] > len(rows) else None)
    if found.column is None or (found.doubt is not None and not coverage.has_opposite_views):
        remedy = f"Give it with {option('axis_column')}; raysum.prepare.axis_sweep helps to choose it."
        raise ValueError(f"{found.doubt} {remedy}")
    if found.doubt is not None:
        warnings.warn(f"{found.doubt} Check it with raysum.prepare.axis_sweep.", ReconstructionWarning, stacklevel=2)
    return found.column
