"""ASTRA's filter options as those of `raysum.fbp`."""

from typing import Any

import numpy as np

from ._config import Config
from ._data import DATA
from ._messages import AstraError, choice, refusal

_WINDOWS = ("ram-lak", "shepp-logan", "cosine", "hamming", "hann", "parzen")
_CUSTOM = ("projection", "sinogram", "rprojection", "rsinogram")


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


def read(config: Config, views: int, cols: int) -> dict[str, Any]:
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
