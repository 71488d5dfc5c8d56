"""What a call from PyTorch, CuPy or JAX costs beyond its kernels. See README.md."""

import argparse
import importlib
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from arrays import arrays_on
from contenders import Raysum
from figures import Figure, print_figures
from workloads import GEOMETRIES, Workload

rs = importlib.import_module("raysum")
Call = Callable[[], object]

# So few that no queue fills, which would make the host wait.
BURST = 16


def seconds_per_call(call: Call, wait: Call, *, calls: int, rounds: int, until_done: bool) -> float:
    """The median over `rounds`, after one that warms up."""
    times = []
    for _ in range(rounds + 1):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        if until_done:
            wait()
        times.append((time.perf_counter() - start) / calls)
    wait()
    return statistics.median(times[1:])


def tiny_projector(device: str) -> Any:
    """On the CPU the call includes its work, so there is next to none."""
    size = 16 if device == "cuda" else 2
    scan = rs.parallel_beam(np.linspace(0, np.pi, size, endpoint=False), size)
    return rs.Projector(rs.Grid((size, size)), scan, device=device, threads=1)


def host_times(device: str, wait: Call) -> Iterator[Figure]:
    A = tiny_projector(device)
    x = torch.ones(A.grid.shape, device=device)
    y, leaf, half = A(x), x.clone().requires_grad_(), x.half()
    native = A._maps[rs._linear_maps.options.JOSEPH].native
    stream = torch.cuda.current_stream().cuda_stream if x.is_cuda else 0
    raw = (x.data_ptr(), x.shape, x.stride(), y.data_ptr(), y.shape, y.stride(), x.is_cuda, stream)
    goal = 50 if device == "cuda" else None
    calls: list[tuple[str, Call, float | None]] = [
        ("the C++ call and its binding", lambda: native.apply_at(False, *raw), None),
        ("PyTorch, A(x)", lambda: A(x), goal),
        ("PyTorch, A.T(y)", lambda: A.T(y), goal),
        ("PyTorch, A(x) with requires_grad", lambda: A(leaf), goal),
        ("PyTorch, A(x, out=y)", lambda: A(x, out=y), goal),
        ("PyTorch, A(x) of float16", lambda: A(half), None),
        ("PyTorch, fbp(A, y)", lambda: rs.fbp(A, y), None),
        ("PyTorch, A(x) and its backward", lambda: torch.autograd.grad(A(leaf), leaf, y), None),
    ]
    if device == "cuda" and importlib.util.find_spec("cupy"):
        on_cupy = importlib.import_module("cupy").asarray(np.ones(A.grid.shape, np.float32))
        calls.append(("CuPy, A(x)", lambda: A(on_cupy), goal))
    if importlib.util.find_spec("jax") and (device == "cpu" or importlib.util.find_spec("jax_plugins")):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = importlib.import_module("jax")
        jitted, on_jax = jax.jit(A), jax.device_put(np.ones(A.grid.shape, np.float32), jax.devices(device)[0])
        calls.append(("JAX, jit(A)(x)", lambda: jitted(on_jax), None))
    for name, call, most in calls:
        seconds = seconds_per_call(call, wait, calls=BURST, rounds=100, until_done=False)
        yield Figure(f"Host time: {name}", 1e6 * seconds, "us", most)


def training_step(workload: Workload, shrink: int, wait: Call) -> Iterator[Figure]:
    name, device, workload = workload.name, workload.device, workload.shrunk(shrink)
    A = Raysum(workload, "fast").projector
    x = torch.randn(workload.volume, device=device)
    y, gradient, leaf = A(x), torch.empty_like(x), x.clone().requires_grad_()
    bare, step = (
        seconds_per_call(call, wait, calls=5, rounds=7, until_done=True)
        for call in (lambda: A.T(A(x, out=y), out=gradient), lambda: torch.autograd.grad(A(leaf), leaf, y))
    )
    goal = 1.1 if device == "cuda" and shrink == 1 else None
    yield Figure(f"`{name}`: forward and adjoint into given arrays", 1e3 * bare, "ms", None)
    yield Figure(f"`{name}`: forward and backward, over that", step / bare, "times", goal)


def memory_growth(device: str, calls: int, wait: Call) -> Iterator[Figure]:
    A = tiny_projector(device)
    x = torch.ones(A.grid.shape, device=device, requires_grad=True)

    def after(count: int) -> tuple[int, int]:
        for _ in range(count):
            A(x)
        wait()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return resident, A.workspace_bytes + (torch.cuda.memory_reserved() if x.is_cuda else 0)

    (host, on_device), (host_after, on_device_after) = after(calls // 10), after(calls)
    yield Figure(f"Growth over {calls:,} calls: host memory", (host_after - host) / 1024, "KiB", 1024)
    yield Figure(f"Growth over {calls:,} calls: device memory", (on_device_after - on_device) / 1024, "KiB", 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on-cpu", action="store_true")
    parser.add_argument("--shrink", type=int, default=1, help="divides the batches' sizes and the number of calls")
    options = parser.parse_args()
    device = "cpu" if options.on_cpu else "cuda"
    arrays = arrays_on(device)
    batches = [each.on_cpu() if options.on_cpu else each for each in GEOMETRIES if each.name.startswith("batch")]
    return print_figures(
        arrays.describe(),
        *(training_step(workload, options.shrink, arrays.synchronize) for workload in batches),
        memory_growth(device, 100_000 // options.shrink, arrays.synchronize),
        host_times(device, arrays.synchronize),
    )


if __name__ == "__main__":
    sys.exit(main())
