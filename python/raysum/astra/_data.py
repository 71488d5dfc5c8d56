"""Data objects, and the functions that `data2d` and `data3d` have in common."""

from typing import Any, NoReturn

import numpy as np

import raysum as rs

from .._arrays import Floats
from .._errors import ArgumentError
from . import _copies, _linking
from ._geometry import Description, Geometry, VolumeGeometry, read_projections, read_volume
from ._linking import Array, DeviceArray
from ._messages import AstraError
from ._registry import Registry


def _copy_image(source: Array, target: Array) -> None:
    """Copies an image to or from a GPU: projecting a row across itself gives that row."""
    rows, cols = source.shape
    across = rs.Projector(rs.Grid((1, cols)), rs.parallel_beam([0.0], cols), precision="exact")
    across(source.reshape((rows, 1, cols)), out=target.reshape((rows, 1, cols)))


class Data:
    """A volume or projections: a geometry, and float32 values on the host or linked on a GPU."""

    def __init__(self, geometry: Geometry, array: Array | None = None) -> None:
        self.geometry = geometry
        #: Whether it is known to hold zeros, so that a solver need not read it.
        self.is_zero = array is None
        self._array = np.zeros(geometry.shape, np.float32) if array is None else array

    def __str__(self) -> str:
        kind = "volume" if isinstance(self.geometry, VolumeGeometry) else "sinogram"
        return f"{'x'.join(map(str, self.geometry.shape[::-1]))} {kind} data"

    def array(self) -> Array:
        """The object's own memory, wherever it lies. The caller may write to it."""
        self.is_zero = False
        return self._array

    def shared(self) -> Floats:
        """The object's own memory, which must be on the host."""
        array = self.array()
        if isinstance(array, DeviceArray):
            raise AstraError(f"The {self} is linked to GPU memory, but this needs it on the host.")
        return array

    def read(self) -> Floats:
        """The values on the host, which may be the object's own memory."""
        if isinstance(self._array, DeviceArray) and len(self._array.shape) == 2:
            values = np.empty(self._array.shape, np.float32)
            _copy_image(self._array, values)
            return values
        return self.shared()

    def write(self, data: object) -> None:
        shape = self.geometry.shape
        values = _copies.checked("data", data, shape if np.ndim(data) else ())  # type: ignore[arg-type]
        if isinstance(self._array, DeviceArray) and len(shape) == 2:
            _copy_image(np.broadcast_to(values, shape), self._array)
        else:
            _copies.assign(self.shared(), values)


class DataRegistry(Registry[Data]):
    def __init__(self, ndim: int) -> None:
        super().__init__(f"data{ndim}d")
        self._ndim = ndim

    def find_kind(self, name: str, key: object, kind: type[Geometry]) -> Data:
        data = self.find(name, key)
        if not isinstance(data.geometry, kind):
            raise AstraError(f"{name} is the id of {data}, but needs {'-vol' if kind is VolumeGeometry else '-sino'}.")
        return data

    def find_like(self, name: str, key: object, shape: tuple[int, ...]) -> Data:
        data = self.find(name, key)
        if data.geometry.shape != shape:
            raise AstraError(f"{name} is the id of data of shape {data.geometry.shape}, but needs {shape}.")
        return data

    def _geometry(self, datatype: str, geometry: Description) -> Geometry:
        known = ["-vol", "-sino", *(["-proj3d", "-sinocone"] if self._ndim == 3 else [])]
        if datatype not in known:
            raise ArgumentError("datatype", f"is {datatype!r}, but must be {' or '.join(map(repr, known))}.")
        return read_volume(geometry, self._ndim) if datatype == "-vol" else read_projections(geometry, self._ndim)

    def create(self, datatype: str, geometry: Description, data: Any = None) -> int:
        """The id of a new ``'-vol'`` or ``'-sino'``: a float32 copy of an array, or filled with a number or 0."""
        made = Data(self._geometry(datatype, geometry))
        if not (data is None or (isinstance(data, int | float) and data == 0)):
            made.write(data)
        return self.add(made)

    def link(self, datatype: str, geometry: Description, data: Any) -> int:
        """The id of an object that shares the memory of a C-contiguous float32 array or capsule, or of a `GPULink`."""
        parsed = self._geometry(datatype, geometry)
        return self.add(Data(parsed, _linking.link("data", data, parsed.shape)))

    def get(self, i: int) -> Floats:
        """A copy of the values."""
        return _copies.copy_of(self.find("i", i).read())

    def get_shared(self, i: int) -> Floats:
        """The object's own memory. It stays valid after the object is deleted."""
        return self.find("i", i).shared().view()

    def get_single(self, i: int) -> NoReturn:
        """Not implemented, as in ASTRA."""
        raise NotImplementedError("get_single is not implemented. get returns float32.")

    def store(self, i: int, data: Any) -> None:
        """Overwrites the values with an array or a number."""
        self.find("i", i).write(data)

    def get_geometry(self, i: int) -> Description:
        """The geometry, as a new dict. A volume has its window under ``options``."""
        return self.find("i", i).geometry.describe()

    def change_geometry(self, i: int, geometry: Description) -> None:
        """Gives the values another geometry of the same shape."""
        data = self.find("i", i)
        parsed = self._geometry("-vol" if isinstance(data.geometry, VolumeGeometry) else "-sino", geometry)
        if parsed.shape != data.geometry.shape:
            raise ArgumentError("geometry", f"has shape {parsed.shape}, but the data has {data.geometry.shape}.")
        data.geometry = parsed

    def shepp_logan(self, geometry: Description, modified: bool = True, returnData: bool = True) -> Any:
        """A new volume with the head phantom: its id, and with ``returnData`` a copy too."""
        parsed = read_volume(geometry, self._ndim)
        grid = rs.Grid(parsed.shape)
        head = rs.phantoms.sample(rs.phantoms.shepp_logan(grid, modified=bool(modified)), grid)
        return self.add_result(Data(parsed, _copies.copy_of(head[..., ::-1, :])), returnData)

    def add_result(self, data: Data, with_copy: bool) -> Any:
        """Adds an object, and returns what ASTRA's creators do: its id, or its id and a copy of its values."""
        copy = _copies.copy_of(data.read()) if with_copy else None
        return self.add(data) if copy is None else (self.add(data), copy)


DATA = {2: DataRegistry(2), 3: DataRegistry(3)}
