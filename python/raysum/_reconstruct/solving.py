"""From the arguments of any solver to the C++ library, and back to its callback and progress bar."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments, _core, _storage
from .._arrays import borrowing
from .._operator.projector import Projector
from . import progress as _progress
from .solver_state import SolverState

Callback = Callable[[SolverState], object]
Folder = str | os.PathLike[str]


def _sorted_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The numbers and the arrays. What is None keeps the library's default."""
    numbers: dict[str, Any] = {}
    arrays = {}
    for name, value in options.items():
        if value is None:
            continue
        if name == "subsets":
            numbers[name] = _arguments.count(name, value)
        elif name == "interpolate":
            numbers[name] = _arguments.flag(name, value)
        elif name == "order":
            numbers[name] = _arguments.sizes(name, value)
            if not numbers[name]:
                raise ValueError("order is empty, but must name at least one subset.")
        elif name in ("relaxation", "tolerance") or type(value) is int or isinstance(value, float | np.number):
            numbers[name] = _arguments.number(name, value)
        else:
            arrays[name] = value
    return numbers, arrays


def _asks_to_stop(answer: object) -> bool:
    """Only a boolean does, so that a callback may end in any call."""
    if not (isinstance(answer, bool) or "bool" in str(getattr(answer, "dtype", ""))):
        return False
    if math.prod(shape := tuple(getattr(answer, "shape", ()))) != 1:
        raise ValueError(
            f"callback returned booleans of shape {shape}, but one answer ends the whole batch. Use .all() or .any()."
        )
    return bool(answer)


def solve(method: str, projector: Projector, projections: Any, **options: Any) -> Any:
    _arguments.instance("projector", projector, Projector)
    try:
        return _solve(method, projector, projections, **options)
    except BaseException:
        borrowing.tell_ranks(projector._native)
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
    if method == "tv":
        options["weight"] = _arguments.number("weight", options["weight"])
    iterations = _arguments.count("iterations", iterations)
    numbers, arrays = _sorted_options(options)
    if callback is not None and not callable(callback):
        raise TypeError(_arguments.complaint("callback", callback, "a function or None"))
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
            **numbers,
            **dict(zip(arrays, others, strict=True)),
        )

    inputs = {"projections": (projections, projector._shapes[1])} | {name: (each, ()) for name, each in arrays.items()}
    try:
        return borrowing.call(projector._native, run, inputs, projector._shapes[0], out, folder)
    finally:
        if bar is not None:
            bar.close()
