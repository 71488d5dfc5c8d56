"""Resampling the raw images of a tilt series, or of a sample that moves, into aligned ones.

As geometry alone, a roll would have `fbp` filter askew, and would give a solver rays that only graze the volume but
carry the whole grey level. Once aligned, each row is a slice.
"""

import numpy as np
from numpy.typing import NDArray

from ..._geometry import pixels
from ...io.readers.imod import Alignment
from ..conveyor import Array, tasks_of

#: Of the pixels that are interpolated at a time, so that the work arrays stay in the cache.
_RUN_BYTES = 1 << 17


def _taps(places: pixels.Reals, size: int) -> tuple[NDArray[np.intp], list[Array]]:
    """Catmull-Rom's: the index of the second of four, and their weights. Beyond the image, its edge goes on."""
    places = np.clip(places, 0, size - 1)
    index = places.astype(np.intp)
    t = (places - index).astype(np.float32)
    s = 1 - t
    first, last = -0.5 * t * s * s, -0.5 * t * t * s
    return index, [first, s - 2 * first + last, t - 2 * last + first, last]


def _shifted(frame: Array, x: pixels.Reals, y: pixels.Reals) -> Array:
    """The image at these columns and rows. A pure shift is one pass along each axis."""
    for axis, places in enumerate([y, x]):
        index, weights = _taps(places, frame.shape[axis])
        taps = (frame.take(index + k - 1, axis, mode="clip") for k in range(4))
        frame = sum(np.expand_dims(weight, 1 - axis) * tap for weight, tap in zip(weights, taps, strict=True))  # type: ignore[assignment]
    return frame


def aligned(frames: Array, alignment: Alignment, views: range, rows: range) -> Array:
    """These rows of the aligned images, from the whole raw `frames` of these views."""
    (height, width), (_, raw_rows, raw_cols) = alignment.detector, frames.shape
    out = np.zeros((len(views), len(rows), width), np.float32)
    x, y, pitch = pixels.centered(width), pixels.centered(height)[np.asarray(rows), None], raw_cols + 3
    for frame, image, transform in zip(frames, out, alignment.transforms[np.asarray(views)], strict=True):
        inverse, (dx, dy) = np.linalg.inv(transform[:4].reshape(2, 2)), transform[4:]
        if (inverse == np.eye(2)).all():
            image[...] = _shifted(frame, x - dx + (raw_cols - 1) / 2, y[:, 0] - dy + (raw_rows - 1) / 2)
            continue
        padded = np.pad(frame.astype(np.float32, copy=False), (1, 2), "edge").ravel()
        for run in tasks_of(len(rows), 4 * width, _RUN_BYTES):
            (col, across), (row, down) = (
                _taps(a * (x - dx) + (b * (y[run] - dy) + (size - 1) / 2), size)
                for (a, b), size in zip(inverse, (raw_cols, raw_rows), strict=True)
            )
            corner = row * pitch + col
            for i, share in enumerate(down):
                image[run] += share * sum(each * padded[i * pitch + j :].take(corner) for j, each in enumerate(across))
    return out
