"""Where a dataset's values are stored. HDF5 gives zeros for whatever it does not find, so all is checked first."""

import itertools
import math
import os
import resource
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from . import _hdf5_links as links
from ._contents import library
from ._images import MOST_PER_AXIS, BadFile, Indices, check_length

#: The first and the last index along each axis.
Box = tuple[tuple[int, ...], tuple[int, ...]]

_UNLIMITED = 2**64 - 1


def _title(dataset: Any) -> str:
    return f"{dataset.name} in {dataset.file.filename}"


def filters(dataset: Any) -> list[int]:
    """Loads those that h5py lacks."""
    h5py, properties = library("h5py", "HDF5 files"), dataset.id.get_create_plist()
    codes = [int(properties.get_filter(place)[0]) for place in range(properties.get_nfilters())]
    if not all(map(h5py.h5z.filter_avail, codes)):
        with suppress(OSError):
            library("hdf5plugin", "HDF5 filters")
    for code in codes:
        if not h5py.h5z.filter_avail(code):
            raise BadFile(
                f"{dataset.file.filename} is compressed with HDF5 filter {code}, which is missing: "
                "pip install hdf5plugin"
            )
    return codes


def _check_written(dataset: Any, box: Box) -> None:
    if not dataset.chunks:
        if not dataset.id.get_storage_size():
            raise BadFile(f"{_title(dataset)} was never written.")
        return
    needed = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    if (written := dataset.id.get_num_chunks()) < needed:
        starts = [range(low - low % step, high + 1, step) for low, high, step in zip(*box, dataset.chunks, strict=True)]
        if math.prod(map(len, starts)) > written or not all(
            dataset.id.get_chunk_info_by_coord(start).size for start in itertools.product(*starts)
        ):
            raise BadFile(f"{_title(dataset)} has {written} of its {needed} chunks: the scan was cut short.")


@dataclass(frozen=True)
class _Mapping:
    """A part of a virtual dataset, and its source."""

    target: Any  # a selection in the virtual dataset
    file: str
    path: str
    selection: Any  # in the source
    grows: bool = False  # whether it stands for one that has no end


def _bounded(space: Any, shape: tuple[int, ...]) -> tuple[list[Any], bool]:
    """The blocks of a selection without end that lie within `shape`, or else the selection itself."""
    h5s = library("h5py", "HDF5 files").h5s
    if space.get_select_type() != h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return [space], False
    start, stride, count, block = map(list, space.get_regular_hyperslab())
    axis = next((axis for axis in range(len(start)) if _UNLIMITED in (count[axis], block[axis])), None)
    if axis is None:
        return [space], False
    step = stride[axis] if count[axis] == _UNLIMITED else shape[axis] + 1
    length, blocks = block[axis], []
    for first in range(start[axis], min(shape[axis], MOST_PER_AXIS), step):
        start[axis], stride[axis], count[axis], block[axis] = first, 1, 1, min(length, shape[axis] - first)
        blocks.append(h5s.create_simple(shape))
        blocks[-1].select_hyperslab(*map(tuple, (start, count, stride, block)))
    return blocks, True


def _mappings(dataset: Any) -> Iterator[tuple[_Mapping, list[Any]]]:
    """Each with the blocks of its target. In a name, %b counts the blocks, and %% is a percent sign."""
    for target, file, path, selection in dataset.virtual_sources():
        blocks, grows = _bounded(target, dataset.shape)

        def spelt(name: str, number: int) -> str:
            return "%".join(part.replace("%b", str(number)) for part in name.split("%%"))

        if "%b" in (file + "/" + path).replace("%%", ""):
            for number, block in enumerate(blocks):
                yield _Mapping(block, spelt(file, number), spelt(path, number), selection), [block]
        else:
            yield _Mapping(target, spelt(file, 0), spelt(path, 0), selection, grows), blocks


def _frames_of(space: Any) -> Indices:
    """The indices along the first axis that a selection holds."""
    if space.get_select_type() == library("h5py", "HDF5 files").h5s.SEL_HYPERSLABS and space.is_regular_hyperslab():
        start, stride, count, block = (each[0] for each in space.get_regular_hyperslab())
        return np.add.outer(start + stride * np.arange(count), np.arange(block)).ravel()  # type: ignore[no-any-return]
    low, high = space.get_select_bounds()
    return np.arange(low[0], high[0] + 1)


