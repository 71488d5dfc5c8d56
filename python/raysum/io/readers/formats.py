"""Hands a path to the reader of its format."""

import fnmatch
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import _inputs, _listing, _names, _settings
from .._contents import Contents, Request
from .._images import Images, Sinogram, joined
from . import flat_times, imod, mrc, nexus, nikon_lists, npy, series, tiff
from . import folders as _folders
from . import nikon as _nikon

READS = "Raysum reads HDF5, NeXus, TIFF, MRC, .npy and .xtekct files, and folders of TIFFs"

_MAGIC = {
    "hdf5": (b"\x89HDF",),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "npy": (b"\x93NUMPY",),
    "a MATLAB file": (b"MATLAB",),
    "a PNG picture": (b"\x89PNG",),
    "a JPEG picture": (b"\xff\xd8\xff",),
    "a zip or .npz archive": (b"PK\3\4",),
}
_SUFFIXES = {
    "hdf5": (".h5", ".hdf", ".hdf5", ".nxs", ".nx"),
    "tiff": tiff.SUFFIXES,
    "npy": (".npy",),
    "mrc": mrc.SUFFIXES,
    "xtekct": (".xtekct",),
    "mdoc": (".mdoc",),
}


def kind(path: Path) -> str | None:
    """By the first bytes, or else by the suffix."""
    _inputs.add(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is no regular file." if path.exists() else f"{path} does not exist.")
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise ValueError(f"{path} is empty.")
    if found := next((name for name, magic in _MAGIC.items() if start.startswith(magic)), None):
        return found
    suffix = (path.with_suffix("") if path.suffix.lower() in mrc.PACKERS else path).suffix.lower()
    found = next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), None)
    if found and found != "mrc" and suffix != path.suffix.lower():
        return "a compressed archive"
    return found or ("mrc" if start[208:212] == b"MAP " else None)


def _file(path: Path, request: Request) -> Contents:
    match found := kind(path):
        case "hdf5":
            return nexus.read(path, request)
        case _ if request.dataset is not None:
            raise ValueError(f"dataset= chooses within an HDF5 file, but {path} is none.")
        case "tiff":
            return tiff.read(path)
        case "mrc":
            return mrc.read(path, request)
        case "npy":
            notes: list[str] = []
            return Contents("NumPy array", npy.images(path, notes), notes=notes)
        case "xtekct":
            header = _nikon.Xtekct(path)
            contents = header.contents()
            contents.angles = lambda: nikon_lists.true_angles(header.angles(), path)
            return contents
    raise ValueError(f"{path} is {found or 'in no known format of images'}. {READS}.")


def _matches(path: Path) -> list[Path] | None:
    """The files that a pattern such as raw_*.tif stands for, in either letter case."""
    if path.exists() or not set("*?[") & set(path.name):
        return None
    files = [entry for entry in _listing.visible(path.parent) if fnmatch.fnmatch(entry.name.lower(), path.name.lower())]
    if not files:
        raise FileNotFoundError(f"No file matches {path}.")
    return _names.natural(files)


def fields(paths: Sequence[Path], request: Request, projections: Images | None = None) -> Images:
    """All flats, or all darks, in some files, folders and patterns. Flats get their times among the `projections`."""
    files = []
    for path in paths:
        if path.is_dir():
            inside = _folders.field_images(path, request.role)
            if not inside:
                raise ValueError(f"{path} holds no TIFF or .npy files, so {request.role}= cannot use it.")
            files += [file for file in inside if _names.role(file) == request.role] or inside
        else:
            files += _matches(path) or [path]
    parts = [(file, _file(file, request).images) for file in files]
    images = joined(parts)
    # The times that another scan's file gives its flats do not hold for this scan.
    times = flat_times.views_before(files, projections) if projections and request.role == "flats" else None
    images._views_before = None if times is None else np.repeat(times, [len(part) for _, part in parts])
    return images


def stack_of(mdoc: Path) -> Path:
    named = os.path.basename(imod.Mdoc(mdoc).globals.text("ImageFile").replace("\\", "/"))
    names = [mdoc.stem, mdoc.stem + ".mrc", mdoc.stem + ".st", named]
    if stack := _listing.Folder(mdoc.parent).first_of(filter(None, names)):
        return stack
    raise FileNotFoundError(f"The images of {mdoc} are missing. Put {named or mdoc.stem} beside it.")


def read(path: Path, request: Request) -> Contents:
    notes: list[str] = []
    if path.is_dir() and (nikon := _listing.with_suffix(_listing.visible(path), [".xtekct"])):
        if len(nikon) > 1:
            raise ValueError(f"{path} holds both {nikon[0].name} and {nikon[1].name}. Name one of them.")
        return _file(nikon[0], request)
    files, mdoc = _folders.projections(path, notes) if path.is_dir() else _matches(path), None
    if files and len(files) > 1:
        contents, folders = series.read(files), []
    else:
        file = files[0] if files else path
        if kind(file) == "mdoc":
            mdoc, file = file, stack_of(file)
        contents, files = _file(file, request), [file]
        folders = list(dict.fromkeys([file.parent, path] if path.is_dir() else [file.parent]))
        if contents.bench is None:
            with tiff.quiet():
                settings = _settings.read(file)
            # Other programs keep the record when they crop or bin the images.
            if settings and settings["shape"] == list(contents.images.shape):
                contents.settings, contents.length_unit = settings, settings.get("length_unit")
                if settings.get("voxel_size"):
                    hz, hy, hx = map(float, settings["voxel_size"])
                    contents.spacing = hz, hy, hx
    contents.notes += notes
    if request.role == "scan" and contents.bench is None:
        beside = replace(request, dataset=None)
        views = Sinogram(contents.images) if len(contents.images) == 1 else contents.images
        _folders.look_beside(
            contents, files, folders, lambda found, role: fields(found, replace(beside, role=role), views), mdoc
        )
    return contents
