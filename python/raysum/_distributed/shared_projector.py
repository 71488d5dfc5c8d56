"""The projector of `raysum.mpi`. Importing this module, unlike that one, waits for no other rank."""

import os
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core, _storage
from .._errors import ArgumentError, ArgumentTypeError, option
from .._geometry.grid import Grid
from .._geometry.scan import Scan
from .._operator import projector
from . import neighbours, shared_npy
from .link import Link, link_for
from .ranks import Ranks

_Index = tuple[EllipsisType, slice, slice, slice]
#: The two spaces of a projector, as indices into its pairs of shapes and of parts.
_VOLUME, _PROJECTIONS = 0, 1


class Projector(projector.Projector):
    """A `raysum.Projector` whose arrays are shared out: each rank has a slab of the volume and some detector rows.

    Projections, `raysum.fbp` and all solvers take and return this rank's parts. Every rank makes the same calls in the
    same order, one at a time. An error inside one of them cannot be caught: it is printed, and ends the job.
    An error on one rank in making the projector is raised on all.

    Args:
        grid: The whole 3D grid.
        scan: The whole scan.
        comm: A communicator of mpi4py. By default ``MPI.COMM_WORLD``.
        slices: The thickness of each rank's slab. By default they are nearly equal.
        **options: Those of `raysum.Projector`. By default the ranks of a machine take its GPUs in turn, and divide
            the cores and the GPU memory that they have in common.
    """

    __slots__ = ()
    _is_shared = True

    def __init__(
        self, grid: Grid, scan: Scan, *, comm: Any = None, slices: Sequence[int] | None = None, **options: Any
    ) -> None:
        link = link_for(comm)
        ranks = Ranks.of(link)
        machine = neighbours.find(ranks)
        with ranks.together():
            options = neighbours.default_options(ranks.rank, machine, options)
            whole = projector.Projector(grid, scan, **options)
            thicknesses = [] if slices is None else _arguments.sizes("slices", slices)
        same = {
            "grid": (grid.shape, grid.voxel_size, grid.center),
            "scan": scan.to_json(),
            "slices": thicknesses,
            **{name: whole._options[name] for name in ("model", "supersampling", "voxel_supersampling")},
        }
        ranks.require_same(same)
        self._adopt(_core.shared(whole._native, link, thicknesses), grid, scan, whole._options, whole._given)

    @property
    def _link(self) -> Link:
        link: Link = _core.link_of(self._native)
        return link

    @property
    def _leads(self) -> bool:
        return self.rank == 0

    @property
    def rank(self) -> int:
        """This process's number in the communicator."""
        return self._link.rank

    @property
    def volume_index(self) -> _Index:
        """This rank's slab is ``volume[A.volume_index]``."""
        return self._index(_VOLUME)

    @property
    def projections_index(self) -> _Index:
        """This rank's rows, in all views, are ``projections[A.projections_index]``."""
        return self._index(_PROJECTIONS)

    @property
    def volume_shape(self) -> tuple[int, ...]:
        """The shape of this rank's slab."""
        return self._shapes[_VOLUME]

    @property
    def projections_shape(self) -> tuple[int, ...]:
        """The shape of this rank's part of the projections."""
        return self._shapes[_PROJECTIONS]

    def save_volume(self, path: str | os.PathLike[str], volume: ArrayLike, *, force: bool = False) -> None:
        """Writes all ranks' slabs as one float32 .npy file, in a folder that they all see.

        The file appears only once it is whole. An older one is replaced only with ``force``; without it, every rank
        raises `FileExistsError`, which can be caught.
        """
        self._save(path, _VOLUME, "volume", volume, force)

    def save_projections(self, path: str | os.PathLike[str], projections: ArrayLike, *, force: bool = False) -> None:
        """Like `save_volume`, for the ranks' rows."""
        self._save(path, _PROJECTIONS, "projections", projections, force)

    def norm(self, *, tolerance: float = 1e-5) -> float:
        """The spectral norm of the whole operator."""
        with self._link.ending_job_on_error():
            return super().norm(tolerance=tolerance)

    def __call__(self, volume: Any, *, out: Any = None, vectors: Any = None) -> Any:
        """The same as `forward_project`. It takes no ``vectors``."""
        if vectors is not None:
            with self._link.ending_job_on_error():
                raise ArgumentTypeError(
                    "vectors", "is given, but a projector that ranks share has no gradients for its geometry."
                )
        return super().__call__(volume, out=out)

    def as_scipy(self) -> NoReturn:
        """Not available: SciPy's solvers would sum over one rank's part only."""
        raise TypeError("as_scipy needs whole arrays, but each rank has a part. Use Raysum's solvers.")

    def __getstate__(self) -> NoReturn:
        raise TypeError("A projector that ranks share cannot be pickled or copied. Pickle its grid and scan.")

    def __repr__(self) -> str:
        return f"<rank {self.rank} of {self._link.size} in {super().__repr__()}>"

    def _index(self, space: int) -> _Index:
        outer, middle, inner = (slice(*ends) for ends in _core.own_parts(self._native)[space])
        return ..., outer, middle, inner

    def _save(self, path: object, space: int, name: str, array: ArrayLike, force: bool) -> None:
        ranks = Ranks.of(self._link)
        with self._link.ending_job_on_error():
            part, needed = np.asarray(array), self._shapes[space]
            if part.dtype.kind not in "biuf":
                raise ArgumentTypeError(name, f"has dtype {part.dtype}, but must hold real numbers.")
            if part.shape[-3:] != needed:
                raise ArgumentError(name, f"has shape {part.shape}, but the part of rank {self.rank} has {needed}.")
            batch = part.shape[:-3]
            first = [0] * len(batch) + [begin for begin, _ in _core.own_parts(self._native)[space]]
            whole, file = (self.grid.shape, self.scan.shape)[space], _storage.checked_path(path)
            ranks.require_same(
                {
                    "The array to save": (name, whole),
                    f"The batch of {name}": batch,
                    "The file's name": file.name,
                    "force": _arguments.flag("force", force),
                }
            )
            is_saved = shared_npy.save(ranks, file, part, (*batch, *whole), first, force)
        if not is_saved:
            raise FileExistsError(f"{file} exists. Choose another name, or pass {option('force', True)} to replace it.")
