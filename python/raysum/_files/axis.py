"""The column of the rotation axis, for the command."""

from typing import Any

import numpy as np

from ..io import ScanFile
from ..prepare import _axis
from . import slabs, survey
from .job import Job
from .survey import Sample
from .watch import Watch


def settle(file: ScanFile, sample: Sample, reading: dict[str, Any], job: Job, *, sweeping: bool) -> float:
    """`reading` holds the options with which `file` was opened. A sweep needs only a column to start from."""
    column = file.axis_column
    if column is None:
        return _found(file, sample, job.watch)
    middle = ", the middle" * (2 * column == sample.scan.shape[2] - 1)
    origin = "as the geometry has it" if file.has_own_geometry else "as the file states"
    job.watch.say("Axis", f"column {column:g}{middle}, {origin if reading['axis_column'] is None else 'as given'}")
    return column


def _found(file: ScanFile, sample: Sample, watch: Watch) -> float:
    """For a scan that does not state it."""
    scan, middle = sample.scan, (sample.scan.shape[2] - 1) / 2
    assert file.angles is not None
    if _axis.can_find_axis(file.angles):
        values, angles = (
            (sample.values, file.angles) if scan.beam == "parallel" else survey.as_parallel(sample.values, scan)
        )
        if _axis.can_find_axis(angles):
            has_more = scan.beam == "parallel" and scan.shape[1] >= 8
            found, doubt = _axis.search(values, angles, sample.more if has_more else None)
            watch.say("Axis", f"column {found:.2f}, found from the data")
            if doubt is not None:
                watch.warn(f"{doubt} Check it with sweep=, and set it with axis_column=.")
            return found
    watch.say("Axis", f"column {middle:g}, the middle")
    arc = np.degrees(2 * np.pi - slabs.largest_gap(file.angles))
    watch.note(
        f"The views span {arc:.0f} degrees, too few to find the axis, so the middle column is taken. "
        "axis_column= sets it, and sweep= helps to choose it."
    )
    return middle