def _whole(dataset: Any) -> Box:
    return (0,) * dataset.ndim, tuple(size - 1 for size in dataset.shape)


def _drawn_box(mapping: _Mapping, points: int, source: Any) -> Box:
    """The part of `source` that fills that many points of the mapping's target."""
    h5s = library("h5py", "HDF5 files").h5s
    if mapping.selection.get_select_type() == h5s.SEL_ALL:
        box, fits = _whole(source), source.size >= points
    elif mapping.grows:
        held = sum(block.get_select_npoints() for block in _bounded(mapping.selection, source.shape)[0])
        box, fits = _whole(source), held >= points
    else:
        box = mapping.selection.get_select_bounds()
        fits = len(box[1]) == source.ndim and bool(np.less(box[1], source.shape).all())
    if not fits:
        raise BadFile(f"{_title(source)} has only the shape {source.shape}: the scan was cut short.")
    return box


def _source(dataset: Any, mapping: _Mapping, files: links.Files) -> Any:
    if mapping.file == ".":
        source = files.follow(dataset.file, mapping.path)
    else:
        source = files.inside(mapping.file, mapping.path, Path(dataset.file.filename), "HDF5_VDS_PREFIX")
    if not isinstance(source, library("h5py", "HDF5 files").Dataset):
        raise BadFile(f"{_title(source)} is no dataset.")
    return source


def record(dataset: Any, seen: set[tuple[str, str]]) -> None:
    """Records every file that holds a part of the dataset as an input, whatever is broken."""
    owner = Path(dataset.file.filename)
    if (key := (os.path.realpath(owner), dataset.name)) in seen:
        return
    seen.add(key)
    for name, _, _ in dataset.external or []:
        links.find(name, owner, "HDF5_EXTFILE_PREFIX")
    if dataset.is_virtual:
        for mapping in {(each.file, each.path): each for each, _ in _mappings(dataset)}.values():
            with suppress(OSError, ValueError, KeyError, RuntimeError), ExitStack() as opened:
                record(_source(dataset, mapping, links.Files(opened, [])), seen)


