"""A scan in files, completed by what the caller knows."""

import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from .. import _arguments, _storage
from .._geometry.scan import Scan, _parse
from . import _angles, _fields, _inputs, _pairing, _quantity, _scan_geometry, _settings, _units
from ._contents import Contents, Placement, Request
from ._images import Flipped, Indices, Selected, checked_column
from ._quantity import Quantity
from ._scan_file import ScanFile, as_projections, check_whole, positive_sizes
from .readers import formats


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


def _take_order_in_time(file: ScanFile, order: Indices | None) -> None:
    """Flats are interpolated along the views, which names that hold only an angle do not put in time."""
    if order is None or file.angles is None or file.flats is None or file.flats._views_before is None:
        return
    if (order[1:] < order[:-1]).any():
        file.projections, file.angles = Selected(file.projections, order), file.angles[order]
        file.notes.append("The images were put in the order of their list of angles, as that of acquisition.")


def _record_side_files(contents: Contents) -> None:
    """Those that an option replaces are inputs too."""
    notes = list(contents.notes)
    for part in (contents.angles, contents.flats, contents.darks, contents.alignment):
        with suppress(ValueError, OSError):
            part()
    contents.notes[:] = notes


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
        contents = formats.read(location, Request(resources, dataset))
        check_whole(contents, location)
        if _inputs.are_recorded():
            _record_side_files(contents)
        file.format, file.notes, file.projections = contents.format, contents.notes, as_projections(contents.images)
        file._is_tilt_series = contents.tilt_series
        settings = contents.settings or {}
        _settings.check_for_a_scan(location, settings | ({"quantity": quantity} if quantity else {}))
        file.quantity, file.flats, file.darks, file._doubt = _quantity.settle(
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
            _scan_geometry.take_scan(
                file, _pairing.scan_of(contents, scan if isinstance(scan, Scan) else Scan.load(scan)), "scan="
            )
        elif settings.get("quantity") == "line integrals" and "scan" in settings and angles is None:
            if stated:
                raise ValueError(f"{location} holds its whole geometry. Leave out {stated[0]}=, or also give angles=.")
            stored, origin = settings["scan"], f"The scan in {location}"
            _scan_geometry.take_scan(
                file, _parse(origin, stored if isinstance(stored, str) else json.dumps(stored)), origin
            )
        else:
            file.angles = _pairing.angles_of(contents, file.projections, angles, angle_unit, reverse_angles)
            _take_order_in_time(file, contents.order_in_time)
            if contents.tilt_series and not reverse_angles:
                file.notes.append(
                    "Slices run along the tilt axis. They should mirror IMOD's; reverse_angles= changes the hand."
                )
            if axis_column is not None:  # A helix needs it.
                file.axis_column = checked_column("axis_column", axis_column)
            _scan_geometry.take_orbit(file, contents, location, placement, orbit)
        if axis_column is not None:
            file.axis_column = checked_column("axis_column", axis_column)
        file._resources = resources.pop_all()
    return file
