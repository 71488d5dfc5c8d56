"""From the arguments of any solver to the C++ library, and back to its callback and progress bar."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments, _core, _storage
from .._arrays import borrowing
from .._errors import ArgumentError
from .._operator.projector import Projector
from . import progress as _progress
from .solver_state import SolverState

Callback = Callable[[SolverState], object]
Folder = str | os.PathLike[str]


def _order(name: str, value: object) -> list[int]:
    subsets = _arguments.sizes(name, value)
    if not subsets:
        raise ArgumentError(name, "is empty, but must name at least one subset.")
    return subsets


#: The options that solvers share and that take a number or an array.
_NUMBER_OR_ARRAY = ("start", "min", "max", "volume_mask", "data_weights")
#: The other shared options, each with the function that checks and converts its value.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "relaxation": _arguments.number,
    "tolerance": _arguments.number,
    "subsets": _arguments.count,
    "order": _order,
    "interpolate": _arguments.flag,
    "resume": lambda _, state: state,  # Only `resume_cgls` passes this.
}


def _split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The checked plain values, and the arrays, which are lent to the library.

    A shared option that is None is left out, so that it keeps the library's default. Any other name is the solver's
    own parameter, such as the weight of `tv`, and must be a number.
    """
    values: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    for name, value in options.items():
        if value is None and (name in _NUMBER_OR_ARRAY or name in _CHECKS):
            continue
        if name in _NUMBER_OR_ARRAY and not (type(value) is int or isinstance(value, float | np.number)):
            arrays[name] = value
        else:
            values[name] = _CHECKS.get(name, _arguments.number)(name, value)
    return values, arrays


def _asks_to_stop(answer: object) -> bool:
    """Whether a callback returned true. Only a boolean counts, so that a lambda may return whatever it calls."""
    if not (isinstance(answer, bool) or "bool" in str(getattr(answer, "dtype", ""))):
        return False
    if math.prod(shape := tuple(getattr(answer, "shape", ()))) != 1:
        raise ArgumentError(
            "callback",
            f"returned booleans of shape {shape}, but one answer ends the whole batch. Use .all() or .any().",
        )
    return bool(answer)


def solve(method: str, projector: Projector, projections: Any, **options: Any) -> Any:
    """Runs the C++ solver of that name. If it fails on one of several ranks, the others are told."""
    _arguments.instance("projector", projector, Projector)
    try:
        return _solve(method, projector, projections, **options)
    except BaseException:
        borrowing.end_job_if_shared(projector._native)
        raise


def _solve(
    method: str,
    projector: Projector,
    projections: Any,
    *,
    iterations: int,
    callback: Callback | None,
    progress: bool | None,
    scratch: Folder | None,
    out: Any,
    **options: Any,
) -> Any:
    iterations = _arguments.count("iterations", iterations)
    values, arrays = _split_options(options)
    if callback is not None and not callable(callback):
        raise _arguments.wrong_type("callback", callback, "a function or None")
    has_bar = _progress.is_watched() if progress is None else _arguments.flag("progress", progress)
    folder = None if scratch is None else str(_storage.checked_path(scratch, "scratch"))
    bar = _progress.Bar(method, iterations, at_once=progress is not None) if has_bar and projector._leads else None

    def run(*lent: Any) -> None:
        data, *others, target, stream = lent
        shape = tuple(target.shape)

        def report(iteration: int, residuals: list[float], copy_volume: Callable[[_core.Borrowed], None]) -> bool:
            if bar is not None:
                bar.done = iteration
                bar.refresh()
            if callback is None:
                return False
            state = SolverState(iteration, np.reshape(residuals, shape[: -projector.grid.ndim]), shape, copy_volume)
            try:
                return _asks_to_stop(callback(state))
            finally:
                state._expire()

        _core.solve(
            method,
            projector._native,
            data,
            target,
            stream,
            iterations=iterations,
            callback=None if callback is None and bar is None else report,
            poll=None if bar is None else bar.refresh,
            scratch=os.fsencode(folder or ""),
            **values,
            **dict(zip(arrays, others, strict=True)),
        )

    inputs = {"projections": (projections, projector._shapes[1])} | {name: (each, ()) for name, each in arrays.items()}
    try:
        return borrowing.call(projector._native, run, inputs, projector._shapes[0], out, folder)
    finally:
        if bar is not None:
            bar.close()
