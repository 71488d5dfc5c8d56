"""What is reconstructed: the whole object, of which the volume is a part.

A solver puts all that a ray has met into the voxels that it has. So those must hold everything in the beam, or the rest
must first be taken out of the data.
"""

from dataclasses import dataclass, field

import numpy as np

from ..._geometry.grid import Grid
from .. import slabs
from ..conveyor import Array
from .levels import Levels
from .overhang import Overhang


@dataclass(frozen=True)
class Model:
    """The voxels that a method works on, and what is known of the object beforehand.

    Attributes:
        grid: Those voxels. The ones of `volume` are among them.
        volume: The voxels that were asked for, with all slices.
        overhang: Of an object that is wider than the field of view.
        is_long: Whether the object passes the lowest or the highest row, with rays that cross the slices.
        peak: The line integral of its thickest part.
        levels: Of a tilt series.
        density: What the levels amount to. It is left out while reconstructing, and added at the end.
        steps: The solver's `volume_mask`, for one slice.
        options: Of the method, in place of its defaults.
        notes, warnings: For people.
    """

    grid: Grid
    volume: Grid
    overhang: Overhang | None = None
    is_long: bool = False
    peak: float = 0.0
    levels: Levels | None = None
    density: float = 0.0
    steps: Array | None = None
    options: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def first_slice(self) -> int:
        """The one of `grid` at which `volume` starts."""
        rise = (self.volume.center[2] - self.grid.center[2]) / self.grid.voxel_size[0]
        return round(rise + (self.grid.shape[0] - self.volume.shape[0]) / 2)

    def cropped(self, slices: Array) -> Array:
        (y, x), (_, ny, nx) = np.subtract(self.grid.shape, self.volume.shape)[1:] // 2, self.volume.shape
        return slices[:, y : y + ny, x : x + nx]

    def start(self, slices: range, out: Array) -> Array | None:
        """`out`, filled with what a solver starts from in these slices of `grid`. None leaves that to the solver."""
        if self.overhang is None and not self.is_long:
            return None
        out[...] = 0
        if self.overhang is not None:
            self.overhang.sample(slabs.slab_of(self.grid, slices), out)
        return out

    def reduce(self, data: Array, rows: range) -> None:
        """Takes what `grid` cannot explain out of `data`, which holds these rows of the scan."""
        if self.levels is not None:
            data -= self.levels.values[:, None, None]
        if self.overhang is not None:
            self.overhang.subtract(data, rows, self.grid)
