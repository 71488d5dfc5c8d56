"""What NeXus and Data Exchange files say of the pixels, the axis, the detector's mounting and the sample's motion."""

import math
import posixpath
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ...._arrays import Mask, Reals
from ...._errors import option
from ... import _units
from ..._angle_lists.angles import unit_in
from ..._images import BadFile, is_length
from ..._libraries import decoding
from ..description import FileDescription, Placement, Translation
from .beam import read_beam
from .tree import Tree, attribute, leaf, text

_Length = tuple[float, str | None]

#: The names of the pixel's width and height at the detector, in the order in which they are tried.
_DETECTOR_PIXELS = [
    ("x_pixel_size", "y_pixel_size"),
    ("actual_pixel_size_x", "actual_pixel_size_y"),
    ("objective/resolution", "objective/resolution"),
]


def _length(tree: Tree, names: list[str]) -> _Length | None:
    """A number and its unit. Files hold NaN, zero or text where it is unknown."""
    for name in names:
        if tree.is_numeric(name) and is_length(value := float(tree.vector(name)[0])):
            return value, _units.short_name(attribute(tree[name], "unit"))
    return None


def _rotation_matrix(axis: Reals, angle: float) -> Reals:
    """Rodrigues' formula."""
    cross = np.cross(np.eye(3), axis / np.linalg.norm(axis))
    return np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross


