"""The line integrals of a scan file, band by band, made by several threads."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

import numpy as np

from ... import prepare
from ..._arrays import positioned
from ...io import ScanFile
from ...io._air import Reals
from ...io._images import read_into
from ...prepare._correction import Correction
from ..conveyor import Array, Tasks, as_slice, finish, tasks_of
from ..prepare.aligning import aligned


class ScreenedFile(ScanFile):
    """A scan with what was measured of its beam.

    Attributes:
        view_times, flat_times: For each view and each flat, counted in views. None unless the flats are interpolated.
        air: For each view, the line integral that air has against the flats. None if that is 0.
    """

    view_times: Reals | None = None
    flat_times: Reals | None = None
    air: Array | None = None

    def __init__(self, file: ScanFile) -> None:
        vars(self).update(vars(file))


class Source:
    """Rows are counted after alignment and binning.

    A task waits only for tasks that were submitted before it, so the threads cannot all be waiting.
    """

    def __init__(self, file: ScanFile, threads: ThreadPoolExecutor, binning: int = 1, rings: bool = False) -> None:
        self._file, self._threads, self._binning, self._rings = ScreenedFile(file), threads, binning, rings
        views, rows, cols = file.projections.shape
        if file._alignment is not None:
            rows, cols = file._alignment.detector
        self.factors = min(binning, rows), binning  # A sinogram keeps its row.
        self.shape = views, rows // self.factors[0], cols // binning
        self.reads_whole_frames = file.projections.whole_frames or file._alignment is not None

    def start(self, rows: range, out: Array) -> Tasks:
        """Fills `out`, of shape (views, len(rows), cols)."""
        tasks = self.start_frames(rows, out)
        return tasks + self.start_rings(out, tasks)

    def start_frames(self, rows: range, out: Array) -> Tasks:
        """Without ring removal. Each task returns its number of views. Rows with a step must not be binned."""
        return self._start(range(len(out)), rows, lambda run: contextlib.nullcontext(out[run]))

    def start_spooling(self, rows: range, file: BinaryIO) -> Tasks:
        """Writes these rows of all views to `file`, from which `start_from_spool` takes bands."""
        views, _, cols = self.shape

        @contextlib.contextmanager
        def target(run: slice) -> Iterator[Array]:
            frames = np.empty((run.stop - run.start, len(rows), cols), np.float32)
            yield frames
            positioned.write_at(file.fileno(), run.start * frames[0].nbytes, frames.data)

        return self._start(range(views), rows, target)

    def start_from_spool(self, file: BinaryIO, spooled: range, rows: range, out: Array) -> Tasks:
        def read(views: range) -> None:
            for view in views:
                row = view * len(spooled) + rows.start - spooled.start
                read_into(file, out[view].data.cast("B"), row * out[0, 0].nbytes)

        tasks = [self._threads.submit(read, range(len(out))[run]) for run in tasks_of(len(out), out[0].nbytes)]
        return tasks + self.start_rings(out, tasks)

    def stop(self) -> None:
        """For good. It returns once no task runs."""
        self._threads.shutdown(cancel_futures=True)

    def _start(
        self,
        views: range,
        rows: range,
        target: Callable[[slice], AbstractContextManager[Array]],
        is_survey: bool = False,
    ) -> Tasks:
        unbinned = range(rows.start * self.factors[0], (rows[-1] + 1) * self.factors[0], rows.step)
        raw = self._raw_rows(unbinned)
        correction = self._threads.submit(self._correction, as_slice(raw))

        def fill(run: slice) -> int:
            with target(run) as out:
                self._frames(views[run], unbinned, correction, out, is_survey)
            return len(out)

        runs = tasks_of(len(views), 4 * (raw.stop - raw.start) * self._file.projections.shape[2])
        return [self._threads.submit(fill, run) for run in runs]

    def read(self, views: range, rows: range) -> Array:
        """For surveys. They also read rows that the volume never uses, so a value that is not finite stops none."""

        def start(rows: range, out: Array) -> Tasks:
            return self._start(views, rows, lambda run: contextlib.nullcontext(out[run]), is_survey=True)

        out = np.empty((len(views), len(rows), self.shape[2]), np.float32)
        if rows.step == 1 or self.reads_whole_frames:
            finish(start(rows, out))
        else:  # Not the rows in between.
            bands = (start(range(row, row + 1), out[:, k : k + 1]) for k, row in enumerate(rows))
            finish([task for tasks in bands for task in tasks])
        return out

    def start_rings(self, band: Array, after: Tasks) -> Tasks:
        runs = tasks_of(band.shape[1], band[:, 0].nbytes) if self._rings else []
        return [self._threads.submit(_remove_rings, band[:, rows], after) for rows in runs]

    def _raw_rows(self, rows: range) -> range:
        return rows if self._file._alignment is None else range(self._file.projections.shape[1])

    def _correction(self, rows: slice) -> Correction | None:
        file = self._file
        if file.quantity != "counts":
            return None
        flats, darks = (None if each is None else each.read(rows=rows) for each in (file.flats, file.darks))
        return Correction(flats, darks, file.flat_times)

    def _frames(
        self, views: range, rows: range, prepared: Future[Correction | None], out: Array, is_survey: bool
    ) -> None:
        file, alignment, raw = self._file, self._file._alignment, self._raw_rows(rows)
        frames: Any = file.projections.read(as_slice(views), as_slice(raw))
        if (correction := prepared.result()) is not None:
            times = None if file.view_times is None else file.view_times[as_slice(views)]
            frames = correction(frames, times, out=out if self._binning == 1 and alignment is None else None)
            if file.air is not None:
                frames -= file.air[as_slice(views), None, None]
        elif frames.dtype.kind == "f" and not (finite := np.isfinite(frames)).all():
            if not is_survey:
                view, row, col = np.argwhere(~finite)[0]
                raise ValueError(
                    f"Image {views[view]} holds {frames[view, row, col]} in row {raw[row]}, column {col}, "
                    "but line integrals must be finite. Replace that value."
                )
            frames = _bridged(frames, finite)
        if alignment is not None:
            frames = aligned(frames, alignment, views, rows)
        if self._binning > 1:
            frames = prepare.binned(frames, self.factors)
        if frames is not out:
            out[...] = frames


def _bridged(frames: Array, finite: Any) -> Array:
    """Each value that is not finite is interpolated along its row. A row without any other becomes 0."""
    frames, cols = np.where(finite, frames, 0), np.arange(frames.shape[2])
    for line in map(tuple, np.argwhere(finite.any(axis=2) & ~finite.all(axis=2))):
        frames[line] = np.interp(cols, cols[finite[line]], frames[line][finite[line]])
    return frames


def _remove_rings(rows: Array, after: Tasks) -> None:
    finish(after)
    rows[...] = prepare.remove_rings(rows)
