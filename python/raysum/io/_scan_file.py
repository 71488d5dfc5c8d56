"""A scan in files, completed by what the caller knows."""

import copy
import json
import math
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _storage
from .._beams import cone_beam, parallel_beam
from .._scan import Scan, _parse, cone_vectors, parallel_vectors
from . import _angles, _fields, _formats, _imod, _inputs, _motion, _pairing, _quantity, _settings, _units
from ._contents import Contents, Placement, Request
from ._images import Flipped, Images, Selected, Sinogram, checked_column, is_length
from ._quantity import Quantity

_Self = TypeVar("_Self", bound="OpenFile")


class OpenFile:
    """Closes its files at the end of a ``with`` block."""

    _resources: ExitStack

    def close(self) -> None:
        """Closes the files. The images must not be read afterwards."""
        self._resources.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ScanFile(OpenFile):
    """What `open_scan` found.

    Attributes:
        format: Its name, for people.
        projections: (views, rows, cols). A single sinogram has one row.
        flats, darks: Stacks of the same rows and columns, or None. Counts always have flats.
        quantity: "counts" if the flat correction and the logarithm are still due, else "line integrals".
        angles: In radians, or None if they are unknown.
        pixel_size: (dv, du) at the detector, or None if it is unknown.
        length_unit: That of all lengths, such as "mm", or None.
        axis_column: Only if the caller or a calibration states it, or the files fix the whole geometry.
        has_own_geometry: Whether a saved scan or an alignment places the detector, so that no axis is to be sought.
        notes: What was assumed, for people.
    """

    format: str
    projections: Images
    flats: Images | None
    darks: Images | None
    quantity: Quantity
    angles: NDArray[np.float64] | None
    pixel_size: tuple[float, float] | None
    length_unit: str | None
    axis_column: float | None
    has_own_geometry: bool = False
    notes: list[str]
    _geometry: Callable[[float | None], Scan]
    _alignment: _imod.Alignment | None = None
    #: A column that the file suggests for the axis, but that the data must bear out.
    _axis_hint: float | None = None
    _is_tilt_series: bool = False

    def scan(self, axis_column: float | None = None) -> Scan:
        """The geometry, always in 3D. Offsets and alignments move the detector; the images are not resampled.

        Args:
            axis_column: In place of the attribute. With neither, the axis is in the middle. With an alignment it is
                a column of the aligned images.
        """
        return self._geometry(
            self.axis_column if axis_column is None else _arguments.number("axis_column", axis_column)
        )

    def _with_views(self, kept: NDArray[np.int64]) -> "ScanFile":
        """The scan without its other views. It reads through this one's files."""
        part = copy.copy(self)
        part.projections = Selected(self.projections, kept)
        part.angles = None if self.angles is None else self.angles[kept]
        part._geometry = lambda column: self._geometry(column)[kept]
        if (whole := self._alignment) is not None:
            part._alignment = replace(whole, transforms=whole.transforms[kept], scan=lambda at: whole.scan(at)[kept])
        return part

    def __repr__(self) -> str:
        return f"<ScanFile: {self.format}, {self.projections.shape} {self.projections.dtype} {self.quantity}>"


