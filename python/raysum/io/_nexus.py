"""Where Data Exchange, NeXus and plain HDF5 files keep the parts of a scan."""

import posixpath
import re
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _hdf5
from ._angles import Angles, unit_in
from ._contents import Contents, Request, converted, decoding, length_unit, library
from ._images import MOST_PER_AXIS, BadFile, Images, Selected, is_length

_FLATS = re.compile(r"data_white|data_flat|flats?|whites?|flat_?fields?")
_DARKS = re.compile(r"data_dark|darks?|dark_?fields?")
_ANGLES = [
    re.compile(pattern)
    for pattern in (r"rotation_angle|theta|angles?", r".*(theta|angle|rot)(?!.*(set|dark|white|flat)).*")
]
_PIXEL_SIZES = [
    ("x_pixel_size", "y_pixel_size"),
    ("actual_pixel_size_x", "actual_pixel_size_y"),
    ("objective/resolution", "objective/resolution"),
]


def _text(value: Any) -> str:
    """Strings come as str, as bytes and as arrays of one."""
    items = np.ravel(value).tolist()
    return ":".join(item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items).strip()


def _attribute(node: Any, name: str) -> str:
    return next((_text(node.attrs[key]) for key in node.attrs if key.lower() in (name, f"{name}s")), "")


def _leaf(name: str) -> str:
    return posixpath.basename(name).lower()


