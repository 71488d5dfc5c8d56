"""``A(x, vectors=t)``: the projection as a PyTorch function of the volume and of the scan's vectors.

With A the projector of t, three functions differentiate each other: A x, A' y, and the gradient of <A x, y> for t.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _core
from .._arrays import borrowing
from .._geometry.scan import Scan, cone_vectors, parallel_vectors
from .._operator.maps import JOSEPH, LinearMap
from . import eager

if TYPE_CHECKING:
    from .._operator.projector import Projector


def check_vectors(scan: Scan, vectors: object) -> None:
    """Refuses what cannot stand for the vectors of `scan`, whatever its values."""
    if not isinstance(vectors, torch.Tensor):
        raise TypeError(
            f"vectors has type {type(vectors).__name__}, but must be a PyTorch tensor. "
            "Without PyTorch, make a scan with raysum.parallel_vectors or cone_vectors."
        )
    if not vectors.is_floating_point():
        raise TypeError(f"vectors has dtype {vectors.dtype}, but must hold real floating-point numbers.")
    needed = (scan.views, scan.ndim + 1, scan.ndim)
    if vectors.shape != needed:
        names = ", ".join(["source" if scan.beam == "cone" else "ray", "center", "u", "v"][: scan.ndim + 1])
        raise ValueError(
            f"vectors has shape {tuple(vectors.shape)}, but this scan needs {needed}: for each view {names}."
        )


def scan_with(scan: Scan, vectors: list[Any]) -> Scan:
    """The beam, detector and radius of `scan` with other vectors."""
    beam, center, u, *rest = np.array(vectors).swapaxes(0, 1)
    v = rest[0] if rest else None
    if scan.beam == "parallel":
        return parallel_vectors(scan.detector, ray=beam, center=center, u=u, v=v)
    return cone_vectors(scan.detector, source=beam, center=center, u=u, v=v, radius=scan.radius)


class _Moved:
    """A projector with other vectors, prepared once for a call and all its derivatives."""

    def __init__(self, parent: "Projector") -> None:
        self.parent = parent
        self._map: LinearMap | None = None

    def prepared(self, vectors: torch.Tensor) -> LinearMap:
        """Only within a function's `forward` do the transforms of torch.func give a tensor's values."""
        if self._map is None:
            scan = scan_with(self.parent.scan, vectors.tolist())
            native = _core.with_scan(self.parent._native, scan._native)
            self._map = LinearMap(native, (self.parent.grid.shape, scan.shape), JOSEPH)
        return self._map


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg()


def _run(function: Any, moved: _Moved, vectors: torch.Tensor, *arrays: torch.Tensor) -> torch.Tensor:
    result: torch.Tensor = function.apply(moved, vectors, *arrays)
    return result


class _OfVectors(torch.autograd.Function):
    """A function of ``(moved, vectors, *arrays)``."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.moved, *tensors = inputs
        ctx.set_materialize_grads(False)  # so that `jvp` can tell whether the vectors have a tangent
        ctx.save_for_forward(tensors[0])
        ctx.save_for_backward(*tensors if ctx.needs_input_grad[1] else tensors[:1])

    @classmethod
    def vmap(cls, info: Any, dims: tuple[int | None, ...], moved: _Moved, *tensors: torch.Tensor) -> Any:
        results = []
        for index in range(info.batch_size):
            pairs = zip(tensors, dims[1:], strict=True)
            members = [tensor if dim is None else tensor.select(dim, index) for tensor, dim in pairs]
            results.append(_run(cls, moved if dims[1] is None else _Moved(moved.parent), *members))
        return torch.stack(results), 0


class _Linear(_OfVectors):
    """A x or A' y."""

    @classmethod
    def jvp(cls, ctx: Any, *tangents: Any) -> torch.Tensor:
        _, of_vectors, of_array = tangents
        if of_vectors is not None:
            raise NotImplementedError(
                "Raysum has no forward-mode derivative with respect to vectors. Use backward, grad or jacrev."
            )
        return _run(cls, ctx.moved, ctx.saved_tensors[0], of_array)

    @classmethod
    def backward(cls, ctx: Any, *grads: Any) -> Any:
        (grad,) = grads
        vectors, *saved = ctx.saved_tensors
        for_vectors = for_array = None
        if grad is not None and ctx.needs_input_grad[1]:
            pair = (saved[0], grad) if cls is _Forward else (grad, saved[0])
            for_vectors = _run(_Gradient, ctx.moved, vectors, *pair)
        if grad is not None and ctx.needs_input_grad[2]:
            for_array = _run(_Adjoint if cls is _Forward else _Forward, ctx.moved, vectors, grad)
        return None, for_vectors, for_array


class _Forward(_Linear):
    @staticmethod
    def forward(moved: _Moved, vectors: torch.Tensor, volume: torch.Tensor) -> Any:
        return moved.prepared(vectors).apply(False, _plain(volume), None)


class _Adjoint(_Linear):
    @staticmethod
    def forward(moved: _Moved, vectors: torch.Tensor, projections: torch.Tensor) -> Any:
        return moved.prepared(vectors).apply(True, _plain(projections), None)


class _Gradient(_OfVectors):
    @staticmethod
    def forward(moved: _Moved, vectors: torch.Tensor, volume: torch.Tensor, projections: torch.Tensor) -> Any:
        operation = partial(_core.geometry_gradient, moved.prepared(vectors).projector)
        data = borrowing.read(operation, {"volume": _plain(volume), "projections": _plain(projections)})
        gradient = np.frombuffer(data, np.float64).reshape(-1, 4, 3)[:, : vectors.shape[1], : vectors.shape[2]]
        return torch.tensor(gradient, dtype=vectors.dtype, device=vectors.device)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise NotImplementedError(
            "Raysum cannot differentiate the gradient with respect to vectors again. Detach that gradient."
        )

    jvp = backward


@eager.untraced
def project(projector: "Projector", volume: object, vectors: Any, out: object) -> Any:
    check_vectors(projector.scan, vectors)
    if not isinstance(volume, torch.Tensor):
        raise TypeError(f"volume has type {type(volume).__name__}, but with vectors it must be a PyTorch tensor.")
    if out is not None:
        raise ValueError("out was given, but with vectors the result is a new tensor, which records its gradient.")
    return _run(_Forward, _Moved(projector), vectors, volume)
