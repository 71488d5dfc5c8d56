"""What a file holds, for people."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from .. import _storage
from .._geometry.scan import Scan
from . import _angles, _settings
from ._contents import Contents, Placement, Request
from ._images import Images, size_text
from ._scan_file import as_projections
from .readers import formats, imod, nikon, npy

_Lines = Iterator[tuple[str, str]]


def _stack(images: Images | None) -> str:
    return f"{len(images)} of {size_text(images)} pixels, {images.dtype}" if images else "none"


def _lengths(sizes: Iterable[float | None], unit: str | None) -> str:
    return " x ".join(f"{size:g}" for size in sizes if size) + (f" {unit}" if unit else "")


def _angle_text(angles: _angles.Angles | None, count: int | None = None) -> str:
    if angles is None:
        return f"none; give angles= as {_angles.FORMS}"
    if count is not None:
        _angles.check_count(angles, count)
    degrees = np.degrees(_angles.in_radians(angles, None, []))
    steps = np.diff(degrees)
    order = "" if (steps > -1e-2).all() or (steps < 1e-2).all() else ", not in order"
    return f"{len(degrees)} from {degrees.min():g} to {degrees.max():g} degrees{order}, in {angles.origin}"


def _or_cause(text: Callable[[], str]) -> str:
    try:
        return text()
    except (ValueError, OSError) as error:
        return str(error)


def _cone(source_distance: float, detector_distance: float, unit: str | None) -> str:
    return f"cone; source {source_distance:g} and detector {detector_distance:g} {unit} from the axis"


def _placement(placement: Placement) -> str:
    parts = ["rows reversed"] * placement.reversed_rows + ["columns reversed"] * placement.reversed_columns
    moving = filter(None, [placement.across, placement.down, placement.along])
    return "; ".join(
        parts + [f"{each.name} changes by {_lengths([np.ptp(each.values)], each.unit)}" for each in moving]
    )


def _images(contents: Contents) -> _Lines:
    settings, images = contents.settings or {}, contents.images
    yield "Format", contents.format
    yield "Images", _stack(images)
    if contents.spacing:
        flat = contents.is_scan or not contents.spacing[0]
        yield "Pixel size" if flat else "Voxel size", _lengths(contents.spacing[flat:], contents.length_unit)
    if contents.bench:
        yield "Beam", _cone(contents.bench.source_distance, contents.bench.detector_distance, contents.length_unit)
    if contents.axis_column is not None:
        yield "Axis column", f"{contents.axis_column:g}"
    elif contents.axis_hint is not None:
        yield "Axis column", f"perhaps {contents.axis_hint:g}"
    for name, value in settings.items():
        if name not in _settings.OWN_FIELDS:
            yield "Setting", f"{name}: {'stored in full' if name == 'scan' and len(str(value)) > 200 else value}"
    if not settings:
        yield "Angles", _or_cause(lambda: _angle_text(contents.angles(), len(as_projections(images))))
        flats, darks = _or_cause(lambda: _stack(contents.flats())), _or_cause(lambda: _stack(contents.darks()))
        if contents.format != "MRC" or {flats, darks} != {"none"}:
            yield from [("Flats", flats), ("Darks", darks)]
        if (alignment := _or_cause(lambda: "" if contents.alignment() is None else "yes")) != "":
            yield "Alignment", alignment
        if placement := _or_cause(lambda: _placement(contents.placement(True))):
            yield "Placement", placement
    if contents.gap:
        yield "Note", f"Images may be missing: {contents.gap}."
    for note in contents.notes:
        yield "Note", note


def _xtekct(path: Path) -> _Lines:
    header = nikon.Xtekct(path)
    try:
        yield from _images(header.contents())
    except FileNotFoundError as error:
        yield "Format", "Nikon cone-beam scan"
        yield "Images", "{} of {} x {} pixels. ".format(*header.shape) + str(error)
        yield "Pixel size", _lengths(header.pixel_size, header.unit)
        yield "Beam", _cone(header.source_distance, header.detector_distance, header.unit)
        yield "Angles", _angle_text(header.angles())
    if not header.region_fits:
        yield "Note", "The file's region reaches beyond the detector, and is ignored."


def _mdoc(path: Path) -> _Lines:
    mdoc = imod.Mdoc(path)
    yield "Format", "metadata of a tilt series"
    yield "Images", _or_cause(lambda: str(formats.stack_of(path)))
    yield "Angles", _angle_text(_angles.from_file(path))
    if size := mdoc.pixel_size():
        yield "Pixel size", _lengths([size], "angstrom")
    if (angle := mdoc.axis_angle()) is not None:
        yield "Tilt axis", f"{angle:g} degrees from the y axis of the images"


def _xf(path: Path) -> _Lines:
    a11, a12, a21, a22, dx, dy = imod.transforms(path).T
    yield "Format", f"IMOD alignment of {len(dx)} images"
    yield (
        "Tilt axis",
        f"{np.median(np.degrees(np.arctan2(a12 - a21, a11 + a22))):g} degrees from the y axis of the images",
    )
    yield "Shifts", f"up to {np.hypot(dx, dy).max():g} pixels"


def _lines(path: Path, resources: ExitStack, dataset: str | None) -> _Lines:
    kind, suffix = formats.kind(path) if path.is_file() else "several files", path.suffix.lower()
    if kind == "xtekct":
        yield from _xtekct(path)
    elif kind == "mdoc":
        yield from _mdoc(path)
    elif kind is None and suffix == ".xf":
        yield from _xf(path)
    elif kind is None and suffix == ".json":
        yield "Format", "saved scan"
        yield "Geometry", repr(Scan.load(path)).strip("<>")
    elif (kind is None and suffix in _angles.SUFFIXES) or (kind == "npy" and len(npy.shape(path)) == 1):
        yield "Format", "list of angles"
        yield "Angles", _angle_text(_angles.from_file(path))
    else:
        yield from _images(formats.read(path, Request(resources, dataset)))


def describe(path: str | os.PathLike[str], *, dataset: str | None = None) -> str:
    """What a scan, a volume or one of their side files holds, in a few lines. No image is read.

    Trouble with angles, flats or darks is part of the text. A file that cannot be read raises ValueError or OSError.
    """
    with ExitStack() as resources:
        return "\n".join(
            f"{name + ':':13}{text}" for name, text in _lines(_storage.checked_path(path), resources, dataset)
        )
