"""From counts to line integrals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Floats, Mask
from .._errors import ArgumentError
from . import _frames
from ._checks import output_array, real_array

#: The transmission of a shadow with no counts, where the flat does not tell the size of one count.
_DARKEST = 1e-6
#: A flat below this is taken to be normalised, and not to hold counts.
_FEWEST_COUNTS = 16
#: A pixel is hot if it shows this many times the open beam.
_HOT = 4
#: A pixel is dead if its open beam is under this share of that on both its sides.
_DEAD = 0.02
#: The widest run of broken pixels that is filled in. Wider ones are shadows, unless the flat shows them.
_WIDEST_RUN = 4
#: This many pixels are corrected at a time. They fit the last cache, and threads seldom meet at the interpreter's lock.
_PIECE_PIXELS = 1 << 20


def _mean_frame(name: str, frames: object) -> Floats:
    """The mean of a stack. From three frames on, each pixel's extremes are left out: a zinger would leave a ring."""
    array = real_array(name, frames)
    if array.ndim > 3 or array.size == 0:
        raise ArgumentError(
            name, f"has shape {array.shape}, but must be (frames, rows, cols), (rows, cols) or (cols,)."
        )
    if array.ndim < 3:
        return np.array(array, np.float32)
    total, count = array.sum(axis=0, dtype=np.float64), len(array)
    if count >= 3:
        total, count = total - array.max(axis=0) - array.min(axis=0), count - 2
    return np.asarray(total / count, np.float32)


def _dead_pixels(beam: Floats) -> Mask:
    """Which pixels barely answer to the open beam. Only their own row is consulted."""
    dead = ~((beam > 0) & (beam < np.inf))
    if beam.ndim:
        padded = np.pad(np.where(dead, 0, beam), [(0, 0)] * (beam.ndim - 1) + [(2, 2)], "reflect")
        left, right = np.maximum(padded[..., :-4], padded[..., 1:-3]), np.maximum(padded[..., 3:-1], padded[..., 4:])
        dead |= beam < _DEAD * np.minimum(left, right)
    return np.asarray(dead)


def _fill_in(lines: Floats, broken: Mask) -> None:
    """Interpolates short runs of broken pixels, and any with a NaN, between the sound ones at their ends."""
    cols = lines.shape[1]
    row, col = np.divmod(np.flatnonzero(broken), cols)
    # The broken pixels come in runs along a row. `run` holds the number of each pixel's run.
    starts = np.flatnonzero((np.diff(col, prepend=-2) != 1) | (np.diff(row, prepend=-1) != 0))
    lengths = np.diff(starts, append=len(col))
    run = np.repeat(np.arange(len(starts)), lengths)
    values, first = lines[row, col], col[starts]
    chosen = (lengths[run] <= _WIDEST_RUN) | np.isnan(values)
    row, col, run, values = row[chosen], col[chosen], run[chosen], values[chosen]
    before = first[run] - 1
    after = before + lengths[run] + 1
    # A run at the end of a row takes the value on its other side.
    left = lines[row, np.where(before >= 0, before, after % cols)]
    right = lines[row, np.where(after < cols, after, before)]
    filled = left + (right - left) * ((col - before) / (after - before))
    lines[row, col] = np.where(lengths[run] < cols, filled, np.nan_to_num(values))


def _without_odd_frames(flats: Any, darks: Any) -> tuple[Any, Any]:
    """The flats and darks without their odd frames. Darks are judged against the beam, so only beside flats."""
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


