"""Checks that all values of a dataset are stored somewhere, since HDF5 gives zeros for whatever it does not find."""

import itertools
import math
import os
import resource
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...._arrays import Indices
from ..._images import MOST_PER_AXIS, BadFile, check_length
from ..._libraries import import_for_reading, import_h5py
from . import links

#: The first and the last index along each axis.
Box = tuple[tuple[int, ...], tuple[int, ...]]

_UNLIMITED = 2**64 - 1


def _full_name(dataset: Any) -> str:
    return f"{dataset.name} in {dataset.file.filename}"


def filters(dataset: Any) -> list[int]:
    """The codes of the dataset's filters. Those that h5py lacks are loaded from hdf5plugin, or else refused."""
    h5py, properties = import_h5py(), dataset.id.get_create_plist()
    codes = [int(properties.get_filter(place)[0]) for place in range(properties.get_nfilters())]
    if not all(map(h5py.h5z.filter_avail, codes)):
        with suppress(OSError):
            import_for_reading("hdf5plugin", "HDF5 filters")
    for code in codes:
        if not h5py.h5z.filter_avail(code):
            raise BadFile(
                f"{dataset.file.filename} is compressed with HDF5 filter {code}, which is missing: "
                "pip install hdf5plugin"
            )
    return codes


def _chunk_starts(dataset: Any) -> set[tuple[int, ...]]:
    """The first indices of the chunks that were written. Older libraries have no iterator, and must search for each."""
    if not hasattr(dataset.id, "chunk_iter"):
        return {dataset.id.get_chunk_info(place).chunk_offset for place in range(dataset.id.get_num_chunks())}
    starts: set[tuple[int, ...]] = set()
    dataset.id.chunk_iter(lambda chunk: starts.add(chunk.chunk_offset))
    return starts


def _check_written(dataset: Any, boxes: list[Box]) -> None:
    if not dataset.chunks:
        if not dataset.id.get_storage_size():
            raise BadFile(f"{_full_name(dataset)} was never written.")
        return
    needed = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    if dataset.id.get_num_chunks() >= needed:
        return
    written = _chunk_starts(dataset)
    for box in boxes:
        starts = [range(low - low % step, high + 1, step) for low, high, step in zip(*box, dataset.chunks, strict=True)]
        if not all(start in written for start in itertools.product(*starts)):
            raise BadFile(f"{_full_name(dataset)} has {len(written)} of its {needed} chunks: the scan was cut short.")


@dataclass(frozen=True)
class _Mapping:
    """A part of a virtual dataset, and its source."""

    target: Any  # a selection in the virtual dataset
    file: str
    path: str
    selection: Any  # the selection in the source
    blocks: list[Any]  # the selections that make up the target, within the dataset's present shape
    grows: bool = False  # True if the target has no end

    @property
    def points(self) -> int:
        return sum(block.get_select_npoints() for block in self.blocks)


def _bounded(space: Any, shape: tuple[int, ...]) -> tuple[list[Any], bool]:
    """Cuts an unlimited selection into its blocks within `shape`. Also returns whether it was unlimited."""
    h5s = import_h5py().h5s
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


def _expanded(name: str, block: int) -> str:
    """In the name of a source, %b counts the blocks, and %% is a percent sign."""
    return "%".join(part.replace("%b", str(block)) for part in name.split("%%"))


def _mappings(dataset: Any) -> Iterator[_Mapping]:
    for target, file, path, selection in dataset.virtual_sources():
        blocks, grows = _bounded(target, dataset.shape)
        if "%b" in (file + "/" + path).replace("%%", ""):
            for number, block in enumerate(blocks):
                yield _Mapping(block, _expanded(file, number), _expanded(path, number), selection, [block])
        elif blocks := [block for block in blocks if block.get_select_npoints()]:
            yield _Mapping(target, _expanded(file, 0), _expanded(path, 0), selection, blocks, grows)


