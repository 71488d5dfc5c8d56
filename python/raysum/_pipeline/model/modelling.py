"""Choosing the `Model` of a scan, from a survey of its images."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import prepare
from ..._geometry.grid import Grid
from ..._geometry.scan import Scan
from ..._operator.projector import Projector
from .. import slabs
from ..conveyor import as_slice
from ..job import Job, sizes_text
from ..methods import Method
from ..read.source import Source
from ..read.survey import Sample, spread
from ..reconstruct import solving
from . import levels, trial
from .fitting import Fit, name_of
from .model import Model
from .overhang import LEAST_EDGE, Overhang, outer_cells
from .rays import Rays, in_cells, thickest

#: The least and the most width of the grid for an object that is wider than the field of view, in widths of that.
#: The rim takes up the details outside. In a wider one the level would drift, since no ray holds it.
_WIDTHS = 1.2, 1.5
#: `cgls` soon gets to the details that lie beyond such a rim, and makes streaks of them. It is given up to this many
#: widths. Where it must hold all slices at once, those may be no more than so many voxels.
_CGLS_WIDTHS, _CGLS_VOXELS = 3, 768
#: Around a small object and a small volume, the grid is this many times as wide. Its rim takes up the air's errors.
_MARGIN = 1.2
#: Beyond the field of view, `tv` takes this share of its steps. Its smoothing there would shift the level inside.
_RIM_STEP = 0.04
#: A flat specimen may be this many times as thick as the caller says. Its grid is at most so many images wide.
_THICKER, _SLAB_WIDTHS = 1.5, 3
#: The rows from which the levels of a tilt series are measured.
_LEVEL_ROWS = 32
#: The most bytes that the survey reads at a time.
_BAND_BYTES = 1 << 28
_DOUBT = (
    "The object passes the detector's sides, and the images do not tell where it ends. Details inside the field of "
    "view are right, but their level may be off. A wider view of the object would settle it."
)


@dataclass(frozen=True)
class Modelling:
    """One rank chooses for all.

    Attributes:
        scan: The rays of `source`.
        sample: Reads the images before binning.
        unbinned: The rays of `sample`, with the axis in its place.
        volume: The voxels that were asked for, with all slices.
        default: Those without `size` and `thickness`. They hold an object that fits the detector.
        is_tilt_series: Whether the files say so.
        is_flat: Whether the caller has given a thickness.
    """

    job: Job
    method: Method
    source: Source
    scan: Scan
    sample: Sample
    unbinned: Scan
    volume: Grid
    default: Grid
    is_tilt_series: bool
    is_flat: bool

    def choose(self) -> Model:
        model = self._of_tilt_series() if self.is_tilt_series or levels.is_limited(self.scan) else None
        if self.method.name == "fbp":
            if objection := solving.objection_of_fbp(self.volume, self.scan):
                raise ValueError(f"{objection} Choose one with method=.")
            return model or self._padded()
        model = model or self._of_object()
        if (rays := Projector(model.grid, self.scan, device="cpu", threads=1).supersampling) != 1:
            model.notes.append(f"Voxels would fall between the rays, so the supersampling is {rays}.")
        return model

    def _padded(self) -> Model:
        """`fbp` pads as the object's outline asks. It sees by itself to edges that show little."""
        model, rays, sample = Model(self.volume, self.volume), Rays(self.unbinned), self.sample
        if "padding" in self.method.given or rays.cols < 4 or not rays.circle_the_axis():
            return model
        views = rays.spread_views()
        images = sample.values[as_slice(views)] if rays.is_level else sample.read(views, range(self.unbinned.shape[1]))
        cells, cols = in_cells(rays.upright(images).mean(axis=1, keepdims=True))
        ends = [end for end in (0, -1) if outer_cells(rays, cols)[end]]
        if cells[:, 0, ends].mean() <= LEAST_EDGE * thickest(cells):
            return model
        lines = rays.lines((rays.rows - 1) / 2, cols, as_slice(views))
        fit, pixel = Fit(cells[:, 0], lines, rays.widest), np.ptp(lines.offset, axis=1).mean() / np.ptp(cols)
        outlines = fit.best()
        padding = max(round((fit.overhang(outlines, ends) / pixel - cols[0] - 0.5) / self.source.factors[1]), 1)
        model.options["padding"] = padding
        model.notes.append(
            f"The edges of the images are not air, so they are padded by {padding} pixels; padding= sets that."
        )
        if fit.leaves_doubt(outlines):
            model.warnings.append(_DOUBT)
        return model

    def _of_tilt_series(self) -> Model | None:
        scan, volume, (views, rows, cols) = self.scan, self.volume, self.sample.scan.shape
        count = min(max(min(self.job.budget, _BAND_BYTES) // (4 * views * cols), 1), _LEVEL_ROWS)
        images = self.sample.read(range(views), spread(range(rows), count))
        images, rays = prepare.binned(images, (1, self.source.factors[1])), Rays(scan)
        found = levels.measure(images, rays, is_flat=self.is_flat)
        if found is None:
            return None
        model = Model(volume, volume, levels=found, density=found.density(scan, _lengths(volume)[1]))
        model.notes.append(
            f"Each image's own level ({'that of its empty sides' if found.is_of_sides else 'its mean'}, from "
            f"{found.values.min():.4g} to {found.values.max():.4g}) is taken out, and stands for {model.density:.4g} "
            "in every voxel."
        )
        if self.method.name == "fbp":
            return model
        # The rays are to enter and leave the slab by its faces.
        depth, angles, width = self._depth(), slabs.view_angles(scan), 2 * rays.radius
        reach = (width + depth * abs(np.sin(angles))) / np.maximum(abs(np.cos(angles)), 1e-3)
        grid = _widened(volume, depth, min(reach.max(), width * (_WIDTHS[0] if found.is_of_sides else _SLAB_WIDTHS)))
        is_stack = slabs.is_stack(grid, scan)
        grid = grid if is_stack else _lengthened(grid, rays, (True, True))
        model = _noted(replace(model, grid=grid), "The specimen may be larger than the volume")
        if not is_stack or self.method.name == "tv":  # Its weight holds the noise back, and steps change no minimum.
            return model
        self.job.wait_for_device()
        return trial.tuned(model, self.method, scan, images - found.values[:, None, None], self.job.options)

    def _depth(self) -> float:
        """Along y. Over a limited arc a thickness says what the images cannot, and else it only crops."""
        depth = _lengths(self.default)[1]
        is_known = self.is_flat and levels.is_limited(self.scan)
        return min(_THICKER * _lengths(self.volume)[1], depth) if is_known else depth

    def _of_object(self) -> Model:
        rays, is_stack = Rays(self.scan), slabs.is_stack(self.volume, self.scan)
        overhang = Overhang(rays, self.source.read, min(self.job.budget // 2, _BAND_BYTES))
        depth, width, causes = self._depth(), _lengths(self.default)[2], []
        if is_wide := bool(overhang.passes.any()):
            widths = float(np.clip(overhang.reach() / math.sqrt(2), *_WIDTHS))  # Even the corners are in the object.
            if self.method.name == "cgls":
                room = _CGLS_WIDTHS if is_stack else min(_CGLS_VOXELS / rays.natural.shape[2], _CGLS_WIDTHS)
                widths = max(widths, min(overhang.reach(), room))
            depth = width = widths * 2 * rays.radius
            causes.append("wider than the field of view")
        elif not levels.is_limited(self.scan):  # Over a limited arc, no view shows how deep the object is.
            needed = _MARGIN * max(2 * overhang.radius() * rays.radius, *_lengths(self.volume)[1:])
            depth, width = min(depth, needed), min(width, needed)
        grid = across = _widened(self.volume, depth, width)
        if not is_stack:
            grid = _lengthened(grid, rays, overhang.ends)
        if grid != across:
            causes.append("longer than the beam")
        model = Model(grid, self.volume, overhang if is_wide else None, grid != across, overhang.peak)
        _noted(model, f"The object is {' and '.join(causes)}" if causes else "The beam crosses more than the volume")
        if is_wide and self.method.name == "tv":
            model = replace(model, steps=np.where(rays.sees(grid), np.float32(1), np.float32(_RIM_STEP)))
        if outlines := overhang.outlines():
            shape = name_of(outlines)
            model.notes.append(f"Beyond the field of view, the object is taken for {shape} that fits the images.")
        if overhang.leaves_doubt():
            model.warnings.append(_DOUBT)
        return model


def _lengths(grid: Grid) -> list[float]:
    return [count * step for count, step in zip(grid.shape, grid.voxel_size, strict=True)]


def _widened(volume: Grid, depth: float, width: float) -> Grid:
    """With whole voxels added on both sides, until it measures at least this along y and x."""
    sizes = zip(volume.shape, (0, depth, width), volume.voxel_size, strict=True)
    shape = [count + 2 * max(math.ceil((length / step - count) / 2 - 1e-6), 0) for count, length, step in sizes]
    return Grid(shape, volume.voxel_size, volume.center)


def _lengthened(grid: Grid, rays: Rays, ends: tuple[bool, bool]) -> Grid:
    """With slices added where the object passes the lowest or the highest row, so that no ray leaves by that end."""
    (height, depth, width), count, step = _lengths(grid), grid.shape[0], grid.voxel_size[0]
    low, high = (np.array(rays.heights(math.hypot(depth, width) / 2)) - grid.center[2]) / step
    most = max(height, width) / step
    below, above = (math.ceil(np.clip(reach - (count - 1) / 2, 0, most) - 1e-3) for reach in (-low, high))
    return slabs.slab_of(grid, range(-below * ends[0], count + above * ends[1])) if any(ends) else grid


def _noted(model: Model, cause: str) -> Model:
    if model.grid != model.volume:
        sizes = model.grid.shape[1:] if model.grid.shape[0] == model.volume.shape[0] else model.grid.shape
        kind = "slices of " * (len(sizes) == 2)
        model.notes.append(f"{cause}, so the solver works on {kind}{sizes_text(sizes)} voxels, which are cropped.")
    return model
