"""Three cuts through a volume that is never in memory as a whole."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._errors import ArgumentError
from .._geometry.grid import Grid
from . import _pictures
from ._checks import real_array
from ._pictures import resampled

#: The volume's longest side is drawn with at least the first number of pixels, and at most the second.
_FEWEST_PIXELS, _MOST_PIXELS = 320, 640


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
            raise _arguments.refusal("shape", shape, "(nz, ny, nx)")
        # A single slice has no cuts along z, so its thickness does not count.
        extents = np.multiply(grid.shape, grid.voxel_size) * [grid.shape[0] > 1, 1, 1]
        longest = max(grid.shape)
        zoom = -(-_FEWEST_PIXELS // longest)  # A whole number keeps all voxels alike in size.
        scale = min(longest * zoom, _MOST_PIXELS) / extents.max()
        # Stored pickles hold these attributes by their names.
        self._pixels = [max(round(extent * scale), 1) for extent in extents]
        _, high, wide = self._pixels
        self._seen = np.zeros(grid.shape[0], bool)
        self._xy = np.full((high, wide), np.nan, np.float32)
        self._xz, self._yz = (np.full((grid.shape[0], size), np.nan, np.float32) for size in (wide, high))

    def add(self, first: int, slices: ArrayLike) -> None:
        """Takes what it needs from ``slices``, of shape (count, ny, nx), which start at slice ``first``."""
        first, slab = _arguments.count("first", first, least=0), real_array("slices", slices)
        nz, ny, nx = self._grid.shape
        _, high, wide = self._pixels
        end = first + len(np.atleast_1d(slab))
        if slab.shape[1:] != (ny, nx) or end > nz:
            raise ArgumentError(
                "slices", f"has shape {slab.shape} and starts at {first}, but must fit into {nz, ny, nx}."
            )
        if first <= nz // 2 < end:
            self._xy[...] = resampled(resampled(slab[nz // 2 - first], wide, 1), high, 0)
        self._xz[first:end] = resampled(slab[:, ny // 2], wide, 1)
        self._yz[first:end] = resampled(slab[:, :, nx // 2], high, 1)
        self._seen[first:end] = True

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes a PNG of the cuts at the middle z, y and x, on one grey scale. Indices grow rightwards and downwards.

        Args:
            path: It ends in ``.png``.
            force: Whether to replace an existing file.
        """
        _pictures.check_target(path, force)
        cuts = [self._xy]
        if len(self._seen) > 1:
            cuts += [resampled(cut, self._pixels[0], 0) for cut in (self._xz, self._yz)]
        labels = [f"{axis} = {size // 2}" for axis, size in zip("zyx", self._grid.shape, strict=True)]
        pictures = _pictures.on_one_grey_scale(cuts)
        _pictures.save_sheet(path, pictures, labels[: len(cuts)], across=len(cuts), force=force)


def merged(previews: Sequence[Preview]) -> Preview:
    """One preview with all the slices that these previews of one volume have seen, such as those of several ranks."""
    grid = previews[0]._grid
    whole = Preview(grid.shape, grid.voxel_size)
    for part in previews:
        seen = part._seen
        if seen[len(seen) // 2]:
            whole._xy[...] = part._xy
        whole._xz[seen], whole._yz[seen] = part._xz[seen], part._yz[seen]
        whole._seen |= seen
    return whole
