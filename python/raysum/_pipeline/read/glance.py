"""A few rows of all views, as they are stored."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._geometry.scan import Scan
from ...io import Images, ScanFile
from ...io._images import Indices
from ..conveyor import finish, tasks_of
from .source import Source
from .survey import Sample

#: As shares of the height. The outermost rows are often dark.
_HEIGHTS = np.linspace(0.05, 0.95, 5)


class Glance:
    """`raw` is (views, rows, cols).

    Where only whole frames can be decoded, the same pass keeps the rows in which the axis is sought next, and
    `projections` serves them from memory.
    """

    def __init__(self, file: ScanFile, scan: Scan, threads: ThreadPoolExecutor) -> None:
        self.projections = images = file.projections
        count, rows, cols = images.shape
        self._rows = sorted({int(row) for row in _HEIGHTS * rows})
        others: list[int] = []
        if images.whole_frames and file._alignment is None:
            with contextlib.suppress(ValueError):  # A view that is not finite may yet be left out.
                others = list(Sample(scan, Source(file, threads).read)._rows)
        wanted = self._rows + others
        values = np.empty((count, len(wanted), cols), images.dtype)

        def read(views: slice) -> None:
            values[views] = _read(images, views, wanted)

        runs = tasks_of(count, 4 * cols * (rows if images.whole_frames else len(wanted)))
        finish([threads.submit(read, run) for run in runs])
        self.raw = values[:, : len(self._rows)]
        if others:
            self.projections = _WithRowsAtHand(images, others, values[:, len(self._rows) :].copy())

    def rows_of(self, images: Images) -> NDArray[Any]:
        """The same rows of flats or darks."""
        return np.concatenate([_read(images, slice(k, k + 1), self._rows) for k in range(len(images))])


def _read(images: Images, chosen: slice, rows: list[int]) -> NDArray[Any]:
    if images.whole_frames:
        return images.read(chosen)[:, rows]
    return np.concatenate([images.read(chosen, slice(row, row + 1)) for row in rows], axis=1)


class _WithRowsAtHand(Images):
    def __init__(self, whole: Images, rows: list[int], values: NDArray[Any]) -> None:
        super().__init__("A scan", whole.shape, whole.dtype, whole.rows_per_block)
        self._whole, self._rows, self._values = whole, rows, values

    def read(
        self, images: slice | ArrayLike = slice(None), rows: slice = slice(None), *, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        if out is None and isinstance(images, slice) and list(range(self.shape[1])[rows]) == self._rows:
            return self._values[images].copy()
        return self._whole.read(images, rows, out=out)

    def _fill(self, indices: Indices, first_row: int, out: NDArray[Any]) -> None:
        self._whole._fill(indices, first_row, out)
