"""NumPy's .npy files, whose settings go to a second file."""

from ..._arrays import positioned
from .single_file import Layout, SingleFile
from .store import Format, VolumeMetadata


def _layout(volume: VolumeMetadata) -> Layout:
    header = positioned.npy_header(volume.shape, volume.encoding.dtype.str)
    return Layout(len(header), len(header) + volume.nbytes, [(0, header)], settings_file=volume.settings.encode())


FORMAT = Format((".npy",), lambda target, volume: SingleFile(target, _layout(volume)), has_settings_file=True)
