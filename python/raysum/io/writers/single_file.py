"""The store for formats whose voxels are one run in C order, with some bytes around it.

A format's library only composes those bytes, in memory. The slices go to the disk by positioned writes, which threads
and ranks can make at once.
"""

import contextlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._arrays import Array, positioned
from .. import _settings
from . import drafts
from .store import Statistics, Store, Target, VolumeMetadata

#: Where the format allows it, the voxels start at a multiple of this.
PAGE = 4096


@dataclass(frozen=True)
class Layout:
    start: int  # the position of the first voxel
    size: int  # the length of the file
    pieces: list[tuple[int, bytes]]  # the other bytes with their positions, to be written in this order
    #: For a format that stores statistics: makes the piece that holds them.
    statistics_piece: Callable[[Statistics], tuple[int, bytes]] | None = None
    settings_file: bytes | None = None  # the content of a second file, if the format has no place for the settings


class RecordingFile(io.RawIOBase):
    """A file for a library to write to. It keeps only what was written, so that skipping the voxels costs nothing."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, bytes]] = []
        self.size = self._position = 0

    def seekable(self) -> bool:
        return True

    readable = writable = seekable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size

    def write(self, data: Any) -> int:
        piece = bytes(data)
        self.pieces.append((self._position, piece))
        self._position += len(piece)
        self.size = max(self.size, self._position)
        return len(piece)

    def readinto(self, buffer: Any) -> int:
        found = bytearray(max(min(len(buffer), self.size - self._position), 0))
        for position, piece in self.pieces:
            shift = position - self._position
            if (begin := max(shift, 0)) < (end := min(shift + len(piece), len(found))):
                found[begin:end] = piece[begin - shift : end - shift]
        buffer[: len(found)] = found
        self._position += len(found)
        return len(found)

    def layout(self, start: int, volume: VolumeMetadata) -> Layout:
        """What was written, without anything among the voxels: a library marks their end by writing a zero."""
        end = start + volume.nbytes
        return Layout(start, max(self.size, end), [piece for piece in self.pieces if not start <= piece[0] < end])


class SingleFile(Store):
    def __init__(self, target: Target, layout: Layout) -> None:
        self._target, self._layout = target, layout
        self.needs_statistics, self.layout_key = layout.statistics_piece is not None, layout.start
        self._file: int | None = None
        self._drafts: list[drafts.FileDraft] = []

    def _name_drafts(self) -> drafts.FileDraft:
        """Returns that of the volume. It gets its name last, so that whoever sees it finds its settings too."""
        path = self._target.path
        paths = [path] if self._layout.settings_file is None else [_settings.beside(path), path]
        self._drafts = [drafts.FileDraft(each, self._target.token) for each in paths]
        return self._drafts[-1]

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        return drafts.explained(self._target.path, self._layout.size)

    def create(self) -> None:
        volume = self._name_drafts()
        with self._explained():
            for draft in reversed(self._drafts):
                drafts.check_target(draft.target, self._target.force)
            self._file = volume.create()
            positioned.claim(self._file, self._layout.size)
            if self._layout.settings_file is not None:
                self._drafts[0].create_with(self._layout.settings_file, self._target.sync)

    def join(self, rank: int) -> None:
        volume = self._name_drafts()
        volume.check_shared(rank)
        with self._explained():
            self._file = os.open(volume.path, os.O_WRONLY)

    def write(self, first: int, slices: Array) -> None:
        assert self._file is not None
        position = self._layout.start + first * slices[0].nbytes
        with self._explained():
            positioned.write_at(self._file, position, slices.data)
        if self._target.sync:
            positioned.start_flush(self._file, position, slices.nbytes)

    def close(self, sync: bool) -> None:
        if self._file is not None:
            with self._explained():
                if sync:
                    os.fsync(self._file)
                file, self._file = self._file, None
                os.close(file)

    def finish(self, statistics: Statistics | None) -> None:
        assert self._file is not None
        pieces = list(self._layout.pieces)
        if statistics and self._layout.statistics_piece:
            pieces.append(self._layout.statistics_piece(statistics))
        with self._explained():
            for position, piece in pieces:
                positioned.write_at(self._file, position, piece)
        self.close(self._target.sync)
        with self._explained():
            drafts.publish(self._drafts, self._target.force)

    def remove_drafts(self) -> None:
        for draft in self._drafts:
            draft.remove()
