"""Slices that wait for the rest of their layer, which is the slices that share chunks and are encoded together.

They wait in memory up to a limit, and beyond it as files in the draft, so any order of slices takes bounded memory.
Ranks leave what still waits at their end as files too, for rank 0 to complete the layers that they share.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from ..._arrays import Array, positioned
from .._images import read_into

#: For the index of each slice, its voxels or the file that holds them.
Slices = dict[int, Array | Path]


def read_rows(image: Array | Path, first_row: int, out: Array) -> None:
    if isinstance(image, Path):
        with open(image, "rb", buffering=0) as file:
            read_into(file, out.data.cast("B"), first_row * out[0].nbytes)
    else:
        out[...] = image[first_row : first_row + len(out)]


def _write(path: Path, image: Array) -> Path:
    with open(path, "wb", buffering=0) as file:
        positioned.write_at(file.fileno(), 0, image.data)
    return path


class Backlog:
    """The waiting slices of one array in one process. Threads may use it at once."""

    def __init__(self, folder: Path, most_in_memory: int) -> None:
        self._folder, self._room = folder, most_in_memory
        self._slices: Slices = {}
        self._layers_in_use = 0
        self._changed = threading.Condition()

    def add(self, index: int, image: Array) -> None:
        """Keeps a copy of a slice, in place of an earlier one."""
        with self._changed:
            # A layer that is being encoded will make room. Waiting for that spares a slow disk more work.
            self._changed.wait_for(lambda: self._room or not self._layers_in_use)
            if fits := self._room > 0:
                self._room -= 1
        kept = image.copy() if fits else _write(self._folder / f"{index}.{os.urandom(8).hex()}", image)
        with self._changed:
            earlier, self._slices[index] = self._slices.get(index), kept
        self._release(earlier)

    @contextlib.contextmanager
    def taking(self, layer: range, *, only_whole: bool) -> Iterator[Slices]:
        """Gives this thread alone the slices of a layer, which are gone afterwards unless the block fails."""
        with self._changed:
            found = [index for index in layer if index in self._slices]
            taken = {} if only_whole and len(found) < len(layer) else {each: self._slices.pop(each) for each in found}
            self._layers_in_use += bool(taken)
        is_in_use = bool(taken)
        try:
            yield taken
            while taken:
                self._release(taken.popitem()[1])
        finally:
            with self._changed:
                for index, image in taken.items():
                    self._slices.setdefault(index, image)
                self._layers_in_use -= is_in_use
                self._changed.notify_all()

    def _release(self, image: Array | Path | None) -> None:
        if isinstance(image, Path):
            image.unlink()
        elif image is not None:
            with self._changed:
                self._room += 1

    def hand_over(self) -> None:
        """Leaves all slices as files for `take_over`, once no thread writes."""
        slices, self._slices = self._slices, {}
        for index, image in slices.items():
            path = self._folder / f"{index}.left"
            image.replace(path) if isinstance(image, Path) else _write(path, image)

    def take_over(self) -> None:
        """Adds the slices that other ranks have left."""
        self._slices |= {int(path.stem): path for path in self._folder.glob("*.left")}
