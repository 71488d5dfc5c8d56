"""The vectors of scans as differentiable PyTorch tensors, for ``A(x, vectors=t)``.

Each function returns float64 of shape (views, 4, 3): for each view the ray or source, center, u and v, as (x, y, z).
In 2D the shape is (views, 3, 2). Any length, angle or position may be a tensor. The result lies on a GPU if one of
them does. Their values are read on the host, to be checked like those of a scan; under vmap, those of the first
member.

Importing this module also lets ``torch.export.load`` read graphs that call a projector.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from . import _arguments
from ._arrays import eager
from ._frameworks import torch_operator  # noqa: F401  Loading a saved graph needs the operator.
from ._frameworks.torch_geometry import check_vectors, scan_with_vectors
from ._geometry import beams
from ._geometry.scan import Scan

__all__ = ["cone_beam", "corrected", "parallel_beam", "shifted", "vectors_of"]


@eager.untraced
def vectors_of(scan: Scan) -> torch.Tensor:
    """A scan's own vectors, in a new tensor on the host."""
    _arguments.instance("scan", scan, Scan)
    vectors = [scan.ray, scan.source, scan.center, scan.u, scan.v]
    return torch.from_numpy(np.stack([array for array in vectors if array is not None], axis=1))


@eager.untraced
def parallel_beam(
    angles: Any,
    detector: int | Sequence[int],
    pixel_size: Any = 1.0,
    *,
    axis_column: Any = None,
    axis_row: Any = None,
    tilt: Any = 0.0,
    check_angles: bool = True,
) -> torch.Tensor:
    """The vectors of `raysum.parallel_beam`."""
    given = {"angles": angles, "pixel_size": pixel_size, "axis_column": axis_column, "axis_row": axis_row, "tilt": tilt}
    orbit = _Orbit(beams.parallel_beam(detector=detector, check_angles=check_angles, **_without_tensors(given)), given)
    sin, cos = orbit.tensors["tilt"].sin(), orbit.tensors["tilt"].cos()
    u = orbit.du * orbit.across
    v = orbit.dv * (sin * orbit.ahead + cos * orbit.up)
    return _stack(orbit.scan, sin * orbit.up - cos * orbit.ahead, orbit.column_offset * u + orbit.row_offset * v, u, v)


@eager.untraced
def cone_beam(
    angles: Any,
    detector: int | Sequence[int],
    pixel_size: Any = 1.0,
    *,
    source_distance: Any,
    detector_distance: Any,
    axis_column: Any = None,
    axis_row: Any = None,
    rise_per_turn: Any = 0.0,
    curved: bool = False,
    check_angles: bool = True,
) -> torch.Tensor:
    """The vectors of `raysum.cone_beam`. The radius of a curved detector is not among them: it stays the scan's."""
    given = {
        "angles": angles,
        "pixel_size": pixel_size,
        "source_distance": source_distance,
        "detector_distance": detector_distance,
        "axis_column": axis_column,
        "axis_row": axis_row,
        "rise_per_turn": rise_per_turn,
    }
    orbit = _Orbit(
        beams.cone_beam(detector=detector, curved=curved, check_angles=check_angles, **_without_tensors(given)), given
    )
    to_source, to_detector = (_per_view(orbit.tensors[name]) for name in ("source_distance", "detector_distance"))
    lift = orbit.tensors["rise_per_turn"] * _per_view(orbit.tensors["angles"]) / (2 * math.pi) * orbit.up
    center, u, v = lift + to_detector * orbit.ahead, orbit.du * orbit.across, orbit.dv * orbit.up
    if curved:
        center, u = _along_arc(center, u, orbit.column_offset, to_source + to_detector, -orbit.ahead)
    else:
        center = center + orbit.column_offset * u
    return _stack(orbit.scan, lift - to_source * orbit.ahead, center + orbit.row_offset * v, u, v)


@eager.untraced
def corrected(
    scan: Scan,
    shift_u: Any = 0.0,
    shift_v: Any = 0.0,
    roll: Any = 0.0,
    *,
    vectors: torch.Tensor | None = None,
    check_angles: bool = True,
) -> torch.Tensor:
    """The vectors of `Scan.corrected`: shifts in pixels and a roll in radians, each one number or one per view.

    It starts from ``vectors``, if given, in place of the scan's own.
    """
    given = {"shift_u": shift_u, "shift_v": shift_v, "roll": roll}
    _starting_scan(scan, vectors).corrected(check_angles=check_angles, **_without_tensors(given))
    tensors = _as_tensors({"vectors": vectors_of(scan) if vectors is None else vectors, **given})
    columns, rows, angle = (-_per_view(tensors[name]) for name in given)  # The detector moves against its image.
    beam, center, u, v = _in_3d(tensors["vectors"]).unbind(1)
    normal = torch.nn.functional.normalize(torch.linalg.cross(u, v), dim=1, eps=0)
    if scan.ndim == 3:
        u, v = (angle.cos() * vector + angle.sin() * torch.linalg.cross(normal, vector) for vector in (u, v))
    if scan.radius is None:
        center = center + columns * u
    else:
        inwards = normal * (normal * (beam - center)).sum(dim=1, keepdim=True).sign()
        center, u = _along_arc(center, u, columns, _per_view(center.new_tensor(scan.radius)), inwards)
    return _stack(scan, beam, center + rows * v, u, v)


