"""The reconstruction methods and their options."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments
from .._geometry.beams import parallel_beam
from .._geometry.grid import Grid
from .._operator.projector import Projector
from .._reconstruct import solvers
from .._reconstruct.fbp import fbp
from .conveyor import Array

METHODS: dict[str, Callable[..., Any]] = {
    "fbp": fbp,
    **{name: getattr(solvers, name) for name in ("sirt", "sart", "cgls", "osem", "tv")},
}


class Method:
    """A function of `METHODS` with its options, which are checked before any file is read."""

    def __init__(self, name: str | None, given: dict[str, Any]) -> None:
        self.is_default, name = name is None, "fbp" if name is None else name
        _arguments.choice("method", name, list(METHODS))
        self.name, self._function = name, METHODS[name]
        parameters = inspect.signature(self._function).parameters
        for option, value in given.items():
            if value is not None and option not in parameters:
                takers = [other for other, each in METHODS.items() if option in inspect.signature(each).parameters]
                raise ValueError(f"{option}= does not apply to {name}. It needs method= {' or '.join(takers)}.")
        if name == "tv" and given["weight"] is None:
            raise ValueError("tv needs weight=, the strength of its smoothing.")
        self.given = {key for key, value in given.items() if value is not None}
        options = {
            key: parameters[key].default if value is None else value
            for key, value in given.items()
            if key in parameters
        }
        self.options = {key: np.asarray(value).tolist() for key, value in options.items() if value is not None}
        scan = parallel_beam(np.arange(4) * np.pi / 4, 4)
        once = {"iterations": min(_arguments.count("iterations", options["iterations"]), 1)} if name != "fbp" else {}
        self(Projector(Grid((2, 2)), scan, device="cpu", threads=1), np.ones(scan.shape, np.float32), None, **once)
        # An infinite bound is none, and JSON could not record it.
        self.options = {key: value for key, value in self.options.items() if value not in (-np.inf, np.inf)}

    def __call__(self, projector: Projector, data: Array, out: Array | None, **more: Any) -> None:
        if self.name == "osem":
            np.maximum(data, 0, out=data)  # Noise leaves negative values in the air.
        quiet = {} if self.name == "fbp" else {"progress": False}
        self._function(projector, data, out=out, **(self.options | quiet | more))

    def __str__(self) -> str:
        return ", ".join([self.name, *(f"{key} {value}" for key, value in self.options.items())])
