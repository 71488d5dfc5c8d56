"""Where the pixels of a scan lie in the world."""

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Reals
from .scan import Scan


def centered(count: int) -> Reals:
    """The positions i - (count - 1) / 2 of `count` pixels or voxels, from the middle of their row."""
    return np.arange(count, dtype=np.float64) - (count - 1) / 2


def unit(vectors: Reals) -> Reals:
    """Scales vectors along the last axis to length 1."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


class Pixels:
    """The positions of a scan's pixels, on a flat or a curved detector. In 2D, v is zero."""

    def __init__(self, scan: Scan) -> None:
        self.center, self.u, self.radius = scan.center, scan.u, scan.radius
        v, source = scan.v, scan.source
        self.v = np.zeros_like(self.u) if v is None else v
        self._normal = np.zeros_like(self.u)  # In a cone beam, it has length 1 and points away from the source.
        if source is not None:
            normal = self.u[:, ::-1] * [-1, 1] if v is None else np.cross(self.u, v)
            self._normal = unit(normal * np.sum(normal * (self.center - source), axis=1, keepdims=True))

    def at(self, views: slice, rows: ArrayLike, cols: ArrayLike) -> Reals:
        """The points at these rows and columns from the middle of the detector, as (ndim, views, rows, cols)."""
        center, u, v, normal = (each[views].T[..., None, None] for each in (self.center, self.u, self.v, self._normal))
        across = np.asarray(cols, np.float64)
        if self.radius is not None:
            radius = self.radius[views, None, None]
            angle_per_column = np.linalg.norm(u, axis=0) / radius
            center = center - 2 * radius * np.sin(across * angle_per_column / 2) ** 2 * normal
            across = np.sin(across * angle_per_column) / angle_per_column
        return np.asarray(center + across * u + np.reshape(rows, (-1, 1)) * v)
