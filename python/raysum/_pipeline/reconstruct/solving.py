"""Running a method on a `Model`: where a solver starts, and what is added to its result."""

import functools
import warnings
from typing import Any

import numpy as np

from ..._distributed.ranks import Ranks
from ..._geometry.grid import Grid
from ..._geometry.scan import Scan
from ..._operator import maps
from ..._operator.projector import Projector
from ..._reconstruct.fbp import fbp
from ..._reconstruct.filtering import ReconstructionWarning
from .. import slabs
from ..conveyor import Array, Buffers, Piece
from ..methods import Method
from ..model.model import Model
from ..model.rays import Rays

#: `osem` multiplies, so it starts from no less than this share of the mean density.
_LEAST_START = 0.03
#: The darkest feature of a tilt series is taken to be at least this many voxels thick.
_SMALLEST = 3


def lift_of(method: Method, model: Model) -> float:
    """`osem` takes no negative values, so for a tilt series it gets all voxels raised by this much."""
    if method.name != "osem" or model.levels is None:
        return 0
    return model.levels.lowest / (min(_SMALLEST, model.grid.shape[1]) * model.grid.voxel_size[1])


def solve(method: Method, model: Model, projector: Projector, data: Array, out: Array, **more: Any) -> None:
    """Of data that `model` has reduced, which may be changed. With a `start`, that must be `out`."""
    if lift := lift_of(method, model):
        out[...] = lift
        projector.forward_project(out, out=data, accumulate=True)
    elif method.name == "osem" and more.get("start") is not None:
        np.maximum(out, _LEAST_START * model.peak / (model.grid.shape[2] * model.grid.voxel_size[2]), out=out)
    offset = model.density - lift
    bounds = {name: method.options[name] - offset for name in ("min", "max") if name in method.options}
    if lift:
        bounds = {name: max(bound, 0) for name, bound in bounds.items()}
    if model.steps is not None:
        more["volume_mask"] = model.steps
    method(projector, data, out, **bounds, **more)
    if offset:
        out += offset
        if bounds:  # The sum was rounded.
            np.clip(out, method.options.get("min"), method.options.get("max"), out=out)


def _fbp_map(grid: Grid, scan: Scan) -> maps.LinearMap:
    return Projector(grid, scan, device="cpu", supersampling=1, threads=1)._maps["fbp", "ramp", 1.0, None, "auto"]


def objection_of_fbp(grid: Grid, scan: Scan) -> str | None:
    """Why it refuses this orbit, if it does. Ranks must know beforehand, as an error in a shared call ends the job."""
    try:
        _fbp_map(Grid((1, 1, 1), grid.voxel_size, grid.center), scan)
    except ValueError as error:
        return str(error)
    return None


def fault_of_fbp(grid: Grid, scan: Scan) -> str | None:
    """Why it would give wrong values in `grid` that a solver gets right, if it would."""
    if objection_of_fbp(grid, scan):
        return None  # It gives none at all.
    linear_map = _fbp_map(grid, scan)
    return linear_map.warnings[0] if linear_map.native.needs_solver() else None


def add_fbp(
    model: Model, projector: Projector, ranks: Ranks, slices: range, data: Array, start: Array, spare: Array
) -> None:
    """Adds to `start` a smooth `fbp` of what it leaves unexplained, within the field of view.

    Few views see the ends of a cone, so a solver keeps there much of what it starts from. The object is taken to go on
    as it is in the end slices of the volume. Collective: `start` and `spare` hold these `slices` of the model's grid.
    """
    np.negative(start, out=spare)
    projector.forward_project(spare, out=data, accumulate=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReconstructionWarning)
        # With few views, finer details would come with streaks.
        fbp(projector, data, filter="hann", cutoff=min(len(data) / max(start.shape[1:]), 1), out=spare)
    projector.forward_project(start, out=data, accumulate=True)
    first, last = model.first_slice, model.first_slice + model.volume.shape[0] - 1
    for end, beyond in [(first, slice(max(first - slices.start, 0))), (last, slice(max(last - slices.start, 0), None))]:
        owned = ranks.gather(np.array(spare[end - slices.start]) if end in slices else None)
        spare[beyond] = next(each for each in owned if each is not None)
    np.add(start, spare, out=start, where=Rays(projector.scan).sees(model.grid))


class SlabSolver:
    """Reconstructs pieces. The slabs of a stack are all alike, so they share a projector."""

    def __init__(self, method: Method, model: Model, scan: Scan, options: dict[str, Any]) -> None:
        self._method, self._model, self._grid, self._scan, self._options = method, model, model.grid, scan, options
        self._is_stack = slabs.is_stack(model.grid, scan)
        self._projector = functools.lru_cache(1)(self._new_projector)
        self._uncropped = Buffers(1)
        self._warned: set[str] = set()
        self.device = ""

    def __call__(self, piece: Piece, data: Array, out: Array, **more: Any) -> None:
        model = self._model
        work = out if model.grid == model.volume else self._uncropped.take((len(out), *model.grid.shape[1:]))
        if self._method.name != "fbp":  # As a batch of 2D problems, the slices do not depend on their slab.
            projector, data = self._projector(None), data.swapaxes(0, 1)
        else:
            projector = self._projector(Piece(range(len(out)), range(len(out))) if self._is_stack else piece)
        if (start := model.start(piece.layers, work)) is not None:
            more["start"] = start
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            solve(self._method, model, projector, data, work, **more)
        if work is not out:
            out[...] = model.cropped(work)
        for warning in caught:  # Each slab would repeat them.
            if str(warning.message) not in self._warned:
                self._warned.add(str(warning.message))
                warnings.warn(warning.message, stacklevel=1)
        self.device = self.device or projector.describe()

    def _new_projector(self, piece: Piece | None) -> Projector:
        if piece is None:
            return Projector(*slabs.one_slice(self._grid, self._scan), **self._options)
        return Projector(
            slabs.slab_of(self._grid, piece.layers), slabs.band_of(self._scan, piece.rows), **self._options
        )
