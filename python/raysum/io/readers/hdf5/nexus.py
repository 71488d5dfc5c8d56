"""Where Data Exchange, NeXus and plain HDF5 files keep the parts of a scan."""

import posixpath
import re
from pathlib import Path

import numpy as np

from ...._arrays import Reals
from ...._errors import option
from ... import _settings
from ..._angle_lists.angles import Angles, unit_in
from ..._images import BadFile, Images, Selected, checked_shape, joined
from ..._libraries import decoding, import_h5py
from ..description import FileDescription, Format, Request
from . import datasets, flat_times
from .geometry import Geometry
from .tree import Tree, attribute, leaf, text

_FLATS = re.compile(r"(data_white|data_flat|flats?|whites?|flat_?fields?)" + flat_times.SET_ENDING)
_DARKS = re.compile(r"(data_dark|darks?|dark_?fields?)" + flat_times.SET_ENDING)
#: The usual names of the angles, and then any that may mean them.
_ANGLES = [
    re.compile(pattern)
    for pattern in (r"rotation_angle|theta|angles?", r".*(theta|angle|rot)(?!.*(set|dark|white|flat)).*")
]


def _locate(tree: Tree, request: Request) -> tuple[str, str]:
    """The name of the file's convention, such as NXtomo, and that of the dataset with the images."""
    if request.dataset is not None:
        if (name := tree.find(request.dataset)) is None:
            raise BadFile(f"{option('dataset', request.dataset)} is not in {tree.path}.")
        return "HDF5", name
    if name := tree.find("exchange/data"):
        return "Data Exchange", name
    entries = [
        posixpath.dirname(name)
        for name, node in tree.datasets.items()
        if leaf(name) == "definition" and node.size == 1 and text(node[()]).lower() == "nxtomo"
    ]
    standard = [tree.find(f"{entry}/instrument/detector/data") or tree.find(f"{entry}/data/data") for entry in entries]
    kind, found = "NXtomo", [name for name in standard if name]
    if not found:
        kind = "NeXus" if any(leaf(name) == "image_key" for name in tree.datasets) else "HDF5"
        arrays = {
            name: node.ndim
            for name, node in tree.datasets.items()
            if node.dtype.kind in "biuf" and (node.ndim >= 3 or (node.ndim == 2 and min(node.shape) > 1))
        }
        usual = [name for name in arrays if not (_FLATS.fullmatch(leaf(name)) or _DARKS.fullmatch(leaf(name)))]
        stacks = [name for name in usual if arrays[name] >= 3]
        lost = [name for name in tree.dangling if leaf(name) == "data"]
        found = [name for name in stacks if leaf(name) == "data"] or stacks or lost or usual or list(arrays)
    if not found:
        raise BadFile(f"{tree.path} holds no images: none of its datasets is a 2D or 3D array of numbers.")
    choices = tree.distinct(name for name in found if name in tree.datasets) or found[:1]
    if len(choices) > 1:
        raise BadFile(
            f"{tree.path} holds several stacks: {', '.join(sorted(choices)[:6])}. Choose with {option('dataset')}."
        )
    return kind, choices[0]


def _stack(tree: Tree, name: str, request: Request) -> Images:
    """The images of a dataset. Data Exchange may store sinograms, and then its attribute axes says "y:theta:x"."""
    node = tree[name]
    if node.size or not node.is_virtual:  # An unlimited virtual dataset is empty while its sources are missing.
        checked_shape(f"{name} in {tree.path}", node.shape or ())
    names = [re.sub("theta.*", "theta", axis) for axis in attribute(node, "axe").lower().split(":")]
    stated = node.ndim == 3 and sorted(names) == ["theta", "x", "y"]
    axes = [names.index(axis) for axis in ("theta", "y", "x")] if stated else [0, 1, 2]
    return datasets.images(tree.readable(name, complete=request.role != "volume"), axes)


def _sets_beside(tree: Tree, data: str, pattern: re.Pattern[str]) -> list[str]:
    """The flats or the darks: the first such dataset, and the first whose name says that it followed the scan."""
    group = posixpath.dirname(data)
    beside = (name for name in tree.names() if posixpath.dirname(name) == group and name != data)
    names = [name for name in beside if pattern.fullmatch(leaf(name)) and (tree[name].size or tree[name].is_virtual)]
    early, late = ([name for name in names if flat_times.is_late(name) == wanted] for wanted in (False, True))
    return early[:1] + late[:1]