def positive_sizes(name: str, value: ArrayLike, count: int) -> list[float]:
    sizes = _arguments.numbers(name, value)
    if len(sizes) not in (1, count) or not all(map(is_length, sizes)):
        raise ValueError(_arguments.complaint(f"{name}=", value, f"one positive number or {count}, from 1e-30 to 1e30"))
    return sizes * (count // len(sizes))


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


def _take_scan(file: ScanFile, scan: Scan, origin: str) -> None:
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


def _take_pixel_size(file: ScanFile, contents: Contents, size: ArrayLike | None, unit: str | None, path: Path) -> None:
    own, unit = _units.named(contents.length_unit), _units.named(unit)
    if own and unit and own != unit and (size is None or contents.bench):
        remedy = "Leave it out." if contents.bench else "Leave it out, or also give pixel_size=."
        raise ValueError(f"length_unit={unit} contradicts {path}, whose lengths are in {own}. {remedy}")
    file.pixel_size, file.length_unit = contents.spacing[1:] if contents.spacing else None, unit or own
    if size is not None:
        dv, du = positive_sizes("pixel_size", size, 2)
        file.pixel_size = dv, du
        if own and not unit:
            file.notes.append(f"pixel_size= was taken to be in {own}, the file's unit; length_unit= names another.")


def _take_flips(file: ScanFile, placement: Placement) -> None:
    """Flats and darks are from the same detector, wherever they were stored."""
    rows, cols = placement.reversed_rows, placement.reversed_columns
    if rows or cols:
        file.projections = Flipped(file.projections, rows, cols)
        file.flats, file.darks = (each and Flipped(each, rows, cols) for each in (file.flats, file.darks))
        if cols and file._axis_hint is not None:
            file._axis_hint = file.projections.shape[2] - 1 - file._axis_hint
        which = " and ".join(["rows"] * rows + ["columns"] * cols)
        file.notes.append(
            f"The file stores the {which} in reverse, so they are turned back and counted from the other end; "
            "alignment=none leaves that out."
        )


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
        transforms = None if str(alignment).lower() == "none" else _imod.transforms(Path(alignment))
    elif (transforms := contents.alignment()) is None and (angle := contents.tilt_axis_angle):
        transforms = _imod.upright(angle, count)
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
) -> Callable[[float | None], Scan]:
    def geometry(axis_column: float | None) -> Scan:
        angles, pixel = file.angles, file.pixel_size or (1.0, 1.0)
        if angles is None:
            raise ValueError(f"{path} comes with no angles. Give angles= as {_angles.FORMS}.")
        if distances is None:
            return parallel_beam(angles, detector, pixel, axis_column=axis_column)
        source, behind = distances
        if contents.bench is None:
            return cone_beam(
                angles, detector, pixel, source_distance=source, detector_distance=behind, axis_column=axis_column
            )
        try:
            bench = replace(contents.bench, source_distance=source, detector_distance=behind)
            return bench.scan(angles, detector, pixel, axis_column)
        except ValueError as error:
            raise ValueError(f"The distances, offsets and tilts of {path} make no scan: {error}") from None

    return geometry


def _take_motion(file: ScanFile, placement: Placement, magnification: float, is_cone: bool) -> None:
    """Shifted back, the images are those of a plain scan, on which the axis can be sought."""
    if file.angles is None:
        return
    pixel = file.pixel_size and (file.pixel_size[0] / magnification, file.pixel_size[1] / magnification)
    frames = _motion.Frames(file.projections, file.flats, file.darks, file.angles, is_cone)
    motion, still = _motion.measure(placement, frames, pixel, file.length_unit, file.notes), file._geometry
    if motion is not None:
        transforms, detector = _imod.shifting_back(*motion.shifts[:2]), file.projections.shape[1:]
        file._alignment = _imod.Alignment(transforms, detector, lambda column: motion.shifted_back(still(column)))
        file._geometry = lambda column: motion.as_measured(still(column))


