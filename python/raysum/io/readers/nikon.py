"""Cone-beam scans of Nikon (X-Tek) machines: an .xtekct file beside numbered TIFFs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._geometry.scan import Scan, cone_vectors
from .. import _inputs, _text, _units
from .._angles import Angles
from .._contents import Contents
from .._images import checked_shape, level, size_text
from . import folders, series, tiff


@dataclass(frozen=True)
class Bench:
    """A fixed source and detector, and a stage between them. x runs along the columns' numbers, z along the rows'."""

    source_distance: float
    detector_distance: float
    detector_offset: tuple[float, float]  # (x, z) of the images' centre, from the perpendicular through the source
    axis_offset: float  # x of the axis
    roll: float  # radians by which the axis leans from z towards x
    tilt: float  # and towards the detector

    def axis_column(self, cols: int, du: float) -> float:
        magnification = 1 + self.detector_distance / self.source_distance
        return (cols - 1) / 2 + (self.axis_offset * magnification - self.detector_offset[0]) / du

    def scan(
        self, angles: NDArray[np.float64], detector: Sequence[int], pixel: Sequence[float], axis_column: float | None
    ) -> Scan:
        """Another `axis_column` moves the stage sideways."""
        x = self.axis_offset
        if axis_column is not None:
            shift = (axis_column - self.axis_column(detector[1], pixel[1])) * pixel[1]
            x += shift / (1 + self.detector_distance / self.source_distance)
        (cos_r, cos_t), (sin_r, sin_t) = np.cos([self.roll, self.tilt]), np.sin([self.roll, self.tilt])
        roll = np.array([[cos_r, 0, sin_r], [0, 1, 0], [-sin_r, 0, cos_r]])
        tilt = np.array([[1, 0, 0], [0, cos_t, sin_t], [0, -sin_t, cos_t]])
        on_bench = [
            (-x, -self.source_distance, 0),
            (self.detector_offset[0] - x, self.detector_distance, self.detector_offset[1]),
            (pixel[1], 0, 0),
            (0, 0, pixel[0]),
        ]
        # The columns of tilt @ roll are the stage's axes.
        source, center, u, v = np.repeat((np.array(on_bench) @ tilt @ roll)[:, None], len(angles), axis=1)
        return cone_vectors(detector, source=source, center=center, u=u, v=v).rotated(angles, check_angles=False)


class Xtekct:
    def __init__(self, path: Path) -> None:
        self.path = path
        found = next((section for section in _text.sections(path) if section.title.lower() == "xtekct"), None)
        if found is None:
            raise ValueError(f"{path} has no [XTekCT] section, so it is no Nikon scan.")
        self._keys = found
        sizes = [self._positive(key) for key in ("Projections", "DetectorPixelsY", "DetectorPixelsX")]
        if any(size != int(size) for size in sizes):
            raise ValueError(f"Projections, DetectorPixelsY and DetectorPixelsX in {path} must be whole, not {sizes}.")
        self.shape = checked_shape(path, [int(size) for size in sizes])
        self.pixel_size = (self._positive("DetectorPixelSizeY"), self._positive("DetectorPixelSizeX"))
        self.source_distance = self._positive("SrcToObject")
        self.detector_distance = self._positive("SrcToDetector") - self.source_distance
        if self.detector_distance < 0:
            raise ValueError(f"SrcToDetector in {path} is less than SrcToObject, but the object must lie between.")
        self.unit = _units.named(found.text("Units")) or "mm"
        self.region = [(self._or_zero(f"RegionStart{axis}"), self._or_zero(f"RegionPixels{axis}")) for axis in "YX"]
        self.region_fits = all(start + size <= n for (start, size), n in zip(self.region, self.shape[1:], strict=True))

    def _positive(self, key: str) -> float:
        value = self._keys.number(key)
        if value < 1e-12:
            raise ValueError(f"{key} in {self.path} is {value:g}, but must be positive.")
        return value

    def _or_zero(self, key: str) -> float:
        return self._keys.optional(key) or 0.0

    def angles(self) -> Angles:
        """As the stage's angle grows, the side nearer the source moves to higher columns: our angle falls."""
        stage = self._or_zero("InitialAngle") + self._keys.number("AngularStep") * np.arange(self.shape[0])
        return Angles(180 - stage, str(self.path), "degrees", certain=True)

    def bench(self, detector: Sequence[int]) -> Bench:
        (dv, du), (_, rows, cols) = self.pixel_size, self.shape
        x, z = self._or_zero("DetectorOffsetX"), -self._or_zero("DetectorOffsetY")
        if tuple(detector) != (rows, cols):
            x += (self.region[1][0] + (detector[1] - cols) / 2) * du
            z += (self.region[0][0] + (detector[0] - rows) / 2) * dv
        # Where the axis crosses the first and the last row, measured on the detector.
        top, bottom = self._or_zero("CentreOfRotationTop"), self._or_zero("CentreOfRotationBottom")
        shrink = self.source_distance / (self.source_distance + self.detector_distance)
        offset = self._or_zero("ObjectOffsetX") or (top + bottom) / 2 * shrink
        roll = np.radians(self._or_zero("ObjectRoll")) or np.arctan2(bottom - top, rows * dv)
        tilt = -np.radians(self._or_zero("ObjectTilt"))
        return Bench(self.source_distance, self.detector_distance, (x, z), offset, float(roll), float(tilt))

    def _files(self) -> list[Path]:
        folder = self.path.parent
        for part in re.split(r"[\\/]", self._keys.text("InputFolderName")):
            folder = next((entry for entry in folders.entries(folder) if entry.name.lower() == part.lower()), folder)
        tiffs = [entry for entry in folders.entries(folder) if entry.suffix.lower() in tiff.SUFFIXES]
        names = [self._keys.text("InputName"), self._keys.text("Name"), self.path.stem]
        for name in filter(None, names):
            pattern = re.compile(f"{re.escape(name)}({re.escape(self._keys.text('InputSeparator'))}|_)?[0-9]+", re.I)
            if files := [file for file in tiffs if pattern.fullmatch(file.stem)]:
                return files
        first = f"{next(filter(None, names))}_0001.tif"
        raise FileNotFoundError(f"The images of {self.path} are missing. Put {first} and the others in {folder}.")

    def contents(self) -> Contents:
        files, (count, *detector) = self._files(), self.shape
        for file in files:
            _inputs.add(file)
        gap = series.gap(files)
        if len(files) not in (count, count + 1) or gap:
            raise ValueError(
                f"{self.path} lists {count} projections, but {gap or f'{len(files)} images lie beside it'}. "
                "Copy the whole scan."
            )
        images = series.read(files[:count]).images
        region = [size for _, size in self.region] if self.region_fits else None
        if list(images.shape[1:]) not in (detector, region) or len(images) != count:
            raise ValueError(
                f"{files[0]} must be one image of {detector[0]} x {detector[1]} pixels, as {self.path} says, "
                f"but the files hold {len(images)} of {size_text(images)}."
            )
        bench = self.bench(images.shape[1:])
        contents = Contents("Nikon cone-beam scan", images, self.angles, bench=bench, quantity="counts", is_scan=True)
        contents.spacing, contents.length_unit = (None, *self.pixel_size), self.unit
        if self._or_zero("WhiteLevel") > 0:
            contents.flats = lambda: level(self._keys.number("WhiteLevel"), images.shape[1:])
        if bench.axis_offset:  # Zero stands for "not yet measured".
            contents.axis_column = bench.axis_column(images.shape[2], self.pixel_size[1])
        if len(files) > count:
            contents.notes.append(f"{files[-1].name} follows the last projection, and was left out.")
        if any(self._or_zero(f"CoefX{power}") for power in (2, 3, 4)):
            contents.notes.append("The file's beam-hardening polynomial was not applied.")
        return contents
