"""MRC2014, whose lengths are in angstroms. The settings are the extended header."""

import reprlib
from typing import Any

import numpy as np

from ..._errors import option
from .. import _units
from .._libraries import import_for_writing
from .single_file import PAGE, Layout, SingleFile
from .store import Format, Statistics, VolumeMetadata

#: There is none for uint8: the bytes of mode 0 are signed.
_MODES = {"float32": 2, "float16": 12, "uint16": 6}


def _import_library() -> Any:
    return import_for_writing("mrcfile.dtypes", "MRC")


def _layout(volume: VolumeMetadata) -> Layout:
    header = np.zeros((), _import_library().HEADER_DTYPE.newbyteorder("<"))
    start = -(-(header.nbytes + len(volume.settings)) // PAGE) * PAGE
    unit = volume.length_unit
    if volume.voxel_size and unit and not (_units.short_name(unit) or _units.is_pixel(unit)):
        raise ValueError(
            f"The unit of length is {reprlib.repr(unit)}, which cannot be converted to MRC's angstroms. "
            f"Give {option('length_unit')} as one of {_units.KNOWN}, or choose another format."
        )
    size = volume.voxel_size_in("angstrom") or volume.voxel_size or (0, 0, 0)
    for axis, count, step in zip("zyx", volume.shape, size, strict=True):
        header[f"n{axis}"] = header[f"m{axis}"] = count
        header["cella"][axis] = count * step
    header["mode"] = _MODES[volume.encoding.dtype.name]
    fields = {"cellb": (90, 90, 90), "mapc": 1, "mapr": 2, "maps": 3, "ispg": 1, "nversion": 20141}
    fields |= {"map": b"MAP ", "machst": (0x44, 0x44, 0, 0), "nsymbt": start - header.nbytes, "exttyp": b"MRCO"}
    for name, value in fields.items():
        header[name] = value
    header["nlabl"], header["label"][0] = 1, b"Raysum. The extended header holds the settings as JSON."

    def with_statistics(values: Statistics) -> tuple[int, bytes]:
        undetermined = (0, -1, -2, -1)  # This is how MRC2014 marks them as unknown.
        known = np.isfinite(values).all()
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = values if known else undetermined
        return 0, header.tobytes()

    extension = volume.settings.encode().ljust(start - header.nbytes)
    return Layout(start, start + volume.nbytes, [(header.nbytes, extension)], with_statistics)


FORMAT = Format(
    (".mrc", ".rec"),
    lambda target, volume: SingleFile(target, _layout(volume)),
    dtypes=tuple(_MODES),
    import_library=_import_library,
)
