"""What a measured library has to offer, and Raysum's side of it."""

import functools
import importlib
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from arrays import Array
from workloads import Method, Model, Operator, Precision, Workload


class UnsupportedError(Exception):
    """The library cannot express the workload."""


class Contender(ABC):
    """One library, prepared for one workload. Projections are indexed (views, rows, cols)."""

    name: ClassVar[str]
    #: The workload as it is run, which may be a more favourable form of the one asked for.
    workload: Workload
    #: The time of the whole workload over the time of what is run.
    time_factor = 1.0
    #: Whether projections lie in memory as (rows, views, cols).
    takes_sinograms = False
    #: What the results are checked against, and which of its operators `back` is.
    model: Model = "joseph"
    back_operator: Operator
    #: The relative L2 error allowed on noise, and the number of outputs that it is taken over.
    tolerance: float
    samples: int
    #: What the output holds before each call.
    blank: float

    @classmethod
    @abstractmethod
    def version(cls) -> str:
        """Loads the library."""

    @abstractmethod
    def forward(self, volume: Array, projections: Array) -> None: ...

    @abstractmethod
    def back(self, projections: Array, volume: Array) -> None: ...

    def reconstruct(self, method: Method, iterations: int, projections: Array, volume: Array) -> None:
        """From an empty volume, or with the ramp filter."""
        raise UnsupportedError("its reconstructions are not measured")

    def finish(self) -> dict[str, Any]:
        """Frees the library's resources and returns further fields for the result."""
        return {}

    def _as_stored(self, projections: Array) -> Array:
        return projections.swapaxes(0, 1) if self.takes_sinograms else projections


class Raysum(Contender):
    name = "Raysum"
    back_operator: Operator = "adjoint"
    samples = 10_000
    blank = math.nan

    def __init__(self, workload: Workload, precision: Precision, memory_limit: int | None = None) -> None:
        self._rs = rs = importlib.import_module("raysum")
        self.workload = workload
        self.takes_sinograms = workload.planar
        ndim = 2 if workload.planar else 3
        first, center, u, v = (each[:, :ndim] for each in workload.vectors())
        detector = workload.projections[-1] if workload.planar else workload.projections[1:]
        pixels = {"center": center, "u": u, "v": None if workload.planar else v}
        if workload.cone:
            scan = rs.cone_vectors(detector, source=first, radius=workload.radius, **pixels)
        else:
            scan = rs.parallel_vectors(detector, ray=first, **pixels)
        grid = rs.Grid(workload.volume[-ndim:])
        projector = functools.partial(
            rs.Projector,
            grid,
            scan,
            device=workload.device,
            precision=precision,
            threads=workload.threads,
            memory_limit=memory_limit,
        )
        self.projector = projector(model=None if workload.planar else workload.model)
        if self.projector.supersampling != 1:  # The peers trace one ray for each pixel, however coarse.
            self.projector = projector(model=self.projector.model, supersampling=1)
        self.model = self.projector.model
        if self.model == "footprint":
            self.tolerance = 1.5e-3 if precision == "fast" and workload.device == "cuda" else 3e-5
        else:
            self.tolerance = 3e-4 if precision == "fast" else 3e-5

    @classmethod
    def version(cls) -> str:
        return str(importlib.import_module("raysum").__version__)

    def forward(self, volume: Array, projections: Array) -> None:
        self.projector(volume, out=self._as_stored(projections))

    def back(self, projections: Array, volume: Array) -> None:
        self.projector.back_project(self._as_stored(projections), out=volume)

    def reconstruct(self, method: Method, iterations: int, projections: Array, volume: Array, **options: Any) -> None:
        if method != "fbp":
            options |= {"iterations": iterations, "progress": False}
        if method == "tv":
            options["weight"] = 1
        getattr(self._rs, method)(self.projector, self._as_stored(projections), out=volume, **options)

    def finish(self) -> dict[str, Any]:
        projector = self.projector
        return {"model": self.model, "workspace_bytes": projector.workspace_bytes, "description": projector.describe()}


class InterpolatingRaysum(Raysum):
    """With the back projection that FBP uses."""

    back_operator = "interpolating"

    def back(self, projections: Array, volume: Array) -> None:
        self.projector.back_project(self._as_stored(projections), interpolate=True, out=volume)
