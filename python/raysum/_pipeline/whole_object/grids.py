"""The grid on which a solver works. It holds the volume, and as much of the object as the beam crosses."""

import math

import numpy as np

from ..._geometry.grid import Grid
from .. import slabs
from ..file_run import sizes_text
from ..run_log import RunLog
from .fitting import description_of
from .overhang import Overhang
from .rays import Rays, is_limited_arc
from .whole import WholeObject

#: The grid of an object that is wider than the field of view has from 1.2 to 1.5 times the width of that. Its rim takes
#: up the details outside. In a wider grid the level would drift, since no ray holds it.
LEAST_WIDTH, _MOST_WIDTH = 1.2, 1.5
#: `cgls` soon gets to the details that lie beyond such a rim, and makes streaks of them. So its grid may be wider.
_MOST_CGLS_WIDTH = 3
#: Where `cgls` must hold all slices at once, its grid is widened to no more than this many voxels.
_MOST_CGLS_VOXELS = 768
#: Around a small object and a small volume, the grid is this many times as wide. Its rim takes up the air's errors.
_AIR_MARGIN = 1.2
#: Beyond the field of view, `tv` takes this share of its steps. Its smoothing there would shift the level inside.
_TV_RIM_STEP = 0.04


def lengths(grid: Grid) -> list[float]:
    """The grid's extent along z, y and x."""
    return [count * step for count, step in zip(grid.shape, grid.voxel_size, strict=True)]


def widened(volume: Grid, depth: float, width: float) -> Grid:
    """`volume` with whole voxels added on both sides, until it is at least `depth` along y and `width` along x."""
    sizes = zip(volume.shape, (0, depth, width), volume.voxel_size, strict=True)
    shape = [count + 2 * max(math.ceil((length / step - count) / 2 - 1e-6), 0) for count, length, step in sizes]
    return Grid(shape, volume.voxel_size, volume.center)


def lengthened(grid: Grid, rays: Rays, *, below: bool, above: bool) -> Grid:
    """`grid` with slices added at these ends, so that no ray leaves by them."""
    if not (below or above):
        return grid
    (height, depth, width), count, step = lengths(grid), grid.shape[0], grid.voxel_size[0]
    lowest, highest = (np.array(rays.height_range(math.hypot(depth, width) / 2)) - grid.center[2]) / step
    most = max(height, width) / step  # Steep rays would ask for any number of slices.
    under, over = (math.ceil(np.clip(reach - (count - 1) / 2, 0, most) - 1e-3) for reach in (-lowest, highest))
    return slabs.slab_of(grid, range(-under if below else 0, count + over if above else count))


def note_larger_grid(grid: Grid, volume: Grid, cause: str, log: RunLog) -> None:
    """Tells the user why the solver works on more voxels than the volume's, if it does."""
    if grid != volume:
        shape = grid.shape
        sizes = f"slices of {sizes_text(shape[1:])}" if shape[0] == volume.shape[0] else sizes_text(shape)
        log.note(f"{cause}, so the solver works on {sizes} voxels, which are cropped.")


def _width_for_wide_object(overhang: Overhang, method_name: str, *, slices_match_rows: bool) -> float:
    rays, reach = overhang.rays, overhang.reach()
    # In widths of the field of view. With reach / sqrt(2), even the grid's corners lie in the object.
    widths = float(np.clip(reach / math.sqrt(2), LEAST_WIDTH, _MOST_WIDTH))
    if method_name == "cgls":
        widths_in_memory = math.inf if slices_match_rows else _MOST_CGLS_VOXELS / rays.natural_grid.shape[2]
        widths = max(widths, min(reach, widths_in_memory, _MOST_CGLS_WIDTH))
    return widths * 2 * rays.radius


def for_solver(
    overhang: Overhang, volume: Grid, depth: float, width: float, method_name: str, log: RunLog
) -> WholeObject:
    """The whole object that `overhang` has surveyed. If it fits the detector, it lies within `depth` and `width`."""
    rays, is_wide = overhang.rays, bool(overhang.is_truncated.any())
    slices_match_rows = slabs.slices_match_rows(volume, rays.scan)
    if is_wide:
        depth = width = _width_for_wide_object(overhang, method_name, slices_match_rows=slices_match_rows)
    elif not is_limited_arc(rays.scan):  # Over a limited arc, no view shows how deep the object is.
        needed = _AIR_MARGIN * max(2 * overhang.shadow_radius() * rays.radius, *lengths(volume)[1:])
        depth, width = min(depth, needed), min(width, needed)
    grid = widened(volume, depth, width)
    if not slices_match_rows:
        grid = lengthened(grid, rays, below=overhang.passes_bottom, above=overhang.passes_top)
    is_long = grid.shape[0] > volume.shape[0]
    step_sizes = None
    if is_wide and method_name == "tv":
        step_sizes = np.where(rays.field_of_view(grid), np.float32(1), np.float32(_TV_RIM_STEP))

    causes = ["wider than the field of view"] if is_wide else []
    if is_long:
        causes.append("longer than the beam")
    cause = f"The object is {' and '.join(causes)}" if causes else "The beam crosses more than the volume"
    note_larger_grid(grid, volume, cause, log)
    if outlines := overhang.outlines():
        log.note(f"Beyond the field of view, the object is taken for {description_of(outlines)} that fits the images.")
    beyond, in_doubt = overhang if is_wide else None, overhang.leaves_doubt()
    return WholeObject(grid, volume, beyond, is_long, overhang.peak, step_sizes=step_sizes, is_level_in_doubt=in_doubt)
