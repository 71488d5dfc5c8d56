"""The voxels of a volume."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from .. import _arguments, _core, _pickling
from .scan import Scan


class Grid:
    """The voxels of a volume: an immutable value.

    Voxel (k, i, j) is centred at ``center + ((j - (nx-1)/2) hx, (i - (ny-1)/2) hy, (k - (nz-1)/2) hz)``.

    Args:
        shape: (nz, ny, nx), or (ny, nx) in 2D.
        voxel_size: One number, or one per axis in the order of ``shape``.
        center: (x, y, z), or (x, y) in 2D. The origin by default.
    """

    __slots__ = ("_native",)

    def __init__(self, shape: Sequence[int], voxel_size: ArrayLike = 1.0, center: ArrayLike | None = None) -> None:
        sizes = _arguments.sizes("shape", shape)
        point = [0.0] * 3 if center is None else _arguments.numbers("center", center)
        if len(point) == 2 and len(sizes) == 2:
            point.append(0.0)
        if len(point) != 3:
            raise _arguments.refusal("center", center, "(x, y)" if len(sizes) == 2 else "(x, y, z)")
        self._native = _core.Grid(sizes, _arguments.numbers("voxel_size", voxel_size), point)

    @classmethod
    def covering(cls, scan: Scan) -> "Grid":
        """The natural grid of a scan.

        It is centred on the axis that the views turn around, and its voxels are as large as the pixels are there.
        It reaches as far from the axis, and as far along it, as any view's detector does.
        """
        _arguments.instance("scan", scan, Scan)
        grid = object.__new__(cls)
        grid._native = _core.Grid.covering(scan._native)
        return grid

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a volume: (nz, ny, nx), or (ny, nx) in 2D."""
        return tuple(self._native.shape)

    @property
    def ndim(self) -> int:
        """2 or 3."""
        return len(self.shape)

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """(hz, hy, hx), or (hy, hx) in 2D."""
        return tuple(self._native.voxel_size)

    @property
    def center(self) -> tuple[float, ...]:
        """(x, y, z), or (x, y) in 2D."""
        return tuple(self._native.center[: self.ndim])

    def _fields(self) -> tuple[object, ...]:
        return self.shape, self.voxel_size, self.center

    def __eq__(self, other: object) -> bool:
        return self._fields() == other._fields() if isinstance(other, Grid) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._fields())

    def __repr__(self) -> str:
        return f"Grid({self.shape}, voxel_size={self.voxel_size}, center={self.center})"

    def __getstate__(self) -> _pickling.State:
        return _pickling.pack(shape=self.shape, voxel_size=self.voxel_size, center=self.center)

    def __setstate__(self, state: _pickling.State) -> None:
        Grid.__init__(self, **_pickling.unpack(state))
