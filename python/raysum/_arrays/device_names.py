"""The names of devices."""

import re
from typing import Any

from .. import _arguments, _core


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


def parse_device(name: str, device: object) -> _core.Device:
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
