"""What a measured library has to offer, and Raysum's side of it."""

import importlib
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from arrays import Array
from checking import Operator
from workloads import Method, Precision, Workload


class UnsupportedError(Exception):
    """The library cannot express the workload."""


class Contender(ABC):
    """One library, prepared for one workload. Projections are indexed (views, rows, cols)."""

    name: ClassVar[str]
    #: The workload as it is run, which may be a more favourable form of the one asked for.
    workload: Workload
    #: The time of the whole workload over the time of what is run.
    time_factor = 1
    #: Whether projections lie in memory as (rows, views, cols).
    takes_sinograms = False
    #: What `back` is checked against.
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
        self.tolerance = {"fast": 3e-4, "exact": 3e-5}[precision]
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
        self.projector = rs.Projector(  # The peers trace one ray for each pixel, however coarse.
            grid,
            scan,
            device=workload.device,
            precision=precision,
            supersampling=1,
            threads=workload.threads,
            memory_limit=memory_limit,
        )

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
        return {"workspace_bytes": self.projector.workspace_bytes, "description": self.projector.describe()}


class InterpolatingRaysum(Raysum):
    """With the back projection that FBP uses."""

    back_operator = "interpolating"

    def back(self, projections: Array, volume: Array) -> None:
        self.projector.back_project(self._as_stored(projections), interpolate=True, out=volume)
