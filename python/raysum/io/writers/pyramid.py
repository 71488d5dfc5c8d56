"""The levels of an OME-Zarr pyramid: their sizes, their chunks, and the metadata that places them."""

import math
from dataclasses import dataclass
from typing import Any

from .. import _units
from .store import VolumeMetadata

#: A viewer loads whole chunks to show one slice, and a writer needs all slices of a chunk at once, so they are flat.
_CHUNK_DEPTH, _CHUNK_EDGE = 32, 128
#: The coarsest level has at most this many voxels along an axis. Some viewers show only that level in 3D.
_COARSEST_EDGE = 256
_UNIT_NAMES = {"m": "meter", "cm": "centimeter", "mm": "millimeter", "um": "micrometer", "nm": "nanometer"}
_UNIT_NAMES |= {"angstrom": "angstrom", "pm": "picometer", "inch": "inch"}


@dataclass(frozen=True)
class Level:
    number: int
    shape: tuple[int, ...]
    factors: tuple[int, ...]  # how many voxels of level 0 one of its voxels spans

    @property
    def chunk(self) -> tuple[int, ...]:
        """Its edges are even unless they span the level, so that each chunk can be halved by itself."""
        depth, edge = min(self.shape[0], _CHUNK_DEPTH), _CHUNK_EDGE
        while depth * (2 * edge) ** 2 <= _CHUNK_DEPTH * _CHUNK_EDGE**2:  # A thin volume gets wider chunks.
            edge *= 2
        return depth, min(self.shape[1], edge), min(self.shape[2], edge)

    @property
    def chunk_counts(self) -> tuple[int, ...]:
        return tuple(-(-size // edge) for size, edge in zip(self.shape, self.chunk, strict=True))

    @property
    def stored_voxels(self) -> int:
        """The chunks at the far faces are stored whole too."""
        return math.prod(self.chunk_counts) * math.prod(self.chunk)

    def layers(self, first: int, end: int) -> list[range]:
        """The slices of each layer of chunks that holds any from `first` to `end`."""
        depth = self.chunk[0]
        return [range(self.shape[0])[start : start + depth] for start in range(first - first % depth, end, depth)]

    def halved(self) -> "Level":
        factors = (factor * min(size, 2) for factor, size in zip(self.factors, self.shape, strict=True))
        return Level(self.number + 1, tuple(-(-size // 2) for size in self.shape), tuple(factors))


def levels_of(shape: tuple[int, ...]) -> list[Level]:
    levels = [Level(0, shape, (1, 1, 1))]
    while max(levels[-1].shape) > (_COARSEST_EDGE if len(levels) > 1 else 1):
        levels.append(levels[-1].halved())
    return levels


def multiscales(name: str, volume: VolumeMetadata, levels: list[Level]) -> list[dict[str, Any]]:
    """The attribute of OME-Zarr 0.4. The centre of the first voxel of level 0 is the origin."""
    unit = _UNIT_NAMES.get(_units.short_name(volume.length_unit) or "") if volume.voxel_size else None

    def dataset(level: Level) -> dict[str, Any]:
        axes = list(zip(level.factors, volume.voxel_size or (1.0, 1.0, 1.0), strict=True))
        scale = {"type": "scale", "scale": [factor * size for factor, size in axes]}
        shift = {"type": "translation", "translation": [(factor - 1) / 2 * size for factor, size in axes]}
        return {"path": str(level.number), "coordinateTransformations": [scale, shift]}

    axes = [{"name": axis, "type": "space"} | ({"unit": unit} if unit else {}) for axis in "zyx"]
    return [{"version": "0.4", "name": name, "type": "mean", "axes": axes, "datasets": list(map(dataset, levels))}]
