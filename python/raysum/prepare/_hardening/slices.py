"""Chooses rows that show the whole object, and reconstructs the powers of their line integrals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Floats, Mask, Reals
from ..._geometry import pixels
from ..._geometry.angles import largest_gap
from ..._geometry.grid import Grid
from ..._geometry.scan import Scan, beam_vectors, with_vectors
from ..._linear_maps.options import MapOptions
from ..._operator.projector import Projector
from ..._reconstruct.fbp import fbp
from .._binning import binned

#: Takes a range of views and one of rows, and returns their line integrals as (views, rows, cols).
Read = Callable[[range, range], Floats]
#: The least and the greatest line integral.
Span = tuple[float, float]

HIGHEST_POWER = 4
#: The size of the problem: whole images that are looked at, slices, and the views and columns of each slice.
_IMAGES, _SLICES, _MOST_VIEWS, _MOST_COLUMNS = 7, 3, 800, 512
#: A row stands for a slice if its rays leave one plane across z by at most this sine.
_MOST_SLOPE = 0.02
#: A side of the detector sees air if it stays under this share of the object's thickest part.
_MOST_AIR = 0.1
#: The line integral from which a row shows an object.
_LEAST_THICKNESS = 0.01


class CannotFit(ValueError):
    """The data do not tell how the beam hardens."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Beam hardening cannot be fitted, since {self.reason}."


@dataclass(frozen=True)
class Slice:
    """One row's reconstructions.

    Attributes:
        powers: Those of p, p^2, ..., each less its value in air.
        noise: Half the difference between those of p from the even and from the odd views.
        is_seen: The voxels within the field of view.
    """

    powers: Floats
    noise: Floats
    is_seen: Mask

    def corrected(self, weights: Reals) -> Floats:
        """The slice for these weights of p, p^2, ...."""
        return np.tensordot(weights.astype(np.float32), self.powers[: len(weights)], 1)


