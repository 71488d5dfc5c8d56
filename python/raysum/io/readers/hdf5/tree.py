"""The datasets of an HDF5 file, by name."""

import posixpath
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...._arrays import Reals
from ... import _inputs
from ..._images import MOST_PER_AXIS, BadFile
from ..._libraries import decoding, import_h5py
from . import links, storage


def text(value: Any) -> str:
    """A stored string, which may come as str, as bytes or as an array of one."""
    items = np.ravel(value).tolist()
    return ":".join(item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items).strip()


def attribute(node: Any, name: str) -> str:
    """The text of the attribute `name` or of its plural, in either letter case. "" if there is none."""
    return next((text(node.attrs[key]) for key in node.attrs if key.lower() in (name, f"{name}s")), "")


def leaf(name: str) -> str:
    """The last part of a path, in lower case."""
    return posixpath.basename(name).lower()


class Tree:
    """Every dataset and group, under each of its names, and every link that leads nowhere."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        h5py = import_h5py()
        self.path, self._resources = path, resources
        #: Holds a note if a linked file was found elsewhere than stated.
        self.notes: list[str] = []
        files = links.Files(resources, self.notes)
        file = files.open(path)
        self.datasets: dict[str, Any] = {}
        self.groups: dict[str, Any] = {"": file}
        self.dangling: dict[str, Exception] = {}
        waiting: deque[tuple[str, tuple[Any, ...]]] = deque([("", (file.id,))])
        while waiting and len(self.datasets) + len(self.groups) < 100_000:
            prefix, ancestors = waiting.popleft()
            for key in self.groups[prefix]:
                name = f"{prefix}/{key}"
                try:
                    node = files.follow(self.groups[prefix], key)
                except (KeyError, OSError, RuntimeError, ValueError) as error:
                    self.dangling[name] = error
                    continue
                if isinstance(node, h5py.Dataset):
                    self.datasets[name] = node
                elif isinstance(node, h5py.Group) and node.id not in ancestors:
                    self.groups[name] = node
                    waiting.append((name, (*ancestors, node.id)))
        if _inputs.are_recorded():
            seen: set[tuple[str, str]] = set()
            for node in self.datasets.values():
                with suppress(KeyError, OSError, RuntimeError, ValueError):
                    storage.record_inputs(node, seen)

    def __getitem__(self, name: str) -> Any:
        if error := self.dangling.get(name):
            kind = FileNotFoundError if isinstance(error, FileNotFoundError) else BadFile
            raise kind(f"{name} in {self.path} is a dangling link: {' '.join(str(error).split())}")
        return self.datasets[name]

    def names(self) -> list[str]:
        return [*self.datasets, *self.dangling]

    def find(self, name: str) -> str | None:
        wanted = "/" + name.strip("/").lower()
        return next((found for found in self.names() if found.lower() == wanted), None)

    def distinct(self, names: Iterable[str]) -> list[str]:
        """One name for each dataset."""
        return list({self.datasets[name].id: name for name in sorted(names, reverse=True)}.values())

    def _aliases(self, data: str) -> list[str]:
        return [name for name, node in self.datasets.items() if node.id == self.datasets[data].id]

    def nearest(self, names: Iterable[str], data: str) -> list[str]:
        """Those of the names that share the most groups with some name of `data`. Other entries hold other scans."""
        aliases = self._aliases(data)
        shared = {
            name: max(len(posixpath.commonpath([name, alias]).rstrip("/").split("/")) for alias in aliases)
            for name in names
        }
        return [name for name, depth in shared.items() if depth == max(shared.values())]

    def above(self, data: str) -> list[str]:
        """The groups that hold some name of `data`, innermost first, and its own name's before the others'."""
        paths = [name.split("/") for name in (data, *self._aliases(data))]
        groups = dict.fromkeys("/".join(parts[:end]) for parts in paths for end in range(1, len(parts)))
        return sorted(groups, key=lambda group: -group.count("/"))

    def in_entry(self, data: str, *paths: str) -> list[str]:
        """The datasets with those paths from a group that holds `data`, and so from no other entry."""
        names, groups = {name.lower(): name for name in self.names()}, self.above(data)
        wanted = (f"{group}/{path}".lower() for path in paths for group in groups)
        return [names[name] for name in wanted if name in names]

    def readable(self, name: str, *, complete: bool = True) -> Any:
        return storage.readable(self[name], self._resources, self.notes, complete=complete)

    def is_numeric(self, name: str) -> bool:
        """Whether it is a number or a list of them. Files often hold text where a number is unknown."""
        node = self.datasets.get(name)
        return node is not None and node.dtype.kind in "biuf" and 0 < (node.size or 0) <= MOST_PER_AXIS

    def vector(self, name: str) -> Reals:
        node = self[name]
        if not self.is_numeric(name):
            raise BadFile(f"{name} in {self.path} is {node.dtype} {node.shape}, but must be a list of numbers.")
        with decoding(self.path, "HDF5"):
            # A writer may leave out zeros, such as the keys of projections, but only in the file itself.
            return np.ravel(self.readable(name, complete=node.is_virtual)[()]).astype(np.float64)
