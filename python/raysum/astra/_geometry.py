"""ASTRA's geometry dicts as immutable values, and those as Raysum's grids and scans."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import raysum as rs

from .._arrays import Reals
from ._config import Config
from ._messages import AstraError, as_astra_error, choice, refusal

Description = dict[str, Any]

_KEYS_2D = ("DetectorWidth", "DetectorCount", "ProjectionAngles")
_COUNTS = ("DetectorRowCount", "DetectorColCount")
_KEYS_3D = ("DetectorSpacingX", "DetectorSpacingY", *_COUNTS, "ProjectionAngles")
_DISTANCES = ("DistanceOriginSource", "DistanceOriginDetector")

#: The keys of each type, in the order of `create_proj_geom`'s arguments.
KEYS = {
    "parallel": _KEYS_2D,
    "fanflat": (*_KEYS_2D, *_DISTANCES),
    "parallel3d": _KEYS_3D,
    "cone": (*_KEYS_3D, *_DISTANCES),
    "parallel_vec": ("DetectorCount", "Vectors"),
    "fanflat_vec": ("DetectorCount", "Vectors"),
    "parallel3d_vec": (*_COUNTS, "Vectors"),
    "cone_vec": (*_COUNTS, "Vectors"),
    "cyl_cone_vec": (*_COUNTS, "Vectors"),
}
#: The key of each axis's count and the letter of its window, in the order of an array's axes.
_AXES = (("GridSliceCount", "Z"), ("GridRowCount", "Y"), ("GridColCount", "X"))
# ASTRA's 2D images have y falling with the row. Mirroring the whole geometry in y saves flipping the arrays.
_MIRROR = np.array([1.0, -1.0])


@dataclass(frozen=True)
class VolumeGeometry:
    shape: tuple[int, ...]
    #: The outer edges, in the order of `shape`.
    low: tuple[float, ...]
    high: tuple[float, ...]

    def describe(self) -> Description:
        description: Description = {"options": {}}
        for (key, axis), *values in zip(_AXES[-len(self.shape) :], self.shape, self.low, self.high, strict=True):
            description[key], *edges = values
            description["options"] |= dict(zip([f"WindowMin{axis}", f"WindowMax{axis}"], edges, strict=True))
        return description

    def grid(self) -> rs.Grid:
        center = np.add(self.low, self.high)[::-1] / 2
        sizes = np.subtract(self.high, self.low) / self.shape
        return rs.Grid(self.shape, sizes, center * _MIRROR if len(self.shape) == 2 else center)


@dataclass(frozen=True)
class ProjectionGeometry:
    #: ASTRA's type in its form with vectors: "cone_vec" for both "cone" and "cone_vec".
    kind: str
    #: (views, cols) or (rows, views, cols).
    shape: tuple[int, ...]
    _vectors: bytes = field(repr=False)
    _description: Description = field(compare=False, repr=False)

    @property
    def is_parallel(self) -> bool:
        return self.kind.startswith("parallel")

    @property
    def vectors(self) -> Reals:
        return np.frombuffer(self._vectors).reshape(self.shape[-2], -1)

    def as_given(self) -> Description:
        return copy.deepcopy(self._description)

    def describe(self) -> Description:
        """The dict that ASTRA returns, which in 2D has its angles from 0 to 2 pi."""
        description = self.as_given()
        if len(self.shape) == 2 and "ProjectionAngles" in description:
            description["ProjectionAngles"] %= 2 * np.pi
        return description

    def scan(self) -> rs.Scan:
        if len(self.shape) == 3:
            beam, center, u, v, radius = np.hsplit(self.vectors, [3, 6, 9, 12])
            curve = {"radius": radius.ravel()} if radius.size else {}
            return self._scan(self.shape[::2], beam, center=center, u=u, v=v, **curve)
        beam, center, u = (part * _MIRROR for part in np.hsplit(self.vectors, 3))
        if self.is_parallel:
            # In 2D, ASTRA weighs a back projection by the pitch across the rays. So u loses its part along them, which
            # leaves the rays as they are.
            with np.errstate(invalid="ignore"):
                u = u - beam * (u * beam).sum(axis=1, keepdims=True) / (beam**2).sum(axis=1, keepdims=True)
        return self._scan(self.shape[-1], beam, center=center, u=u)

    def _scan(self, detector: Any, beam: Reals, **vectors: Reals) -> rs.Scan:
        if self.is_parallel:
            return rs.parallel_vectors(detector, ray=beam, **vectors)
        return rs.cone_vectors(detector, source=beam, **vectors)

    def in_slice(self, grid: rs.Grid) -> tuple[rs.Grid, rs.Scan]:
        """The 2D form of one detector row whose rays run through the middle of one slice."""
        beam, center, u = np.hsplit(self.vectors[:, :9], 3)
        z = grid.center[2]
        heights = np.array([beam[:, 2] - (0 if self.is_parallel else z), center[:, 2] - z, u[:, 2]])
        is_flat = self.kind != "cyl_cone_vec" and abs(heights).max() <= 1e-4 * grid.voxel_size[0]
        if not (grid.shape[0] == self.shape[0] == 1 and is_flat):
            raise AstraError("2d_weighting needs one slice, and one flat detector row whose rays run in its middle.")
        plane = rs.Grid(grid.shape[1:], grid.voxel_size[1:], grid.center[:2])
        return plane, self._scan(self.shape[-1], beam[:, :2], center=center[:, :2], u=u[:, :2])


Geometry = VolumeGeometry | ProjectionGeometry


def _check_dimensions(name: str, shape: tuple[int, ...], ndim: int | None) -> None:
    if ndim not in (None, len(shape)):
        raise AstraError(f"{name} is {len(shape)}D, but must be {ndim}D here.")


def read_volume(description: object, ndim: int | None = None) -> VolumeGeometry:
    config = Config("a volume geometry", description)
    edges = []
    for key, axis in _AXES[config.get("GridSliceCount") is None :]:
        count = config.count(key)
        low, high = config.number(f"WindowMin{axis}", -count / 2), config.number(f"WindowMax{axis}", count / 2)
        if not -np.inf < low < high < np.inf:
            raise AstraError(
                f"WindowMin{axis} is {low} and WindowMax{axis} is {high}, but they must be finite and rise."
            )
        edges.append((count, low, high))
    geometry = VolumeGeometry(*zip(*edges, strict=True))
    _check_dimensions("The volume geometry", geometry.shape, ndim)
    return geometry


def _reals(name: str, value: object) -> Reals:
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise refusal(name, value, "an array of numbers") from None
    if array.size == 0 or not np.isfinite(array).all():
        raise refusal(name, value, "finite, with at least one view")
    return array


def _vectors_from_angles(values: Description, detector: tuple[int, ...]) -> Reals:
    """The vectors of a type that has angles. Raysum's beams turn as ASTRA's do."""
    pitch = [values[key] for key in ("DetectorSpacingY", "DetectorSpacingX", "DetectorWidth") if key in values]
    arguments = values["ProjectionAngles"], detector, pitch
    with as_astra_error(f"this {values['type']} geometry"):
        if _DISTANCES[0] in values:
            to_source, to_detector = (values[key] for key in _DISTANCES)
            scan = rs.cone_beam(
                *arguments, source_distance=to_source, detector_distance=to_detector, check_angles=False
            )
        else:
            scan = rs.parallel_beam(*arguments, check_angles=False)
    return np.hstack([part for part in (scan.ray, scan.source, scan.center, scan.u, scan.v) if part is not None])


def read_projections(description: object, ndim: int | None = None) -> ProjectionGeometry:
    config = Config("a projection geometry", description)
    kind = choice("The type of the projection geometry", config["type"], KEYS)
    values: Description = {"type": kind}
    for key in KEYS[kind]:
        if key in ("ProjectionAngles", "Vectors"):
            values[key] = _reals(key, config[key])
        else:
            values[key] = config.count(key) if key.endswith("Count") else config.number(key)
    detector = tuple(values[key] for key in KEYS[kind] if key.endswith("Count"))
    if "Vectors" in values:
        vectors, width = values["Vectors"], 6 * len(detector) + (kind == "cyl_cone_vec")
        if vectors.shape[1:] != (width,):
            raise AstraError(f"Vectors has shape {vectors.shape}, but {kind} needs (views, {width}).")
    else:
        values["ProjectionAngles"] = values["ProjectionAngles"].ravel()
        kind, vectors = f"{kind}_vec", _vectors_from_angles(values, detector)
    shape = (*detector[:-1], len(vectors), detector[-1])
    _check_dimensions(f"A {values['type']} geometry", shape, ndim)
    return ProjectionGeometry(kind, shape, vectors.tobytes(), values)


def read_geometry(description: object) -> Geometry:
    is_volume = Config("a geometry", description).get("GridRowCount") is not None
    return read_volume(description) if is_volume else read_projections(description)
