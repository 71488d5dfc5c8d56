"""The processes that share some work, and succeed or fail as one. A single process needs no mpi4py."""

import contextlib
import hashlib
import importlib
import os
import pickle
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._errors import ArgumentTypeError

if TYPE_CHECKING:
    from .link import Link

#: Launchers give the number of ranks in one of these: Open MPI; MPICH, Intel MPI and Slurm's PMI; MVAPICH.
_SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"


class _AnotherRankFailed(Exception):
    """Takes a rank from `Ranks.poll` to the end of `Ranks.together`."""


def launched_world() -> Any:
    """``MPI.COMM_WORLD`` if a launcher has started several processes, and else None."""
    size = next((int(value) for name in _SIZE_VARIABLES if (value := os.environ.get(name, "")).isdecimal()), None)
    if size == 1 or (size is None and "PMIX_RANK" not in os.environ):
        return None
    try:
        world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    except (ImportError, RuntimeError):
        raise ImportError("Sharing the work among ranks needs an MPI library and mpi4py: pip install mpi4py") from None
    if size not in (None, world.Get_size()):
        raise OSError(
            f"The launcher started {size} ranks, but mpi4py sees {world.Get_size()}. Use the mpirun of its MPI library."
        )
    return world if world.Get_size() > 1 else None


class Ranks:
    """The ranks of a communicator of mpi4py, or one process if that is None. Making it is collective.

    Attributes:
        comm: The communicator that was given, or None if it has one rank.
    """

    def __init__(self, comm: Any) -> None:
        if comm is not None and not hasattr(comm, "allgather"):
            raise ArgumentTypeError("comm", f"has type {type(comm).__name__}, but must be a communicator of mpi4py.")
        self.comm = comm if comm is not None and comm.Get_size() > 1 else None
        self._link: Link | None = None
        self._is_together = False
        if self.comm is not None:
            from .link import link_for

            self._link = link_for(self.comm)

    @classmethod
    def of(cls, link: "Link") -> "Ranks":
        ranks = cls(None)
        ranks._link = link
        return ranks

    @property
    def rank(self) -> int:
        return 0 if self._link is None else self._link.rank

    @property
    def size(self) -> int:
        return 1 if self._link is None else self._link.size

    def share_of(self, whole: range) -> range:
        """This rank's part, if all take nearly equal ones in their order."""
        return whole[len(whole) * self.rank // self.size : len(whole) * (self.rank + 1) // self.size]

    def gather(self, own: object, label: str = "") -> list[Any]:
        """What each rank gives. Collective. Ranks that give different labels are in different calls."""
        if self._link is None:
            return [own]
        with self._link.ending_job_on_error():
            return [pickle.loads(each) for each in self._link.gather_bytes(pickle.dumps(own), label)]

    def barrier(self) -> None:
        self.gather(None, "barrier")

    def require_same(self, given: dict[str, object]) -> None:
        """Raises on every rank, unless each value prints alike on all. Collective."""
        own = [hashlib.sha256(repr(value).encode()).digest() for value in given.values()]
        everyone = self.gather(own, f"comparing {len(given)} values")
        for name, digests in zip(given, zip(*everyone, strict=True), strict=True):
            if others := [rank for rank, digest in enumerate(digests) if digest != digests[0]]:
                raise ValueError(f"{name} differs between ranks 0 and {others[0]}, but must be the same on all.")

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Around work that each rank does alone, with no collective call. If one fails, all raise its error.

        A rank that fails sends the others a notice, so that `poll` cuts their work short.
        """
        if self._link is None:
            yield
            return
        failure, self._is_together = None, True
        try:
            yield
        except _AnotherRankFailed:
            pass
        except BaseException as error:
            failure = error
            self._link.send_notices()
        self._is_together = False
        own = None if failure is None else _portable(failure)
        failures = {rank: each for rank, each in enumerate(self.gather(own, "together")) if each is not None}
        with self._link.ending_job_on_error():
            self._link.clear_notices(list(failures))
        if failure is not None:
            raise failure
        for first, errno in failures.values():
            if isinstance(first, OSError):
                first.errno = errno
            raise first

    def poll(self) -> None:
        """Within `together`, gives up this rank's work if another rank has failed."""
        if self._is_together and self._link is not None and self._link.has_notice():
            raise _AnotherRankFailed


def _portable(error: BaseException) -> tuple[BaseException, int | None]:
    """The error, or the nearest built-in one if pickling spoils it, and its errno, which pickling may drop."""
    errno = error.errno if isinstance(error, OSError) else None
    with contextlib.suppress(Exception):
        if isinstance(error, Exception | KeyboardInterrupt) and str(pickle.loads(pickle.dumps(error))) == str(error):
            return error, errno
    kinds = ValueError, TypeError, OSError, MemoryError, ImportError
    return next((kind for kind in kinds if isinstance(error, kind)), RuntimeError)(str(error)), errno
