"""The stage's angles in the _ctdata.txt or .ang file of a Nikon scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .. import _angles
from .._angles import Angles
from .._listing import Folder


def _wrapped(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    return (degrees + 180) % 360 - 180


def turning_like(steps: Angles, listed: Angles, count: int) -> Angles:
    """The list, from the start and in the direction of the .xtekct file's even `steps`. It may close the turn."""
    values = listed.values[:count] if len(listed.values) == count + 1 else listed.values
    sign = -1.0  # As the stage's angle grows, ours falls. The two kinds of list count in opposite directions.
    if min(count, len(values)) > 1 and 0 < abs(step := np.median(_wrapped(np.diff(values)))) < 90:
        sign = np.sign(step * (steps.values[1] - steps.values[0])) or sign
    note = f"The angles in {listed.origin} were taken to start and turn as in {steps.origin}."
    return replace(listed, values=steps.values[0] + sign * (values - values[0]), note=note, nikon=False)


def true_angles(steps: Angles, xtekct: Path) -> Angles:
    """The even `steps`, unless the scan's own list shows that the stage took others."""
    file = Folder(xtekct.parent).first_of([xtekct.stem + "_ctdata.txt", "_ctdata.txt", xtekct.stem + ".ang"])
    if file is None or len(steps.values) < 2:
        return steps
    try:
        listed = turning_like(steps, _angles.from_file(file), len(steps.values))
    except (ValueError, OSError) as error:
        return replace(steps, note=f"The angles are the even steps of {xtekct}, unchecked by its list: {error}")
    if len(listed.values) != len(steps.values) or not np.ptp(listed.values):
        return steps
    astray = np.abs(_wrapped(listed.values - steps.values)).max() > max(
        abs(steps.values[1] - steps.values[0]) / 10, 0.1
    )
    return listed if astray else steps
