"""What is known of the whole object, and how a method uses that."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._arrays import Floats
from ..._geometry.grid import Grid
from ..._operator.projector import Projector
from ..methods import Method
from .levels import Levels
from .overhang import Overhang

#: `osem` multiplies, so it starts from no less than this share of the mean density.
_LEAST_OSEM_START = 0.03
#: The darkest feature of a tilt series is taken to be at least this many voxels thick.
_THINNEST_FEATURE = 3


@dataclass(frozen=True)
class WholeObject:
    """The voxels that a method works on, and what is known of the object beforehand.

    A reconstruction calls `reduce` on the data, then `start`, `solve` and `cropped`. Unless it `needs_numpy`, they also
    take arrays on a GPU.

    Attributes:
        grid: The voxels that the method works on. Those of `volume` are among them.
        volume: The voxels that were asked for, with all slices.
        overhang: The outlines of an object that is wider than the field of view.
        is_long: Whether the object passes the lowest or the highest row, with rays that cross the slices.
        peak: The line integral of the object's thickest part.
        levels: The grey level of each image of a tilt series.
        density: What the levels amount to in each voxel. It is left out while reconstructing, and added at the end.
        step_sizes: The solver's `volume_mask`, for one slice.
        options: Options of the method, in place of its defaults.
        is_level_in_doubt: Whether the object passes the sides, and the images do not tell where it ends.
    """

    grid: Grid
    volume: Grid
    overhang: Overhang | None = None
    is_long: bool = False
    peak: float = 0.0
    levels: Levels | None = None
    density: float = 0.0
    step_sizes: Floats | None = None
    options: dict[str, int] = field(default_factory=dict)
    is_level_in_doubt: bool = False

    @property
    def first_slice(self) -> int:
        """The slice of `grid` at which `volume` starts."""
        rise = (self.volume.center[2] - self.grid.center[2]) / self.grid.voxel_size[0]
        return round(rise + (self.grid.shape[0] - self.volume.shape[0]) / 2)

    def needs_numpy(self, method: Method) -> bool:
        """Whether the steps below do arithmetic of their own on the data or on the slices."""
        return self.levels is not None or self.overhang is not None or self.is_long or method.needs_nonnegative

    def reduce(self, data: Any, rows: range) -> None:
        """Takes what `grid` cannot explain out of `data`, which holds these rows of the scan."""
        if self.levels is not None:
            data -= self.levels.values[:, None, None]
        if self.overhang is not None:
            self.overhang.subtract(data, rows, self.grid)

    def start(self, slices: range, out: Any) -> Any:
        """`out`, filled with what a solver starts from in these slices of `grid`. None leaves that to the solver."""
        if self.overhang is None and not self.is_long:
            return None
        out[...] = 0
        if self.overhang is not None:
            self.overhang.draw(self.grid, slices, out)
        return out

    def lift(self, method: Method) -> float:
        """By how much all voxels are raised while `method` works.

        `osem` takes no negative values, but a tilt series has some once its levels are out.
        """
        if not method.needs_nonnegative or self.levels is None:
            return 0
        return self.levels.deepest_dip / (min(_THINNEST_FEATURE, self.grid.shape[1]) * self.grid.voxel_size[1])

    def solve(self, method: Method, projector: Projector, data: Any, out: Any, **more: Any) -> None:
        """Runs `method` on reduced data, which it may change. A `start` among its options `more` must be `out`."""
        if lift := self.lift(method):
            out[...] = lift
            projector.forward_project(out, out=data, accumulate=True)
        elif method.needs_nonnegative and more.get("start") is not None:
            np.maximum(out, _LEAST_OSEM_START * self.peak / (self.grid.shape[2] * self.grid.voxel_size[2]), out=out)
        # The method finds x - offset, so its bounds move too.
        offset = self.density - lift
        bounds = {name: method.options[name] - offset for name in ("min", "max") if name in method.options}
        if lift:
            bounds = {name: max(bound, 0) for name, bound in bounds.items()}
        if self.step_sizes is not None:
            more["volume_mask"] = self.step_sizes
        method(projector, data, out, **bounds, **more)
        if offset:
            out += offset
            if bounds:  # The sum was rounded.
                np.clip(out, method.options.get("min"), method.options.get("max"), out=out)

    def cropped(self, slices: Any) -> Any:
        """The part of these slices of `grid` that lies in `volume`."""
        _, y, x = np.subtract(self.grid.shape, self.volume.shape) // 2
        _, ny, nx = self.volume.shape
        return slices[:, y : y + ny, x : x + nx]
