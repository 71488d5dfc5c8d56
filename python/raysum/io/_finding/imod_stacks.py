"""The stacks that IMOD derives from a tilt series, and which of its angles and transforms each one takes."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..._errors import option
from ..._geometry.pixels import centered
from .. import _alignment
from .._alignment import Transforms
from .._images import Images
from .._listing import Folder
from .._text.mdoc import Mdoc
from ..readers import mrc
from ..readers.description import FileDescription, Request

#: Splits TS_01_bin2_ali into the name of the series and the steps of processing that follow it.
_NAME_AND_PROCESSING = re.compile(
    r"(.+?)((?:[._](?:ali|preali|bin[0-9]{1,2}|fixed|orig|ctfcorr|erase|filt|3dfind)){0,8})", re.I
)


def _fit_unbinned(images: Images, transforms: Transforms) -> bool:
    """Whether the shifts are in the images' own pixels. Then each slice has the same mass in all aligned views."""
    if np.abs(transforms[:, 4:]).max() < 0.25:
        return True
    views = np.unique(np.linspace(0, len(images) - 1, 12).astype(int))
    y, x = np.meshgrid(*map(centered, images.shape[1:]), indexing="ij", sparse=True)
    places, masses = centered(min(images.shape[1:]) * 2 // 3 + 1), []
    for view in views:
        along = (transforms[view, 2] * x + transforms[view, 3] * y).ravel()
        slices = (along - along.min() + 0.5).astype(np.intp)
        counts = np.bincount(slices)
        sums = (np.bincount(slices, each) for each in (along, images.read([view]).ravel()))
        at, mass = (each[counts > 0] / counts[counts > 0] for each in sums)
        masses.append([np.interp(places - transforms[view, 5] / binning, at, mass) for binning in (1, 2)])
    unbinned, binned = np.diff(masses).var(axis=0).sum(axis=1)
    return bool(unbinned < 0.7 * binned)


class ImodStack:
    """One file of images, and the files of the same tilt series beside it.

    IMOD shifts the raw stack by NAME.prexg into NAME.preali, which it may also bin. NAME.tltxf aligns that in its own
    pixels. NAME.xf is the product of the two, and takes the raw stack to NAME.ali.
    """

    def __init__(self, path: Path, description: FileDescription) -> None:
        self._path, self._description = path, description
        self._shape, self._folder = description.images.shape, Folder(path.parent)
        self._unpacked = path.with_suffix("") if path.suffix.lower() in mrc.PACKERS else path
        match = _NAME_AND_PROCESSING.fullmatch(self._unpacked.stem)
        self._name, steps = match.groups() if match else (self._unpacked.stem, "")
        self._processing = set(re.findall("[a-z]+", (steps + self._unpacked.suffix).lower()))

    @property
    def keeps_raw_pixels(self) -> bool:
        return not self._processing & {"ali", "preali", "bin"}

    def companion(self, suffix: str) -> Path | None:
        """The side file with this suffix: scan.tlt or scan.mrc.mdoc, for scan.mrc and for the stacks made from it."""
        derived = [self._name + raw for raw in (".mrc", ".st") if not self.keeps_raw_pixels]
        names = [self._path.name, self._path.stem, self._unpacked.stem, self._name, *derived]
        return self._folder.first_of(name + suffix for name in names)

    def _series_file(self, *endings: str) -> Path | None:
        return self._folder.first_of(self._name + ending for ending in endings)

    def _width_of(self, *endings: str) -> int | None:
        """The width of another stack of the series, if it exists and has as many images."""
        if (file := self._series_file(*endings)) is None or file == self._path:
            return None
        with ExitStack() as resources:
            count, _, width = mrc.read(file, Request(resources)).images.shape
        return width if count == self._shape[0] else None

    def _read(self, file: Path) -> Transforms:
        found = _alignment.read_xf(file)
        if len(found) != self._shape[0]:
            raise ValueError(
                f"{file} has {len(found)} lines for {self._shape[0]} images. "
                f"Give another with {option('alignment')}, or {option('alignment', 'none')}."
            )
        return found

    def _wrong_stack(self, xf: Path, cause: str) -> ValueError:
        return ValueError(
            f"{xf} aligns the raw stack, but {self._path.name} {cause}. Open the raw stack, or give "
            f"{option('alignment')} the transforms of these images, or {option('alignment', 'none')} if they are "
            "aligned."
        )

    def _of_prealigned(self) -> tuple[Transforms, str] | None:
        """The transforms of a stack that is already shifted, and their origin for the note."""
        xf, coarse, fine = self._series_file(".xf", "_fid.xf"), self._series_file(".prexg"), self._series_file(".tltxf")
        raw_width = self._width_of(".st", ".mrc") if xf and coarse else None
        if fine and not raw_width and "bin" not in self._processing:
            return self._read(fine), str(fine)
        if xf and coarse:
            rest = _alignment.composed(_alignment.inverse(self._read(coarse)), self._read(xf))
            if raw_width or _fit_unbinned(self._description.images, rest):
                binning = max(round((raw_width or 0) / self._shape[2]), 1)
                return _alignment.binned(rest, binning), f"{xf} without the shifts of {coarse.name}"
        if file := xf or fine:
            raise self._wrong_stack(file, "is already shifted and may be binned")
        return None

    def _of_raw(self, mdoc: Path | None) -> tuple[Transforms, str] | None:
        """The transforms of a raw stack, which may be binned, and their origin for the note."""
        if xf := self._series_file(".xf", "_fid.xf"):
            binning = re.search("bin([0-9]+)", self._unpacked.stem[len(self._name) :].lower())
            if binning and "st" in self._processing:
                return _alignment.binned(self._read(xf), max(int(binning[1]), 1)), f"{xf}, with its shifts binned"
            if binning or ("mrc" in self._processing and self._width_of(".st") not in (None, self._shape[2])):
                raise self._wrong_stack(xf, "has other pixels and may be aligned already")
            return self._read(xf), str(xf)
        if "bin" in self._processing or (coarse := self._series_file(".prexg")) is None:
            return None
        if fine := self._series_file(".tltxf"):
            scale = round(self._shape[2] / (self._width_of(".preali", "_preali.mrc") or self._shape[2]))
            return _alignment.composed(self._read(coarse), self._read(fine), scale), f"{coarse} and {fine.name}"
        angle = (Mdoc(mdoc).axis_angle() if mdoc else self._description.tilt_axis_angle) or 0
        upright = _alignment.upright(angle, self._shape[0])
        return _alignment.composed(self._read(coarse), upright), f"{coarse}, with the tilt axis at {angle:g} degrees"

    def alignment(self, mdoc: Path | None, notes: list[str]) -> Transforms | None:
        if "ali" in self._processing:
            return None
        own = [self._path.name] + [self._unpacked.stem] * (self._unpacked.stem != self._name)
        if xf := self._folder.first_of(name + ".xf" for name in own):
            found: tuple[Transforms, str] | None = self._read(xf), str(xf)
        elif "preali" in self._processing:
            found = self._of_prealigned()
        else:
            found = self._of_raw(mdoc)
        if found:
            notes.append(f"The images are aligned by {found[1]}; {option('alignment', 'none')} leaves it out.")
            return found[0]
        if mdoc and (angle := Mdoc(mdoc).axis_angle()):
            notes.append(
                f"The tilt axis is turned by {angle:g} degrees, as {mdoc} says; {option('alignment', 'none')} leaves "
                "that out."
            )
            return _alignment.upright(angle, self._shape[0])
        return None

    def add_to_description(self, mdoc: Path | None) -> None:
        """Adds what the files of a tilt series tell, apart from the angles."""
        description, mdoc = self._description, mdoc or self.companion(".mdoc")
        if "ali" in self._processing:  # An aligned stack inherits the raw stack's label, which no longer holds.
            description.tilt_axis_angle = None
        description.alignment = lambda: self.alignment(mdoc, description.notes)
        tilts = [self.companion(suffix) for suffix in (".tlt", ".rawtlt")]  # Finding each records it as an input.
        if mdoc or any(tilts):
            description.is_scan = description.is_tilt_series = True
        if mdoc and description.spacing is None and self.keeps_raw_pixels and (size := Mdoc(mdoc).pixel_size()):
            description.spacing, description.length_unit = (None, size, size), "angstrom"