class _Tree:
    """Every dataset, under each of its names, and every link that leads nowhere."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        h5py = library("h5py", "HDF5 files")
        file = resources.enter_context(h5py.File(path, "r"))
        self.path = path
        self.datasets: dict[str, Any] = {}
        self.dangling: dict[str, Any] = {}
        groups: deque[tuple[str, Any, tuple[Any, ...]]] = deque([("", file, (file.id,))])
        while groups and len(self.datasets) + len(groups) < 100_000:
            prefix, group, ancestors = groups.popleft()
            for key in group:
                name = f"{prefix}/{key}"
                try:
                    node = group[key]
                except (KeyError, OSError, RuntimeError):
                    self.dangling[name] = group.get(key, getlink=True)
                    continue
                if node.id.fileno != group.id.fileno:  # A linked file would outlast the one that links to it.
                    resources.enter_context(node.file)
                if isinstance(node, h5py.Dataset):
                    self.datasets[name] = node
                elif isinstance(node, h5py.Group) and node.id not in ancestors:
                    groups.append((name, node, (*ancestors, node.id)))

    def __getitem__(self, name: str) -> Any:
        if name in self.dangling:
            link = self.dangling[name]
            where = getattr(link, "filename", None)
            if where is None:
                raise BadFile(f"{name} in {self.path} is a dangling link to {getattr(link, 'path', 'nothing')}.")
            if any((self.path.parent / form).exists() for form in (where, Path(where).name)):
                raise BadFile(f"{name} in {self.path} is a dangling link: {where} is damaged or lacks {link.path}.")
            raise FileNotFoundError(
                f"{name} in {self.path} is a dangling link: {where} is missing. Put that file beside {self.path.name}."
            )
        return self.datasets[name]

    def names(self) -> list[str]:
        return [*self.datasets, *self.dangling]

    def find(self, name: str) -> str | None:
        wanted = "/" + name.strip("/").lower()
        return next((found for found in self.names() if found.lower() == wanted), None)

    def distinct(self, names: Iterable[str]) -> list[str]:
        """One name for each dataset."""
        return list({self.datasets[name].id: name for name in sorted(names, reverse=True)}.values())

    def nearest(self, names: Iterable[str], data: str) -> list[str]:
        """Those that share the most groups with some name of `data`. Other entries hold other scans."""
        aliases = [name for name, node in self.datasets.items() if node.id == self.datasets[data].id]
        shared = {
            name: max(len(posixpath.commonpath([name, alias]).rstrip("/").split("/")) for alias in aliases)
            for name in names
        }
        return [name for name, depth in shared.items() if depth == max(shared.values())]

    def vector(self, name: str) -> NDArray[np.float64]:
        node = self[name]
        if node.dtype.kind not in "iuf" or not 0 < (node.size or 0) <= MOST_PER_AXIS:
            raise BadFile(f"{name} in {self.path} is {node.dtype} {node.shape}, but must be a list of numbers.")
        with decoding(self.path, "HDF5"):
            return np.ravel(node[()]).astype(np.float64)

    def positive(self, suffix: str, data: str) -> tuple[float, str | None] | None:
        """A number and its unit. Files hold NaN, zero or text where it is unknown."""
        for name in self.nearest((name for name in self.datasets if name.lower().endswith(f"/{suffix}")), data):
            node = self.datasets[name]
            if node.dtype.kind in "iuf" and node.size and is_length(value := float(self.vector(name)[0])):
                return value, length_unit(_attribute(node, "unit"))
        return None


def _locate(tree: _Tree, request: Request) -> tuple[str, str]:
    """The format, and the name of the images."""
    if request.dataset is not None:
        if (name := tree.find(request.dataset)) is None:
            raise BadFile(f"dataset={request.dataset} is not in {tree.path}.")
        return "HDF5", name
    if name := tree.find("exchange/data"):
        return "Data Exchange", name
    entries = [
        posixpath.dirname(name)
        for name, node in tree.datasets.items()
        if _leaf(name) == "definition" and node.size == 1 and _text(node[()]).lower() == "nxtomo"
    ]
    standard = [tree.find(f"{entry}/instrument/detector/data") or tree.find(f"{entry}/data/data") for entry in entries]
    kind, found = "NXtomo", [name for name in standard if name]
    if not found:
        kind = "NeXus" if any(_leaf(name) == "image_key" for name in tree.datasets) else "HDF5"
        arrays = {
            name: node.ndim
            for name, node in tree.datasets.items()
            if node.dtype.kind in "biuf" and (node.ndim >= 3 or (node.ndim == 2 and min(node.shape) > 1))
        }
        usual = [name for name in arrays if not (_FLATS.fullmatch(_leaf(name)) or _DARKS.fullmatch(_leaf(name)))]
        stacks = [name for name in usual if arrays[name] >= 3]
        lost = [name for name in tree.dangling if _leaf(name) == "data"]
        found = [name for name in stacks if _leaf(name) == "data"] or stacks or lost or usual or list(arrays)
    if not found:
        raise BadFile(f"{tree.path} holds no images: none of its datasets is a 2D or 3D array of numbers.")
    choices = tree.distinct(name for name in found if name in tree.datasets) or found[:1]
    if len(choices) > 1:
        raise BadFile(f"{tree.path} holds several stacks: {', '.join(sorted(choices)[:6])}. Choose with dataset=.")
    return kind, choices[0]


def _stack(node: Any, request: Request) -> Images:
    """Data Exchange may store sinograms, and then says so: "y:theta:x"."""
    names = [re.sub("theta.*", "theta", name) for name in _attribute(node, "axe").lower().split(":")]
    stated = node.ndim == 3 and sorted(names) == ["theta", "x", "y"]
    axes = [names.index(name) for name in ("theta", "y", "x")] if stated else [0, 1, 2]
    return _hdf5.images(node, axes, complete=request.role != "volume")


def _image_keys(tree: _Tree, data: str, count: int) -> NDArray[np.float64] | None:
    """0 marks a projection, 1 a flat and 2 a dark. image_key_control also tells alignment images apart, by -1."""
    names = tree.nearest((name for name in tree.names() if _leaf(name) in ("image_key", "image_key_control")), data)
    if not names:
        return None
    name = max(names, key=lambda name: (name in tree.datasets, _leaf(name) == "image_key_control"))
    keys = tree.vector(name)
    if len(keys) != count:
        raise BadFile(f"{name} in {tree.path} has {len(keys)} entries for {count} images. Was the scan cut short?")
    if not (known := np.isin(keys, (-1, 0, 1, 2, 3))).all():
        raise BadFile(f"{name} in {tree.path} holds {keys[~known][0]:g}, but must hold 0, 1, 2 or 3.")
    return keys


def _angles(tree: _Tree, data: str, keys: NDArray[np.float64] | None, count: int) -> Angles | None:
    lengths = {count, count if keys is None else len(keys)}
    lists = {name: node.size for name, node in tree.datasets.items() if node.dtype.kind in "iuf" and node.size}
    exact = [name for name in tree.names() if _ANGLES[0].fullmatch(_leaf(name)) and lists.get(name, 2) > 1]
    fitting = [name for name, size in lists.items() if size in lengths and _ANGLES[1].fullmatch(_leaf(name))]
    lost = [name for name in tree.dangling if _ANGLES[1].fullmatch(_leaf(name))]
    names = tree.nearest([name for name in exact if name in lists] or fitting or exact or lost, data)
    if not names:
        return None
    try:
        values = [tree.vector(name) for name in names]
    except (ValueError, OSError) as error:
        raise type(error)(f"{error} Or give angles=.") from None
    moving = [(name, found) for name, found in zip(names, values, strict=True) if (found != found[0]).any()]
    name, found = moving[0] if moving else (names[0], values[0])
    for other, rival in moving[1:]:
        if not np.array_equal(found, rival):
            raise BadFile(f"{tree.path} has different angles in {name} and {other}. Give the true ones with angles=.")
    if keys is not None and len(found) == len(keys):
        found = found[keys == 0]
    return Angles(found, f"{name} of {tree.path}", unit_in(_attribute(tree[name], "unit")))


def read(path: Path, request: Request) -> Contents:
    with decoding(path, "HDF5"):
        tree = _Tree(path, request.resources)
        kind, data = _locate(tree, request)
        frames = _stack(tree[data], request)
        keys = _image_keys(tree, data, len(frames))

        def marked(key: int) -> Images | None:
            chosen = np.flatnonzero(keys == key) if keys is not None else np.arange(0)
            return Selected(frames, chosen) if chosen.size else None

        def field(pattern: re.Pattern[str], key: int) -> Images | None:
            group = posixpath.dirname(data)
            beside = [name for name in tree.names() if posixpath.dirname(name) == group and name != data]
            with decoding(path, "HDF5"):
                stacks = (tree[name] for name in beside if pattern.fullmatch(_leaf(name)))
                return marked(key) or next((_stack(node, request) for node in stacks if node.size), None)

        def angles() -> Angles | None:
            with decoding(path, "HDF5"):
                return _angles(tree, data, keys, count)

        if request.role in ("flats", "darks"):
            found = field(_FLATS, 1) if request.role == "flats" else field(_DARKS, 2)
            return Contents(kind, found or frames)
        images = frames if keys is None else marked(0)
        if images is None:
            raise BadFile(f"{path} holds no projections: its image_key marks only flats and darks.")
        count = len(images)
        # Reconstructions are stored as Data Exchange too.
        is_scan = keys is not None or kind == "NXtomo" or tree.find("exchange/data_white") is not None
        contents = Contents(kind, images, angles, is_scan=is_scan)
        contents.flats, contents.darks = lambda: field(_FLATS, 1), lambda: field(_DARKS, 2)
        for x_name, y_name in _PIXEL_SIZES:
            if x := tree.positive(x_name, data):
                y = tree.positive(y_name, data) or x
                contents.spacing, contents.length_unit = (None, converted(*y, x[1]), x[0]), x[1]
                break
        if (axis := tree.positive("x_rotation_axis_pixel_position", data)) and axis[0] < images.shape[2]:
            contents.axis_column = axis[0]
    return contents
