"""How ranks talk, and how they avoid waiting for one that has failed or left."""

import atexit
import contextlib
import contextvars
import hashlib
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import departure

try:
    from mpi4py import MPI
except ImportError as error:
    raise ImportError("raysum.mpi needs an MPI library and mpi4py: pip install mpi4py") from error

_DATA, _FAREWELL = 0, 1  # tags
_SECONDS_BETWEEN_LOOKUPS = 0.5
_FIRST_BYTES = 256
_KEY = MPI.Comm.Create_keyval()
_links: list["Link"] = []  # The C++ library relies on their staying.
#: Tells of an error that ends the job, in place of its traceback.
last_words: contextvars.ContextVar[Callable[[BaseException], None] | None]
last_words = contextvars.ContextVar("last_words", default=None)


class Link:
    """Raysum's own duplicate of a communicator.

    Every shared call starts with a `gather`. A rank that exits tells the next one how many of those it took part in.
    So where ranks wait for one that has left, the first of them in the ring finds out.
    """

    def __init__(self, comm: Any) -> None:
        self.rank: int = comm.Get_rank()
        self.size: int = comm.Get_size()
        self._comm = comm.Dup()
        self._gathers = 0
        self._behind = (self.rank - 1) % self.size
        self._left_after: int | None = None

    def trade(self, sent: memoryview, to: int, received: memoryview, source: int) -> None:
        """Of floats. An empty message is neither sent nor waited for."""
        requests = [self._comm.Irecv([received, MPI.FLOAT], source, _DATA)] if len(received) else []
        self._wait(requests + ([self._comm.Isend([sent, MPI.FLOAT], to, _DATA)] if len(sent) else []))

    def gather(self, own: Any, everyone: Any) -> None:
        """Fills one buffer with the equally long ones of all ranks."""
        own = bytes(own)
        # Unequal lengths are undefined in MPI. So the first message has a fixed one, and tells the true one.
        first = self._allgather(len(own).to_bytes(8, "little") + own[:_FIRST_BYTES].ljust(_FIRST_BYTES))
        if (others := np.flatnonzero((first[:, :8] != first[0, :8]).any(axis=1))).size:
            raise RuntimeError(f"Ranks 0 and {others[0]} are in different calls, but all must make the same ones.")
        rows = first[:, 8 : 8 + len(own)] if len(own) <= _FIRST_BYTES else self._allgather(own)
        everyone[:] = rows.tobytes()

    def share(self, own: bytes) -> list[bytes]:
        """Each rank's bytes, which are equally many."""
        everyone = bytearray(len(own) * self.size)
        self.gather(own, everyone)
        return [bytes(everyone[start : start + len(own)]) for start in range(0, len(everyone), len(own))]

    def require_everyone(self) -> None:
        """Ends the job if a rank has exited. Comes before calls of MPI's own, which would wait for it for ever."""
        with self.together():
            self.share(b"\0")

    def require_same(self, given: dict[str, object]) -> None:
        """Raises on every rank, unless each value prints alike on all."""
        for name, value in given.items():
            digests = self.share(hashlib.sha256(repr(value).encode()).digest())
            if others := [rank for rank, digest in enumerate(digests) if digest != digests[0]]:
                raise ValueError(f"{name} differs between ranks 0 and {others[0]}, but must be the same on all.")

    def fail(self) -> None:
        """Ends the job with the exception that is being handled, unless this rank is alone."""
        if self.size == 1:
            return
        tell, error = last_words.get(), sys.exc_info()[1]
        if tell is not None and error is not None:
            try:
                tell(error)
            finally:
                _end_job()
        _abort(traceback.format_exc())

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """For work in which the others may be waiting for this rank."""
        try:
            yield
        except BaseException:
            self.fail()
            raise

    @contextlib.contextmanager
    def all_or_none(self) -> Iterator[None]:
        """For work of each rank alone. An exception can be caught if every rank has one, and else ends the job."""
        try:
            yield
        except Exception:
            if b"\0" in self.share(b"\1"):
                self.fail()
            raise
        self.share(b"\0")

    def _allgather(self, own: bytes) -> NDArray[np.uint8]:
        everyone = np.empty((self.size, len(own)), np.uint8)
        self._gathers += 1
        self._wait([self._comm.Iallgather([own, MPI.BYTE], [everyone, MPI.BYTE])])
        return everyone

    def _wait(self, requests: list[Any]) -> None:
        while not MPI.Request.Testall(requests):
            if self._left_after is None and self._comm.Iprobe(self._behind, _FAREWELL):
                self._hear_farewell()
            if self._left_after is not None and self._left_after < self._gathers:
                raise RuntimeError(f"Rank {self._behind} has exited without making this call, which needs every rank.")
            os.sched_yield()

    def _say_farewell(self) -> Any:
        return self._comm.Isend(np.array([self._gathers], np.int64), (self.rank + 1) % self.size, _FAREWELL)

    def _hear_farewell(self) -> None:
        if self._left_after is None:
            count = np.zeros(1, np.int64)
            self._comm.Recv(count, self._behind, _FAREWELL)
            self._left_after = int(count[0])


