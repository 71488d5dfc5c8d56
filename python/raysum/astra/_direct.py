"""The algorithms that overwrite their output in one pass: FP, BP, FBP and FDK."""

from typing import Any

import numpy as np

import raysum as rs

from ._algorithm import Algorithm, boolean_mask
from ._config import Config
from ._data import DATA, Data
from ._linking import Array
from ._messages import AstraError, as_astra_error, choice, refusal

_WINDOWS = ("ram-lak", "shepp-logan", "cosine", "hamming", "hann", "parzen")
_CUSTOM = ("projection", "sinogram", "rprojection", "rsinogram")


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


def _kernel(name: str, config: Config, views: int, cols: int) -> Any:
    """The taps of a custom filter. ASTRA's values are twice Raysum's, and a name with a leading r gives real space."""
    rows = DATA[2].find("FilterSinogramId", config["FilterSinogramId"]).read().astype(np.float64)
    padded = 1 << (2 * cols - 1).bit_length()
    is_spectrum = not name.startswith("r")
    needed = views if name.endswith("sinogram") else 1, padded // 2 + 1 if is_spectrum else rows.shape[1]
    if rows.shape != needed:
        raise AstraError(f"FilterSinogramId has data of shape {rows.shape}, but the filter {name} needs {needed}.")
    taps = np.fft.fftshift(np.fft.irfft(rows, padded), axes=1) if is_spectrum else rows
    return (taps if name.endswith("sinogram") else taps[0]) / 2


def _filter_options(config: Config, views: int, cols: int) -> dict[str, Any]:
    """The arguments of `raysum.fbp` for the FilterType, FilterD and FilterSinogramId of a configuration."""
    name = choice("FilterType", str(config.get("FilterType", "ram-lak")).lower(), [*_WINDOWS, "none", *_CUSTOM])
    if name not in _WINDOWS:
        return {"kernel": [0.5] if name == "none" else _kernel(name, config, views, cols)}
    cutoff = config.number("FilterD", 1)
    if not 0 < cutoff <= 1:
        raise refusal("FilterD", cutoff, "above 0 and at most 1")
    if name == "parzen" and cutoff != 1:  # ASTRA would cut this window off, where Raysum narrows it.
        raise refusal("FilterD", cutoff, "1 with the filter parzen")
    return {"filter": "ramp" if name == "ram-lak" else name, "cutoff": cutoff}


class Filtered(Algorithm):
    def configure(self, config: Config) -> None:
        geometry = self.operator.projections
        if self.ndim == 3 and geometry.is_parallel:
            raise AstraError(f"{self.name} needs a cone geometry, but got {geometry.describe()['type']}.")
        is_short = config.flag("ShortScan") and not geometry.is_parallel
        self._options = _filter_options(config, *geometry.shape[-2:]) | {"weighting": "auto" if is_short else "uniform"}

    def run(self, iterations: int) -> None:
        with as_astra_error(f"the input of {self.name}"):
            self.operator.fbp(self.volume.array(), self.projections.array(), **self._options)
