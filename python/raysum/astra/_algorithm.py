"""What every algorithm has: a volume, projections, and the operator between them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from .._arrays import Mask
from ._config import Config
from ._data import DATA, Data
from ._geometry import ProjectionGeometry, VolumeGeometry
from ._messages import AstraError
from ._operator import Operator
from ._projectors import PROJECTORS


def boolean_mask(mask: Data | None) -> Mask | None:
    return None if mask is None else np.not_equal(mask.read(), 0)


class Algorithm(ABC):
    """An algorithm object. It holds its data objects, also once their ids are deleted, and reads them at each run."""

    volume_key: ClassVar[str] = "ReconstructionDataId"

    def __init__(self, name: str, config: Config) -> None:
        self.name, self.is_cuda, self.ndim = name, name.endswith("_CUDA"), 3 if "3D" in name or "FDK" in name else 2
        self.volume = DATA[self.ndim].find_kind(self.volume_key, config[self.volume_key], VolumeGeometry)
        self.projections = DATA[self.ndim].find_kind("ProjectionDataId", config["ProjectionDataId"], ProjectionGeometry)
        key = config.get("ProjectorId") if self.is_cuda else config["ProjectorId"]
        if key is None:
            given = operator_between(self.volume, self.projections)
        else:
            given = PROJECTORS[self.ndim].find("ProjectorId", key)
        self._operator = replace(given, is_cuda=self.is_cuda)
        if self.is_cuda:
            self._operator = self._operator.with_options(config)
        shapes = self.volume.geometry.shape, self.projections.geometry.shape
        if not self.is_cuda and shapes != (given.volume.shape, given.projections.shape):
            raise AstraError(f"ProjectorId is a {given}, but the data has shapes {shapes[0]} and {shapes[1]}.")
        self.operator.projector()  # Refuses a geometry that has no meaning.
        self.configure(config)

    def __str__(self) -> str:
        return self.name

    @property
    def operator(self) -> Operator:
        """GPU algorithms follow the geometries of their data, and CPU algorithms those of their projector."""
        return operator_between(self.volume, self.projections, self._operator) if self.is_cuda else self._operator

    def find_like(self, config: Config, key: str, like: Data) -> Data | None:
        """The optional data object under `key`, such as a mask or a bound. It must have the shape of `like`."""
        value = config.get(key)
        return None if value is None else DATA[self.ndim].find_like(key, value, like.geometry.shape)

    @abstractmethod
    def configure(self, config: Config) -> None:
        """Reads the algorithm's own options."""

    @abstractmethod
    def run(self, iterations: int) -> None: ...


def operator_between(volume: Data, projections: Data, options: Operator | None = None) -> Operator:
    """The operator between the geometries of two data objects, with the options of another."""
    assert isinstance(volume.geometry, VolumeGeometry)
    assert isinstance(projections.geometry, ProjectionGeometry)
    if options is None:
        return Operator(volume.geometry, projections.geometry)
    return replace(options, volume=volume.geometry, projections=projections.geometry)
