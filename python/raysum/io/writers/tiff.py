"""An ImageJ stack. The settings are what ImageJ's Show Info displays."""

from typing import Any

from ..._errors import ArgumentError
from .. import _units
from .._libraries import import_for_writing
from .single_file import PAGE, Layout, RecordingFile, SingleFile
from .store import Format, VolumeMetadata


def _import_library() -> Any:
    return import_for_writing("tifffile", "TIFF")


def layout(volume: VolumeMetadata) -> Layout:
    tifffile = _import_library()
    fields: dict[str, Any] = {}
    size, unit, resolution = volume.voxel_size, volume.length_unit, None
    if size is not None:
        for other in (None, "um", "nm"):  # The resolution is a ratio of 32-bit integers.
            if other and not 1e-4 <= min(size) <= max(size) <= 1e4 and (converted := volume.voxel_size_in(other)):
                size, unit = converted, other
        if not 1e-9 <= min(size) <= max(size) <= 1e9:
            raise ArgumentError(
                "voxel_size", f"is {volume.voxel_size}, but TIFF holds 1e-9 to 1e9. Choose another unit."
            )
        # ImageJ reads characters beyond ASCII as Java's escapes.
        unit = (_units.normalized(unit) or "pixel").encode("unicode_escape").decode().replace("\\x", "\\u00")
        fields, resolution = {"spacing": size[0], "unit": unit}, (1 / size[2], 1 / size[1])
    if volume.encoding.range:  # ImageJ's calibration function 0 is the straight line c0 + c1 x.
        fields |= {"cf": 0, "c0": volume.encoding.range[0], "c1": volume.encoding.step, "vunit": "value"}
    file = RecordingFile()
    # A plain TIFF has 32-bit offsets. Each slice has a directory of under 512 bytes.
    big = volume.nbytes + 2 * len(volume.settings) + 512 * volume.shape[0] + (1 << 16) >= 1 << 32
    with tifffile.TiffWriter(file, bigtiff=big, byteorder="<") as writer:
        start, _ = writer.write(
            shape=volume.shape,
            dtype=volume.encoding.dtype,
            photometric="minisblack",
            rowsperstrip=volume.shape[1],
            description=tifffile.imagej_description(volume.shape, axes="ZYX", hyperstack=False, **fields),
            metadata=None,
            resolution=resolution,
            resolutionunit="NONE",
            software="Raysum",
            extratags=tifffile.imagej_metadata_tag({"Info": volume.settings}, "<") if volume.settings else (),
            align=PAGE,
            returnoffset=True,
        )
    return file.layout(start, volume)


FORMAT = Format(
    (".tif", ".tiff"), lambda target, volume: SingleFile(target, layout(volume)), import_library=_import_library
)
