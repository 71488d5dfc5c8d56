"""NumPy arrays on the host and PyTorch tensors on the GPU, behind one face."""

import importlib
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workloads import Shape

Array = Any
#: Takes the (3, samples) indices of outputs to their values.
Sampler = Callable[[NDArray[np.int64]], Array]


class HostArrays:
    #: The checks work on this many elements at a time.
    chunk = 1 << 15
    #: The most outputs that are checked under the footprint model, where each costs several times as much.
    footprint_samples = 1000

    def __init__(self) -> None:
        self.xp: Any = np

    def describe(self) -> dict[str, str]:
        cpuinfo = Path("/proc/cpuinfo")
        lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
        models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        return {"CPU": next(models, platform.machine()), "Python": platform.python_version(), "NumPy": np.__version__}

    def noise(self, shape: Shape) -> Array:
        """Standard normal float32 values, the same in every process."""
        return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)

    def empty(self, shape: Shape) -> Array:
        return np.empty(shape, np.float32)

    def contiguous(self, array: Array) -> Array:
        return np.ascontiguousarray(array)

    def put(self, array: Array) -> Array:
        """From NumPy."""
        return array

    def get(self, array: Array) -> Array:
        """To NumPy."""
        return array

    def synchronize(self) -> None:
        """Waits for all work on the device."""

    def release(self) -> None:
        """Leaves the device's memory to the other processes."""


class DeviceArrays(HostArrays):
    chunk = 1 << 24
    footprint_samples = 10_000

    def __init__(self) -> None:
        self.xp = importlib.import_module("torch")
        if not self.xp.cuda.is_available():
            raise RuntimeError("PyTorch finds no GPU")

    def describe(self) -> dict[str, str]:
        torch = self.xp
        return super().describe() | {"GPU": torch.cuda.get_device_name(), "PyTorch": str(torch.__version__)}

    def noise(self, shape: Shape) -> Array:
        return self.xp.randn(shape, device="cuda", generator=self.xp.Generator("cuda").manual_seed(0))

    def empty(self, shape: Shape) -> Array:
        return self.xp.empty(shape, device="cuda")

    def contiguous(self, array: Array) -> Array:
        return array.contiguous()

    def put(self, array: Array) -> Array:
        return self.xp.from_numpy(array if min(array.strides, default=0) > 0 else array.copy()).to("cuda")

    def get(self, array: Array) -> Array:
        return array.cpu().numpy()

    def synchronize(self) -> None:
        self.xp.cuda.synchronize()

    def release(self) -> None:
        self.xp.cuda.empty_cache()


def arrays_on(device: str) -> HostArrays:
    return DeviceArrays() if device == "cuda" else HostArrays()
