"""A volume in files."""

import os
from contextlib import ExitStack
from typing import Any

from numpy.typing import ArrayLike

from .. import _storage
from .._errors import option
from ._finding import paths
from ._images import Images
from ._opening.scan_file import OpenFile, check_complete, positive_sizes
from .readers.description import Request


class VolumeFile(OpenFile):
    """What `open_volume` found.

    Attributes:
        format: Its name, for people.
        images: The slices, as (nz, ny, nx). Integers with a range are read as the float32 values that they stand for.
        range: The values that 0 and the largest stored integer stand for, or None.
        voxel_size: (hz, hy, hx), or None if it is unknown.
        length_unit: Such as "mm", or None.
        settings: What Raysum stored with a file that it wrote, or None.
        notes: What was assumed, for people.
    """

    format: str
    images: Images
    range: tuple[float, float] | None
    voxel_size: tuple[float, float, float] | None
    length_unit: str | None
    settings: dict[str, Any] | None
    notes: list[str]

    def __repr__(self) -> str:
        return f"<VolumeFile: {self.format}, {self.images.shape} {self.images.dtype}>"


def open_volume(
    path: str | os.PathLike[str], *, voxel_size: ArrayLike | None = None, dataset: str | None = None
) -> VolumeFile:
    """Opens a volume. A single image is one slice.

    Args:
        path: An HDF5, TIFF, MRC or .npy file, an OME-Zarr, a folder of TIFFs, or a pattern like slice_*.tif.
        voxel_size: (hz, hy, hx), or one number for all, in place of the file's and in its unit.
        dataset: The volume within an HDF5 file that holds several.
    """
    file = VolumeFile()
    with ExitStack() as resources:
        description = paths.read(_storage.checked_path(path), Request(resources, dataset, "volume"))
        if description.is_scan:
            raise ValueError(f"{path} is a scan ({description.format}), but a volume is needed.")
        check_complete(description, path)
        file.format, file.images, file.notes = description.format, description.images, description.notes
        file.voxel_size, file.length_unit, file.settings = None, description.length_unit, description.settings
        file.range = description.encoding.range if description.encoding else None
        if voxel_size is not None:
            hz, hy, hx = positive_sizes("voxel_size", voxel_size, 3)
            file.voxel_size = (hz, hy, hx)
            if file.length_unit:
                file.notes.append(f"{option('voxel_size')} was taken to be in {file.length_unit}, the file's unit.")
        elif description.spacing:
            z, y, x = description.spacing
            file.voxel_size = (z or x, y, x)
            if z is None and len(file.images) > 1:
                file.notes.append(
                    f"The slices were taken to lie as far apart as the columns; {option('voxel_size')} sets that."
                )
        if description.gap:
            file.notes.append(f"Slices may be missing: {description.gap}.")
        file._resources = resources.pop_all()
    return file