def _image_keys(tree: Tree, data: str, count: int) -> Reals | None:
    """For each frame, 0 if it is a projection, 1 for a flat and 2 for a dark. Frames with -1 or 3 are left out."""
    names = tree.nearest((name for name in tree.names() if leaf(name) in ("image_key", "image_key_control")), data)
    if not names:
        return None
    name = max(names, key=lambda name: (name in tree.datasets, leaf(name) == "image_key_control"))
    keys = tree.vector(name)
    if len(keys) != count:
        raise BadFile(f"{name} in {tree.path} has {len(keys)} entries for {count} images. Was the scan cut short?")
    if not (known := np.isin(keys, (-1, 0, 1, 2, 3))).all():
        raise BadFile(f"{name} in {tree.path} holds {keys[~known][0]:g}, but must hold 0, 1, 2 or 3.")
    return keys


def _angles(tree: Tree, data: str, keys: Reals | None, count: int) -> Angles | None:
    lengths = {count, count if keys is None else len(keys)}
    lists = {name: node.size for name, node in tree.datasets.items() if node.dtype.kind in "iuf" and node.size}
    exact = [name for name in tree.names() if _ANGLES[0].fullmatch(leaf(name)) and lists.get(name, 2) > 1]
    fitting = [name for name, size in lists.items() if size in lengths and _ANGLES[1].fullmatch(leaf(name))]
    lost = [name for name in tree.dangling if _ANGLES[1].fullmatch(leaf(name))]
    names = tree.nearest([name for name in exact if name in lists] or fitting or exact or lost, data)
    if not names:
        return None
    try:
        values = [tree.vector(name) for name in names]
    except (ValueError, OSError) as error:
        raise type(error)(f"{error} Or give {option('angles')}.") from None
    moving = [(name, found) for name, found in zip(names, values, strict=True) if (found != found[0]).any()]
    name, found = moving[0] if moving else (names[0], values[0])
    for other, rival in moving[1:]:
        if not np.array_equal(found, rival):
            raise BadFile(
                f"{tree.path} has different angles in {name} and {other}. Give the true ones with {option('angles')}."
            )
    if keys is not None and len(found) == len(keys):
        found = found[keys == 0]
    return Angles(found, f"{name} of {tree.path}", unit_in(attribute(tree[name], "unit")))


def read(path: Path, request: Request) -> FileDescription:
    with decoding(path, "HDF5"):
        tree = Tree(path, request.resources)
        kind, data = _locate(tree, request)
        frames = _stack(tree, data, request)
        keys = _image_keys(tree, data, len(frames))

        def marked(key: int) -> Images | None:
            chosen = np.flatnonzero(keys == key) if keys is not None else np.arange(0)
            return Selected(frames, chosen) if chosen.size else None

        def flats_or_darks(pattern: re.Pattern[str], key: int) -> Images | None:
            """The frames with this image key, or else the datasets whose names match.

            Flats get times only for their own scan, not where another scan borrows them.
            """
            timed = key == 1 and request.role == "scan"
            if keys is not None and (found := marked(key)):
                found.views_before = flat_times.from_order(keys == 0, keys == 1) if timed else None
                return found
            with decoding(path, "HDF5"):
                if not (names := _sets_beside(tree, data, pattern)):
                    return None
                stacks = [_stack(tree, name, request) for name in names]
                found = joined([(f"{name} in {path}", stack) for name, stack in zip(names, stacks, strict=True)])
                if timed:
                    found.views_before = flat_times.of_stacks(tree, data, count, names, list(map(len, stacks)))
                return found

        def angles() -> Angles | None:
            with decoding(path, "HDF5"):
                return _angles(tree, data, keys, count)

        if request.role in ("flats", "darks"):
            found = flats_or_darks(_FLATS, 1) if request.role == "flats" else flats_or_darks(_DARKS, 2)
            return FileDescription(kind, found or frames)
        images = frames if keys is None else marked(0)
        if images is None:
            raise BadFile(f"{path} holds no projections: its image_key marks only flats and darks.")
        count = len(images)
        # Volumes are stored as Data Exchange too, so that convention alone does not make a scan.
        is_scan = keys is not None or kind == "NXtomo" or tree.find("exchange/data_white") is not None
        description = FileDescription(kind, images, angles=angles, is_scan=is_scan, notes=tree.notes)
        description.flats, description.darks = lambda: flats_or_darks(_FLATS, 1), lambda: flats_or_darks(_DARKS, 2)
        views = np.ones(count, bool) if keys is None else keys == 0
        Geometry(tree, data, views, images.shape[1:]).add_to_description(description)
    return description


def _settings_text(path: Path) -> object:
    with import_h5py().File(path, "r") as file:
        return file.attrs.get(_settings.ATTRIBUTE)


FORMAT = Format(
    "HDF5",
    (".h5", ".hdf", ".hdf5", ".nxs", ".nx"),
    read,
    signatures=(b"\x89HDF",),
    read_settings=lambda path: _settings.load(path, _settings_text),
    has_datasets=True,
)
