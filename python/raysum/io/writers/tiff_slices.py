"""A folder with one TIFF for each slice. Each holds the voxel size and the calibration, and a file the settings."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from ..._arrays import Array
from .. import _slice_folder
from . import folder, tiff
from .store import Format, Statistics, Target, VolumeMetadata


def _own_entries(path: Path) -> Callable[[str], bool]:
    if (settings := _slice_folder.read_settings(path)) is None:
        return lambda _: False
    return lambda name: name == _slice_folder.SETTINGS_FILE or _slice_folder.holds_slice(settings, name)


class _Slices(folder.FolderStore):
    def __init__(self, target: Target, volume: VolumeMetadata) -> None:
        assert volume.slice_names is not None
        self._names, self._settings = volume.slice_names, volume.settings.encode()
        self._layout = tiff.layout(dataclasses.replace(volume, shape=(1, *volume.shape[1:]), settings=""))
        super().__init__(target, self._layout.size * volume.shape[0], _own_entries)

    def write(self, first: int, slices: Array) -> None:
        for index, image in enumerate(slices, first):
            self._write_file(self._names.name(index), *self._layout.pieces, (self._layout.start, image.data))

    def finish(self, statistics: Statistics | None) -> None:
        self._write_file(_slice_folder.SETTINGS_FILE, (0, self._settings))
        super().finish(statistics)


FORMAT = Format((), _Slices, own_entries=_own_entries, import_library=tiff.FORMAT.import_library)
