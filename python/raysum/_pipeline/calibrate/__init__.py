"""The stage that settles the geometry. It checks the angles against the views, and finds or checks the axis."""

import json

import numpy as np

from ..._errors import option
from ..._geometry.angles import covered_arc
from ...io import ScanFile
from ...io.readers.formats import read_settings
from ...prepare._axis.coverage import has_opposite_views
from ..file_run import FileRun
from ..options import Options
from ..prepare import PreparedScan
from . import angle_span, axis, circular

__all__ = ["settle_axis"]

#: The stage of an electron microscope tilts over no more than this arc, and to both sides of zero.
_WIDEST_STAGE_TILT = np.radians(160)


def settle_axis(run: FileRun, options: Options, prepared: PreparedScan) -> float:
    """The column of the rotation axis, before binning. The user is told where it comes from.

    A sweep needs only a column to start from, so no doubt stops it.

    Raises:
        ValueError: If the views contradict the angles or the stated column, or leave an unstated one in doubt.
    """
    if isinstance(options.sweep, list):
        return float(options.sweep[len(options.sweep) // 2])
    file, survey, log = prepared.file, prepared.survey, run.log
    assert file.angles is not None
    # A stated column comes from the caller, and then it is given, or else from the files.
    stated, is_given = file.axis_column, options.reading.get("axis_column") is not None
    middle, sweeping = (survey.scan.shape[2] - 1) / 2, options.sweep is True
    if options.trust_geometry:
        log.note("The stated geometry is trusted, and not checked against the views.")
    is_checkable = not (options.trust_geometry or _has_exact_geometry(file, run)) and circular.is_circular(survey.scan)
    if is_checkable and not sweeping:
        angle_span.check(survey.values, survey.scan, file.angles, is_saved=file.has_own_geometry)
    is_short = not has_opposite_views(file.angles)
    is_tilt_series = is_short and _is_from_electron_microscope(file)

    if stated is None and is_tilt_series:
        log.say("Axis", f"column {middle:g}, the middle")
        log.note(
            f"The images are taken as an aligned tilt series, with the axis in the middle; {option('axis_column')} "
            "moves it."
        )
        return middle
    if stated is None:
        return axis.find(file, survey, log, sweeping=sweeping)
    # Over a short arc the caller's column is the last resort, so it is always obeyed.
    is_beyond_question = is_tilt_series or (is_given and (is_short or sweeping))
    if is_checkable and not is_beyond_question:
        moved = axis.check(stated, file, survey, log, is_given=is_given, sweeping=sweeping)
        if moved is not None:
            return moved
    origin = "as given" if is_given else "as the geometry has it" if file.has_own_geometry else "as the file states"
    log.say("Axis", f"column {stated:g}{', the middle' if stated == middle else ''}, {origin}")
    return stated


def _has_exact_geometry(file: ScanFile, run: FileRun) -> bool:
    """Whether the geometry comes from an alignment, or `project_file` computed the images with this very one."""
    if not file.has_own_geometry:
        return False
    if file.alignment is not None:
        return True
    settings = read_settings(run.path) or {}
    return "raysum" in settings and settings.get("scan") == json.loads(file.scan().to_json())


def _is_from_electron_microscope(file: ScanFile) -> bool:
    """Whether the files say that they hold a tilt series, or are an MRC stack whose angles a stage could reach."""
    assert file.angles is not None
    arc = covered_arc(file.angles)
    are_tilts = arc <= _WIDEST_STAGE_TILT and bool((np.cos(file.angles) > 0).all())
    return file.is_tilt_series or (file.may_be_tilt_series and are_tilts)
