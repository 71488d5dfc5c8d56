"""Data Exchange, with the attribute from which Fiji and ilastik take the voxel size."""

from typing import Any

from .. import _settings
from .._libraries import import_for_writing
from .single_file import PAGE, Layout, RecordingFile, SingleFile
from .store import Format, VolumeMetadata


def _import_library() -> Any:
    return import_for_writing("h5py", "HDF5")


def _layout(volume: VolumeMetadata) -> Layout:
    h5py = _import_library()
    file = RecordingFile()
    with h5py.File(file, "w", alignment_threshold=PAGE, alignment_interval=PAGE) as root:
        root["implements"] = "exchange"
        root.attrs[_settings.ATTRIBUTE] = volume.settings
        # The dataset gets its place at once but is never filled. Without times, equal volumes make equal files.
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        creation.set_obj_track_times(False)
        space, group = h5py.h5s.create_simple(volume.shape), root.create_group("exchange")
        encoding = volume.encoding
        data = h5py.Dataset(h5py.h5d.create(group.id, b"data", h5py.h5t.py_create(encoding.dtype), space, creation))
        data.attrs.update(encoding.cf_attributes)
        for name, value in [
            ("voxel_size", volume.voxel_size),
            ("length_unit", volume.length_unit),
            ("element_size_um", volume.voxel_size_in("um")),
        ]:
            if value is not None:
                data.attrs[name] = value
        start = data.id.get_offset()
    return file.layout(start, volume)


FORMAT = Format(
    (".h5", ".hdf5", ".hdf"), lambda target, volume: SingleFile(target, _layout(volume)), import_library=_import_library
)