@eager.untraced
def shifted(scan: Scan, offset: Any, *, vectors: torch.Tensor | None = None) -> torch.Tensor:
    """The vectors of `Scan.shifted`: ``offset`` is (x, y, z) in world units, or one per view. (x, y) in 2D.

    It starts from ``vectors``, if given, in place of the scan's own.
    """
    _starting_scan(scan, vectors).shifted(**_without_tensors({"offset": offset}))
    start, moves = _as_tensors({"vectors": vectors_of(scan) if vectors is None else vectors, "offset": offset}).values()
    is_point = start.new_tensor([scan.beam == "cone", 1, 0, 0][: scan.ndim + 1])
    return start + is_point[:, None] * moves[..., None, :]


class _Orbit:
    """The tensors that both beams are built from. Making `scan` of the arguments has checked them.

    For each view, `across`, `ahead` and `up` are the unit vectors along a detector row, along the beam and along z.
    """

    def __init__(self, scan: Scan, given: dict[str, Any]) -> None:
        self.scan = scan
        self.tensors = _as_tensors(given)
        angles = _per_view(self.tensors["angles"])
        x, y, self.up = torch.eye(3, dtype=torch.float64, device=angles.device)
        self.across = angles.cos() * x + angles.sin() * y
        self.ahead = angles.cos() * y - angles.sin() * x
        self.dv, self.du = self.tensors["pixel_size"].expand(2)
        self.column_offset = self._offset("axis_column", scan.detector[-1])
        self.row_offset = self._offset("axis_row", scan.detector[0])

    def _offset(self, name: str, pixels: int) -> torch.Tensor:
        """The pixels from where the axis lands to the middle of the detector."""
        return (pixels - 1) / 2 - _per_view(self.tensors[name]) if name in self.tensors else self.up.new_zeros(())


class _ReadValues(torch.autograd.Function):
    """Hands a tensor's numbers to a function. Under vmap these are the first member's."""

    @staticmethod
    def forward(take: Callable[[Any], None], tensor: torch.Tensor) -> None:
        take(tensor.tolist())

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: None) -> None:
        pass

    @staticmethod
    def vmap(info: Any, axes: tuple[None, int], take: Callable[[Any], None], tensor: torch.Tensor) -> tuple[None, None]:
        take(_read_values(tensor.select(axes[1], 0)))
        return None, None


def _read_values(tensor: torch.Tensor) -> Any:
    taken: list[Any] = []
    read: Any = _ReadValues.apply
    read(taken.append, tensor.detach())
    return taken[0]


def _without_tensors(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments with plain numbers in place of tensors, for the checks that a scan makes."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        return _read_values(value) if isinstance(value, torch.Tensor) else value

    return {name: plain(value) for name, value in given.items()}


def _as_tensors(given: dict[str, Any]) -> dict[str, torch.Tensor]:
    """The arguments that are not None, as float64 tensors on one device. Tensors in a list keep their gradients."""
    parts = [part for value in given.values() for part in (value if isinstance(value, list | tuple) else [value])]
    device = next((part.device for part in parts if isinstance(part, torch.Tensor) and not part.is_cpu), "cpu")

    def has_tensor(value: Any) -> bool:
        return any(map(has_tensor, value)) if isinstance(value, list | tuple) else isinstance(value, torch.Tensor)

    def tensor(value: Any) -> torch.Tensor:
        if isinstance(value, torch.Tensor):
            return value.to(device, torch.float64)
        if has_tensor(value):
            return torch.stack([tensor(part) for part in value])
        return torch.from_numpy(np.array(value, np.float64)).to(device)

    return {name: tensor(value) for name, value in given.items() if value is not None}


def _starting_scan(scan: Scan, vectors: torch.Tensor | None) -> Scan:
    _arguments.instance("scan", scan, Scan)
    if vectors is None:
        return scan
    check_vectors(scan, vectors)
    return scan_with_vectors(scan, _read_values(vectors))


def _per_view(numbers: torch.Tensor) -> torch.Tensor:
    return numbers.reshape(-1, 1)


def _in_3d(vectors: torch.Tensor) -> torch.Tensor:
    """Gives 2D vectors z = 0, and adds v = (0, 0, 1)."""
    if vectors.shape[2] == 3:
        return vectors
    return torch.nn.functional.pad(vectors, (0, 1, 0, 1)) + vectors.new_tensor([[0, 0, 0]] * 3 + [[0, 0, 1]])


def _stack(scan: Scan, *vectors: torch.Tensor) -> torch.Tensor:
    return torch.stack([vector.expand(scan.views, 3)[:, : scan.ndim] for vector in vectors[: scan.ndim + 1]], dim=1)


def _along_arc(
    center: torch.Tensor, u: torch.Tensor, columns: torch.Tensor, radius: torch.Tensor, inwards: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The center and u of a curved detector that has slid along its cylinder."""
    du = u.norm(dim=1, keepdim=True)
    angle = columns * du / radius
    center = center + radius * (angle.sin() * u / du + 2 * (angle / 2).sin() ** 2 * inwards)
    return center, angle.cos() * u + angle.sin() * du * inwards