class _Check:
    """Of one dataset and all that it draws on.

    HDF5 cannot be told where each file is. So a dataset that it would not find whole gets a stand-in, in a temporary
    file, that names its sources by their absolute paths.
    """

    def __init__(self, resources: ExitStack, complete: bool, notes: list[str]) -> None:
        self._h5py, self._resources = library("h5py", "HDF5 files"), resources
        self._complete, self._notes = complete, notes
        self._folder: Path | None = None
        self.source_files: set[str] = set()

    def run(self, dataset: Any, box: Box, depth: int = 0) -> Path | None:
        """The file of the stand-in, if one is needed. It is the dataset "data" there."""
        if depth > links.MOST_HOPS:
            raise BadFile(f"{_title(dataset)} draws on itself.")
        if dataset.is_virtual and dataset.ndim:
            return self._virtual(dataset, box, depth)
        if dataset.external:
            return self._external(dataset)
        filters(dataset)
        if self._complete and not dataset.is_virtual:
            _check_written(dataset, box)
        return None

    def _stand_in(self, dataset: Any, creation: Any) -> Path:
        self._folder = self._folder or Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        path = self._folder / f"{len(os.listdir(self._folder))}.h5"
        with self._h5py.File(path, "w") as file:
            self._h5py.h5d.create(file.id, b"data", dataset.id.get_type().copy(), dataset.id.get_space(), creation)
        return path

    def _external(self, dataset: Any) -> Path:
        """HDF5 would look for the raw files in the working folder only."""
        owner, left = Path(dataset.file.filename), dataset.nbytes
        creation = self._h5py.h5p.create(self._h5py.h5p.DATASET_CREATE)
        creation.set_fill_time(self._h5py.h5d.FILL_TIME_NEVER)
        for name, offset, size in dataset.external:
            if (found := links.find(name, owner, "HDF5_EXTFILE_PREFIX")) is None:
                raise FileNotFoundError(
                    f"{_title(dataset)} is stored in {name}, which is missing. "
                    f"Put that file at {links.advised_place(name, owner)}."
                )
            links.note_move(self._notes, name, owner, found)
            check_length(found, found.stat().st_size, offset + min(size, left))
            creation.set_external(os.fsencode(found.absolute()), offset, size)
            left -= min(size, left)
        return self._stand_in(dataset, creation)

    def _virtual(self, dataset: Any, box: Box, depth: int) -> Path | None:
        owner, filled = Path(dataset.file.filename), np.zeros(dataset.shape[0])
        placed: list[_Mapping] = []
        names: dict[tuple[str, str], str] = {}
        as_stated = True
        for mapping, blocks in _mappings(dataset):
            blocks = [block for block in blocks if block.get_select_npoints()]
            frames = np.concatenate([np.arange(0), *map(_frames_of, blocks)])
            if not ((box[0][0] <= frames) & (frames <= box[1][0])).any():
                continue
            points = sum(block.get_select_npoints() for block in blocks)
            filled[frames] += points / len(frames)
            moves: list[str] = []
            with ExitStack() as opened:
                try:
                    source = _source(dataset, mapping, links.Files(opened, moves))
                    stand_in = self.run(source, _drawn_box(mapping, points, source), depth + 1)
                except (BadFile, FileNotFoundError) as error:
                    raise type(error)(f"{_title(dataset)} is virtual, and {error}" if not depth else error) from None
                file, path = os.path.abspath(source.file.filename), source.name
                if mapping.selection.get_select_type() == self._h5py.h5s.SEL_ALL:
                    mapping = replace(mapping, selection=source.id.get_space())
            stated = os.path.realpath(links.stated_place(mapping.file, owner))
            if moves and (other := names.setdefault((file, path), stated)) != stated:
                raise BadFile(f"{_title(dataset)} draws on both {other} and {stated}. Put each file in its folder.")
            self._notes[:] = self._notes or moves
            self.source_files.add(file)
            as_stated &= not (moves or stand_in)
            placed.append(replace(mapping, file=str(stand_in or file), path="data" if stand_in else path))
        # Gaps between a detector's modules are alike in all frames.
        wanted = filled[box[0][0] : box[1][0] + 1]
        if self._complete and (lacking := (wanted == 0) | (wanted < np.median(wanted) - 0.5)).any():
            raise BadFile(
                f"{_title(dataset)} is virtual, and lacks a source for {lacking.sum()} of its frames, first for "
                f"number {box[0][0] + lacking.argmax()}: the scan was cut short."
            )
        if as_stated:
            return None
        creation = self._h5py.h5p.create(self._h5py.h5p.DATASET_CREATE)
        creation.set_layout(self._h5py.h5d.VIRTUAL)
        creation.set_fill_value(np.array([dataset.fillvalue], dataset.dtype))
        for each in placed:
            file_name, inner = (os.fsencode(name.replace("%", "%%")) for name in (each.file, each.path))
            creation.set_virtual(each.target, file_name, inner, each.selection)
        return self._stand_in(dataset, creation)


def _allow_open_files(dataset: Any, count: int) -> None:
    """HDF5 keeps every source open, and takes one that it cannot open for missing."""
    (allowed, most), needed = resource.getrlimit(resource.RLIMIT_NOFILE), count + 256
    if count and 0 <= allowed < needed:
        if 0 <= most < needed:
            raise BadFile(f"{_title(dataset)} draws on {count} files, too many to keep open. Raise ulimit -n.")
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if most < 0 else min(2 * needed, most), most))


def readable(dataset: Any, resources: ExitStack, notes: list[str], *, complete: bool = True) -> Any:
    """The dataset, or a stand-in with its values. `complete` refuses one with parts that were never written."""
    check = _Check(resources, complete, notes)
    stand_in = check.run(dataset, _whole(dataset))
    _allow_open_files(dataset, len(check.source_files))
    if stand_in is None:
        return dataset
    return resources.enter_context(library("h5py", "HDF5 files").File(stand_in, "r"))["data"]
