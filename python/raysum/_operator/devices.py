"""Finding and naming devices."""

import re
from dataclasses import dataclass
from typing import Any

from .. import _arguments, _core
from .._arrays import lifetimes
from .._errors import ArgumentError


@dataclass(frozen=True)
class GpuInfo:
    """A GPU that Raysum can use, as ``device=f"cuda:{index}"``."""

    index: int
    name: str
    memory_bytes: int


def gpus() -> list[GpuInfo]:
    """The GPUs that Raysum can use. Empty without a driver or in a build without CUDA. Starts no CUDA context."""
    return [GpuInfo(*gpu) for gpu in _core.gpus()]


def release_cached_memory() -> None:
    """Returns to the driver the device memory that is kept between calls and that no `Projector` holds."""
    lifetimes.release_finished()
    _core.release_cached_memory()


def parse_devices(device: object) -> tuple[_core.Device, list[_core.Device]]:
    """The core's two arguments: one device and an empty list, or the automatic device and a list of several."""
    if not isinstance(device, list | tuple):
        return _parse_device("device", device), []
    if not device:
        raise ArgumentError("device", "is an empty list, but must name at least one.")
    return _core.Device.automatic(), [_parse_device(f"device[{index}]", each) for index, each in enumerate(device)]


def device_name(device: Any) -> Any:
    """The name of a device of PyTorch, JAX or CuPy. Anything else comes back as it is."""
    library = type(device).__module__.partition(".")[0]
    if isinstance(device, str) or (library == "torch" and type(device).__name__ == "device"):
        return "cpu" if re.fullmatch(r"cpu:[0-9]+", str(device)) else str(device)
    if library == "cupy" and type(device).__name__ == "Device":
        return f"cuda:{device.id}"
    if library in ("jax", "jaxlib") and hasattr(device, "platform"):
        is_cuda = device.platform == "gpu" and "cuda" in device.client.platform_version.lower()
        return f"cuda:{device.local_hardware_id}" if is_cuda else device.platform
    return device


def _parse_device(name: str, device: object) -> _core.Device:
    device = device_name(device)
    expected = "'auto', 'cpu', 'cuda' or 'cuda:N'"
    if not isinstance(device, str):
        raise _arguments.wrong_type(name, device, expected)
    if device == "auto":
        return _core.Device.automatic()
    if device == "cpu":
        return _core.Device.cpu()
    if match := re.fullmatch(r"cuda(?::([0-9]{1,9}))?", device):
        return _core.Device.cuda(int(match[1] or -1))
    raise _arguments.refusal(name, device, expected)
