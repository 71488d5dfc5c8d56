"""Tells the material from the air in a slice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, Floats, Mask

#: In voxels: how far the blur of an edge reaches, and how far a noisy slice is smoothed at most.
_EDGE, _MOST_SMOOTHING = 2, 3
#: A voxel this many times as dense as the material belongs to an inclusion.
_DENSE = 1.6


@dataclass(frozen=True)
class Segments:
    """The voxels well inside the material and well inside the air, and the inclusions' share of the object."""

    material: Mask
    air: Mask
    dense_share: float


def _over_squares(reduce: Callable[..., Any], image: Array, reach: int) -> Array:
    """Reduces the square around each voxel."""
    for _ in range(2):
        padded = np.pad(image, [(reach, reach), (0, 0)], "edge")
        image = reduce([padded[first : first + len(image)] for first in range(2 * reach + 1)], axis=0).T
    return image


def _level(values: Floats) -> float:
    """The material's value: the median of those voxels that exceed half of it."""
    ordered = np.sort(values)
    mass = np.cumsum(np.maximum(ordered, 0), dtype=np.float64)
    level = ordered[np.searchsorted(mass, mass[-1] / 2)]
    for _ in range(8):
        level = ordered[(np.searchsorted(ordered, level / 2) + len(ordered) - 1) // 2]
    return float(level)


def segment(image: Floats, noise: Floats, is_seen: Mask) -> Segments:
    """`noise` is an image with the same noise and no object."""
    for reach in range(_MOST_SMOOTHING + 1):
        smooth = _over_squares(np.mean, image, reach)
        level = _level(smooth[is_seen])
        is_solid = is_seen & (smooth > level / 2)
        if not is_solid.any() or _over_squares(np.mean, noise, reach)[is_solid].std() < level / 10:
            break
    is_dense, edge = is_solid & (smooth > _DENSE * level), _EDGE + reach // 2
    return Segments(
        material=_over_squares(np.all, is_solid & ~is_dense, edge),
        air=_over_squares(np.all, is_seen & ~is_solid, edge + 1),
        dense_share=is_dense.sum() / max(is_solid.sum(), 1),
    )