def _frames_of(space: Any) -> Indices:
    """The indices along the first axis that a selection holds."""
    if space.get_select_type() == import_h5py().h5s.SEL_HYPERSLABS and space.is_regular_hyperslab():
        start, stride, count, block = (each[0] for each in space.get_regular_hyperslab())
        return np.add.outer(start + stride * np.arange(count), np.arange(block)).ravel()  # type: ignore[no-any-return]
    low, high = space.get_select_bounds()
    return np.arange(low[0], high[0] + 1)


def _whole(dataset: Any) -> Box:
    return (0,) * dataset.ndim, tuple(size - 1 for size in dataset.shape)


def _source_box(mapping: _Mapping, source: Any) -> Box:
    """The part of `source` that fills the mapping's target."""
    h5s, points = import_h5py().h5s, mapping.points
    if mapping.selection.get_select_type() == h5s.SEL_ALL:
        box, fits = _whole(source), source.size >= points
    elif mapping.grows:
        held = sum(block.get_select_npoints() for block in _bounded(mapping.selection, source.shape)[0])
        box, fits = _whole(source), held >= points
    else:
        box = mapping.selection.get_select_bounds()
        fits = len(box[1]) == source.ndim and bool(np.less(box[1], source.shape).all())
    if not fits:
        raise BadFile(f"{_full_name(source)} has only the shape {source.shape}: the scan was cut short.")
    return box


def _source(dataset: Any, mapping: _Mapping, files: links.Files) -> Any:
    if mapping.file == ".":
        source = files.follow(dataset.file, mapping.path)
    else:
        source = files.inside(mapping.file, mapping.path, Path(dataset.file.filename), "HDF5_VDS_PREFIX")
    if not isinstance(source, import_h5py().Dataset):
        raise BadFile(f"{_full_name(source)} is no dataset.")
    return source


def record_inputs(dataset: Any, seen: set[tuple[str, str]]) -> None:
    """Records every file that holds a part of the dataset as an input, whatever is broken."""
    if not (dataset.is_virtual or dataset.external):
        return
    owner = Path(dataset.file.filename)
    if (key := (os.path.realpath(owner), dataset.name)) in seen:
        return
    seen.add(key)
    for name, _, _ in dataset.external or []:
        links.find(name, owner, "HDF5_EXTFILE_PREFIX")
    if dataset.is_virtual:
        for mapping in {(each.file, each.path): each for each in _mappings(dataset)}.values():
            with suppress(OSError, ValueError, KeyError, RuntimeError), ExitStack() as opened:
                record_inputs(_source(dataset, mapping, links.Files(opened, [])), seen)


