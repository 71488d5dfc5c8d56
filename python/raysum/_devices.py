"""Finding and naming devices."""

import re
from dataclasses import dataclass

from . import _arguments, _core, _lifetimes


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
    _lifetimes.release_finished()
    _core.release_cached_memory()


def parse_devices(device: object) -> tuple[_core.Device, list[_core.Device]]:
    """One device and no list, or the automatic one and a list."""
    if not isinstance(device, list | tuple):
        return _parse("device", device), []
    if not device:
        raise ValueError("device is an empty list, but must name at least one.")
    return _core.Device.automatic(), [_parse(f"device[{place}]", each) for place, each in enumerate(device)]


def _parse(name: str, device: object) -> _core.Device:
    refusal = _arguments.complaint(name, device, "'auto', 'cpu', 'cuda' or 'cuda:N'")
    if not isinstance(device, str):
        raise TypeError(refusal)
    if device == "auto":
        return _core.Device.automatic()
    if device == "cpu":
        return _core.Device.cpu()
    if match := re.fullmatch(r"cuda(?::([0-9]{1,9}))?", device):
        return _core.Device.cuda(int(match[1] or -1))
    raise ValueError(refusal)
