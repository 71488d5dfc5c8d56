"""The options of `reconstruct_file`, which are checked before any file is read."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _arguments
from .._geometry.models import Model
from ..io._images import checked_column
from ..prepare._sweep import MOST_COLUMNS
from .methods import Method


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that shape the result. `reconstruct_file` describes them.

    Attributes:
        reading: The options of `io.open_scan`, which checks them.
        rows: As the caller gave them. They are checked once the size of the scan is known.
        sweep: None for a volume, True for a sweep around the axis that is found, or the columns to sweep.
    """

    reading: dict[str, Any]
    method: Method
    model: Model | None
    rows: Any
    binning: int
    remove_rings: bool
    screening: bool
    size: int | None
    thickness: int | None
    preview: bool
    sweep: Any
    trust_geometry: bool


def checked_sweep(sweep: Any) -> bool | list[float] | None:
    """The option as `Options` holds it."""
    if isinstance(sweep, bool | None):
        return sweep or None
    columns = _arguments.reals("sweep", _parse_columns(sweep) if isinstance(sweep, str) else sweep)
    if columns.ndim != 1 or not 1 <= len(columns) <= MOST_COLUMNS or not np.isfinite(columns).all():
        expected = f"FIRST:LAST, FIRST:LAST:STEP or a list, of 1 to {MOST_COLUMNS} columns"
        raise _arguments.refusal("sweep", sweep, expected)
    return [checked_column("sweep", column) for column in columns]


def _parse_columns(text: str) -> list[float]:
    """Reads "A,B,C", "FIRST:LAST:STEP" or "FIRST:LAST", which means nine columns. Other text gives no columns."""
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if ":" not in text:
            return [float(each) for each in text.split(",")]
        first, last, *steps = map(float, text.split(":"))
        (step,) = steps or [(last - first) / 8]
        if (last - first) / step < MOST_COLUMNS:
            return list(np.arange(first, last + step / 2, step))
    return []


def chosen_slices(rows: Any, count: int, factor: int) -> range:
    """The slices that the option `rows` asks for, out of `count`.

    `rows` counts the detector's rows before binning, and each slice merges `factor` of them.
    """
    if rows is None:
        return range(count)
    expected = f"a row or a range FIRST:END within 0:{count * factor}"
    rows_given: Any
    try:
        if isinstance(rows, str):
            ends = [int(end) if end.strip() else None for end in rows.split(":")]
            rows_given = ends[0] if len(ends) == 1 else slice(*ends)
        else:
            rows_given = slice(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        whole = range(count * factor)
        chosen = whole[rows_given] if isinstance(rows_given, slice) else range(whole[rows_given], whole[rows_given] + 1)
    except (TypeError, ValueError, IndexError):
        raise _arguments.refusal("rows", rows, expected) from None
    if not chosen or chosen.step != 1:
        raise _arguments.refusal("rows", rows, expected)
    return range(chosen.start // factor, math.ceil(chosen.stop / factor))
