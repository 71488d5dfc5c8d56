"""Host arrays that pass through a device in pieces: what a limit costs, and how time grows. See README.md."""

import argparse
import importlib
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from arrays import Array, HostArrays
from checking import Reference
from contenders import Raysum
from figures import Figure, print_figures
from workloads import DIRECTIONS, Shape, Workload

rs = importlib.import_module("raysum")

PARALLEL = Workload("parallel-1024", (1024, 1024, 1024), 1024)
CONE = replace(PARALLEL, name="cone-1024", arc=(0, 360), pixel_size=2, source_distance=2048)
LARGE = Workload("fbp-2048", (2048, 2048, 2048), 2048)
WORKLOADS = LARGE, PARALLEL, CONE
GIB = 2**30
SAMPLES = 300


def filled(shape: Shape, plane: Callable[[int], Array]) -> Array:
    array = np.empty(shape, np.float32)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        list(threads.map(lambda index: np.copyto(array[index], plane(index)), range(shape[0])))
    return array


def noise(shape: Shape) -> Array:
    """One plane of it, rolled and scaled, since drawing 10^10 numbers takes minutes."""
    first = np.random.default_rng(0).standard_normal(shape[1:], np.float32)
    return filled(shape, lambda index: np.roll(first, (3 * index, 7 * index), (0, 1)) * np.float32(np.cos(index**2)))


def clocked(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def checked_seconds(workload: Workload, direction: str, limits: list[int | None]) -> list[float]:
    """For each limit the median of three calls, after one that warms up."""
    back = direction == "back"
    source = noise(workload.projections if back else workload.volume)
    contender = Raysum(workload, "fast")
    reference = Reference(HostArrays(), workload, contender.model, "adjoint" if back else "forward", source, SAMPLES)
    times = []
    for limit in limits:
        target = filled(workload.volume if back else workload.projections, lambda _: np.float32("nan"))
        call = partial(getattr(Raysum(workload, "fast", limit), direction), source, target)
        times.append(statistics.median([clocked(call)[0] for _ in range(4)][1:]))
        if not (error := reference.error(target)) <= contender.tolerance:
            sys.exit(f"{workload.name}, {direction}, with the limit {limit} is off by {error:.1e}.")
        del call, target
    return times


def limits_and_growth(workload: Workload, has_goals: bool) -> Iterator[Figure]:
    for direction in DIRECTIONS:
        name = f"`{workload.name}`, {direction}"
        free, limited = checked_seconds(workload, direction, [None, workload.array_bytes // 8])
        yield Figure(f"{name}: without a limit", 1e3 * free, "ms", None)
        yield Figure(
            f"{name}: at an eighth of the data, over that", limited / free, "times", 1.3 if has_goals else None
        )
        if not workload.cone:
            nz, ny, nx = workload.volume
            (tall,) = checked_seconds(replace(workload, volume=(10 * nz, ny, nx)), direction, [None])
            yield Figure(f"{name}: ten times the slices, over that", tall / free, "times", None)


def large_fbp(workload: Workload, has_goals: bool) -> Iterator[Figure]:
    """Of a cylinder whose density differs from slice to slice. It comes first, since the peak memory never falls."""
    nz, ny, nx = workload.volume
    densities = np.random.default_rng(0).uniform(1, 2, (nz, 1))
    chords = 2 * np.sqrt(np.maximum((0.45 * nx) ** 2 - (np.arange(nx) - (nx - 1) / 2) ** 2, 0))
    view = (densities * chords).astype(np.float32)
    projections = filled(workload.projections, lambda _: view)
    projector = Raysum(workload, "fast").projector
    times = []
    for _ in range(3):
        seconds, volume = clocked(lambda: rs.fbp(projector, projections))
        times.append(seconds)
        inside = volume[:, ny // 4 : -ny // 4 : ny // 8, nx // 4 : -nx // 4 : nx // 8]
        if not (error := abs(inside.reshape(nz, -1) / densities - 1).max()) < 0.01:
            sys.exit(f"{workload.name} is off by {error:.1e}.")
        del volume, inside
    beyond = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - workload.array_bytes
    yield Figure(f"`{workload.name}`: the first call", times[0], "s", 5 if has_goals else None)
    yield Figure(f"`{workload.name}`: the slower of two more", max(times[1:]), "s", 5 if has_goals else None)
    yield Figure(f"`{workload.name}`: peak host memory beyond input and output", beyond / GIB, "GiB", 4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on-cpu", action="store_true")
    parser.add_argument("--shrink", type=int, default=1, help="divides every size")
    parser.add_argument("only", nargs="*", metavar="WORKLOAD", help="by default all")
    options = parser.parse_args()
    chosen = [each.shrunk(options.shrink) for each in WORKLOADS if each.name in (options.only or [each.name])]
    if len(chosen) < len(set(options.only)):
        parser.error(f"choose from {', '.join(each.name for each in WORKLOADS)}")
    if options.on_cpu:
        chosen = [each.on_cpu() for each in chosen]
    has_goals = options.shrink == 1 and not options.on_cpu
    machine = HostArrays().describe() | {"Device": Raysum(chosen[0], "fast").projector.describe()}
    groups = ((large_fbp if each.name == LARGE.name else limits_and_growth)(each, has_goals) for each in chosen)
    return print_figures(machine, *groups)


if __name__ == "__main__":
    sys.exit(main())
