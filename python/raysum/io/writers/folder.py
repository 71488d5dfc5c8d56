"""The store for formats that are a folder of files, and the rule for which folders it may replace."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..._arrays import positioned
from .._slice_folder import SliceNames
from . import drafts
from .store import OwnEntries, Statistics, Store, Target

#: File managers leave these wherever a user has looked.
_LITTER = ".DS_Store", "Thumbs.db"
#: Threads that wait for the disk at once, so that it can serve their requests together.
_SYNC_THREADS = 8


def _entries(folder: Path, prefix: str = "") -> Iterator[tuple[str, bool]]:
    """Each relative name in the tree, with "/" after that of a folder, and whether it is no link or special file."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield f"{prefix}{entry.name}/", True
                yield from _entries(Path(entry), f"{prefix}{entry.name}/")
            elif entry.name not in _LITTER:
                yield prefix + entry.name, entry.is_file(follow_symlinks=False)


def other_name(path: Path, slice_names: SliceNames | None) -> str:
    """The advice for an output that cannot take the place of the folder `path`."""
    if path.suffix.lower() == ".zarr":
        return "Choose another name."
    return f"Name a new folder, as in {path / 'slices'}{os.sep}{slice_names or ''}"


def check_target(path: Path, force: bool, own_entries: OwnEntries, slice_names: SliceNames | None) -> None:
    """Raises unless a folder may be put at `path`. It replaces only an empty one, or with `force` an earlier output."""
    drafts.check_parent(path)
    if not path.exists():
        if os.path.lexists(path) and not force:
            raise drafts.exists(path)
        return
    if not path.is_dir():
        raise ValueError(f"{path} is a file, but the output is a folder. Choose another name.")
    real, advice = path.resolve(), other_name(path, slice_names)
    if Path(os.curdir).samefile(real) or os.path.ismount(real) or not os.access(real.parent, os.W_OK):
        raise ValueError(f"The output is a whole folder, which cannot take the place of {real}. {advice}")
    is_own, is_empty = own_entries(path), True
    for name, is_plain in _entries(path):
        if not (is_plain and is_own(name)):
            raise FileExistsError(
                f"The output is a whole folder, but {path} holds {name}, which is no part of an earlier output and is "
                f"never replaced. {advice}"
            )
        is_empty = False
    if not (is_empty or force):
        raise drafts.exists(path)


def _sync(path: Path) -> None:
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)


class FolderStore(Store):
    """A subclass defines `write`, and puts its files into the draft with `_write_file`.

    Only `create` makes folders, so that a thread or a rank that is still writing cannot bring a removed draft back.
    """

    def __init__(self, target: Target, size: int, own_entries: OwnEntries) -> None:
        """`size` is that of all files, in bytes."""
        self._target, self._size, self._own_entries = target, size, own_entries
        self._draft: drafts.FolderDraft | None = None
        self._unsynced: set[Path] = set()

    @property
    def _folder(self) -> Path:
        assert self._draft is not None
        return self._draft.path

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        return drafts.explained(self._target.path, self._size)

    def _check_target(self) -> None:
        check_target(self._target.path, self._target.force, self._own_entries, self._target.slice_names)

    def create(self) -> None:
        with self._explained():
            self._check_target()
            self._draft = drafts.FolderDraft(self._target.path, self._target.token)
            self._draft.create()
            positioned.check_space(self._folder, self._size)

    def join(self, rank: int) -> None:
        self._draft = drafts.FolderDraft(self._target.path, self._target.token)
        self._draft.check_shared(rank)

    def _make_folder(self, name: str) -> None:
        with self._explained():
            (self._folder / name).mkdir()

    def _write_file(self, name: str, *pieces: tuple[int, bytes | memoryview]) -> None:
        """Each piece comes with its position."""
        path = self._folder / name
        with self._explained(), open(path, "wb", buffering=0) as file:
            for position, piece in pieces:
                positioned.write_at(file.fileno(), position, piece)
            if self._target.sync:
                positioned.start_flush(file.fileno(), 0, 0)  # A size of 0 means all.
                self._unsynced.update([path, *(self._folder / parent for parent in Path(name).parents)])

    def close(self, sync: bool) -> None:
        paths, self._unsynced = self._unsynced, set()
        if sync:
            with self._explained(), ThreadPoolExecutor(_SYNC_THREADS, "raysum") as threads:
                list(threads.map(_sync, paths))

    def finish(self, statistics: Statistics | None) -> None:
        assert self._draft is not None
        self.close(self._target.sync)
        with self._explained():
            self._check_target()  # Files may have come there meanwhile.
            self._draft.publish(self._target.force)

    def remove_drafts(self) -> None:
        if self._draft is not None:
            self._draft.remove()