def _meet(comm: Any) -> None:
    """Waits for the ranks of a communicator that has no link yet. Each ends the job if the one behind it has exited."""
    group, world = comm.Get_group(), MPI.COMM_WORLD.Get_group()
    (behind,) = MPI.Group.Translate_ranks(group, [(comm.Get_rank() - 1) % comm.Get_size()], world)
    group.Free()
    world.Free()
    everyone, asked = comm.Ibarrier(), time.monotonic()
    while not everyone.Test():
        time.sleep(0.001)
        if time.monotonic() - asked < _SECONDS_BETWEEN_LOOKUPS:
            continue
        if behind != MPI.UNDEFINED and departure.has_exited(behind):
            rank = MPI.COMM_WORLD.Get_rank()
            _abort(f"It has exited, but rank {rank} waits for it to make a projector or to share a file.\n", behind)
        asked = time.monotonic()


def link_for(comm: Any) -> Link:
    """Collective at the first use of a communicator. None stands for ``MPI.COMM_WORLD``."""
    comm = MPI.COMM_WORLD if comm is None else comm
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm has type {type(comm).__name__}, but must be an intracommunicator of mpi4py.")
    link: Link | None = comm.Get_attr(_KEY)
    if link is None:
        _meet(comm)
        link = Link(comm)
        comm.Set_attr(_KEY, link)
        _links.append(link)
    return link


def _abort(cause: str, failed: int | None = None) -> None:
    """`failed` is the rank to blame, by default this one."""
    failed = MPI.COMM_WORLD.Get_rank() if failed is None else failed
    try:  # In one write, since other ranks may fail at the same time.
        sys.stderr.write(f"Rank {failed} has failed, which ends the job:\n{cause}")
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        _end_job()


def _end_job() -> None:
    """Open MPI's mpirun can hang in MPI_Abort while other ranks wait in MPI_Finalize. It ends the job as well when a
    rank exits without finalizing, which other launchers need not do. Only that mpirun sets the variable.
    """
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        os._exit(1)
    MPI.COMM_WORLD.Abort(1)


def _is_running() -> bool:
    """False in a forked child, which is no rank."""
    return os.getpid() == _process and not MPI.Is_finalized()


def _on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if _is_running() and MPI.COMM_WORLD.Get_size() > 1:
        _abort("".join(traceback.format_exception(kind, error, trace)))
    _earlier_hook(kind, error, trace)


@atexit.register
def _leave() -> None:
    """At exit, or at the start of the script's own `MPI.Finalize`."""
    global _has_left
    if _has_left or not _is_running():
        return
    _has_left = True
    departure.announce()
    farewells = [link._say_farewell() for link in _links]
    for link in _links:
        while link._left_after is None and not link._comm.Iprobe(link._behind, _FAREWELL):
            time.sleep(0.001)  # A receive would keep a core busy for as long as the others work.
        link._hear_farewell()
    MPI.Request.Waitall(farewells)


_process, _has_left = os.getpid(), False
MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: _leave()), True)
_earlier_hook, sys.excepthook = sys.excepthook, _on_uncaught
