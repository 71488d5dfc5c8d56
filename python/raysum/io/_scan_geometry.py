"""The rays of an open scan, from its files and the caller's options."""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._geometry.beams import cone_beam, parallel_beam
from .._geometry.scan import Scan, cone_vectors, parallel_vectors
from . import _angles, _motion, _units
from ._contents import Contents, Placement
from ._images import is_length
from ._scan_file import ScanFile
from .readers import imod

#: The scan for an axis column.
_Rays = Callable[[float | None], Scan]


def _in_3d(scan: Scan) -> Scan:
    if scan.ndim == 3:
        return scan
    beam, center, u = (
        np.pad(np.asarray(a), [(0, 0), (0, 1)])
        for a in (scan.ray if scan.source is None else scan.source, scan.center, scan.u)
    )
    v, detector = (0, 0, float(np.linalg.norm(u[0]))), (1, *scan.detector)
    if scan.source is None:
        return parallel_vectors(detector, ray=beam, center=center, u=u, v=v)
    return cone_vectors(detector, source=beam, center=center, u=u, v=v, radius=scan.radius)


def _origin_column(scan: Scan) -> float:
    """The column on which the origin lands, as the median of the views: beam t = center + a u + b v."""
    beam = scan.ray if scan.source is None else scan.source
    matrices = np.stack([scan.u, np.asarray(scan.v), np.asarray(beam)], axis=2)
    offsets = (np.linalg.pinv(matrices) @ -scan.center[:, :, None])[:, 0, 0]
    return round((scan.detector[1] - 1) / 2 + float(np.median(offsets)), 9)


def take_scan(file: ScanFile, scan: Scan, origin: str) -> None:
    steps = [math.hypot(*vectors[0]) for vectors in (scan.u, scan.v) if vectors is not None]
    if not all(map(is_length, steps)):
        raise ValueError(f"{origin} has pixels of size {steps}, but a length must be from 1e-30 to 1e30.")
    whole = _in_3d(scan)
    if whole.shape != file.projections.shape:
        raise ValueError(f"{origin} has the shape {whole.shape}, but the images {file.projections.shape}. Give scan=.")
    column = _origin_column(whole)
    file.angles = np.unwrap(np.arctan2(whole.u[:, 1], whole.u[:, 0]))
    file.pixel_size = float(np.linalg.norm(np.asarray(whole.v)[0])), float(np.linalg.norm(whole.u[0]))
    file.axis_column, file.has_own_geometry = column, True
    file._geometry = lambda wanted: whole if wanted is None or wanted == column else whole.corrected(wanted - column)


def _stated_cone(file: ScanFile, contents: Contents, placement: Placement) -> tuple[float, float] | None:
    """The file's distances, if the rays spread by a pixel within the field of view."""
    per_metre = _units.factor("m", _units.named(contents.length_unit))
    if placement.distances is None or contents.spacing is None or per_metre is None:
        return None
    source, behind = placement.distances
    pixel = contents.spacing[2] / per_metre * (1 if contents.spacing_is_at_sample else source / (source + behind))
    if (file.projections.shape[2] / 2) ** 2 * pixel < source:
        return None
    source, behind = (_units.converted(each, "m", file.length_unit) for each in (source, behind))
    file.notes.append(
        f"The beam is a cone, with the source {source:g} and the detector {behind:g} {file.length_unit} from the axis; "
        "source_distance= and detector_distance= replace those, and alignment=none makes it parallel."
    )
    return source, behind


def _distances(
    file: ScanFile, contents: Contents, placement: Placement, source: float | None, behind: float | None
) -> tuple[float, float] | None:
    """Of the source and the detector from the axis, or None for a parallel beam."""
    if bench := contents.bench:
        return source or bench.source_distance, bench.detector_distance if behind is None else behind
    if source is None and behind is None:
        return _stated_cone(file, contents, placement)
    if source is None or behind is None:
        raise ValueError("A cone beam needs both source_distance= and detector_distance=, measured from the axis.")
    if file.length_unit:
        file.notes.append(f"The distances were taken to be in {file.length_unit}, like the pixel size.")
    elif file.pixel_size is None:
        file.notes.append("The distances were taken to be in pixels; pixel_size= gives them another unit.")
    return source, behind


