"""The options of `reconstruct_file`, which are checked before any file is read."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _arguments
from ..io._images import checked_column
from .methods import Method, choose_method

_MOST_SWEPT_COLUMNS = 100


@dataclass(kw_only=True)
class Options:
    """Those that shape the result. `reconstruct_file` describes them.

    Attributes:
        reading: The options of `io.open_scan`, which checks them.
        rows: As the caller gave them. They are checked once the size of the scan is known.
        sweep: None for a volume, True for a sweep around the axis that is found, or the columns to sweep.
    """

    reading: dict[str, Any]
    method: Method
    rows: Any
    binning: int
    remove_rings: bool
    screening: bool
    size: int | None
    thickness: int | None
    preview: bool
    sweep: Any
    trust_geometry: bool

    def __post_init__(self) -> None:
        self.binning = _arguments.count("binning", self.binning)
        self.remove_rings = _arguments.flag("remove_rings", self.remove_rings)
        self.screening = _arguments.flag("screening", self.screening)
        self.preview = _arguments.flag("preview", self.preview)
        self.trust_geometry = _arguments.flag("trust_geometry", self.trust_geometry)
        self.size = None if self.size is None else _arguments.count("size", self.size)
        self.thickness = None if self.thickness is None else _arguments.count("thickness", self.thickness)
        self.sweep = (self.sweep or None) if isinstance(self.sweep, bool | None) else _swept_columns(self.sweep)
        if self.sweep is not None and self.method.name != "fbp":  # The slices of a sweep are always those of fbp.
            self.method = choose_method("fbp", {})


def _swept_columns(sweep: Any) -> list[float]:
    columns = _arguments.reals("sweep", _parse_columns(sweep) if isinstance(sweep, str) else sweep)
    if columns.ndim != 1 or not 1 <= len(columns) <= _MOST_SWEPT_COLUMNS or not np.isfinite(columns).all():
        expected = f"FIRST:LAST, FIRST:LAST:STEP or a list, of 1 to {_MOST_SWEPT_COLUMNS} columns"
        raise _arguments.refusal("sweep", sweep, expected)
    return [checked_column("sweep", column) for column in columns]


def _parse_columns(text: str) -> list[float]:
    """Reads "A,B,C", "FIRST:LAST:STEP" or "FIRST:LAST", which means nine columns. Other text gives no columns."""
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if ":" not in text:
            return [float(each) for each in text.split(",")]
        first, last, *steps = map(float, text.split(":"))
        (step,) = steps or [(last - first) / 8]
        if (last - first) / step < _MOST_SWEPT_COLUMNS:
            return list(np.arange(first, last + step / 2, step))
    return []
