"""The least time in which the hardware could run a workload."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from arrays import DeviceArrays, HostArrays
from timing import clocked
from workloads import Model, Precision, Workload

#: For the worker that measures `cpu_rates`.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# The footprint model's multiply-adds an update, in its two products with banded matrices. Cells are 0.8 voxels wide, so
# the first product has 1.25 outputs for each voxel and the second 1.25^2. An output takes 1.8 inputs on average, or a
# whole tile of 16 on the tensor cores.
_FOOTPRINT_TAPS, _FOOTPRINT_TENSOR_TAPS = 5, 45


@dataclass(frozen=True)
class Rates:
    """Each is per second. A CPU has only the first."""

    float32: float  # multiply-adds
    tensor: float = math.inf  # multiply-adds of halves
    loads: float = math.inf  # words from the first-level cache or shared memory
    memory: float = math.inf  # bytes read plus bytes written
    link: float = math.inf  # bytes from the host


class Limit(NamedTuple):
    seconds: float
    unit: str


def limit_of(workload: Workload, model: Model | None, precision: Precision, rates: Rates) -> Limit:
    """That of the busiest unit. It is the same forward and back."""
    if model == "footprint":
        shared = True  # Each weight serves a whole line of a plane.
        taps, tensor_taps = (_FOOTPRINT_TAPS, _FOOTPRINT_TENSOR_TAPS) if workload.cone or workload.tilt else (2, 16)
    else:
        shared = workload.slices_share_weights
        taps, tensor_taps = 2 if shared or workload.planar or workload.volume[0] == 1 else 4, 16
    limits = [
        Limit(workload.updates * taps / rates.float32, "float32"),
        Limit(workload.array_bytes / rates.memory, "memory"),
    ]
    if shared and precision == "fast" and math.isfinite(rates.tensor):
        limits[0] = Limit(workload.updates * tensor_taps / rates.tensor, "tensor")
    if not shared:
        limits.append(Limit(workload.updates * taps / rates.loads, "loads"))
    if workload.on_host:
        limits.append(Limit(4 * max(math.prod(workload.volume), math.prod(workload.projections)) / rates.link, "link"))
    return max(limits)


def cpu_rates() -> Rates:
    arrays, side = HostArrays(), 768
    square = arrays.noise((1, side, side))[0]
    return Rates(side**3 / _best_seconds(arrays, lambda: square @ square))


def gpu_rates() -> Rates:
    arrays, side = DeviceArrays(), 8192
    torch = arrays.xp
    torch.set_float32_matmul_precision("highest")
    square, large, copy = arrays.noise((1, side, side))[0], arrays.noise((4, side, side)), arrays.empty((4, side, side))
    halves, pinned = square.half(), square.cpu().pin_memory()
    card = torch.cuda.get_device_properties(0)
    return Rates(
        float32=side**3 / _best_seconds(arrays, lambda: square @ square),
        tensor=side**3 / _best_seconds(arrays, lambda: halves @ halves),
        loads=32 * card.multi_processor_count * 1e3 * card.clock_rate,
        memory=2 * large.nbytes / _best_seconds(arrays, lambda: copy.copy_(large)),
        link=pinned.nbytes / _best_seconds(arrays, lambda: square.copy_(pinned)),
    )


def _best_seconds(arrays: HostArrays, call: Callable[[], object]) -> float:
    return min(clocked(arrays, call) for _ in range(6))
