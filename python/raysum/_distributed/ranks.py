"""The processes that share a file, so that they succeed or fail as one."""

import contextlib
import importlib
import os
import socket
from collections.abc import Iterator
from typing import Any

#: In which launchers tell a process how many there are: Open MPI; MPICH, Intel MPI and Slurm's PMI; MVAPICH.
_SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"
_STOP = 0  # a tag


class _Stopped(Exception):
    """Another rank has failed."""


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
    """One process, or those of a communicator of mpi4py."""

    def __init__(self, comm: Any) -> None:
        if comm is not None and not hasattr(comm, "allgather"):
            raise TypeError(f"comm has type {type(comm).__name__}, but must be a communicator of mpi4py.")
        self.comm = comm if comm is not None and comm.Get_size() > 1 else None
        self._own: Any = None
        if self.comm is not None:
            from . import link

            link.link_for(self.comm).require_everyone()
            self._own = self.comm.Dup()
        self.rank: int = 0 if self.comm is None else self.comm.Get_rank()
        self.size: int = 1 if self.comm is None else self.comm.Get_size()
        #: The ranks on this machine, this one included.
        self.neighbours = self.gather(socket.gethostname()).count(socket.gethostname())

    def close(self) -> None:
        if self._own is not None:
            self._own.Free()

    def gather(self, own: Any) -> list[Any]:
        return [own] if self._own is None else list(self._own.allgather(own))

    def share_of(self, whole: range) -> range:
        return whole[len(whole) * self.rank // self.size : len(whole) * (self.rank + 1) // self.size]

    def projector_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """With this rank's share of the cores and the GPUs. Collective."""
        if self.comm is None:
            return options
        from . import link, neighbours

        return neighbours.default_options(link.link_for(self.comm), options)

    def poll(self) -> None:
        """Within `together`: gives up if another rank has."""
        if self._own is not None and self._own.Iprobe(tag=_STOP):
            raise _Stopped

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Around work of each rank alone. If one fails, all raise its error, and so all clean up."""
        if self._own is None:
            yield
            return
        others = [rank for rank in range(self.size) if rank != self.rank]
        failure, notices = None, []
        try:
            yield
        except _Stopped:
            pass
        except BaseException as error:
            failure, notices = error, [self._own.Isend(b"", rank, _STOP) for rank in others]
        failures = self.gather(None if failure is None else _portable(failure))
        for rank in others:
            if failures[rank] is not None:
                self._own.Recv(bytearray(), rank, _STOP)
        for notice in notices:
            notice.Wait()
        if failure is not None:
            raise failure
        for each in failures:
            if each is not None:
                raise each


def _portable(error: BaseException) -> BaseException:
    """One that can be pickled, whatever library raised it."""
    if isinstance(error, KeyboardInterrupt):
        return KeyboardInterrupt()
    kinds = ValueError, TypeError, OSError, MemoryError, ImportError
    return next((kind for kind in kinds if isinstance(error, kind)), RuntimeError)(str(error))