class _StorageCheck:
    """Checks one dataset and all its sources.

    HDF5 cannot be told where each file is. So a dataset that it would not find whole gets a stand-in, in a temporary
    file, that names its sources by their absolute paths.
    """

    def __init__(self, resources: ExitStack, complete: bool, notes: list[str]) -> None:
        self._h5py, self._resources = import_h5py(), resources
        self._complete, self._notes = complete, notes
        self._folder: Path | None = None
        self.source_files: set[str] = set()

    def run(self, dataset: Any, boxes: list[Box], depth: int = 0) -> Path | None:
        """Checks the parts in `boxes`. Returns the file of the stand-in, if one is needed, whose dataset is "data"."""
        if depth > links.MOST_HOPS:
            raise BadFile(f"{_full_name(dataset)} draws on itself.")
        if dataset.is_virtual and dataset.ndim:
            return self._virtual(dataset, boxes, depth)
        if dataset.external:
            return self._external(dataset)
        filters(dataset)
        if self._complete and not dataset.is_virtual:
            _check_written(dataset, boxes)
        return None

    def _stand_in(self, dataset: Any, creation: Any) -> Path:
        self._folder = self._folder or Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        path = self._folder / f"{len(os.listdir(self._folder))}.h5"
        with self._h5py.File(path, "w") as file:
            self._h5py.h5d.create(file.id, b"data", dataset.id.get_type().copy(), dataset.id.get_space(), creation)
        return path

    def _external(self, dataset: Any) -> Path:
        """Raw storage always gets a stand-in, since HDF5 would look for its files in the working folder only."""
        owner, left = Path(dataset.file.filename), dataset.nbytes
        creation = self._h5py.h5p.create(self._h5py.h5p.DATASET_CREATE)
        creation.set_fill_time(self._h5py.h5d.FILL_TIME_NEVER)
        for name, offset, size in dataset.external:
            if (found := links.find(name, owner, "HDF5_EXTFILE_PREFIX")) is None:
                raise FileNotFoundError(
                    f"{_full_name(dataset)} is stored in {name}, which is missing. "
                    f"Put that file at {links.advised_place(name, owner)}."
                )
            links.note_move(self._notes, name, owner, found)
            check_length(found, found.stat().st_size, offset + min(size, left))
            creation.set_external(os.fsencode(found.absolute()), offset, size)
            left -= min(size, left)
        return self._stand_in(dataset, creation)

    def _by_source(self, dataset: Any, boxes: list[Box]) -> list[list[_Mapping]]:
        """The mappings that fill the frames in `boxes`."""
        wanted, filled, groups = np.zeros(dataset.shape[0], bool), np.zeros(dataset.shape[0]), defaultdict(list)
        for low, high in boxes:
            wanted[low[0] : high[0] + 1] = True
        for mapping in _mappings(dataset):
            frames = np.concatenate([np.arange(0), *map(_frames_of, mapping.blocks)])
            if wanted[frames].any():
                filled[frames] += mapping.points / len(frames)
                groups[mapping.file, mapping.path].append(mapping)
        # A frame need only be as full as the median one, since gaps between a detector's modules are in all frames.
        least = max(np.median(filled[wanted]) - 0.5, 0.5) if wanted.any() else 0
        if self._complete and (lacking := wanted & (filled < least)).any():
            raise BadFile(
                f"{_full_name(dataset)} is virtual, and lacks a source for {lacking.sum()} of its frames, first for "
                f"number {lacking.argmax()}: the scan was cut short."
            )
        return list(groups.values())

    def _virtual(self, dataset: Any, boxes: list[Box], depth: int) -> Path | None:
        owner, as_stated = Path(dataset.file.filename), True
        placed: list[_Mapping] = []
        names: dict[tuple[str, str], str] = {}
        for mappings in self._by_source(dataset, boxes):
            moves: list[str] = []
            with ExitStack() as opened:
                try:
                    source = _source(dataset, mappings[0], links.Files(opened, moves))
                    stand_in = self.run(source, [_source_box(each, source) for each in mappings], depth + 1)
                except (BadFile, FileNotFoundError) as error:
                    raise type(error)(
                        f"{_full_name(dataset)} is virtual, and {error}" if not depth else error
                    ) from None
                file, path, whole = os.path.abspath(source.file.filename), source.name, source.id.get_space()
            stated = os.path.realpath(links.stated_place(mappings[0].file, owner))
            if moves and (other := names.setdefault((file, path), stated)) != stated:
                raise BadFile(f"{_full_name(dataset)} draws on both {other} and {stated}. Put each file in its folder.")
            self._notes[:] = self._notes or moves
            self.source_files.add(file)
            as_stated &= not (moves or stand_in)
            file, path = (str(stand_in), "data") if stand_in else (file, path)
            for each in mappings:
                takes_all = each.selection.get_select_type() == self._h5py.h5s.SEL_ALL
                placed.append(replace(each, file=file, path=path, selection=whole if takes_all else each.selection))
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
    """Raises the limit of open files. HDF5 keeps every source open, and takes one that it cannot open for missing."""
    (allowed, most), needed = resource.getrlimit(resource.RLIMIT_NOFILE), count + 256
    if count and 0 <= allowed < needed:
        if 0 <= most < needed:
            raise BadFile(f"{_full_name(dataset)} draws on {count} files, too many to keep open. Raise ulimit -n.")
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if most < 0 else min(2 * needed, most), most))


def readable(dataset: Any, resources: ExitStack, notes: list[str], *, complete: bool = True) -> Any:
    """The dataset, or a stand-in with its values. `complete` refuses one with parts that were never written."""
    check = _StorageCheck(resources, complete, notes)
    stand_in = check.run(dataset, [_whole(dataset)])
    _allow_open_files(dataset, len(check.source_files))
    if stand_in is None:
        return dataset
    return resources.enter_context(import_h5py().File(stand_in, "r"))["data"]
