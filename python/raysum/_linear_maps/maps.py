"""The core's linear maps between volumes and projections.

A map is applied forward, to a volume, or with `back` to projections. The two directions are each other's transposes,
so each is the gradient of the other.
"""

import functools
import warnings
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._arrays import borrowing
from .._errors import ReconstructionWarning, is_silenced
from .options import MapOptions, native_fbp_options

#: What errors call a map's input. The index is `back`.
INPUT_NAMES = ("volume", "projections")
#: The shapes of a volume and of the projections, without batch axes. `shapes[back]` is that of the input.
Shapes = tuple[tuple[int, ...], tuple[int, ...]]

#: Each holds its filter and weights, so a loop over cutoffs would otherwise fill the memory.
_MOST_CACHED_FBP_MAPS = 8


class LinearMap:
    """One map and its transpose. `warnings` say why a filtered back projection is only approximate, if it is."""

    __slots__ = ("__weakref__", "native", "projector", "shapes", "warnings")

    def __init__(self, projector: _core.Projector, shapes: Shapes, options: MapOptions) -> None:
        if options.is_filtered:
            self.native = _core.LinearMap.fbp(projector, native_fbp_options(options))
        else:
            self.native = _core.LinearMap(projector, options.kind == "interpolating")
        self.projector, self.shapes, self.warnings = projector, shapes, self.native.warnings()

    def result_shape(self, back: bool, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The result's shape for an input of `shape`, batch axes included. Refuses one whose last axes do not fit."""
        needed = self.shapes[back]
        if shape == needed:
            return self.shapes[not back]
        if shape[-len(needed) :] != needed:
            self._refuse_shape(back, shape)
        return shape[: -len(needed)] + self.shapes[not back]

    def _refuse_shape(self, back: bool, shape: tuple[int, ...]) -> NoReturn:
        """Lets the core raise the error, since its message names the likely cause."""
        self.apply(back, np.broadcast_to(np.float32(0), shape), None)
        raise AssertionError(f"The core took an input of shape {shape}.")

    def apply(self, back: bool, array: Any, out: Any, accumulate: bool = False) -> Any:
        """Takes arrays of any library, through the buffer protocol or DLPack. It records no gradient."""
        inputs = {INPUT_NAMES[back]: (array, self.shapes[back])}
        operation = functools.partial(self.native.apply, back, accumulate)
        return borrowing.call(self.projector, operation, inputs, self.shapes[not back], out)

    def issue_warnings(self) -> None:
        """They point at the line that called this method's caller."""
        for message in () if is_silenced.get() else self.warnings:
            warnings.warn(message, ReconstructionWarning, stacklevel=3)


class MapCache(dict[MapOptions, LinearMap]):
    """The maps of one projector, each made at its first use."""

    __slots__ = ("__weakref__", "projector", "shapes")

    def __init__(self, projector: _core.Projector, shapes: Shapes) -> None:
        self.projector, self.shapes = projector, shapes

    def __missing__(self, options: MapOptions) -> LinearMap:
        made = LinearMap(self.projector, self.shapes, options)
        for old in [known for known in list(self) if known.is_filtered][:-_MOST_CACHED_FBP_MAPS]:
            self.pop(old, None)
        return self.setdefault(options, made)
