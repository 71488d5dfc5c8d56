"""The padding with which `fbp` gets the right level in an object that is wider than the detector."""

import numpy as np

from ..._errors import option
from ..._geometry.grid import Grid
from ..._geometry.scan import Scan
from ..prepare.survey import Survey
from ..run_log import RunLog
from ..tasks import as_slice
from .fitting import OutlineFit
from .overhang import FAINT_EDGE, outer_cells
from .rays import Rays, in_cells, thickest
from .whole import WholeObject


def for_fbp(survey: Survey, scan: Scan, volume: Grid, binning: int, log: RunLog) -> WholeObject | None:
    """Pads as far as the object's outline asks. `survey` and `scan` are unbinned.

    It returns None where the edges show little, or no outline can be fitted. Then `fbp` chooses its own padding.
    """
    rays = Rays(scan)
    if rays.cols < 4 or not rays.circle_the_axis():
        return None
    views = rays.spread_views()
    images = survey.values[as_slice(views)] if rays.rows_are_level else survey.read(views, range(scan.shape[1]))
    cells, columns = in_cells(rays.upright(images).mean(axis=1, keepdims=True))
    is_outer = outer_cells(rays, columns)
    edges = [edge for edge in (0, -1) if is_outer[edge]]
    if cells[:, 0, edges].mean() <= FAINT_EDGE * thickest(cells):
        return None
    lines = rays.lines(rays.middle_row, columns, as_slice(views))
    fit = OutlineFit(cells[:, 0], lines, rays.largest_radius)
    outlines = fit.best()
    pixel = np.ptp(lines.offset, axis=1).mean() / np.ptp(columns)
    # The overhang counts from the middle of the outer cell, and the padding from the detector's edge.
    padding = max(round((fit.equivalent_overhang(outlines, edges) / pixel - columns[0] - 0.5) / binning), 1)
    log.note(
        f"The edges of the images are not air, so they are padded by {padding} pixels; {option('padding')} sets that."
    )
    return WholeObject(volume, volume, options={"padding": padding}, is_level_in_doubt=fit.leaves_doubt(outlines))
