"""``A(x, vectors=t)``: the projection as a PyTorch function of the volume and of the scan's vectors.

With A the projector of t, there are three functions: A x, A' y, and the gradient of <A x, y> with respect to t. The
derivatives of the first two are made of these three.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from .. import _core
from .._arrays import borrowing, eager
from .._errors import ArgumentError, ArgumentTypeError
from .._geometry.scan import Scan, with_vectors
from .._linear_maps.maps import LinearMap
from .._linear_maps.options import JOSEPH
from .handles import ProjectorHandle


def check_vectors(scan: Scan, vectors: object) -> None:
    """Refuses what cannot stand for the vectors of `scan`, whatever its values."""
    if not isinstance(vectors, torch.Tensor):
        raise ArgumentTypeError(
            "vectors",
            f"has type {type(vectors).__name__}, but must be a PyTorch tensor. "
            "Without PyTorch, make a scan with raysum.parallel_vectors or cone_vectors.",
        )
    if not vectors.is_floating_point():
        raise ArgumentTypeError("vectors", f"has dtype {vectors.dtype}, but must hold real floating-point numbers.")
    needed = (scan.views, scan.ndim + 1, scan.ndim)
    if vectors.shape != needed:
        names = ", ".join(["source" if scan.beam == "cone" else "ray", "center", "u", "v"][: scan.ndim + 1])
        raise ArgumentError(
            "vectors", f"has shape {tuple(vectors.shape)}, but this scan needs {needed}: for each view {names}."
        )


def scan_with_vectors(scan: Scan, vectors: list[Any]) -> Scan:
    """The beam, detector and radius of `scan` with other vectors."""
    return with_vectors(scan, scan.detector, *np.array(vectors).swapaxes(0, 1))


class _LazyMap:
    """The map of a projector with other vectors. It is prepared once for a call and all its derivatives."""

    def __init__(self, parent: ProjectorHandle) -> None:
        self.parent = parent
        self._map: LinearMap | None = None

    def prepared(self, vectors: torch.Tensor) -> LinearMap:
        """Call it from a function's `forward`. Under torch.func, a tensor's values can be read only there."""
        if self._map is None:
            scan = scan_with_vectors(self.parent.scan, vectors.tolist())
            native = _core.with_scan(self.parent.maps.projector, scan._native)
            self._map = LinearMap(native, (self.parent.grid.shape, scan.shape), JOSEPH)
        return self._map


def _detached(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg()


def _run(function: Any, lazy_map: _LazyMap, vectors: torch.Tensor, *arrays: torch.Tensor) -> torch.Tensor:
    result: torch.Tensor = function.apply(lazy_map, vectors, *arrays)
    return result


class _FunctionOfVectors(torch.autograd.Function):
    """A function of ``(lazy_map, vectors, *arrays)``."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.lazy_map, *tensors = inputs
        ctx.set_materialize_grads(False)  # This lets `jvp` tell whether the vectors have a tangent.
        ctx.save_for_forward(tensors[0])
        ctx.save_for_backward(*tensors if ctx.needs_input_grad[1] else tensors[:1])

    @classmethod
    def vmap(cls, info: Any, dims: tuple[int | None, ...], lazy_map: _LazyMap, *tensors: torch.Tensor) -> Any:
        results = []
        for index in range(info.batch_size):
            pairs = zip(tensors, dims[1:], strict=True)
            members = [tensor if dim is None else tensor.select(dim, index) for tensor, dim in pairs]
            results.append(_run(cls, lazy_map if dims[1] is None else _LazyMap(lazy_map.parent), *members))
        return torch.stack(results), 0


class _Linear(_FunctionOfVectors):
    """A x or A' y."""

    @classmethod
    def jvp(cls, ctx: Any, *tangents: Any) -> torch.Tensor:
        _, vectors_tangent, array_tangent = tangents
        if vectors_tangent is not None:
            raise NotImplementedError(
                "Raysum has no forward-mode derivative with respect to vectors. Use backward, grad or jacrev."
            )
        return _run(cls, ctx.lazy_map, ctx.saved_tensors[0], array_tangent)

    @classmethod
    def backward(cls, ctx: Any, *grads: Any) -> Any:
        (grad,) = grads
        vectors, *saved = ctx.saved_tensors
        vectors_grad = array_grad = None
        if grad is not None and ctx.needs_input_grad[1]:
            pair = (saved[0], grad) if cls is _Forward else (grad, saved[0])
            vectors_grad = _run(_Gradient, ctx.lazy_map, vectors, *pair)
        if grad is not None and ctx.needs_input_grad[2]:
            array_grad = _run(_Adjoint if cls is _Forward else _Forward, ctx.lazy_map, vectors, grad)
        return None, vectors_grad, array_grad


class _Forward(_Linear):
    @staticmethod
    def forward(lazy_map: _LazyMap, vectors: torch.Tensor, volume: torch.Tensor) -> Any:
        return lazy_map.prepared(vectors).apply(False, _detached(volume), None)


class _Adjoint(_Linear):
    @staticmethod
    def forward(lazy_map: _LazyMap, vectors: torch.Tensor, projections: torch.Tensor) -> Any:
        return lazy_map.prepared(vectors).apply(True, _detached(projections), None)


class _Gradient(_FunctionOfVectors):
    """The gradient of <A x, y> with respect to the vectors."""

    @staticmethod
    def forward(lazy_map: _LazyMap, vectors: torch.Tensor, volume: torch.Tensor, projections: torch.Tensor) -> Any:
        operation = partial(_core.geometry_gradient, lazy_map.prepared(vectors).projector)
        data = borrowing.read(operation, {"volume": _detached(volume), "projections": _detached(projections)})
        gradient = np.frombuffer(data, np.float64).reshape(-1, 4, 3)[:, : vectors.shape[1], : vectors.shape[2]]
        return torch.tensor(gradient, dtype=vectors.dtype, device=vectors.device)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise NotImplementedError(
            "Raysum cannot differentiate the gradient with respect to vectors again. Detach that gradient."
        )

    jvp = backward


@eager.untraced
def project(handle: ProjectorHandle, volume: object, vectors: Any, out: object) -> Any:
    check_vectors(handle.scan, vectors)
    if not isinstance(volume, torch.Tensor):
        raise ArgumentTypeError(
            "volume", f"has type {type(volume).__name__}, but with vectors it must be a PyTorch tensor."
        )
    if out is not None:
        raise ArgumentError(
            "out", "was given, but with vectors the result is a new tensor, which records its gradient."
        )
    return _run(_Forward, _LazyMap(handle), vectors, volume)
