"""Trial reconstructions of some rows of a tilt series, which show how a solver should treat all of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._geometry.scan import Scan
from ..._operator.projector import Projector
from ..._reconstruct.solver_state import SolverState
from ..._reconstruct.solvers import cgls
from .. import slabs
from ..conveyor import Array
from ..methods import Method
from ..reconstruct import solving
from .model import Model

#: These of `cgls` show at which depths the specimen lies.
_FIRST_ITERATIONS = 6
#: Even the voxels at an empty depth take this share of their steps.
_LEAST_STEP = 0.2
#: One view in so many is left out.
_ONE_IN = 5
#: So many rows are enough to count the iterations.
_ROWS = 8


def tuned(model: Model, method: Method, scan: Scan, rows: Array, options: dict[str, Any]) -> Model:
    """With `steps`, and with a number of iterations unless the caller has set those. `rows` are reduced, of a stack."""
    projector, sinograms = Projector(*slabs.one_slice(model.grid, scan), **options), rows.swapaxes(0, 1)
    model = replace(model, steps=_steps(model, projector, sinograms))
    model.notes.append("The solver's steps are largest at the depths where a trial shows the specimen.")
    if "iterations" in method.given or scan.views < 2 * _ONE_IN:
        return model
    liveliest = np.argsort(sinograms.var(axis=(1, 2)))[-_ROWS:]
    count = _iterations(model, method, projector, sinograms[liveliest])
    if count < method.options["iterations"]:
        model.notes.append(
            f"The solver stops after {count} iterations, since more fit the noise: in a trial, they predicted "
            "views that were left out less well. iterations= sets the number."
        )
    return replace(model, options={"iterations": count})


def _steps(model: Model, projector: Projector, sinograms: Array) -> Array:
    """A limited arc smears the specimen over all depths, and less so if a solver prefers those with most contrast."""
    trial = cgls(projector, sinograms, iterations=_FIRST_ITERATIONS, progress=False)
    margin, window = max(trial.shape[2] - sinograms.shape[2], 0) // 2, trial.shape[1] // 8 | 1
    variances = trial[..., margin : trial.shape[2] - margin].var(axis=(0, 2), dtype=np.float64) + 1e-300
    variances = np.convolve(np.pad(variances, window // 2, "edge"), np.ones(window), "valid")
    return np.asarray(np.clip(2 * variances / variances.max(), _LEAST_STEP, 1)[:, None], np.float32)


def _iterations(model: Model, method: Method, projector: Projector, sinograms: Array) -> int:
    """Of at most the method's own number, the one that best predicts the views that it has not seen."""
    views = np.arange(projector.scan.views)
    unseen = np.isin(views, np.argsort(slabs.view_angles(projector.scan))[_ONE_IN // 2 : -1 : _ONE_IN])
    predict, lift, errors = projector[unseen], solving.lift_of(method, model), []

    def judge(state: SolverState) -> bool:
        errors.append(np.square(predict(state.volume() - lift) - sinograms[:, unseen], dtype=np.float64).mean())
        return bool(len(errors) > 2 * np.argmin(errors) + 10)

    out = np.empty((len(sinograms), *projector.grid.shape), np.float32)
    solving.solve(method, model, projector[~unseen], sinograms[:, ~unseen], out, callback=judge)
    return len(errors) - int(np.argmin(errors[::-1]))
