"""Reads what a path stands for: one file, a folder, or a pattern such as raw_*.tif."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import _listing
from .._encoding import stored_encoding
from .._images import Mapped
from .._text.mdoc import Mdoc
from ..readers import formats, series
from ..readers.description import FileDescription, Request
from . import folders, side_files


def stack_of(mdoc: Path) -> Path:
    """The file of the images that an .mdoc file describes."""
    named = os.path.basename(Mdoc(mdoc).globals.text("ImageFile").replace("\\", "/"))
    names = [mdoc.stem, mdoc.stem + ".mrc", mdoc.stem + ".st", named]
    if stack := _listing.Folder(mdoc.parent).first_of(filter(None, names)):
        return stack
    raise FileNotFoundError(f"The images of {mdoc} are missing. Put {named or mdoc.stem} beside it.")


def _main_file(folder: Path) -> Path | None:
    """The file that stands for the whole folder, such as the header beside the images of a laboratory scan."""
    for each in formats.FORMATS:
        if each.find_in_folder and (files := each.find_in_folder(folder)):
            if len(files) > 1:
                raise ValueError(f"{folder} holds both {files[0].name} and {files[1].name}. Name one of them.")
            return files[0]
    return None


def _read_series(files: Sequence[Path], request: Request) -> FileDescription:
    """The suffix of the first file chooses the format of all."""
    candidates = formats.series_formats()
    chosen = next((each for each in candidates if files[0].suffix.lower() in each.suffixes), candidates[0])
    return series.read(files, chosen, request)


def _add_settings(description: FileDescription, file: Path) -> None:
    settings = formats.read_settings(file)
    encoding = stored_encoding(file, settings or {})
    if encoding and description.images.dtype == encoding.dtype:  # The reader of TIFF has applied its calibration.
        description.images = Mapped(description.images, encoding.decode, np.dtype(np.float32))
    # Other programs keep the settings when they crop or bin the images, and then those no longer hold.
    if settings and settings["shape"] == list(description.images.shape):
        description.settings, description.length_unit = settings, settings.get("length_unit")
        description.encoding = encoding
        if settings.get("voxel_size"):
            hz, hy, hx = map(float, settings["voxel_size"])
            description.spacing = hz, hy, hx


def read(path: Path, request: Request) -> FileDescription:
    """The description of the images at `path`. For a scan, it falls back on the side files that lie around them."""
    notes: list[str] = []
    if not path.is_dir():
        files = _listing.matching(path)
    elif main_file := _main_file(path):
        files = [main_file]
    else:
        files = folders.projections(path, notes)

    mdoc, is_self_contained = None, False
    if len(files) > 1:
        description = _read_series(files, request)
    else:
        file_format = formats.format_of(files[0])
        if file_format is None and files[0].suffix.lower() == ".mdoc":
            mdoc, files = files[0], [stack_of(files[0])]
        is_self_contained = file_format is not None and file_format.is_self_contained
        description = formats.read_file(files[0], request)
        _add_settings(description, files[0])
    description.notes += notes

    if request.role == "scan" and not is_self_contained:
        side_files.attach(description, files, path if path.is_dir() else None, mdoc, request.resources)
    return description
