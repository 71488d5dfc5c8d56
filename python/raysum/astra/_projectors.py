"""Projector objects, and the functions that `projector` and `projector3d` have in common."""

import functools
from dataclasses import replace
from typing import Any, NoReturn

from ._config import Config
from ._geometry import Description, read_projections, read_volume
from ._linking import link
from ._messages import AstraError, choice, warn
from ._operator import Operator
from ._registry import Registry

_FOR_PARALLEL = ("line", "linear", "strip", "distance_driven")
_FOR_FANS = ("line_fanflat", "strip_fanflat")
_TYPES = {2: (*_FOR_PARALLEL, *_FOR_FANS, "cuda"), 3: ("cuda3d",)}


@functools.cache
def _warn_of_the_model() -> None:
    warn(
        "Raysum computes the projector types line, strip, distance_driven, line_fanflat and strip_fanflat with its own "
        "model, which is Joseph's method as in 'linear' and 'cuda'. Results differ a little from ASTRA's at edges."
    )


class ProjectorRegistry(Registry[Operator]):
    def __init__(self, module: str, ndim: int) -> None:
        super().__init__(module)
        self._ndim = ndim

    def create(self, config: Description) -> int:
        """The id of a projector with the ``type``, ``ProjectionGeometry`` and ``VolumeGeometry`` of a dict."""
        keys = Config("a projector", config)
        kind = choice("The projector type", keys["type"], _TYPES[self._ndim])
        projections = read_projections(keys["ProjectionGeometry"], self._ndim)
        made = Operator(read_volume(keys["VolumeGeometry"], self._ndim), projections, is_cuda=kind.startswith("cuda"))
        if made.is_cuda:
            made = made.with_options(keys)
        elif projections.is_parallel != (kind in _FOR_PARALLEL):
            raise AstraError(f"The projector type {kind} does not go with a {projections.describe()['type']} geometry.")
        if self._ndim == 3:
            kernel = choice("ProjectionKernel", keys.get("ProjectionKernel", "default"), ["default", "2d_weighting"])
            made = replace(made, is_one_slice=kernel == "2d_weighting")
        made.projector()  # Refuses a geometry that has no meaning.
        keys.warn_of_unused(f"The projector {kind}")
        if not made.is_cuda and kind != "linear":
            _warn_of_the_model()
        return self.add(made)

    def projection_geometry(self, i: int) -> Description:
        """The projection geometry, as a new dict."""
        return self.find("i", i).projections.describe()

    def volume_geometry(self, i: int) -> Description:
        """The volume geometry, as a new dict with the window under ``options``."""
        return self.find("i", i).volume.describe()

    def is_cuda(self, i: int) -> bool:
        """Whether its type is ``cuda`` or ``cuda3d``."""
        return self.find("i", i).is_cuda

    def project(self, key: int, volume: Any, projections: Any, *, back: bool, add: bool = False) -> None:
        """Projects between two arrays that `link` takes: into `projections`, or with `back` into `volume`."""
        operator = self.find("projector_id", key)
        (operator.back if back else operator.forward)(
            link("The volume", volume, operator.volume.shape, writable=back),
            link("The projection data", projections, operator.projections.shape, writable=not back),
            add=add,
        )

    def direct_FP(self, projector_id: int, volume: Any, *, out: Any) -> Any:
        """Overwrites ``out`` with the forward projection, and returns it. Both arrays must be linkable."""
        self.project(projector_id, volume, out, back=False)
        return out

    def direct_BP(self, projector_id: int, projection: Any, *, out: Any) -> Any:
        """Overwrites ``out`` with the back projection, and returns it. Both arrays must be linkable."""
        self.project(projector_id, out, projection, back=True)
        return out


def weights_single_ray(i: int, projection_index: int, detector_index: int) -> NoReturn:
    """Not implemented, as in ASTRA."""
    raise NotImplementedError("weights_single_ray is not implemented. astra.projector.matrix has all weights.")


def weights_projection(i: int, projection_index: int) -> NoReturn:
    """Not implemented, as in ASTRA."""
    raise NotImplementedError("weights_projection is not implemented. astra.projector.matrix has all weights.")


def splat(i: int, row: int, col: int) -> NoReturn:
    """Not implemented, as in ASTRA."""
    raise NotImplementedError("splat is not implemented. astra.projector.matrix has all weights.")


PROJECTORS = {2: ProjectorRegistry("projector", 2), 3: ProjectorRegistry("projector3d", 3)}