def _take_orbit(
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
    if transforms is None:
        file._geometry = _orbit(file, contents, path, distances, raw)
        _take_motion(file, placement, magnification, distances is not None)
    else:
        detector = _imod.aligned_detector(raw, transforms)
        file.axis_column, file.has_own_geometry = (detector[1] - 1) / 2, True
        aligned = _orbit(file, contents, path, distances, detector)
        file._alignment = _imod.Alignment(transforms, detector, aligned)
        file._geometry = lambda column: _imod.before_alignment(aligned(column), transforms, raw)


def _record_side_files(contents: Contents) -> None:
    """Those that an option replaces are inputs too."""
    notes = list(contents.notes)
    for part in (contents.angles, contents.flats, contents.darks, contents.alignment):
        with suppress(ValueError, OSError):
            part()
    contents.notes[:] = notes


def check_whole(contents: Contents, path: object) -> None:
    if contents.part_of:
        raise ValueError(
            f"{path} holds {len(contents.images)} of the {contents.part_of} images that its metadata lists. "
            "Name the folder of all its files, or a pattern."
        )


def as_projections(images: Images) -> Images:
    return Sinogram(images) if len(images) == 1 else images


def open_scan(
    path: str | os.PathLike[str],
    *,
    angles: _angles.AngleSource | None = None,
    angle_unit: Literal["degrees", "radians"] | None = None,
    reverse_angles: bool = False,
    flats: _fields.FieldSource | None = None,
    darks: _fields.FieldSource | None = None,
    quantity: Quantity | None = None,
    pixel_size: ArrayLike | None = None,
    length_unit: str | None = None,
    source_distance: float | None = None,
    detector_distance: float | None = None,
    axis_column: float | None = None,
    scan: Scan | str | os.PathLike[str] | None = None,
    alignment: str | os.PathLike[str] | None = None,
    dataset: str | None = None,
) -> ScanFile:
    """Opens a measured scan, with whatever lies beside it. Each option replaces what the files say.

    A broken or ambiguous file raises ValueError or OSError, with one line that names the cause and the remedy.

    Args:
        path: An HDF5, NeXus, TIFF, MRC, .npy, .mdoc or .xtekct file, a folder of TIFFs, or a pattern like raw_*.tif.
        angles: Numbers, a file, ``"FILE[FIRST:END]"``, or degrees as ``"START:STOP"`` or ``"START:STOP:inclusive"``.
        angle_unit: By default what the file states, or else what the numbers suggest.
        reverse_angles: Negates the angles, for a stage that turns the other way.
        flats: Files, a folder, a pattern, an array, a number, "none", or columns of air as ``"FIRST:END"`` or a range.
        darks: Likewise, but no columns.
        quantity: Whether the images are "counts" or already "line integrals".
        pixel_size: (dv, du) at the detector, or one number for both. By default in the file's unit.
        length_unit: Names the unit of ``pixel_size`` and the distances.
        source_distance: From the axis. With the next, it makes a cone beam.
        detector_distance: From the axis.
        axis_column: The zero-based column on which the rotation axis lands.
        scan: The whole geometry, or a file that `Scan.save` wrote.
        alignment: An IMOD .xf file, or "none", which also leaves out the flips, motion and distances in a scan file.
        dataset: The images within an HDF5 file that holds several stacks.
    """
    location = _storage.checked_path(path)
    if quantity is not None:
        _arguments.choice("quantity", quantity, ["counts", "line integrals"])
    if source_distance is not None:
        source_distance = positive_sizes("source_distance", source_distance, 1)[0]
    if detector_distance is not None and not abs(_arguments.number("detector_distance", detector_distance)) <= 1e30:
        raise ValueError(f"detector_distance= is {detector_distance}, but must be a length of at most 1e30.")
    if not isinstance(length_unit, str | None):
        raise TypeError(_arguments.complaint("length_unit", length_unit, "a str such as 'mm'"))
    orbit = {
        "angles": angles,
        "pixel_size": pixel_size,
        "source_distance": source_distance,
        "detector_distance": detector_distance,
        "alignment": alignment,
        "reverse_angles": _arguments.flag("reverse_angles", reverse_angles) or None,
    }
    stated = [name for name, value in orbit.items() if value is not None]
    if scan is not None and stated:
        raise ValueError(f"scan= fixes the whole geometry, so {stated[0]}= must be left out.")
    file = ScanFile()
    with ExitStack() as resources:
        contents = _formats.read(location, Request(resources, dataset))
        check_whole(contents, location)
        if _inputs.are_recorded():
            _record_side_files(contents)
        file.format, file.notes, file.projections = contents.format, contents.notes, as_projections(contents.images)
        file._is_tilt_series = contents.tilt_series
        settings = contents.settings or {}
        _settings.check_for_a_scan(location, settings | ({"quantity": quantity} if quantity else {}))
        file.quantity, file.flats, file.darks = _quantity.settle(
            contents, file.projections, location, resources, flats=flats, darks=darks, quantity=quantity
        )

        file.axis_column, file._axis_hint = contents.axis_column, contents.axis_hint
        placement = Placement() if alignment and str(alignment).lower() == "none" else contents.placement(scan is None)
        _take_flips(file, placement)
        if scan is None:
            _take_pixel_size(file, contents, pixel_size, length_unit, location)
        if scan is not None:
            file.length_unit = _units.named(length_unit)
            if not isinstance(scan, Scan):
                _inputs.add(_storage.checked_path(scan, "scan"))
            _take_scan(file, _pairing.scan_of(contents, scan if isinstance(scan, Scan) else Scan.load(scan)), "scan=")
        elif settings.get("quantity") == "line integrals" and "scan" in settings and angles is None:
            if stated:
                raise ValueError(f"{location} holds its whole geometry. Leave out {stated[0]}=, or also give angles=.")
            stored, origin = settings["scan"], f"The scan in {location}"
            _take_scan(file, _parse(origin, stored if isinstance(stored, str) else json.dumps(stored)), origin)
        else:
            file.angles = _pairing.angles_of(contents, len(file.projections), angles, angle_unit, reverse_angles)
            if contents.tilt_series and not reverse_angles:
                file.notes.append(
                    "Slices run along the tilt axis. They should mirror IMOD's; reverse_angles= changes the hand."
                )
            _take_orbit(file, contents, location, placement, orbit)
        if axis_column is not None:
            file.axis_column = checked_column("axis_column", axis_column)
        file._resources = resources.pop_all()
    return file
