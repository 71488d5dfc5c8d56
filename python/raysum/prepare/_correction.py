"""From counts to line integrals."""

import functools
import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._arrays import Array, Floats, borrowing
from .._arrays.device_array import DeviceArray
from . import _frames
from ._checks import real_array


def _without_odd_frames(flats: Any, darks: Any) -> tuple[Any, Any]:
    """The flats and darks on the host, without their odd frames. Darks can be judged only beside flats."""
    flats, darks = borrowing.on_host("flats", flats), borrowing.on_host("darks", darks)
    if flats is None:
        return flats, darks
    flats, dark = real_array("flats", flats), real_array("darks", 0 if darks is None else darks)
    if max(flats.ndim, dark.ndim) != 3 or not (flats.size and dark.size):
        return flats, darks
    try:
        frame = np.broadcast_shapes(flats.shape[-2:], dark.shape[-2:])
    except ValueError:  # `Correction` words the refusal.
        return flats, darks
    bright, dim = (
        _frames.coarse(np.broadcast_to(each, (len(each) if each.ndim == 3 else 1, *frame))) for each in (flats, dark)
    )
    kept_darks = _frames.sound_darks(dim, bright)
    kept_flats = _frames.sound_flats(bright, dim[kept_darks].mean(axis=0))
    return (
        flats if kept_flats.all() or not kept_flats.any() else flats[kept_flats],
        darks if kept_darks.all() else dark[kept_darks],
    )


def _lent(name: str, array: Any, *, any_type: bool = False) -> _core.Borrowed | None:
    """For a host array or a `DeviceArray`, neither of which needs a stream."""
    return None if array is None else borrowing.borrow_input(name, array, 0, any_type=any_type)


def _dark_and_beam(flats: ArrayLike | None, darks: ArrayLike | None, threads: int | None) -> Floats:
    """Two frames: the mean dark, and flat - dark with NaN in the dead pixels."""
    references = _lent("flats", flats, any_type=True), _lent("darks", darks, any_type=True)
    frame = _core.frame_shape(*references)
    frames = np.empty((2, *[1, 1, *frame][-2:]), np.float32)
    _core.open_beam(
        *references, _core.borrow_buffer(frames), 0 if threads is None else _arguments.count("threads", threads)
    )
    return frames.reshape(2, *frame)


class Correction:
    """`line_integrals`, prepared for many frames. Threads may call it at once.

    With `flat_times`, one for each flat, the beam is linear in time between those at which flats were taken.
    """

    def __init__(
        self,
        flats: ArrayLike | None,
        darks: ArrayLike | None,
        flat_times: Array | None = None,
        *,
        threads: int | None = 1,
    ) -> None:
        self._times = np.unique([0] if flat_times is None else flat_times)
        sets = [flats] if len(self._times) == 1 else [np.asarray(flats)[flat_times == time] for time in self._times]
        first = _dark_and_beam(sets[0], darks, threads)
        later = [_dark_and_beam(each, first[0], threads) for each in sets[1:]]  # The darks are averaged once.
        #: The dark and then the beam of each set, on the host and on each device that has needed them.
        self._frames: dict[str | None, Any] = {None: np.concatenate([first, *(each[1:] for each in later)])}
        self._has_flats, self._lock = flats is not None, threading.Lock()

    def __call__(
        self,
        counts: Any,
        times: Array | None = None,
        *,
        levels: Array | None = None,
        air_columns: tuple[int, int] | None = None,
        out: Any = None,
        **running: Any,
    ) -> Any:
        """-log((counts - dark) / beam) - levels. `times` and `levels` have one entry for each view of `counts`."""
        frames = self._frames_beside(out)

        def correct(beam: int, shares: Array | None, levels: Array | None, *lent: Any) -> None:
            dark, before = (borrowing.borrow_input("flats", frames[index, ...], 0) for index in (0, beam))
            after = None if shares is None else _lent("flats", frames[beam + 1, ...])
            lists = _lent("times", shares), _lent("levels", levels)
            source, target, options = lent
            _core.correct(source, target, options, dark, before, self._has_flats, after, *lists, air_columns)

        if times is None or len(self._times) == 1:
            return borrowing.step(functools.partial(correct, 1, None, levels), "counts", counts, out=out, **running)
        out = np.empty(counts.shape, np.float32) if out is None else out
        places = np.interp(times, self._times, np.arange(len(self._times)))
        befores = np.minimum(places.astype(int), len(self._times) - 2)
        # Each run of views lies between the same two sets of flats.
        for run in np.split(np.arange(len(times)), np.flatnonzero(np.diff(befores)) + 1):
            part, before = slice(run[0], run[-1] + 1), int(befores[run[0]])
            operation = functools.partial(
                correct, 1 + before, places[part] - before, None if levels is None else levels[part]
            )
            borrowing.step(operation, "counts", counts[part], out=out[part], **running)
        return out

    def _frames_beside(self, out: Any) -> Any:
        device = out.device if isinstance(out, DeviceArray) else None
        with self._lock:
            if device is not None and device not in self._frames:
                copy = DeviceArray(self._frames[None].shape, device)
                copy[...] = self._frames[None]
                self._frames[device] = copy
            return self._frames[device]


def line_integrals(
    counts: Any,
    flats: Any = None,
    darks: Any = None,
    *,
    air_columns: range | slice | None = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
    memory_limit: float | None = None,
) -> Any:
    """``-log((counts - dark) / (flat - dark))`` as float32.

    The result is always finite. Dead, zero and hot pixels are filled in from their own row, so a band of rows gives
    what the whole frame would. Darks that saw the beam, and flats that are blank or saw the sample, are left out
    where these rows show it.

    Args:
        counts: An array of any library. Its last axes are a frame's, such as (views, rows, cols) or (rows, cols).
        flats: The open beam: a stack (frames, rows, cols), one frame, one row or a number. Without it, the counts are
            taken for transmissions.
        darks: Likewise, with no beam. By default 0.
        air_columns: Columns that see only air, such as ``range(0, 20)``. Each view is scaled so that their mean is 0
            in its median row, which follows a beam that has changed since the flats.
        out: A float32 array to write, which may be ``counts`` itself.
        device: Where host arrays are worked on: the CPU by default, or a GPU such as ``"cuda"``.
        threads: The most CPU threads. By default every core that the process may use.
        memory_limit: The bytes of a GPU's work arrays, unless one image or sinogram needs more. At most 512 MiB.

    Returns:
        ``out``, or a new array of the same kind as ``counts``.
    """
    air = None if air_columns is None else _column_range(air_columns, np.shape(counts))
    correction = Correction(*_without_odd_frames(flats, darks), threads=threads)
    return correction(counts, air_columns=air, out=out, device=device, threads=threads, memory_limit=memory_limit)


def _column_range(columns: object, shape: tuple[int, ...]) -> tuple[int, int]:
    if not isinstance(columns, range | slice):
        raise _arguments.wrong_type("air_columns", columns, "a range or a slice of columns")
    chosen = range(shape[-1] if shape else 0)[columns] if isinstance(columns, slice) else columns
    if chosen.step != 1:
        raise _arguments.refusal("air_columns", columns, "neighbouring columns")
    return chosen.start, chosen.stop
