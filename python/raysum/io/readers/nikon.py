"""Cone-beam scans of Nikon (X-Tek) machines: an .xtekct file beside numbered TIFFs, and perhaps a list of angles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..._geometry.angles import wrapped
from .. import _file_names, _inputs, _listing, _units
from .._angle_lists import sources
from .._angle_lists.angles import Angles
from .._images import Images, MissingImages, checked_shape, constant_image, size_text
from .._text.sections import read_sections
from . import series, tiff
from .cone_mounting import ConeMounting
from .description import FileDescription, Format, Request

_SUFFIXES = (".xtekct",)


class _Header:
    """The keys of an .xtekct file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        keys = next((section for section in read_sections(path) if section.title.lower() == "xtekct"), None)
        if keys is None:
            raise ValueError(f"{path} has no [XTekCT] section, so it is no Nikon scan.")
        self._keys = keys
        sizes = [self._positive(key) for key in ("Projections", "DetectorPixelsY", "DetectorPixelsX")]
        if any(size != int(size) for size in sizes):
            raise ValueError(f"Projections, DetectorPixelsY and DetectorPixelsX in {path} must be whole, not {sizes}.")
        self.shape = checked_shape(path, [int(size) for size in sizes])
        self.pixel_size = (self._positive("DetectorPixelSizeY"), self._positive("DetectorPixelSizeX"))
        self.source_distance = self._positive("SrcToObject")
        self.detector_distance = self._positive("SrcToDetector") - self.source_distance
        if self.detector_distance < 0:
            raise ValueError(f"SrcToDetector in {path} is less than SrcToObject, but the object must lie between.")
        self.unit = _units.normalized(keys.text("Units")) or "mm"
        #: The part of the detector that the images may be cropped to: (start, size) of the rows, then of the columns.
        self.region = [(self.or_zero(f"RegionStart{axis}"), self.or_zero(f"RegionPixels{axis}")) for axis in "YX"]
        self.region_fits = all(start + size <= n for (start, size), n in zip(self.region, self.shape[1:], strict=True))

    def _positive(self, key: str) -> float:
        value = self._keys.number(key)
        if value < 1e-12:
            raise ValueError(f"{key} in {self.path} is {value:g}, but must be positive.")
        return value

    def or_zero(self, key: str) -> float:
        return self._keys.optional_number(key) or 0.0

    def even_angles(self) -> Angles:
        """As the stage's angle grows, the side nearer the source moves to higher columns, so Raysum's angle falls."""
        stage = self.or_zero("InitialAngle") + self._keys.number("AngularStep") * np.arange(self.shape[0])
        return Angles(180 - stage, str(self.path), "degrees", unit_is_certain=True)

    def mounting(self, detector: Sequence[int]) -> ConeMounting:
        """For images of these rows and columns, which cover the whole detector or else the region."""
        (dv, du), (_, rows, cols) = self.pixel_size, self.shape
        x, z = self.or_zero("DetectorOffsetX"), -self.or_zero("DetectorOffsetY")
        if tuple(detector) != (rows, cols):
            x += (self.region[1][0] + (detector[1] - cols) / 2) * du
            z += (self.region[0][0] + (detector[0] - rows) / 2) * dv
        # These two say where the axis crosses the first and the last row, as lengths on the detector.
        top, bottom = self.or_zero("CentreOfRotationTop"), self.or_zero("CentreOfRotationBottom")
        shrink = self.source_distance / (self.source_distance + self.detector_distance)
        return ConeMounting(
            self.source_distance,
            self.detector_distance,
            detector_offset=(x, z),
            axis_offset=self.or_zero("ObjectOffsetX") or (top + bottom) / 2 * shrink,
            axis_roll=float(np.radians(self.or_zero("ObjectRoll")) or np.arctan2(bottom - top, rows * dv)),
            axis_tilt=float(-np.radians(self.or_zero("ObjectTilt"))),
        )

    def image_files(self) -> list[Path]:
        folder = self.path.parent
        for part in filter(None, re.split(r"[\\/]", self._keys.text("InputFolderName"))):
            entries = _file_names.sorted_naturally(_listing.visible(folder))
            folder = next((entry for entry in entries if entry.name.lower() == part.lower()), folder)
        entries = _file_names.sorted_naturally(_listing.visible(folder))
        tiffs = [entry for entry in entries if entry.suffix.lower() in tiff.FORMAT.suffixes]
        names = [self._keys.text("InputName"), self._keys.text("Name"), self.path.stem]
        for name in filter(None, names):
            pattern = re.compile(f"{re.escape(name)}({re.escape(self._keys.text('InputSeparator'))}|_)?[0-9]+", re.I)
            if files := [file for file in tiffs if pattern.fullmatch(file.stem)]:
                return files
        first = f"{next(filter(None, names))}_0001.tif"
        raise FileNotFoundError(f"The images of {self.path} are missing. Put {first} and the others in {folder}.")


