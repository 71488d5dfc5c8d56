"""Scans and volumes in files. h5py, tifffile, mrcfile and tensorstore are imported when a file needs them."""

from .. import _pickling
from ._angle_lists.sources import read_angles
from ._describe import describe
from ._images import Images
from ._opening.open_scan import open_scan
from ._opening.scan_file import ScanFile
from ._volume_file import VolumeFile, open_volume
from .writers.writer import Writer, create, write_volume

__all__ = [
    "Images",
    "ScanFile",
    "VolumeFile",
    "Writer",
    "create",
    "describe",
    "open_scan",
    "open_volume",
    "read_angles",
    "write_volume",
]
_pickling.publish(globals())
