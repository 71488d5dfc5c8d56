"""Gives each image its angle."""

import numpy as np
from numpy.typing import NDArray

from . import _angles
from ._contents import Contents


def angles_of(
    contents: Contents, count: int, source: _angles.AngleSource | None, unit: str | None, reverse: bool
) -> NDArray[np.float64] | None:
    """In radians and in the order of the images, from the options ``angles``, ``angle_unit`` and ``reverse_angles``."""
    found = contents.angles() if source is None else _angles.given(source, count)
    if found is None:
        return None
    _angles.check_count(found, count)
    if contents.gap and found.even:
        raise ValueError(f"Even angles do not fit, as {contents.gap}. Give angles= a file with one for each image.")
    radians = _angles.in_radians(found, unit, contents.notes)
    if source is None and found.selectable:
        contents.notes.append(f"The angles are from {found.origin}.")
    return -radians if reverse else radians
