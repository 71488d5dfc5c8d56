"""Times one library on one workload, and checks the result of every call."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from arrays import Array, HostArrays, arrays_on
from checking import Reference
from contenders import Contender, UnsupportedError
from workloads import DIRECTIONS, Direction, Model

# Calls are repeated until both minima are met, or the caller's budget is spent.
MIN_REPEATS = 3
MIN_SECONDS = 0.25
MAX_REPEATS = 100
#: A first call of more seconds than this is not repeated, since warming up is then a negligible part of it.
LONG_CALL = 20

Status = Literal["ok", "wrong", "unsupported", "missing", "failed"]


@dataclass
class Timing:
    seconds: float  # the median
    repeats: list[float]
    warm_up_seconds: float
    error: float  # the worst of all calls
    tolerance: float


@dataclass
class Result:
    status: Status
    note: str = ""
    timings: dict[Direction, Timing] = field(default_factory=dict)
    workspace_bytes: int | None = None
    description: str = ""
    #: The one that Raysum ran.
    model: Model | None = None


def describe(kind: type[Contender], device: str) -> dict[str, str]:
    """The versions of the library and of what it runs on."""
    return arrays_on(device).describe() | {kind.name: kind.version()}


def measure(kind: type[Contender], arguments: tuple[Any, ...], budget: float) -> Result:
    """Times `kind(*arguments)` both ways, starting no new call after `budget` seconds of them."""
    try:
        contender = kind(*arguments)
    except UnsupportedError as reason:
        return Result("unsupported", str(reason))
    arrays = arrays_on(contender.workload.device)
    timings = {direction: time_projection(contender, direction, arrays, budget) for direction in DIRECTIONS}
    arrays.release()
    note = faults_of(timings)
    return Result("wrong" if note else "ok", note, timings, **contender.finish())


def faults_of(timings: dict[Any, Timing]) -> str:
    """Empty if every result passed its check."""
    return "; ".join(
        f"{name} error {timing.error:.1e} is over {timing.tolerance:.1e}"
        for name, timing in timings.items()
        if not timing.error <= timing.tolerance
    )


def time_projection(contender: Contender, direction: Direction, arrays: HostArrays, budget: float) -> Timing:
    workload = contender.workload

    if direction == "forward":
        source = arrays.noise(workload.volume)
        reference = Reference(arrays, workload, contender.model, "forward", source, contender.samples)
        target = laid_out(contender, arrays, arrays.empty(workload.projections))
    else:
        source = arrays.noise(workload.projections)
        reference = Reference(arrays, workload, contender.model, contender.back_operator, source, contender.samples)
        source, target = laid_out(contender, arrays, source), arrays.empty(workload.volume)
    if workload.on_host:
        source, target = arrays.get(source), arrays.get(target)
    arrays.release()
    call = contender.forward if direction == "forward" else contender.back
    errors = []

    def once() -> float:
        target[...] = contender.blank
        seconds = clocked(arrays, lambda: call(source, target))
        errors.append(reference.error(arrays.put(target) if workload.on_host else target))
        return seconds

    warm_up = once()
    times = [contender.time_factor * each for each in ([warm_up] if warm_up > LONG_CALL else repeated(once, budget))]
    return Timing(statistics.median(times), times, contender.time_factor * warm_up, max(errors), contender.tolerance)


def laid_out(contender: Contender, arrays: HostArrays, projections: Array) -> Array:
    """The same values, in the library's own memory order."""
    if contender.takes_sinograms:
        return arrays.contiguous(projections.swapaxes(0, 1)).swapaxes(0, 1)
    return projections


def clocked(arrays: HostArrays, call: Callable[[], object]) -> float:
    arrays.synchronize()
    start = time.perf_counter()
    call()
    arrays.synchronize()
    return time.perf_counter() - start


def repeated(once: Callable[[], float], budget: float) -> list[float]:
    """The seconds of enough calls."""
    times = [once()]
    while len(times) < MAX_REPEATS and sum(times) < budget and (len(times) < MIN_REPEATS or sum(times) < MIN_SECONDS):
        times.append(once())
    return times
