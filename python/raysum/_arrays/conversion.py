"""From a volume to the type that is stored."""

from typing import Any

from .. import _core
from . import Array, borrowing
from .device_array import DeviceArray


def convert(
    volume: Any,
    out: Array,
    *,
    range: tuple[float, float] | None = None,
    circle: tuple[float, float, float] | None = None,
) -> int:
    """Writes `out` where the volume lies, and returns how many values other than 0 its type could not hold.

    Args:
        volume: Slices, as a NumPy array or a `DeviceArray`.
        out: A NumPy array of that shape, of float32, float16, uint16 or uint8. It may be `volume` itself.
        range: For integers: the values that become 0 and the largest one. A NaN is stored as 0 would be.
        circle: (y, x, radius), in voxels from the first one. In each slice, what lies outside it is taken as 0.
    """
    if isinstance(volume, DeviceArray):
        options = volume.options()
    else:
        options = _core.PrepareOptions(_core.Device.cpu(), 1, 0, 0, True)
    return _core.convert(borrowing.borrow_input("volume", volume, 0), _core.borrow_buffer(out), options, range, circle)
