"""Finding and naming devices."""

from dataclasses import dataclass

from .. import _core
from .._arrays import lifetimes
from .._arrays.device_names import parse_device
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
        return parse_device("device", device), []
    if not device:
        raise ArgumentError("device", "is an empty list, but must name at least one.")
    return _core.Device.automatic(), [parse_device(f"device[{index}]", each) for index, each in enumerate(device)]