def _transforms(
    file: ScanFile, contents: Contents, path: Path, alignment: str | os.PathLike[str] | None
) -> NDArray[np.float64] | None:
    count = len(file.projections)
    if alignment is not None:
        transforms = None if str(alignment).lower() == "none" else imod.transforms(Path(alignment))
    elif (transforms := contents.alignment()) is None and (angle := contents.tilt_axis_angle):
        transforms = imod.upright(angle, count)
        file.notes.append(
            f"The tilt axis is turned by {angle:g} degrees, as a label of {path} says; alignment=none leaves that out."
        )
    if transforms is not None and len(transforms) != count:
        raise ValueError(
            f"{alignment or f'The .xf file beside {path}'} has {len(transforms)} lines for {count} images. "
            "Give another with alignment=, or alignment=none."
        )
    return transforms


def _orbit(
    file: ScanFile, contents: Contents, path: Path, distances: tuple[float, float] | None, detector: tuple[int, int]
) -> _Rays:
    def geometry(axis_column: float | None) -> Scan:
        angles, pixel = file.angles, file.pixel_size or (1.0, 1.0)
        if angles is None:
            raise ValueError(f"{path} comes with no angles. Give angles= as {_angles.FORMS}.")
        if distances is None:
            return parallel_beam(angles, detector, pixel, axis_column=axis_column, check_angles=False)
        source, behind = distances
        if contents.bench is None:
            return cone_beam(
                angles,
                detector,
                pixel,
                source_distance=source,
                detector_distance=behind,
                axis_column=axis_column,
                check_angles=False,
            )
        try:
            bench = replace(contents.bench, source_distance=source, detector_distance=behind)
            return bench.scan(angles, detector, pixel, axis_column)
        except ValueError as error:
            raise ValueError(f"The distances, offsets and tilts of {path} make no scan: {error}") from None

    return geometry


def _take_motion(
    file: ScanFile, placement: Placement, magnification: float, is_cone: bool, orbit: Callable[[tuple[int, int]], _Rays]
) -> None:
    """Shifted back, the images are those of a plain scan, on which the axis can be sought."""
    if file.angles is None:
        return
    pixel = file.pixel_size and (file.pixel_size[0] / magnification, file.pixel_size[1] / magnification)
    frames = _motion.Frames(file.projections, file.flats, file.darks, file.angles, is_cone)
    if (motion := _motion.measure(placement, frames, pixel, file.length_unit, file.notes)) is None:
        return
    (_, rows, cols), still, (first, last) = file.projections.shape, file._geometry, motion.rows_lost
    file._geometry = lambda column: motion.as_measured(still(column))
    down, across = motion.shifts[:2]

    def helix(_: float | None) -> Scan:
        raise ValueError(
            f"The sample rises by {np.ptp(down):.0f} rows of {rows}, and the axis of such a helix is not sought. "
            "Give axis_column=, and a solver such as method=cgls."
        )

    if np.ptp(down) > rows / 2 and first + last < rows and not is_cone:
        kept = rows - first - last, cols
        file._alignment = imod.Alignment(imod.shifting_back(down + (first - last) / 2, across), kept, orbit(kept))
        file.notes.append(f"The command keeps the {kept[0]} slices that all views see, from that of row {first}.")
    elif np.ptp(down) <= max(rows / 2, 4):
        transforms = imod.shifting_back(down, across)
        file._alignment = imod.Alignment(transforms, (rows, cols), lambda column: motion.shifted_back(still(column)))
        if first or last:
            file.notes.append(f"The first {first} and the last {last} slices lie outside some of the views.")
    elif file.axis_column is None:
        file._alignment = imod.Alignment(imod.shifting_back(down, across), (rows, cols), helix)


def take_orbit(
    file: ScanFile,
    contents: Contents,
    path: Path,
    placement: Placement,
    options: dict[str, Any],
) -> None:
    """`options` holds those of `open_scan` that make the geometry."""
    distances = _distances(file, contents, placement, options["source_distance"], options["detector_distance"])
    magnification = abs(sum(distances)) / distances[0] or 1.0 if distances else 1.0
    if file.pixel_size and contents.spacing_is_at_sample and options["pixel_size"] is None:
        file.pixel_size = file.pixel_size[0] * magnification, file.pixel_size[1] * magnification
    transforms, raw = _transforms(file, contents, path, options["alignment"]), file.projections.shape[1:]
    orbit = functools.partial(_orbit, file, contents, path, distances)
    if transforms is None:
        file._geometry = orbit(raw)
        _take_motion(file, placement, magnification, distances is not None, orbit)
    else:
        detector = imod.aligned_detector(raw, transforms)
        file.axis_column, file.has_own_geometry = (detector[1] - 1) / 2, True
        aligned = orbit(detector)
        file._alignment = imod.Alignment(transforms, detector, aligned)
        file._geometry = lambda column: imod.before_alignment(aligned(column), transforms, raw)
