"""Reading the few detector rows by which all views, flats and darks are screened."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._arrays import Array, Indices
from ...io import Images, ScanFile
from ..tasks import task_slices, wait_for

#: Where the rows lie, as shares of the detector's height. The outermost rows are often dark.
_HEIGHTS = np.linspace(0.05, 0.95, 5)


@dataclass(frozen=True)
class ScreeningRows:
    """The same rows of every image, as they are stored. Each array is (images, rows, cols)."""

    views: Array
    flats: Array | None
    darks: Array | None


def read_screening_rows(
    file: ScanFile, threads: ThreadPoolExecutor, rows_to_cache: list[int]
) -> tuple[ScreeningRows, Images]:
    """The rows, and the file's projections with `rows_to_cache` kept in memory for a later request."""
    projections = file.projections
    rows = sorted({int(row) for row in _HEIGHTS * projections.shape[1]})
    views, cached = np.split(_read_rows(projections, rows + rows_to_cache, threads), [len(rows)], axis=1)
    flats, darks = (None if each is None else _read_rows(each, rows, threads) for each in (file.flats, file.darks))
    if rows_to_cache:
        projections = _WithCachedRows(projections, rows_to_cache, cached.copy())
    return ScreeningRows(views, flats, darks), projections


def _read_rows(images: Images, rows: list[int], threads: ThreadPoolExecutor) -> Array:
    count, height, cols = images.shape
    values = np.empty((count, len(rows), cols), images.dtype)

    def read(part: slice) -> None:
        if images.whole_frames:
            values[part] = images.read(part)[:, rows]
        else:
            for index, row in enumerate(rows):
                values[part, index] = images.read(part, slice(row, row + 1))[:, 0]

    image_bytes = 4 * cols * (height if images.whole_frames else len(rows))
    wait_for([threads.submit(read, part) for part in task_slices(count, image_bytes)])
    return values


class _WithCachedRows(Images):
    """Images that answer a request for exactly `rows` from memory, and any other from the file."""

    def __init__(self, stored: Images, rows: list[int], values: Array) -> None:
        super().__init__("A scan", stored.shape, stored.dtype, stored.rows_per_block)
        self._stored, self._rows, self._values = stored, rows, values

    def read(
        self, images: slice | ArrayLike = slice(None), rows: slice = slice(None), *, out: Array | None = None
    ) -> Array:
        if out is None and isinstance(images, slice) and list(range(self.shape[1])[rows]) == self._rows:
            return self._values[images].copy()
        return self._stored.read(images, rows, out=out)

    def _fill(self, indices: Indices, first_row: int, out: Array) -> None:
        self._stored._fill(indices, first_row, out)
