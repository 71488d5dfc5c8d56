"""Three cuts through a volume that is never in memory as a whole."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._geometry.grid import Grid
from . import _png
from ._inputs import real_array

_LARGEST, _SMALLEST = 640, 320  # The pixels along the volume's longest side.


def _resampled(image: NDArray[Any], size: int, axis: int) -> NDArray[np.float32]:
    """Means where it shrinks, repeats where it grows."""
    starts = np.arange(size) * image.shape[axis] // size
    counts = np.maximum(np.diff(starts, append=image.shape[axis]), 1)
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(image, starts, axis, np.float32)
    return np.asarray(sums / np.expand_dims(counts, 1 - axis), np.float32)


class Preview:
    """Gathers the three cuts through a volume's middle from its slabs, in any order and from several threads.

    It holds 5 kB a slice and 2 MB besides, at most.

    Args:
        shape: (nz, ny, nx).
        voxel_size: One number, or (hz, hy, hx). The cuts are drawn to scale.
    """

    def __init__(self, shape: Sequence[int], voxel_size: ArrayLike = 1.0) -> None:
        self._grid = grid = Grid(shape, voxel_size)
        if grid.ndim != 3:
            raise ValueError(_arguments.complaint("shape", shape, "(nz, ny, nx)"))
        # A single slice has no cuts along z, so its thickness does not count.
        extents = np.multiply(grid.shape, grid.voxel_size) * [grid.shape[0] > 1, 1, 1]
        longest = max(grid.shape)
        scale = min(longest * -(-_SMALLEST // longest), _LARGEST) / extents.max()
        self._pixels = [max(round(extent * scale), 1) for extent in extents]
        _, high, wide = self._pixels
        self._seen = np.zeros(grid.shape[0], bool)
        self._xy = np.full((high, wide), np.nan, np.float32)
        self._xz, self._yz = (np.full((grid.shape[0], size), np.nan, np.float32) for size in (wide, high))

    def add(self, first: int, slices: ArrayLike) -> None:
        """Takes what it needs from ``slices``, of shape (count, ny, nx), which start at slice ``first``."""
        first, slab = _arguments.count("first", first, least=0), real_array("slices", slices)
        (nz, ny, nx), (_, high, wide), end = self._grid.shape, self._pixels, first + len(np.atleast_1d(slab))
        if slab.shape[1:] != (ny, nx) or end > nz:
            raise ValueError(f"slices has shape {slab.shape} and starts at {first}, but must fit into {nz, ny, nx}.")
        if first <= nz // 2 < end:
            self._xy[...] = _resampled(_resampled(slab[nz // 2 - first], wide, 1), high, 0)
        self._xz[first:end] = _resampled(slab[:, ny // 2], wide, 1)
        self._yz[first:end] = _resampled(slab[:, :, nx // 2], high, 1)
        self._seen[first:end] = True

    def _merge(self, other: "Preview") -> None:
        """Adds the slices that another rank's preview of this volume has seen."""
        if other._seen[len(other._seen) // 2]:
            self._xy[...] = other._xy
        self._xz[other._seen], self._yz[other._seen] = other._xz[other._seen], other._yz[other._seen]
        self._seen |= other._seen

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes a PNG of the cuts at the middle z, y and x, on one grey scale. Indices grow rightwards and downwards.

        Args:
            path: It ends in ``.png``.
            force: Whether to replace an existing file.
        """
        _png.check_target(path, force)
        cuts = [self._xy]
        if len(self._seen) > 1:
            cuts += [_resampled(cut, self._pixels[0], 0) for cut in (self._xz, self._yz)]
        labels = [f"{axis} = {size // 2}" for axis, size in zip("zyx", self._grid.shape, strict=True)]
        _png.save(path, _png.sheet(_png.grey(cuts), labels[: len(cuts)], len(cuts)), force)
