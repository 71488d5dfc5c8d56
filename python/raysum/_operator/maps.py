"""A projector's linear maps between volumes and projections. Each goes forward or back, and these are transposes."""

import functools
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._arrays import borrowing
from .._reconstruct import filtering

#: Names a map: its kind, and the filter, cutoff, padding and weighting of `fbp`, which the two kinds below ignore.
Recipe = tuple[str, Any, float, int | None, str]
JOSEPH: Recipe = ("joseph", "ramp", 1.0, 0, "auto")
INTERPOLATING: Recipe = ("interpolating", "ramp", 1.0, 0, "auto")

#: Of the input of a map that goes forward, and of one that goes back.
INPUT_NAMES = ("volume", "projections")
Shapes = tuple[tuple[int, ...], tuple[int, ...]]

_FILTERING = ("fbp", "kernel")
_MOST_KEPT = 8


class LinearMap:
    """One map and its transpose."""

    __slots__ = ("__weakref__", "native", "projector", "shapes", "warnings")

    def __init__(self, projector: _core.Projector, shapes: Shapes, recipe: Recipe) -> None:
        kind = recipe[0]
        if kind in _FILTERING:
            self.native = _core.LinearMap.fbp(projector, filtering.native_options(*recipe))
        else:
            self.native = _core.LinearMap(projector, kind == "interpolating")
        self.projector, self.shapes, self.warnings = projector, shapes, self.native.warnings()

    def result_shape(self, back: bool, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Refuses an input whose last axes do not fit."""
        needed = self.shapes[back]
        if shape == needed:
            return self.shapes[not back]
        if shape[-len(needed) :] != needed:
            self._refuse(back, shape)
        return shape[: -len(needed)] + self.shapes[not back]

    def _refuse(self, back: bool, shape: tuple[int, ...]) -> NoReturn:
        self.apply(back, np.broadcast_to(np.float32(0), shape), None)
        raise AssertionError(f"The library took an input of shape {shape}.")

    def apply(self, back: bool, array: Any, out: Any, accumulate: bool = False) -> Any:
        """For arrays of any kind, through the buffer protocol or DLPack."""
        inputs = {INPUT_NAMES[back]: (array, self.shapes[back])}
        operation = functools.partial(self.native.apply, back, accumulate)
        return borrowing.call(self.projector, operation, inputs, self.shapes[not back], out)


class Maps(dict[Recipe, LinearMap]):
    """The maps of one projector, each made at its first use."""

    __slots__ = ("__weakref__", "_projector", "_shapes")

    def __init__(self, projector: _core.Projector, shapes: Shapes) -> None:
        self._projector, self._shapes = projector, shapes

    def __missing__(self, recipe: Recipe) -> LinearMap:
        made = LinearMap(self._projector, self._shapes, recipe)
        for old in [known for known in list(self) if known[0] in _FILTERING][:-_MOST_KEPT]:
            self.pop(old, None)
        return self.setdefault(recipe, made)
