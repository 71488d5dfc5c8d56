"""The algorithms that overwrite their output in one pass: FP, BP, FBP and FDK."""

import numpy as np

import raysum as rs

from . import _filters
from ._algorithm import Algorithm, boolean_mask
from ._config import Config
from ._data import Data
from ._linking import Array
from ._messages import AstraError, as_astra_error


def _masked(data: Data, mask: Data | None) -> Array:
    """The values, or with a mask a copy that is zero where the mask is."""
    kept = boolean_mask(mask)
    return data.array() if kept is None else np.where(kept, data.read(), np.float32(0))


def _zero_outside(data: Data, mask: Data | None) -> None:
    if mask is not None:
        data.write(_masked(data, mask))


class _Projection(Algorithm):
    volume_mask_key = "ReconstructionMaskId"

    def configure(self, config: Config) -> None:
        self.volume_mask = self.ray_mask = None
        if not self.is_cuda:
            self.volume_mask = self.find_like(config, self.volume_mask_key, self.volume)
            self.ray_mask = self.find_like(config, "SinogramMaskId", self.projections)


class Forward(_Projection):
    volume_key, volume_mask_key = "VolumeDataId", "VolumeMaskId"

    def run(self, iterations: int) -> None:
        self.operator.forward(_masked(self.volume, self.volume_mask), self.projections.array())
        _zero_outside(self.projections, self.ray_mask)


class Back(_Projection):
    def configure(self, config: Config) -> None:
        super().configure(config)
        self._is_weighted = self.ndim == 3 and config.flag("SIRTWeighting")

    def run(self, iterations: int) -> None:
        if self._is_weighted:  # C A' R b, with R and C the inverse row and column sums, is SIRT's first step.
            self.operator.solve(rs.sirt, self.volume.array(), self.projections.array(), iterations=1)
        else:
            self.operator.back(self.volume.array(), _masked(self.projections, self.ray_mask))
            _zero_outside(self.volume, self.volume_mask)


class Filtered(Algorithm):
    def configure(self, config: Config) -> None:
        geometry = self.operator.projections
        if self.ndim == 3 and geometry.is_parallel:
            raise AstraError(f"{self.name} needs a cone geometry, but got {geometry.describe()['type']}.")
        is_short = config.flag("ShortScan") and not geometry.is_parallel
        self._options = _filters.read(config, *geometry.shape[-2:]) | {"weighting": "auto" if is_short else "uniform"}

    def run(self, iterations: int) -> None:
        with as_astra_error(f"the input of {self.name}"):
            self.operator.fbp(self.volume.array(), self.projections.array(), **self._options)
