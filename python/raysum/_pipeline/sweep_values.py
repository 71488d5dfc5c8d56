"""The options that ask for a sweep, and the values that they stand for."""

import contextlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _arguments
from .._errors import ArgumentError, option
from ..io._images import checked_column
from ..prepare._sweep import MOST_SLICES
from . import option_values

SWEEPS = "sweep", "sweep_delta_beta", "sweep_ring_width"
#: The values of a sweep that names none.
_DELTA_BETAS, _RING_WIDTHS = (0, 10, 30, 100, 200, 300, 500, 1000, 3000), (0, 5, 9, 15, 21, 31, 41, 61, 81)


class ValueSweep(NamedTuple):
    """The values of the option `name`, where 0 turns its step off."""

    name: str
    values: list[Any]


def checked_sweep(values: dict[str, Any]) -> Literal[True] | list[float] | ValueSweep | None:
    """As `Options` holds it, from the keywords of `reconstruct_file`."""
    asked = [name for name in SWEEPS if values[name] is not None and values[name] is not False]
    if not asked:
        return None
    if len(asked) > 1:
        raise ArgumentError(asked[1], f"cannot go with {option(asked[0])}, since a picture sweeps one option.")
    name, given = asked[0], values[asked[0]]
    if name == "sweep":
        return given is True or [checked_column(name, column) for column in _values(name, given, np.linspace)]
    if name == "sweep_ring_width":
        widths = _RING_WIDTHS if given is True else _values(name, given, _whole_steps)
        if not any(widths) or not all(width == 0 or (3 <= width < 2**31 and width % 1 == 0) for width in widths):
            raise _arguments.refusal(name, given, "made of whole widths from 3 on, and perhaps 0 for no removal")
        return ValueSweep("ring_width", [int(width) for width in widths])
    if given is not True:
        ratios = _values(name, given, _equal_factors)
    elif (middle := values["delta_beta"]) is None:
        ratios = list(_DELTA_BETAS)
    else:
        ratios = (option_values.positive("delta_beta", middle) * 2.0 ** np.arange(-4, 5)).tolist()
    if not any(ratios) or min(ratios) < 0:
        raise _arguments.refusal(name, given, "made of positive ratios, and perhaps 0 for no phase retrieval")
    return ValueSweep("delta_beta", ratios)


def _whole_steps(first: float, last: float, count: int) -> list[float]:
    return list(dict.fromkeys([first, *np.linspace(first, last, count)[1:-1].round().clip(3), last]))


def _equal_factors(first: float, last: float, count: int) -> list[float]:
    spread = np.geomspace if min(first, last) > 0 else np.linspace
    return [float(f"{each:.3g}") for each in spread(first, last, count)]


def _values(name: str, given: object, spread: Callable[[float, float, int], Any]) -> list[float]:
    values = _arguments.reals(name, _parsed(given, spread) if isinstance(given, str) else given)
    if values.ndim != 1 or not 1 <= len(values) <= MOST_SLICES or not np.isfinite(values).all():
        what = "columns" if name == "sweep" else "values"
        raise _arguments.refusal(name, given, f"FIRST:LAST, FIRST:LAST:STEP or a list, of 1 to {MOST_SLICES} {what}")
    return list(values.tolist())


def _parsed(text: str, spread: Callable[[float, float, int], Any]) -> list[float]:
    """Reads "A,B,C", "FIRST:LAST:STEP" or "FIRST:LAST", which `spread` makes nine values of. Other text gives none."""
    with contextlib.suppress(ValueError, ZeroDivisionError):
        if ":" not in text:
            return [float(each) for each in text.split(",")]
        first, last, *steps = map(float, text.split(":"))
        (step,) = steps or [(last - first) / 8]
        if (last - first) / step < MOST_SLICES:
            return list(np.arange(first, last + step / 2, step) if steps else spread(first, last, 9))
    return []