def _images(header: _Header, request: Request, notes: list[str]) -> Images:
    files, (count, *detector) = header.image_files(), header.shape
    _inputs.add(*files)
    gap = series.gap(files)
    if len(files) not in (count, count + 1) or gap:
        raise ValueError(
            f"{header.path} lists {count} projections, but {gap or f'{len(files)} images lie beside it'}. "
            "Copy the whole scan."
        )
    images = series.read(files[:count], tiff.FORMAT, request).images
    region = [size for _, size in header.region] if header.region_fits else None
    if list(images.shape[1:]) not in (detector, region) or len(images) != count:
        raise ValueError(
            f"{files[0]} must be one image of {detector[0]} x {detector[1]} pixels, as {header.path} says, "
            f"but the files hold {len(images)} of {size_text(images)}."
        )
    if len(files) > count:
        notes.append(f"{files[-1].name} follows the last projection, and was left out.")
    return images


def _converted(listed: Angles, reference: Angles, count: int) -> Angles:
    """The stage's readings, made to start and turn as `reference` does. An extra one that closes the turn is cut."""
    values = listed.values[:count] if len(listed.values) == count + 1 else listed.values
    # A _ctdata.txt and an .ang list count in opposite directions, so the sign is measured where the steps allow it.
    sign = -1.0
    if min(count, len(values)) > 1 and 0 < abs(step := np.median(wrapped(np.diff(values), 360))) < 90:
        sign = np.sign(step * (reference.values[1] - reference.values[0])) or sign
    note = f"The angles in {listed.origin} were taken to start and turn as in {reference.origin}."
    return replace(listed, values=reference.values[0] + sign * (values - values[0]), note=note, is_from_stage=False)


def _angles(header: _Header) -> Angles:
    """The header's even steps, unless the scan's own list shows that the stage took others."""
    even, path = header.even_angles(), header.path
    file = _listing.Folder(path.parent).first_of([path.stem + "_ctdata.txt", "_ctdata.txt", path.stem + ".ang"])
    if file is None or len(even.values) < 2:
        return even
    try:
        listed = _converted(sources.from_file(file), even, len(even.values))
    except (ValueError, OSError) as error:
        return replace(even, note=f"The angles are the even steps of {path}, unchecked by its list: {error}")
    if len(listed.values) != len(even.values) or not np.ptp(listed.values):
        return even
    tolerance = max(abs(even.values[1] - even.values[0]) / 10, 0.1)  # in degrees
    return listed if np.abs(wrapped(listed.values - even.values, 360)).max() > tolerance else even


def read(path: Path, request: Request) -> FileDescription:
    header = _Header(path)
    notes: list[str] = []
    try:
        images = _images(header, request, notes)
    except FileNotFoundError as error:
        images = MissingImages(header.shape, error)
    detector = images.shape[1:]
    cone, white_level = header.mounting(detector), header.or_zero("WhiteLevel")
    if any(header.or_zero(f"CoefX{power}") for power in (2, 3, 4)):
        notes.append("The file's beam-hardening polynomial was not applied.")
    if not (header.region_fits or request.needs_images):  # Only `describe` tells it, as the images show their size.
        notes.append("The file's region reaches beyond the detector, and is ignored.")
    return FileDescription(
        "Nikon cone-beam scan",
        images,
        notes=notes,
        is_scan=True,
        flats=lambda: constant_image(white_level, detector) if white_level > 0 else None,
        quantity="counts",
        spacing=(None, *header.pixel_size),
        length_unit=header.unit,
        angles=lambda: _angles(header),
        has_fixed_order=True,
        convert_stage_angles=lambda listed, count: _converted(listed, _angles(header), count),
        cone=cone,
        # An offset of zero stands for "not yet measured".
        axis_column=cone.axis_column(detector[1], header.pixel_size[1]) if cone.axis_offset else None,
    )


FORMAT = Format(
    "Nikon",
    _SUFFIXES,
    read,
    is_self_contained=True,
    find_in_folder=lambda folder: _listing.with_suffix(_listing.visible(folder), _SUFFIXES),
)
