"""A volume that is written slab by slab, and appears whole or not at all."""

import contextlib
import json
import os
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _arguments, _storage
from ..._arrays import positioned
from .. import _settings
from . import drafts as drafts
from .formats import Contents, Layout, format_of

if TYPE_CHECKING:
    from ..._distributed.link import Link

_PIECE_BYTES = 1 << 23
_LARGEST_BYTES = 1 << 50
_MOST_SLICES = 1 << 24
_T = TypeVar("_T")


def _everywhere(link: "Link | None", action: Callable[[], _T]) -> list[_T]:
    """What `action` returns on each rank. If it fails on one, that error is raised on all."""
    if link is None:
        return [action()]
    try:
        own = pickle.dumps((action(), None, None))
    except Exception as error:
        own = pickle.dumps((None, error, getattr(error, "errno", None)))
    longest = max(int.from_bytes(length, "little") for length in link.share(len(own).to_bytes(8, "little")))
    outcomes = [pickle.loads(outcome) for outcome in link.share(own.ljust(longest))]
    for _, failure, code in outcomes:
        if failure is not None:
            if code is not None:
                failure.errno = code
            raise failure
    return [value for value, _, _ in outcomes]


def _moments(image: NDArray[np.float32]) -> tuple[float, ...]:
    """Min, max, mean and variance."""
    with np.errstate(all="ignore"):
        least, most, mean = float(image.min()), float(image.max()), float(image.mean())
        scale = max(most - mean, mean - least) or 1.0  # Squares would overflow, or vanish.
        deviations = image - np.float32(mean)
        if not 1e-10 < scale < 1e10:
            deviations /= np.float32(scale)
        else:
            scale = 1.0
        squares = np.einsum("ij,ij->i", deviations, deviations).sum(dtype=np.float64)
        return least, most, mean, float(squares) * scale**2 / image.size


