"""ASTRA's geometry dicts as immutable values, and those as Raysum's grids and scans."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import raysum as rs

from ._config import Config
from ._messages import AstraError, blaming, choice, refusal

Description = dict[str, Any]
Vectors = NDArray[np.float64]

_ROW = ("DetectorWidth", "DetectorCount", "ProjectionAngles")
_COUNTS = ("DetectorRowCount", "DetectorColCount")
_PANEL = ("DetectorSpacingX", "DetectorSpacingY", *_COUNTS, "ProjectionAngles")
_DISTANCES = ("DistanceOriginSource", "DistanceOriginDetector")

#: The keys of each type, in the order of `create_proj_geom`'s arguments.
KEYS = {
    "parallel": _ROW,
    "fanflat": (*_ROW, *_DISTANCES),
    "parallel3d": _PANEL,
    "cone": (*_PANEL, *_DISTANCES),
    "parallel_vec": ("DetectorCount", "Vectors"),
    "fanflat_vec": ("DetectorCount", "Vectors"),
    "parallel3d_vec": (*_COUNTS, "Vectors"),
    "cone_vec": (*_COUNTS, "Vectors"),
    "cyl_cone_vec": (*_COUNTS, "Vectors"),
}
#: In the order of an array's axes.
_AXES = (("GridSliceCount", "Z"), ("GridRowCount", "Y"), ("GridColCount", "X"))
# ASTRA's 2D images have y falling with the row. Mirroring the whole world in y lets them be used where they lie.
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
    #: The type that has vectors.
    kind: str
    #: (views, cols) or (rows, views, cols).
    shape: tuple[int, ...]
    _vectors: bytes = field(repr=False)
    _description: Description = field(compare=False, repr=False)

    @property
    def is_parallel(self) -> bool:
        return self.kind.startswith("parallel")

    @property
    def vectors(self) -> Vectors:
        return np.frombuffer(self._vectors).reshape(self.shape[-2], -1)

    def describe(self) -> Description:
        description = copy.deepcopy(self._description)
        if len(self.shape) == 2 and "ProjectionAngles" in description:
            description["ProjectionAngles"] %= 2 * np.pi
        return description

    def scan(self) -> rs.Scan:
        if len(self.shape) == 3:
            first, center, u, v, radius = np.hsplit(self.vectors, [3, 6, 9, 12])
            curve = {"radius": radius.ravel()} if radius.size else {}
            return self._scan(self.shape[::2], first, center=center, u=u, v=v, **curve)
        first, center, u = (part * _MIRROR for part in np.hsplit(self.vectors, 3))
        if self.is_parallel:  # The same rays. Here alone ASTRA weighs a back projection by the pitch across them.
            with np.errstate(invalid="ignore"):
                u = u - first * (u * first).sum(axis=1, keepdims=True) / (first**2).sum(axis=1, keepdims=True)
        return self._scan(self.shape[-1], first, center=center, u=u)

    def _scan(self, detector: Any, first: Vectors, **vectors: Vectors) -> rs.Scan:
        if self.is_parallel:
            return rs.parallel_vectors(detector, ray=first, **vectors)
        return rs.cone_vectors(detector, source=first, **vectors)

    def in_slice(self, grid: rs.Grid) -> tuple[rs.Grid, rs.Scan]:
        """The 2D form of one detector row whose rays run through the middle of one slice."""
        first, center, u = np.hsplit(self.vectors[:, :9], 3)
        z = grid.center[2]
        heights = np.array([first[:, 2] - (0 if self.is_parallel else z), center[:, 2] - z, u[:, 2]])
        is_flat = self.kind != "cyl_cone_vec" and abs(heights).max() <= 1e-4 * grid.voxel_size[0]
        if not (grid.shape[0] == self.shape[0] == 1 and is_flat):
            raise AstraError("2d_weighting needs one slice, and one flat detector row whose rays run in its middle.")
        plane = rs.Grid(grid.shape[1:], grid.voxel_size[1:], grid.center[:2])
        return plane, self._scan(self.shape[-1], first[:, :2], center=center[:, :2], u=u[:, :2])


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


def _reals(name: str, value: object) -> Vectors:
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise refusal(name, value, "an array of numbers") from None
    if array.size == 0 or not np.isfinite(array).all():
        raise refusal(name, value, "finite, with at least one view")
    return array


def _circle(values: Description, detector: tuple[int, ...]) -> Vectors:
    """The vectors of a type that has angles. Raysum's beams turn as ASTRA's do."""
    pitch = [values[key] for key in ("DetectorSpacingY", "DetectorSpacingX", "DetectorWidth") if key in values]
    arguments = values["ProjectionAngles"], detector, pitch
    with blaming(f"this {values['type']} geometry"):
        if _DISTANCES[0] in values:
            near, far = (values[key] for key in _DISTANCES)
            scan = rs.cone_beam(*arguments, source_distance=near, detector_distance=far, check_angles=False)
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
        kind, vectors = f"{kind}_vec", _circle(values, detector)
    shape = (*detector[:-1], len(vectors), detector[-1])
    _check_dimensions(f"A {values['type']} geometry", shape, ndim)
    return ProjectionGeometry(kind, shape, vectors.tobytes(), values)


def read_either(description: object) -> Geometry:
    is_volume = Config("a geometry", description).get("GridRowCount") is not None
    return read_volume(description) if is_volume else read_projections(description)
