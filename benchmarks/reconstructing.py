"""Times one library on one reconstruction, and checks the result of every call."""

import statistics
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from arrays import HostArrays, arrays_on
from contenders import Contender, InterpolatingRaysum, Raysum, UnsupportedError
from problems import problem_of
from timing import Status, Timing, clocked, faults_of, laid_out, repeated, time_projection
from workloads import DIRECTIONS, Model, Reconstruction


@dataclass
class Reconstructed:
    status: Status
    note: str = ""
    timing: Timing | None = None
    #: The projections that it is made of, where the job is beside them.
    projections: list[Timing] = field(default_factory=list)
    #: The one that Raysum ran.
    model: Model | None = None


def measure_reconstruction(kind: Any, job: Reconstruction, variant: Any, budget: float) -> Reconstructed:
    """`variant` is Raysum's precision or a peer's form."""
    arrays = arrays_on(job.workload.device)
    try:
        contender = (InterpolatingRaysum if kind is Raysum and job.method == "fbp" else kind)(job.workload, variant)
        timing = _time(contender, job, arrays, budget)
    except UnsupportedError as reason:
        return Reconstructed("unsupported", str(reason))
    directions = () if job.beside == "peer" else DIRECTIONS[1:] if job.method == "fbp" else DIRECTIONS
    timings: dict[str, Timing] = {way: time_projection(contender, way, arrays, budget) for way in directions}
    model = contender.finish().get("model")
    arrays.release()
    note = faults_of({job.method: timing, **timings})
    return Reconstructed("wrong" if note else "ok", note, timing, list(timings.values()), model)


def _time(contender: Contender, job: Reconstruction, arrays: HostArrays, budget: float) -> Timing:
    problem = problem_of(replace(job, workload=contender.workload), contender.model)
    source = laid_out(contender, arrays, problem.projections)
    arrays.release()
    on_host = job.beside == "peer"
    if on_host:
        source = arrays.get(source)
    target = (HostArrays() if on_host else arrays).empty(job.workload.volume)
    errors: list[float] = []
    per_iteration: list[float] = []
    by_iteration = not on_host and job.method != "fbp"

    def once(iterations: int = job.iterations) -> float:
        ends: list[float] = []
        options = {"callback": lambda _: ends.append(time.perf_counter())} if by_iteration else {}
        target[...] = contender.blank
        seconds = clocked(arrays, lambda: contender.reconstruct(job.method, iterations, source, target, **options))
        if iterations == job.iterations:
            errors.append(problem.error(arrays.put(target) if on_host else target))
            per_iteration.extend(np.diff(ends).tolist())
        return seconds

    warm_up = once(iterations=1)
    times = repeated(once, budget)
    if by_iteration:
        times = per_iteration
    tolerance = max(contender.tolerance, problem.least_tolerance)
    return Timing(statistics.median(times), times, warm_up, max(errors), tolerance)
