"""The column of the rotation axis, for the command: it is found, or checked against the data where it is stated."""

import json
from typing import Any

import numpy as np

from ...io import ScanFile, _settings
from ...prepare._axis.coverage import has_opposite_views
from ...prepare._axis.search import MASSES, OPPOSITE, Finding, is_as_likely, search
from .. import slabs
from ..job import Job
from ..read import survey
from ..read.survey import Sample
from ..watch import Watch
from . import turns

_REMEDY = "Choose it by eye with sweep=, and give it with axis_column=."
_INSIST = "trust_geometry=True keeps the stated one."
#: A stated column is contradicted if the found one differs by so many standard deviations, and by the next in pixels.
_DEVIATIONS, _LEAST_ERROR = 4, 0.75
#: A flag may have been chosen for other rows or by eye. So it stands within this share of the width, or 3 pixels.
_LEEWAY = 0.02
#: An electron microscope tilts over no more than this, and to both sides of zero.
_WIDEST_TILTS = np.radians(160)


def settle(
    file: ScanFile, sample: Sample, reading: dict[str, Any], job: Job, *, sweeping: bool, trusting: bool
) -> float:
    """`reading` holds the options with which `file` was opened. A sweep needs only a column to start from."""
    assert file.angles is not None
    watch, stated, is_given = job.watch, file.axis_column, reading["axis_column"] is not None
    is_aligned = file.has_own_geometry and file._alignment is not None
    is_checkable = not (trusting or is_aligned or _is_projected(file, job)) and survey.is_circular(sample.scan)
    if trusting:
        watch.note("The stated geometry is trusted, and not checked against the views.")
    if is_checkable and not sweeping:
        turns.check(sample.values, sample.scan, file.angles, is_saved=file.has_own_geometry)
    is_short = not has_opposite_views(file.angles)
    arc = 2 * np.pi - slabs.largest_gap(file.angles)
    are_tilts = arc <= _WIDEST_TILTS and bool((np.cos(file.angles) > 0).all())
    is_tilt_series = is_short and (file._is_tilt_series or (file.format == "MRC" and are_tilts))
    if stated is None and is_tilt_series:
        middle = (sample.scan.shape[2] - 1) / 2
        watch.say("Axis", f"column {middle:g}, the middle")
        watch.note(
            "The images are taken as an aligned tilt series, with the axis in the middle; axis_column= moves it."
        )
        return middle
    if stated is None:
        return _unstated(file, sample, watch, sweeping)
    # Over a short arc the flag is the last resort, so it is always obeyed.
    if is_checkable and not is_tilt_series and not (is_given and (is_short or sweeping)) and sample.drift() < 1:
        found = _search(file, sample)
        if (error := _error(found, sample, stated)) is not None:
            if not is_given:
                return _corrected(stated, error, found, watch, sweeping)
            _judge_flag(stated, error, found, sample, watch)
    middle_text = ", the middle" * (2 * stated == sample.scan.shape[2] - 1)
    origin = "as the geometry has it" if file.has_own_geometry else "as the file states"
    watch.say("Axis", f"column {stated:g}{middle_text}, {'as given' if is_given else origin}")
    return stated


def _is_projected(file: ScanFile, job: Job) -> bool:
    """Whether `project_file` computed the images with this very geometry, which is then exact."""
    settings = (file.has_own_geometry and _settings.read(job.path)) or {}
    return "raysum" in settings and settings.get("scan") == json.loads(file.scan().to_json())


def _search(file: ScanFile, sample: Sample) -> Finding:
    scan = sample.scan
    if scan.beam == "parallel":
        return search(sample.values, slabs.view_angles(scan), sample.more if scan.shape[1] >= 8 else None)
    values, angles = survey.as_parallel(sample.values, scan)
    if has_opposite_views(angles) or scan.shape[2] < 2:
        return search(values, angles)
    column = (scan.shape[2] - 1) / 2
    for _ in range(2):  # Centres of mass need the rays' true distances from the axis, which depend on its column.
        scan = (file._alignment or file).scan(column)
        values, angles = survey.as_parallel(sample.values, scan)
        found = search(survey.evenly_spaced(values, scan, column), angles)
        if found.column is None or not 0 < found.column < scan.shape[2] - 1:
            break
        column = found.column
    return found