class Correction:
    """`line_integrals`, prepared for many frames. Threads may call it at once.

    With `flat_times`, one for each flat, the beam is linear in time between those at which flats were taken.
    """

    def __init__(self, flats: ArrayLike | None, darks: ArrayLike | None, flat_times: Array | None = None) -> None:
        self._times = np.unique([0] if flat_times is None else flat_times)
        sets = [flats] if len(self._times) == 1 else [np.asarray(flats)[flat_times == time] for time in self._times]
        with np.errstate(all="ignore"):
            self._dark = np.zeros((), np.float32) if darks is None else _mean_frame("darks", darks)
            self._beams = [self._beam(each) for each in sets]
            self._gain: Array = np.asarray(1 / self._beams[0])
        self._has_flat = flats is not None

    def _beam(self, flats: ArrayLike | None) -> Floats:
        """The open beam, flat - dark, with NaN in the dead pixels."""
        dark = self._dark
        flat = dark + 1 if flats is None else _mean_frame("flats", flats)
        if flat.ndim and dark.ndim and flat.shape[-dark.ndim :] != dark.shape[-flat.ndim :]:
            raise ValueError(f"A frame of flats has shape {flat.shape}, but one of darks has {dark.shape}.")
        beam = np.asarray(flat - dark)
        return np.where(_dead_pixels(beam), np.nan, beam).astype(np.float32)

    def _gains(self, times: Array) -> Floats:
        """For each time, 1 / beam, where the beam is linear between the sets of flats before and after it."""
        places = np.interp(times, self._times, np.arange(len(self._times)))
        befores = np.minimum(places.astype(int), len(self._times) - 2)
        gains = np.empty((len(times), *self._gain.shape), np.float32)
        for run in np.split(np.arange(len(times)), np.flatnonzero(np.diff(befores)) + 1):
            before, part = befores[run[0]], gains[run[0] : run[-1] + 1]
            shares = (places[run] - before).astype(np.float32)
            np.multiply.outer(shares, self._beams[before + 1] - self._beams[before], out=part)
            part += self._beams[before]
        return np.reciprocal(gains, out=gains)

    def __call__(self, counts: ArrayLike, times: Array | None = None, *, out: Floats | None = None) -> Floats:
        """-log((counts - dark) / beam). `times` has one entry for each frame of `counts`."""
        array, gain, dark = real_array("counts", counts), self._gain, self._dark
        if array.ndim == 0 or array.shape[array.ndim - gain.ndim :] != gain.shape:
            raise ArgumentError(
                "counts",
                f"has shape {array.shape}, but must end in that of a frame of the flats and darks, {gain.shape}.",
            )
        result = output_array(out, array.shape)
        if array.size:
            with np.errstate(all="ignore"):
                if times is not None and len(self._times) > 1:
                    gain = self._gains(times)
                gain, dark = (np.broadcast_to(frame, array.shape) for frame in (gain, dark))
                self._correct_in_pieces(array, dark, gain, result)
        return result

    def _correct_in_pieces(self, counts: Array, dark: Array, gain: Array, out: Array) -> None:
        if counts.size <= _PIECE_PIXELS or counts.ndim == 1:
            self._correct(counts, dark, gain, out)
            return
        step = _PIECE_PIXELS // counts[0].size
        for first in range(0, len(counts), step or 1):
            part = slice(first, first + step) if step else first
            self._correct_in_pieces(counts[part], dark[part], gain[part], out[part])

    def _correct(self, counts: Array, dark: Array, gain: Array, out: Array) -> None:
        work = out if out.flags.c_contiguous else np.empty(out.shape, np.float32)
        np.copyto(work, counts, casting="unsafe")
        work -= dark
        work *= gain
        brightest = _HOT if self._has_flat else np.inf
        broken = None
        if not (work.min() > 0 and work.max() < brightest):
            broken = ~((work > 0) & (work < brightest))
            values, one_count = work[broken], gain[broken]
            # A pixel without counts is given half a count.
            floor = np.where(one_count < 1 / _FEWEST_COUNTS, one_count / 2, _DARKEST)
            work[broken] = np.where(np.isfinite(values), np.where(values > 0, values, floor), np.nan)
        np.log(work, out=work)
        if broken is not None:
            _fill_in(work.reshape(-1, work.shape[-1]), broken)
        np.negative(work, out=out)


def line_integrals(
    counts: ArrayLike,
    flats: ArrayLike | None = None,
    darks: ArrayLike | None = None,
    *,
    out: Floats | None = None,
) -> Floats:
    """``-log((counts - dark) / (flat - dark))`` as float32.

    The result is always finite. Dead, zero and hot pixels are filled in from their own row, so a band of rows gives
    what the whole frame would. Darks that saw the beam, and flats that are blank or saw the sample, are left out
    where these rows show it.

    Args:
        counts: Its last axes are a frame's, such as (views, rows, cols) or (rows, cols).
        flats: The open beam: a stack (frames, rows, cols), one frame, one row or a number. Without it, the counts are
            taken for transmissions.
        darks: Likewise, with no beam. By default 0.
        out: A float32 array to write, which may be ``counts`` itself.
    """
    return Correction(*_without_odd_frames(flats, darks))(counts, out=out)