class Writer:
    """An output file in the making. `create` returns one.

    Leaving its ``with`` block calls `close`, or `discard` after an exception.

    Attributes:
        path: The name that the file will have.
        shape: (nz, ny, nx).
    """

    def __init__(
        self, path: Path, shape: tuple[int, ...], layout: Layout, force: bool, sync: bool, link: "Link | None"
    ) -> None:
        self.path, self.shape = path, shape
        self._layout, self._force, self._sync, self._link = layout, force, sync, link
        self._leads = link is None or link.rank == 0
        self._written = np.zeros(shape[0], bool)
        self._moments = np.zeros((shape[0] if layout.statistics else 0, 4))
        self._idle = threading.Condition()
        self._writing, self._open, self._whole = 0, True, False
        self._file: int | None = None
        self._drafts: list[drafts.Draft] = []
        try:
            token = _everywhere(link, lambda: os.urandom(4).hex())[0]
            # The volume comes last: whoever sees it finds its settings too.
            targets = [path] if layout.sidecar is None else [_settings.beside(path), path]
            self._drafts = [drafts.Draft(target, token) for target in targets]
            _everywhere(link, self._begin)
            _everywhere(link, self._join)
        except BaseException:
            self.discard()
            raise

    def write(self, first: int, slices: ArrayLike) -> None:
        """Stores ``slices``, of shape (count, ny, nx), from slice ``first`` on. Threads may call it at once."""
        _arguments.unmasked("slices", slices)
        first, array = _arguments.count("first", first, least=0), np.asarray(slices)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"slices has dtype {array.dtype}, but must hold real numbers.")
        if array.shape[1:] != self.shape[1:] or first + len(array) > self.shape[0]:
            raise ValueError(f"slices has shape {array.shape} and starts at {first}, but must fit into {self.shape}.")
        each = 4 * self.shape[1] * self.shape[2]
        step = max(_PIECE_BYTES // each, 1)
        with self._idle:
            self._writing += 1
        try:
            for begin in range(0, len(array), step):
                if not self._open or self._file is None:
                    raise ValueError(f"The writer of {self.path} is closed, so it takes no more slices.")
                piece = np.ascontiguousarray(array[begin : begin + step], "<f4")
                where = slice(first + begin, first + begin + len(piece))
                position = self._layout.start + each * where.start
                self._written[where] = False
                with self._explained():
                    positioned.write_at(self._file, position, piece.data)
                if self._sync:
                    positioned.start_flush(self._file, position, piece.nbytes)
                if self._layout.statistics:
                    self._moments[where] = [_moments(image) for image in piece]
                self._written[where] = True
        finally:
            with self._idle:
                self._writing -= 1
                self._idle.notify_all()

    def close(self) -> None:
        """Gives the file its name. Every rank must call it, and every slice must have been written by one."""
        if self._whole:
            return
        if not self._open:
            raise ValueError(f"The writer of {self.path} was discarded, so there is no file to finish.")
        try:
            self._stop()
            parts = _everywhere(self._link, self._hand_in)
            _everywhere(self._link, lambda: self._finish(parts))
            self._whole = True
        finally:
            self.discard()

    def discard(self) -> None:
        """Removes what was written, unless `close` has succeeded. It does not wait for other ranks."""
        for draft in self._drafts:
            draft.remove()
        self._stop()
        with contextlib.suppress(OSError):
            self._close_file()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._open:
            self.close()
        else:
            self.discard()

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        return drafts.explained(self.path, self._layout.size)

    def _begin(self) -> None:
        if not self._leads:
            return
        with self._explained():
            for draft in reversed(self._drafts):
                drafts.check_target(draft.target, self._force)
            self._file = self._drafts[-1].create()
            positioned.claim(self._file, self._layout.size)
            if self._layout.sidecar is not None:
                with open(self._drafts[0].create(), "wb") as file:
                    file.write(self._layout.sidecar)
                    file.flush()
                    if self._sync:
                        os.fsync(file.fileno())

    def _join(self) -> None:
        if self._link and not self._leads:
            if not self._drafts[-1].path.exists():
                raise FileNotFoundError(
                    f"Rank {self._link.rank} does not see {self.path} as rank 0 does. Choose a folder that all share."
                )
            with self._explained():
                self._file = os.open(self._drafts[-1].path, os.O_WRONLY)

    def _stop(self) -> None:
        """The descriptor must outlive the writes: its number may go to another file."""
        with self._idle:
            self._open = False
            self._idle.wait_for(lambda: self._writing == 0)

    def _close_file(self, sync: bool = False) -> None:
        if self._file is not None:
            if sync:
                os.fsync(self._file)
            file, self._file = self._file, None
            os.close(file)

    def _hand_in(self) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        if not self._leads:
            with self._explained():
                self._close_file(self._sync)
        return self._written, self._moments

    def _finish(self, parts: list[tuple[NDArray[np.bool_], NDArray[np.float64]]]) -> None:
        if not self._leads or self._file is None:
            return
        missing = np.flatnonzero(~np.any([written for written, _ in parts], axis=0))
        if missing.size:
            raise ValueError(
                f"{self.path} is not kept: {missing.size} of its {self.shape[0]} slices were never written, "
                f"the first being {missing[0]}."
            )
        pieces = list(self._layout.pieces)
        if self._layout.statistics:
            for written, moments in parts:
                self._moments[written] = moments[written]
            least, most, means, variances = self._moments.T
            with np.errstate(all="ignore"):
                deviation = np.sqrt(variances.mean() + means.var())
                pieces.append(self._layout.statistics((least.min(), most.max(), means.mean(), deviation)))
        with self._explained():
            for position, piece in pieces:
                positioned.write_at(self._file, position, piece)
            self._close_file(self._sync)
            drafts.publish(self._drafts, self._force)


def _plain(value: object) -> object:
    """For JSON."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _contents(shape: object, voxel_size: object, length_unit: str | None, settings: object) -> Contents:
    sizes, step = tuple(_arguments.sizes("shape", shape)), None
    if len(sizes) != 3 or min(sizes) < 1:
        raise ValueError(_arguments.complaint("shape", shape, "three positive sizes, (nz, ny, nx)"))
    if max(sizes) > _MOST_SLICES or 4 * sizes[0] * sizes[1] * sizes[2] > _LARGEST_BYTES:
        raise ValueError(_arguments.complaint("shape", shape, "at most 2^24 along an axis, and 2^50 bytes in all"))
    if voxel_size is not None:
        given = _arguments.numbers("voxel_size", voxel_size)
        step = tuple(given * 3 if len(given) == 1 else given)
        if len(step) != 3 or not all(0 < size < np.inf for size in step):
            raise ValueError(_arguments.complaint("voxel_size", voxel_size, "one positive number, or (hz, hy, hx)"))
    if not (length_unit is None or isinstance(length_unit, str)):
        raise TypeError(_arguments.complaint("length_unit", length_unit, "a str such as 'mm', or None"))
    if not isinstance(settings, Mapping):
        raise TypeError(_arguments.complaint("settings", settings, "a dict"))
    try:
        fields = json.loads(json.dumps(dict(settings), default=_plain, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise type(error)(f"settings cannot be stored as JSON: {error}.") from None
    if taken := [name for name in _settings.OWN_FIELDS if name in fields]:
        raise ValueError(f"settings has the key {taken[0]!r}, but Raysum stores that itself. Choose another name.")
    fields = {"shape": sizes, "voxel_size": step, "length_unit": length_unit} | fields
    return Contents(sizes, step, length_unit, _settings.dumps(fields))


def create(
    path: str | os.PathLike[str],
    shape: Sequence[int],
    *,
    voxel_size: ArrayLike | None = None,
    length_unit: str | None = None,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    sync: bool = True,
    comm: Any = None,
) -> Writer:
    """Starts a float32 volume, and claims its space on the disk.

    The file appears at the end of the ``with`` block. After an error, Ctrl-C or SIGTERM nothing is left of it.

    Args:
        path: Its suffix chooses the format: ``.tif``, ``.h5``, ``.mrc`` or ``.npy``.
        shape: (nz, ny, nx).
        voxel_size: One number, or (hz, hy, hx).
        length_unit: That of ``voxel_size``, such as ``"mm"``, ``"um"``, ``"nm"`` or ``"angstrom"``.
        settings: Anything that JSON can hold, to be stored with the volume.
        force: Whether to replace an existing file. That stays as it was until the new one is whole.
        sync: Whether to wait until the data is on the disk, so that it also survives a loss of power.
        comm: A communicator of mpi4py, whose ranks all make this call and write some slices each. Rank 0's
            ``voxel_size``, ``length_unit`` and ``settings`` are stored.

    Raises:
        FileExistsError: Now, or at the end if the name was taken meanwhile.
        OSError: If the disk lacks the space.
    """
    link = None
    if comm is not None:
        from ..._distributed.link import link_for

        link = link_for(comm)
    layouts: list[Layout] = []

    def checked() -> tuple[Path, Contents]:
        file = _storage.checked_path(path)
        _arguments.flag("force", force)
        _arguments.flag("sync", sync)
        return file, _contents(shape, voxel_size, length_unit, {} if settings is None else settings)

    asked = _everywhere(link, checked)
    file, contents = asked[link.rank if link else 0][0], asked[0][1]
    _everywhere(link, lambda: layouts.append(format_of(file)(contents)))
    if link:
        link.require_same({"The file's name": file.name, "shape": asked[link.rank][1].shape})
        link.require_same({"The version of the format's library": layouts[0].start})
    return Writer(file, contents.shape, layouts[0], bool(force), bool(sync), link)


def write_volume(path: str | os.PathLike[str], volume: ArrayLike, **options: Any) -> None:
    """Writes a volume that is in memory, (nz, ny, nx) or (ny, nx), with the options of `create`."""
    _arguments.unmasked("volume", volume)
    array = np.asarray(volume)
    if array.ndim not in (2, 3):
        raise ValueError(f"volume has shape {array.shape}, but must be (nz, ny, nx) or (ny, nx).")
    if array.ndim == 2:
        array = array[None]
        if np.shape(size := options.get("voxel_size", 1)) == (2,):
            options["voxel_size"] = (size[0], *size)
    with create(path, array.shape, **options) as writer:
        writer.write(0, array)
