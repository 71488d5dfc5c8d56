"""Finds the files that an HDF5 file names, and follows links through them."""

import os
import posixpath
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ... import _inputs
from ..._images import BadFile
from ..._libraries import import_h5py

#: HDF5's own limit for links that lead to links.
MOST_HOPS = 16


def stated_place(name: str, owner: Path) -> Path:
    """Where the file `owner` says that the file `name` is."""
    return owner.parent / name


def find(name: str, owner: Path, variable: str) -> Path | None:
    """The file that `owner` calls `name`, sought wherever HDF5 looks, and where it may have moved with `owner`.

    `variable` names the environment variable with HDF5's prefixes. For old/scan/frames.h5, scan/frames.h5 beside
    `owner` goes before frames.h5, a name that other scans may share.
    """
    path = Path(name.replace("\\", "/"))
    prefixes = [each for each in os.environ.get(variable, "").split(os.pathsep) if each]
    folders = [Path(each.replace("${ORIGIN}", str(owner.absolute().parent))) for each in prefixes]
    folders += [owner.parent, owner.resolve().parent]
    tails = [Path(*path.parts[first:]) for first in range(len(path.parts))]
    places = [folder / tail for tail in tails for folder in folders] + [Path(name), Path(path.name)]
    found = next(filter(os.path.isfile, [stated_place(name, owner)] * path.is_absolute() + places), None)
    # A file at the stated place belongs to the scan even if a prefix leads to another.
    _inputs.add(stated_place(name, owner), found)
    return found


class Files:
    """Opens each file once, until `resources` is closed."""

    def __init__(self, resources: ExitStack, notes: list[str]) -> None:
        self._h5py, self._resources, self._notes = import_h5py(), resources, notes
        self._open: dict[Path, Any] = {}

    def open(self, path: Path) -> Any:
        if path not in self._open:
            _inputs.add(path)
            self._open[path] = self._resources.enter_context(self._h5py.File(path, "r"))
        return self._open[path]

    def inside(self, name: str, path: str, owner: Path, variable: str, hops: int = 0) -> Any:
        """The node at `path` in the file that `owner` calls `name`. An error's message is a clause about that file."""
        found = find(name, owner, variable)
        if found is None:
            raise FileNotFoundError(f"{name} is missing. Put that file at {advised_place(name, owner)}.")
        try:
            file = self.open(found)
        except OSError as error:
            cause = " ".join(str(error).split())[:200]
            raise BadFile(f"{found} cannot be opened ({cause}). Copy it again.") from None
        note_move(self._notes, name, owner, found)
        return self.follow(file, path, hops)

    def follow(self, group: Any, path: str | bytes, hops: int = 0) -> Any:
        """Like ``group[path]``, link by link, so that every file on the way is found and recorded."""
        owner, text = Path(group.file.filename), os.fsdecode(path)
        if hops > MOST_HOPS:
            raise BadFile(f"{text} in {owner} leads in a circle.")
        node = group["/"] if posixpath.isabs(text) else group
        for key in (os.fsencode(part) for part in text.split("/") if part not in ("", ".")):
            if not isinstance(node, self._h5py.Group) or not node.id.links.exists(key):
                raise BadFile(f"{owner} lacks {text}.")
            kind = node.id.links.get_info(key).type
            if kind == self._h5py.h5l.TYPE_EXTERNAL:
                name, inner = map(os.fsdecode, node.id.links.get_val(key))
                node = self.inside(name, inner, Path(node.file.filename), "HDF5_EXT_PREFIX", hops + 1)
            elif kind == self._h5py.h5l.TYPE_SOFT:
                node = self.follow(node, node.id.links.get_val(key), hops + 1)
            else:
                node = node[key]
        return node


def advised_place(name: str, owner: Path) -> Path:
    """Where a message tells the user to put a missing file. An absolute name mostly is from another machine."""
    return owner.parent / Path(name).name if Path(name).is_absolute() else stated_place(name, owner)


def note_move(notes: list[str], name: str, owner: Path, found: Path) -> None:
    """Notes that a file was found elsewhere than stated, but only for the first: a scan may have thousands."""
    if not notes and found != stated_place(name, owner):
        notes.append(f"{owner} names {name}, for which {found} was read.")
