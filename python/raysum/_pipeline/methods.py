"""The reconstruction methods and their options."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _arguments
from .._arrays import Floats
from .._errors import ArgumentError, option
from .._geometry.beams import parallel_beam
from .._geometry.grid import Grid
from .._operator.projector import Projector
from .._reconstruct.fbp import fbp
from .._reconstruct.solvers import SOLVERS

METHODS: dict[str, Callable[..., Any]] = {"fbp": fbp} | {name: each.function for name, each in SOLVERS.items()}


@dataclass(frozen=True)
class Method:
    """A function of `METHODS` with its options.

    Attributes:
        name: Its key in `METHODS`.
        options: Plain values that JSON can hold, with the function's defaults filled in.
        given: The names of the options that the caller has set.
        is_default: Whether the caller has named no method.
    """

    name: str
    options: dict[str, Any]
    given: frozenset[str]
    is_default: bool

    @property
    def smooths(self) -> bool:
        return self.name != "fbp" and SOLVERS[self.name].smooths

    @property
    def needs_nonnegative(self) -> bool:
        return self.name != "fbp" and SOLVERS[self.name].needs_nonnegative

    def with_options(self, options: dict[str, Any]) -> "Method":
        return replace(self, options=self.options | options)

    def __call__(self, projector: Projector, data: Floats, out: Floats | None, **more: Any) -> None:
        """Reconstructs `data`, which it may change. `more` adds to the options, or replaces them."""
        if self.needs_nonnegative:
            np.maximum(data, 0, out=data)  # Noise leaves negative values in the air.
        quiet = {} if self.name == "fbp" else {"progress": False}
        METHODS[self.name](projector, data, out=out, **(self.options | quiet | more))

    def __str__(self) -> str:
        return ", ".join([self.name, *(f"{key} {value}" for key, value in self.options.items())])


def takes(method: str, name: str) -> bool:
    return name in inspect.signature(METHODS[method]).parameters


def choose_method(name: str | None, values: dict[str, Any]) -> Method:
    """Checks a method and its options. `values` holds the options of all methods, with None for those not given."""
    chosen = "fbp" if name is None else name
    _arguments.choice("method", chosen, list(METHODS))
    parameters = inspect.signature(METHODS[chosen]).parameters
    given = {key: value for key, value in values.items() if value is not None}
    for key in given:
        if key not in parameters:
            takers = " or ".join(other for other in METHODS if takes(other, key))
            raise ArgumentError(key, f"does not apply to {chosen}. It needs {option('method')} {takers}.")
    filled = {key: given.get(key, parameters[key].default) for key in values if key in parameters}
    if filled.get("weight") is inspect.Parameter.empty:
        raise ArgumentError("weight", f"is not given, but {chosen} needs it for the strength of its smoothing.")
    options = {key: np.asarray(value).tolist() for key, value in filled.items() if value is not None}
    method = Method(chosen, options, frozenset(given), name is None)
    _try_on_a_tiny_scan(method)
    # An infinite bound is no bound, and JSON could not record it.
    return replace(method, options={key: value for key, value in options.items() if value not in (-np.inf, np.inf)})


def _try_on_a_tiny_scan(method: Method) -> None:
    """Lets the method refuse bad values now, and not after the scan has been read."""
    if method.name != "fbp":
        _arguments.count("iterations", method.options["iterations"])
        method = method.with_options({"iterations": 1})
    scan = parallel_beam(np.arange(4) * np.pi / 4, 4)
    method(Projector(Grid((2, 2)), scan, device="cpu", threads=1), np.ones(scan.shape, np.float32), None)