class Geometry:
    """The geometry of the images in the dataset `data`. `views` marks the projections among its frames."""

    def __init__(self, tree: Tree, data: str, views: Mask, detector: tuple[int, int]) -> None:
        self._tree, self._data, self._views, self._detector = tree, data, views, detector
        self._groups = tree.above(data)
        entries = [tree.groups[group] for group in self._groups if tree.find(f"{group}/definition")]
        version = attribute(entries[0], "version") if entries else ""
        #: Only the ESRF's library gives the entry a version.
        self._is_from_esrf = version.replace(".", "").isdigit()
        system = attribute(entries[0], "nexus_coordinate_system").lower() if entries else ""
        older = system == "esrf" or (not system and self._is_from_esrf and version.startswith(("0", "1")))
        #: The file's axes that run across the beam, upwards and along the beam. NeXus itself has x, y and z.
        self._axes = "yzx" if older else "xyz"

    def _in_entry(self, *paths: str) -> list[str]:
        return self._tree.in_entry(self._data, *paths)

    def _of_detector(self, name: str) -> list[str]:
        return self._in_entry(name, f"instrument/detector/{name}")

    def _nearest(self, suffix: str) -> list[str]:
        names = (name for name in self._tree.datasets if name.lower().endswith(f"/{suffix}"))
        return self._tree.nearest((name for name in names if leaf(posixpath.dirname(name)) != "sample"), self._data)

    def _pixel(
        self, x_names: list[str], y_names: list[str], unit: str | None
    ) -> tuple[float, float, str | None] | None:
        """(dv, du, their unit). They are converted to `unit` if one is given."""
        if (x := _length(self._tree, x_names)) is None:
            return None
        y, unit = _length(self._tree, y_names) or x, unit or x[1]
        return _units.converted(y[0], y[1] or x[1], unit), _units.converted(*x, unit), unit

    def _axis_hint(self) -> float | None:
        """The column of the axis. NeXus stores that, but the ESRF its offset from the middle, often a motor's guess."""
        middle = (self._detector[1] - 1) / 2
        for name in self._nearest("x_rotation_axis_pixel_position") + self._of_detector("estimated_cor_from_motor"):
            if self._tree.is_numeric(name):
                value = float(self._tree.vector(name)[0])
                is_offset = self._is_from_esrf or leaf(name).startswith("estimated") or value < middle / 2
                columns = [middle + value, value] if is_offset else [value]
                return next((column for column in columns if 0 <= column <= 2 * middle), None)
        return None

    def _rotations(self) -> Iterator[tuple[str, Reals]]:
        """The detector's rotations by name, as matrices whose axes run across the beam, upwards and along the beam."""
        holders = {f"{group}/{path}transformations".lower() for group in self._groups for path in ("", "detector/")}
        holders |= {f"{group}/instrument/detector/transformations".lower() for group in self._groups}
        names = [name for name in self._tree.datasets if posixpath.dirname(name).lower() in holders]
        for name in self._tree.distinct(filter(self._tree.is_numeric, names)):
            node = self._tree[name]
            if attribute(node, "transformation_type").lower() == "rotation":
                axis, angle = np.ravel(node.attrs.get("vector", [])), float(self._tree.vector(name)[0])
                if axis.dtype.kind in "iuf" and len(axis) == 3 and axis.any() and np.isfinite([*axis, angle]).all():
                    angle = angle if unit_in(attribute(node, "unit")) == "radians" else math.radians(angle)
                    yield name, _rotation_matrix(axis[["xyz".index(each) for each in self._axes]].astype(float), angle)

    def _is_set(self, flag: str) -> bool:
        nodes = (self._tree.datasets[name] for name in self._of_detector(flag) if name in self._tree.datasets)
        return any(node.size == 1 and text(node[()]).lower() in ("true", "1", "1.0") for node in nodes)

    def _flips(self) -> tuple[bool, bool]:
        """Whether the rows, and whether the columns, are stored in reverse. Any other rotation is refused."""
        rotations, turn = dict(self._rotations()), np.eye(3)
        for rotation in rotations.values():
            turn = rotation @ turn
        signs = np.where(np.diag(turn)[:2] < 0, -1, 1)
        if (abs(turn[:2, :2] - np.diag(signs)) @ self._detector[::-1]).max() > 1:  # A corner moves by half a pixel.
            raise BadFile(
                f"{posixpath.dirname(min(rotations))} in {self._tree.path} turns the detector by other than half "
                f"turns. Give the whole geometry with {option('scan')}, or leave that out with "
                f"{option('alignment', 'none')}."
            )
        return bool(signs[1] < 0) or self._is_set("y_flipped"), bool(signs[0] < 0) or self._is_set("x_flipped")

    def _translation(self, path: str, sign: int, default_unit: str | None = None) -> Translation | None:
        """The positions in the dataset `path`, times `sign`. None unless they change from view to view."""
        for name in self._in_entry(path):
            if name in self._tree.datasets and not self._tree.is_numeric(name):
                continue
            try:
                values = self._tree.vector(name)
            except (ValueError, OSError) as error:
                raise type(error)(
                    f"{error} Or give {option('alignment', 'none')}, if the sample did not move."
                ) from None
            values = values[self._views] if len(values) == len(self._views) else values
            if len(np.unique(values[np.isfinite(values)])) < 2:
                return None
            if len(values) != self._views.sum() or not (abs(values) < 1e12).all():
                raise BadFile(
                    f"{name} in {self._tree.path} must hold a position for each of the {len(self._views)} frames. "
                    f"{option('alignment', 'none')} leaves it out."
                )
            return Translation(
                f"{name} in {self._tree.path}", sign * values, attribute(self._tree[name], "unit") or default_unit
            )
        return None

    def _metres(self, names: list[str]) -> float:
        """The distance in the first of these datasets, or NaN. NeXus gives that of the source a minus sign."""
        for name in filter(self._tree.is_numeric, names[:1]):
            factor = _units.factor(attribute(self._tree[name], "unit"), "m") or math.nan
            return abs(float(self._tree.vector(name)[0])) * factor
        return math.nan

    def _source_distance(self) -> float | None:
        metres = self._metres(self._in_entry("instrument/source/distance"))
        return metres if is_length(metres) else None

    def _distances(self) -> tuple[float, float] | None:
        """The distances of the source and the detector in metres."""
        source, behind = self._source_distance(), self._metres(self._of_detector("distance"))
        return (source, behind) if source and behind < 1e30 else None

    def placement(self, with_motion: bool) -> Placement:
        """The first row is taken as the highest, and the columns as rising with the axis across the beam."""
        with decoding(self._tree.path, "HDF5"):
            if not with_motion:
                try:
                    return Placement(*self._flips())
                except BadFile:
                    return Placement()
            paths = (f"sample/{axis}_translation" for axis in self._axes)
            across, down, along = map(self._translation, paths, (1, -1, 1))
            across = across or self._translation("data_shift_x", 1, "pixel")
            down = down or self._translation("data_shift_y", 1, "pixel")
            return Placement(*self._flips(), across, down, along, self._distances())

    def add_to_description(self, description: FileDescription) -> None:
        """A pixel's size at the sample is preferred to that at the detector, which optics or a cone magnify."""
        pixel = self._pixel(self._in_entry("sample/x_pixel_size"), self._in_entry("sample/y_pixel_size"), None)
        sizes = (self._pixel(self._nearest(x), self._nearest(y), pixel and pixel[2]) for x, y in _DETECTOR_PIXELS)
        of_detector = next(filter(None, sizes), None)
        if found := pixel or of_detector:
            description.spacing, description.length_unit = (None, found[0], found[1]), found[2]
        description.spacing_is_at_sample = pixel is not None
        description.axis_hint, description.placement = self._axis_hint(), self.placement
        source_distance = None
        with suppress(ValueError, OSError):  # It matters only to a placement, which reports it.
            source_distance = self._source_distance()
        description.beam = read_beam(self._tree, self._data, source_distance)
