"""What TIFF's tags, ImageJ and OME say about the pages of a file: their arrangement, their values and their sizes."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from .. import _inputs, _units
from .._images import BadFile, Images, Mapped, Selected, is_length
from .description import FileDescription

#: Libraries label a plain stack as channels unless told otherwise. More unnamed channels than this are such a stack.
_MOST_CHANNELS = 4
_WHITE_IS_ZERO = 0


def _check_one_stack(path: Path, sizes: dict[str, int], *, has_true_channels: bool = False) -> None:
    several = [f"{size} {name}" for name, size in sizes.items() if size != 1]
    if len(several) > 1:
        raise BadFile(f"{path} is a hyperstack of {' and '.join(several)}, but must be one stack. Split it.")
    if has_true_channels and sizes["channels"] > 1:
        raise BadFile(f"{path} has {sizes['channels']} channels, but must be grey. Save one channel.")


def with_zero_as_black(images: Images, page: Any) -> Images:
    """Inverts integers that are tagged WhiteIsZero.

    ImageJ's files stay, since it sets the tag for an inverted display alone. So do masks, which have 1 for the object.
    """
    tag = page.tags.get("PhotometricInterpretation")
    if tag is None or tag.value != _WHITE_IS_ZERO or page.parent.is_imagej or images.dtype.kind not in "iu":
        return images
    top = 2**page.bitspersample - 1 if images.dtype.kind == "u" else -1
    return Mapped(images, lambda values: top - values, images.dtype)


def _calibrated(path: Path, images: Images, keys: dict[str, Any]) -> Images:
    """Applies ImageJ's calibration function, which gives the values of its integers. Numbers 0 to 3 are polynomials."""
    if "c0" not in keys or images.dtype.kind not in "iu" or images.dtype.itemsize > 2:
        return images
    if (function := keys.get("cf", 0)) not in range(4):
        raise BadFile(f"{path} has ImageJ's calibration function {function}. Save it as 32-bit, which applies that.")
    terms = [float(keys.get(f"c{power}", power == 1)) for power in range(function + 2)]
    signed = images.dtype == np.int16  # ImageJ adds 32768 to these as it reads them.
    if terms == [-32768 * signed, 1]:
        return images
    if terms == [-32768, 1] and images.dtype == np.uint16:
        return Mapped(images, lambda values: (values ^ 0x8000).view(np.int16), np.dtype(np.int16))
    return Mapped(images, lambda values: np.polyval(terms[::-1], values + 32768.0 * signed), np.dtype(np.float32))


def _set_spacing(description: FileDescription, sizes: list[Any], units: list[str]) -> None:
    """`sizes` and `units` are those of z, y and x. A size of 1 with no unit stands for an unknown one."""
    unit = None if _units.is_pixel(units[2]) else _units.normalized(units[2]) or None
    z, y, x = (
        _units.converted(float(size), own, unit) if is_length(size) else None
        for size, own in zip(sizes, units, strict=True)
    )
    if y and x and is_length(y) and (unit or {z, y, x} - {1, None}):
        description.spacing, description.length_unit = (z if is_length(z) else None, y, x), unit


def _imagej(path: Path, tiff: Any, description: FileDescription) -> None:
    keys = tiff.imagej_metadata
    sizes = {name: keys.get(name, 1) for name in ("channels", "slices", "frames")}
    _check_one_stack(path, sizes, has_true_channels=keys.get("mode") in ("composite", "color"))
    description.images = _calibrated(path, description.images, keys)
    if "unit" not in keys and "spacing" not in keys:
        return
    x, y = (1 / each if is_length(each) else None for each in tiff.pages[0].resolution)
    units = [str(keys.get(name, keys.get("unit", ""))) for name in ("zunit", "yunit", "unit")]
    # ImageJ leaves out a spacing of 1.
    _set_spacing(description, [keys.get("spacing", 1 if "zunit" in keys else None), y, x], units)


def _ome(path: Path, xml: str, description: FileDescription) -> None:
    from xml.etree import ElementTree  # Only OME files need it, and it is slow to import.

    found = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    if not found:  # The metadata lies in another file.
        return
    pixels, count = found[0], len(description.images)
    names = {"channels": "C", "slices": "Z", "frames": "T"}
    sizes = {name: int(pixels.get(f"Size{axis}", 1)) for name, axis in names.items()}
    if len(found) > 1 and count > math.prod(sizes.values()) > 1:
        raise BadFile(f"{path} holds {len(found)} OME images, but must be one stack. Split it.")
    is_named = any(channel.get("Name") for channel in pixels.findall("{*}Channel"))
    _check_one_stack(path, sizes, has_true_channels=is_named or sizes["channels"] <= _MOST_CHANNELS)
    if count > 1:
        for other in pixels.findall("{*}TiffData/{*}UUID[@FileName]"):
            _inputs.add(path.parent / other.attrib["FileName"])
    # Each page may say which plane it is.
    planes = {
        int(each.get("IFD", 0)): sum(int(each.get(f"First{axis}", 0)) for axis in "CZT")
        for each in pixels.findall("{*}TiffData")
    }
    if sorted(planes) == sorted(planes.values()) == list(range(count)) and count > 1:
        description.images = Selected(description.images, np.argsort([planes[page] for page in range(count)]))
    if count < math.prod(sizes.values()):
        description.listed_images = math.prod(sizes.values())
    lengths = [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"]
    _set_spacing(description, lengths, [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX"])


def add_to_description(path: Path, tiff: Any, description: FileDescription) -> None:
    """Applies ImageJ's and OME's metadata. The resolution of other files is mostly a screen's, and is ignored."""
    first = tiff.pages[0]
    if first.is_imagej:
        _imagej(path, tiff, description)
    if first.is_ome:
        _ome(path, first.description, description)
    elif first.is_shaped and first.description.startswith("{"):
        shape = json.loads(first.description).get("shape", [])
        if sum(size != 1 for size in shape) > 3:
            raise BadFile(f"{path} is a hyperstack of the shape {tuple(shape)}, but must be one stack. Split it.")