def _unstated(file: ScanFile, sample: Sample, watch: Watch, sweeping: bool) -> float:
    found, hint, last = _search(file, sample), file._axis_hint, sample.scan.shape[2] - 1
    if found.column is not None and found.doubt is None:
        watch.say("Axis", f"column {found.column:.2f}, found from the data")
        if found.basis != OPPOSITE:
            watch.note(f"The axis was found {found.basis}.")
        return found.column
    if hint is not None and not 0 <= hint <= last:
        hint = None
    if sample.shows_nothing():
        column, origin = (last / 2, "the middle") if hint is None else (hint, "as the file suggests")
        note = "The rows show no object that can be told from noise, so nothing places the axis; axis_column= sets it."
    elif hint is not None and (
        found.column is None or abs(hint - found.column) <= (2.5 * found.spread if np.isfinite(found.spread) else 2)
    ):
        column, origin, note = hint, "as the file suggests", f"{found.doubt} So the file's suggestion is taken."
    elif sweeping:
        is_near = found.column is not None and found.spread < last / 20
        column = found.column if found.column is not None and is_near else last / 2
        origin, note = "to start the sweep from", f"{found.doubt} sweep= also takes a range of columns."
    else:
        raise ValueError(f"{found.doubt} {_REMEDY}")
    watch.say("Axis", f"column {column:g}, {origin}")
    watch.note(note)
    return column


def _error(found: Finding, sample: Sample, stated: float) -> float | None:
    """What the stated column lacks, if the data plainly contradict it."""
    if found.column is None:
        return None
    scan = sample.scan
    if scan.radius is not None:  # A curved detector's column is stated as that of its tangent plane.
        fan = survey.fan_angles(scan)
        stated = float(np.interp(0, np.sort(fan), np.argsort(fan)))
    error = found.column - stated
    # Between views that lie far apart, the object's edge moves farther than the search can follow.
    coarseness = scan.shape[2] * (np.pi / scan.views) ** 2
    least = _LEAST_ERROR * (2 if found.basis == MASSES else 1)  # Beam hardening moves the centres of mass.
    if abs(error) <= max(least, _DEVIATIONS * found.spread, coarseness) + sample.drift():
        return None
    # Sharp corners and specks can mislead the search, so a second witness must not side with the stated column.
    views = (sample.values, slabs.view_angles(scan)) if scan.source is None else survey.as_parallel(sample.values, scan)
    return None if is_as_likely(*views, stated, found.column) or sample.shows_nothing() else error


def _corrected(stated: float, error: float, found: Finding, watch: Watch, sweeping: bool) -> float:
    """For a column from a file or a saved scan."""
    contradiction = f"The geometry has the axis at column {stated:g}, but the data show it at {stated + error:.2f}"
    if not (found.is_clear or sweeping):
        raise ValueError(f"{contradiction}, give or take {2 * found.spread:.1f}. {_REMEDY} {_INSIST}")
    watch.say("Axis", f"column {stated + error:.2f}, found from the data")
    watch.note(f"{contradiction}, so it is moved there; trust_geometry=True keeps it.")
    return stated + error


def _judge_flag(given: float, error: float, found: Finding, sample: Sample, watch: Watch) -> None:
    shown = f"the data show the axis at column {given + error:.2f}"
    if found.is_clear and abs(error) > max(_LEEWAY * sample.scan.shape[2], 3):
        raise ValueError(
            f"axis_column= is {given:g}, but {shown}, counted from 0 before binning. "
            f"Leave it out, or give that column. {_INSIST}"
        )
    watch.note(f"axis_column= is obeyed, although {shown}.")
