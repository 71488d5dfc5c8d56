"""The settings of a run, which are stored with its volume."""

import os
from typing import Any

from .. import _core
from .file_run import FileRun
from .options import Options
from .reconstruct.problem import Problem


def record_of(run: FileRun, options: Options, problem: Problem) -> dict[str, Any]:
    """The record of the run that is stored with the volume."""
    return {
        "raysum": _core.version,
        "input": os.path.abspath(run.path),
        "method": problem.method.name,
        **problem.method.options,
        "model": problem.model,
        "axis_column": problem.axis_column,
        "binning": options.binning,
        "remove_rings": options.remove_rings,
        "screening": options.screening,
        "slices": [problem.slices.start, problem.slices.stop],
        "center": problem.output_grid.center,
        "solved_shape": problem.whole_object.grid.shape,
        **run.decided,
        "notes": run.log.notes,
    }
