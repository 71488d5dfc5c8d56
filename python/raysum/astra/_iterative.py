"""The algorithms that go on from what their volume holds: SIRT, SART, CGLS and EM."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import raysum as rs

from .. import _core
from .._arrays import Floats
from .._reconstruct.solvers import resume_cgls
from ._algorithm import Algorithm, boolean_mask
from ._config import Config, integer
from ._data import Data
from ._messages import AstraError, as_astra_error, choice, refusal, warn
from ._registry import listed


def _bound(config: Config, end: str, default: float) -> float | None:
    """`end` is "Min" or "Max". The option has a newer and an older form."""
    is_on, value = config.flag(f"Use{end}Constraint"), config.number(f"{end}ConstraintValue", default)
    if config.get(f"{end}Constraint") is not None:
        return config.number(f"{end}Constraint")
    return value if is_on else None


def _tighter(pick: Any, number: float | None, per_voxel: Data | None) -> Any:
    if per_voxel is None:
        return number
    return per_voxel.array() if number is None else pick(per_voxel.read(), number)


class Iterative(Algorithm):
    def configure(self, config: Config) -> None:
        self.volume_mask = self.find_like(config, "ReconstructionMaskId", self.volume)
        self.ray_mask = self.find_like(config, "SinogramMaskId", self.projections)
        self.bounds = {"min": _bound(config, "Min", 0), "max": _bound(config, "Max", 255)}

    def solve(self, method: Any, **options: Any) -> None:
        is_zero, volume = self.volume.is_zero, self.volume.array()
        operator, rays = self.operator, boolean_mask(self.ray_mask)
        options.setdefault("start", None if is_zero else volume)
        with as_astra_error(f"the input of {self.name}"):
            operator.solve(
                method,
                volume,
                self.projections.array(),
                volume_mask=boolean_mask(self.volume_mask),
                data_weights=None if rays is None else operator.views_first(rays),
                **options,
            )

    def residual_norm(self) -> float:
        """|b - A x| over the rays that count, for what the data objects hold now."""
        residual = np.empty(self.projections.geometry.shape, np.float32)
        self.operator.forward(self.volume.array(), residual)
        residual -= self.projections.read()
        if (rays := boolean_mask(self.ray_mask)) is not None:
            residual[~rays] = 0
        return float(np.sqrt(np.einsum("i,i", residual.ravel(), residual.ravel(), dtype=np.float64)))


class _Relaxed(Iterative):
    def configure(self, config: Config) -> None:
        super().configure(config)
        self.relaxation = config.number("Relaxation", 1)
        if not 0 < self.relaxation < 2:
            raise refusal("Relaxation", self.relaxation, "between 0 and 2")


class Sirt(_Relaxed):
    def configure(self, config: Config) -> None:
        super().configure(config)
        self._floor, self._ceiling = (self.find_like(config, key, self.volume) for key in ("MinMaskId", "MaxMaskId"))

    def run(self, iterations: int) -> None:
        low = _tighter(np.maximum, self.bounds["min"], self._floor)
        high = _tighter(np.minimum, self.bounds["max"], self._ceiling)
        self.solve(rs.sirt, iterations=iterations, relaxation=self.relaxation, min=low, max=high)


def _shuffles(views: int) -> Iterator[int]:
    generator = np.random.default_rng(0)  # Results repeat, like all of Raysum's.
    while True:
        yield from generator.permutation(views).tolist()


class Sart(_Relaxed):
    """An iteration is one view."""

    def configure(self, config: Config) -> None:
        super().configure(config)
        self._views = views = self.projections.geometry.shape[0]
        order = config.get("ProjectionOrder", "random" if self.is_cuda else "sequential")
        order = choice("ProjectionOrder", str(order).lower(), ["sequential", "random", "custom"])
        turn = list(range(views))
        if order == "custom":
            turn = [integer("A view in ProjectionOrderList", view, 0) for view in listed(config["ProjectionOrderList"])]
            if not turn or max(turn) >= views:
                raise refusal("ProjectionOrderList", turn, f"a list of views from 0 to {views - 1}")
        self._coming = _shuffles(views) if order == "random" else itertools.cycle(turn)

    def run(self, iterations: int) -> None:
        order = list(itertools.islice(self._coming, iterations))
        self.solve(rs.sart, iterations=1, subsets=self._views, order=order, relaxation=self.relaxation, **self.bounds)


class Cgls(Iterative):
    """As in ASTRA, runs on the CPU add up to one long run, until the data changes. Each run on a GPU starts afresh."""

    def configure(self, config: Config) -> None:
        super().configure(config)
        self._state = _core.CglsState()
        #: Copies of the volume, the projections and the masks as the last run left them.
        self._left: list[Floats] | None = None
        if any(bound is not None for bound in self.bounds.values()):
            problem = f"{self.name} cannot keep MinConstraint or MaxConstraint"
            if self.ndim == 3:
                raise AstraError(f"{problem}. Use SIRT3D_CUDA.")
            warn(f"{problem}, and goes on without.")

    def run(self, iterations: int) -> None:
        if self.is_cuda:
            self.solve(rs.cgls, iterations=iterations)
            return
        arrays = [each.shared() for each in (self.volume, self.projections, self.volume_mask, self.ray_mask) if each]
        left, self._left = self._left, None  # After a run that fails, the next one starts afresh.
        if left is None or not all(np.array_equal(*pair, equal_nan=True) for pair in zip(left, arrays, strict=True)):
            self._state = _core.CglsState()
        self.solve(resume_cgls, iterations=iterations, state=self._state)
        self._left = [array.copy() for array in arrays]


class Em(Iterative):
    def run(self, iterations: int) -> None:
        self.solve(rs.osem, iterations=iterations, subsets=1, start=self.volume.array(), **self.bounds)