def _level_rows(scan: Scan) -> Mask:
    """The rows whose rays stay in one plane across z, in all views."""
    rows, cols = scan.detector
    views = slice(None, None, math.ceil(scan.views / 32))
    points = pixels.Pixels(scan).at(views, pixels.centered(rows), [-cols / 2, cols / 2])
    beam = beam_vectors(scan)[views].T[..., None, None]
    rays = np.broadcast_to(beam, points.shape) if scan.source is None else points - beam
    slope = abs(rays[2] / np.linalg.norm(rays, axis=0)).max(axis=(0, 2))
    rise = np.ptp(points[2], axis=(0, 2)) / (cols * np.linalg.norm(scan.u[0]))
    # A cone's slices are exact only in the plane of the source, so no more rows are taken than are needed.
    return np.asarray((np.maximum(slope, rise) <= _MOST_SLOPE) & (slope <= np.sort(slope)[: rows // 32 + 2][-1] + 1e-9))


def _sample_images(read: Read, scan: Scan) -> tuple[Floats, Floats, Floats]:
    """Some whole images, the same with fewer columns, and the peak of each row, which no zinger or dead pixel makes."""
    views, rows, cols = scan.shape
    whole = read(range(0, views, math.ceil(views / _IMAGES)), range(rows))
    images = binned(whole, (1, max(cols // 128, 1)))
    return whole, images, np.sort(images, axis=2)[..., -3:][..., 0]


def thickest(read: Read, scan: Scan) -> float:
    """The greatest line integral of some views."""
    *_, peaks = _sample_images(read, scan)
    return float(peaks.max())


def choose_rows(read: Read, scan: Scan) -> tuple[list[int], Span]:
    """Rows through the thick part of the object, and the range of the line integrals in all rows."""
    views, _, cols = scan.shape
    if cols < 32 or views < 16:
        raise CannotFit("that needs at least 32 columns and 16 views")
    if not (is_level := _level_rows(scan)).any():
        raise CannotFit("no detector row stays in one plane across z, as it does in a circular scan")
    whole, images, peaks = _sample_images(read, scan)
    thickness = np.where(is_level, peaks.mean(axis=0), 0)
    thick = np.flatnonzero(is_level & (thickness >= min(thickness.max() / 2, thickness.max())))
    # Rows in which a holder passes the sides are left out, if there are others.
    sides = images[:, thick][..., [0, -1]].max(axis=(0, 2))
    if (is_whole := sides <= _MOST_AIR * thickness[thick]).any():
        thick = thick[is_whole]
    chosen = thick[(len(thick) * np.arange(1, _SLICES + 1)) // (_SLICES + 1)]
    return np.unique(chosen).tolist(), (float(np.quantile(whole[:, is_level], 1e-4)), float(peaks.max()))


def _fan_of(scan: Scan, row: int) -> Scan:
    """The 2D scan of one row."""
    assert scan.v is not None
    center = scan.center + pixels.centered(scan.shape[1])[row] * scan.v
    return with_vectors(scan, scan.detector[1:], beam_vectors(scan)[:, :2], center[:, :2], scan.u[:, :2])


def _reaches(scan: Scan, axis: Reals) -> Reals:
    """How far from the axis the rays of the first and of the last column pass."""
    ends = pixels.Pixels(scan).at(slice(None), [0], pixels.centered(scan.shape[1])[[0, -1]])[:, :, 0]
    beam = beam_vectors(scan).T[..., None]
    (dx, dy), (x, y) = beam if scan.source is None else ends - beam, ends - axis[:, None, None]
    return np.asarray(np.median(abs(x * dy - y * dx) / np.hypot(dx, dy), axis=0))


def _air_level(sinogram: Floats, sides: list[int]) -> float:
    """The line integral at these sides, 0 or -1, which must see air in all views."""
    smooth = binned(binned(sinogram, max(sinogram.shape[1] // 128, 1)).T, max(len(sinogram) // 32, 1))
    if smooth.max() < _LEAST_THICKNESS:
        raise CannotFit("the rows that can be reconstructed alone show no object")
    if smooth[sides].max() > _MOST_AIR * smooth.max():
        raise CannotFit("the object passes the detector's sides, which looks like cupping too")
    return float(np.median(smooth[sides]))


def reconstruct_powers(read: Read, scan: Scan, row: int, **running: Any) -> Slice:
    views, factor = range(0, scan.views, math.ceil(scan.views / _MOST_VIEWS)), math.ceil(scan.shape[2] / _MOST_COLUMNS)
    sinogram, fan = read(views, range(row, row + 1))[:, 0], _fan_of(scan[:: views.step], row).binned(factor)
    grid, beam = Grid.covering(fan), beam_vectors(fan)
    reaches = _reaches(fan, np.array(grid.center[:2]))
    # In a full turn, all of the object passes the side that is further from the axis.
    is_full_turn = largest_gap(np.arctan2(beam[:, 1], beam[:, 0])) < np.pi / 4
    sides = [-int(reaches.argmax())] if is_full_turn else [0, -1]
    air = np.float32(_air_level(sinogram, sides))
    powers = [sinogram**power - air**power for power in range(1, HIGHEST_POWER + 1)]
    signs = np.resize(np.array([1, -1], np.float32), (len(views), 1))
    stack = binned(np.stack([*powers, signs * powers[0]]), (1, factor))
    projector = Projector(grid, fan, model="joseph", **running)
    if doubts := projector._maps[MapOptions("fbp", "hann", padding=0)].warnings:
        raise CannotFit(f"the slices would not be exact ({doubts[0].rstrip('.')})")
    images = fbp(projector, stack, filter="hann", padding=0)
    y, x = (pixels.centered(size) * step for size, step in zip(grid.shape, grid.voxel_size, strict=True))
    return Slice(images[:-1], images[-1], np.hypot(y[:, None], x) < reaches[sides].min() - 2 * grid.voxel_size[0])
