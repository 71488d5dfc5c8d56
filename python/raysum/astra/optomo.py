"""A projector as SciPy's linear operator."""

import importlib
import math
from typing import Any

import numpy as np

from .._arrays import Floats
from . import _copies, _linking, algorithm
from ._data import Data
from ._geometry import Description
from ._operator import Operator
from ._projectors import PROJECTORS

__all__ = ["OpTomo"]

_LinearOperator: Any = importlib.import_module("scipy.sparse.linalg").LinearOperator


def _shaped(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(values)
    is_flat = array.shape in [(math.prod(shape),), (math.prod(shape), 1)]
    return _copies.as_input(name, array.reshape(shape) if is_flat else array, shape)


class _ShapedOperator(_LinearOperator):  # type: ignore[misc]
    """An operator whose products also take an array in the shape of its geometry."""

    def __init__(self, outputs: int, input_shape: tuple[int, ...]) -> None:
        super().__init__(np.float32, (outputs, math.prod(input_shape)))
        self._input_shape = input_shape

    def dot(self, x: Any) -> Any:
        return super().dot(x.ravel() if isinstance(x, np.ndarray) and x.shape == self._input_shape else x)

    def _transpose(self) -> Any:
        return self._adjoint()


class OpTomo(_ShapedOperator):
    """The float32 matrix of a 2D or 3D projector, rays x voxels.

    ``W * x`` and ``W.T * y`` take flat or shaped arrays, and return flat ones. With a ``cuda`` or ``cuda3d`` projector,
    ``W.T`` is the interpolating back projection, and so only close to the transpose.
    """

    def __init__(self, proj_id: int) -> None:
        ndim = 3 if proj_id in PROJECTORS[3].objects else 2
        self._operator = operator = PROJECTORS[ndim].find("proj_id", proj_id)
        self.proj_id = proj_id
        self.vg, self.pg = operator.volume.describe(), operator.projections.describe()
        self.vshape, self.sshape = operator.volume.shape, operator.projections.shape
        self.vsize, self.ssize = math.prod(self.vshape), math.prod(self.sshape)
        super().__init__(self.ssize, self.vshape)

    def _matvec(self, x: Any) -> Any:
        return self.FP(x).ravel()

    def _rmatvec(self, y: Any) -> Any:
        return self.BP(y).ravel()

    def _adjoint(self) -> "_Transpose":
        return _Transpose(self)

    def FP(self, v: Any, out: Any = None) -> Any:
        """The forward projection in the shape ``sshape``. ``out`` must be linkable."""
        out = np.empty(self.sshape, np.float32) if out is None else out
        self._operator.forward(_shaped("v", v, self.vshape), _linking.link("out", out, self.sshape))
        return out

    def BP(self, s: Any, out: Any = None) -> Any:
        """The back projection in the shape ``vshape``. ``out`` must be linkable."""
        out = np.empty(self.vshape, np.float32) if out is None else out
        self._operator.back(_linking.link("out", out, self.vshape), _shaped("s", s, self.sshape))
        return out

    def reconstruct(self, method: str, s: Any, iterations: int = 1, extraOptions: Description | None = None) -> Any:
        """The volume that an algorithm with these options makes of ``s``, from 0."""
        volume = Data(self._operator.volume)
        projections = Data(self._operator.projections, _shaped("s", s, self.sshape))
        config = {"type": method, "ProjectorId": self.proj_id, "options": extraOptions}
        algorithm.run_once(config, {"ReconstructionDataId": volume, "ProjectionDataId": projections}, iterations)
        return volume.shared()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the geometries as dicts, and so names nothing private.

        It leaves out the attributes of SciPy's class, which differ between SciPy's versions.
        """
        blank = object.__new__(OpTomo)
        _ShapedOperator.__init__(blank, self.ssize, self.vshape)
        own = {name: value for name, value in vars(self).items() if name not in vars(blank)}
        return own | {"_operator": self._operator.describe()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if isinstance(state["_operator"], dict):  # The release's pickles hold the object itself.
            self._operator = Operator.from_description(state["_operator"])
        super().__init__(self.ssize, self.vshape)


class _Transpose(_ShapedOperator):
    def __init__(self, parent: OpTomo) -> None:
        super().__init__(parent.vsize, parent.sshape)
        self.parent = parent

    def _matvec(self, y: Any) -> Any:
        return self.parent._rmatvec(y)

    def _rmatvec(self, x: Any) -> Any:
        return self.parent._matvec(x)

    def _adjoint(self) -> OpTomo:
        return self.parent

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.parent, "T")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The release's pickles hold the attributes."""
        _Transpose.__init__(self, state["parent"])
