"""How a rank exits, and how a failure ends the whole job.

Open MPI 4.1's mpirun can hang or crash if it must kill a job while some of the ranks are inside MPI_Finalize. So a rank
that exits first waits for all that it has a link with, and a rank that fails aborts the job at once only if that wait
holds back every other rank.
"""

import atexit
import contextlib
import math
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Any, NoReturn

import numpy as np

from . import departure

try:
    from mpi4py import MPI as MPI
except ImportError as error:
    raise ImportError("raysum.mpi needs an MPI library and mpi4py: pip install mpi4py") from error

_EXIT_TAG, _FAILURE_TAG = 0, 1
#: A rank that ends the job sends this in place of its number of gathers.
_FAILED = -1
#: How long a rank that has failed waits for the others, before it has the job killed.
_PATIENCE_SECONDS = 10

_channels: list["ExitChannel"] = []
_has_left = False
_report_error: Callable[[BaseException], None] | None = None


class ExitChannel:
    """Tells the ranks of a link that one of them has exited. Making it is collective.

    The ranks form a ring. One that exits tells the next how many gathers it took part in. So where ranks wait for one
    that has left, the first of them in the ring finds out.
    """

    def __init__(self, comm: Any) -> None:
        self.comm = comm.Dup()
        rank, size = comm.Get_rank(), comm.Get_size()
        self._previous, self._next = (rank - 1) % size, (rank + 1) % size
        self._previous_gathers: int | None = None
        #: How many gathers this rank has begun.
        self.gathers = 0
        _channels.append(self)

    def check(self) -> None:
        """Raises if the previous rank has exited before the gather that this one has reached."""
        gathers = self.receive_exit()
        if gathers == _FAILED:
            _exit_with_failure()
        if gathers is not None and gathers < self.gathers:
            raise RuntimeError(f"Rank {self._previous} has exited without making this call, which needs every rank.")

    def send_exit(self, has_failed: bool) -> list[Any]:
        """Returns requests that are complete once all ranks have exited."""
        gathers = np.array([_FAILED if has_failed else self.gathers], np.int64)
        return [self.comm.Isend(gathers, self._next, _EXIT_TAG), self.comm.Ibarrier()]

    def receive_exit(self) -> int | None:
        """The previous rank's number of gathers, or None while it has not exited."""
        if self._previous_gathers is None and self.comm.Iprobe(self._previous, _EXIT_TAG):
            gathers = np.zeros(1, np.int64)
            self.comm.Recv(gathers, self._previous, _EXIT_TAG)
            self._previous_gathers = int(gathers[0])
        return self._previous_gathers


def wait_for_first_use(comm: Any) -> None:
    """A barrier for a communicator that has no link yet. It ends the job if a rank has exited instead of coming."""
    group, world = comm.Get_group(), MPI.COMM_WORLD.Get_group()
    (previous,) = MPI.Group.Translate_ranks(group, [(comm.Get_rank() - 1) % comm.Get_size()], world)
    group.Free()
    world.Free()
    barrier = comm.Ibarrier()
    while not _wait_until(barrier.Test, 0.5):
        # A rank announces a failure before its exit, so the lookups go in the other order.
        has_exited = previous != MPI.UNDEFINED and departure.has_exited(previous)
        if departure.has_job_failed():
            _exit_with_failure()
        if has_exited:
            rank = MPI.COMM_WORLD.Get_rank()
            _print_failure(
                previous, f"It has exited, but rank {rank} waits for it to make a projector or to share a file.\n"
            )
            _exit_with_failure()


def report_errors_with(report: Callable[[BaseException], None]) -> None:
    """From now on, an error that ends the job goes to `report`, and no traceback is printed."""
    global _report_error
    _report_error = report


def end_job(error: BaseException) -> NoReturn:
    """Reports the error and ends all ranks. This rank's stack does not unwind."""
    try:
        if _report_error is None:
            _print_failure(MPI.COMM_WORLD.Get_rank(), "".join(traceback.format_exception(error)))
        else:
            _report_error(error)
    finally:
        _exit_with_failure()


def wait_unless_first_to_fail() -> None:
    """Of ranks that fail at about the same time, only one returns before the job has ended, so only one reports."""
    if (comm := _world_channel()) is None:
        return
    rank, size = comm.Get_rank(), comm.Get_size()
    if not _wait_until(lambda: comm.Iprobe(tag=_FAILURE_TAG), 0.05):
        for other in set(range(size)) - {rank}:
            comm.Isend(b"", other, _FAILURE_TAG).Free()
        # Where two such messages cross, the lower rank goes first.
        if rank == 0 or not _wait_until(lambda: any(comm.Iprobe(lower, _FAILURE_TAG) for lower in range(rank)), 1):
            return
    time.sleep(_PATIENCE_SECONDS)


def _wait_until(is_done: Callable[[], bool], seconds: float = math.inf) -> bool:
    """False if the time runs out. MPI's own waits would keep a core busy for as long as the other ranks work."""
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return is_done()
        time.sleep(0.001)
    return True


def _world_channel() -> Any:
    """The communicator of a channel that has all ranks of the job, or None."""
    return next((each.comm for each in _channels if each.comm.Get_size() == MPI.COMM_WORLD.Get_size()), None)


def _print_failure(world_rank: int, cause: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # The job must end even if a stream is closed.
        # This is one write, since other ranks may fail at the same time.
        sys.stderr.write(f"Rank {world_rank} has failed, which ends the job:\n{cause}")
        sys.stderr.flush()
        sys.stdout.flush()


def _exit_with_failure() -> NoReturn:
    """Ends the job, whose failure has been reported."""
    is_under_open_mpirun = "OMPI_COMM_WORLD_SIZE" in os.environ
    if not is_under_open_mpirun or _world_channel() is not None:
        MPI.COMM_WORLD.Abort(1)
    # Some ranks may be inside MPI_Finalize. If all come there in time, mpirun has nothing to kill.
    try:
        departure.announce_failure()
        have_linked_ranks_left = _leave(has_failed=True)
        running = list(range(MPI.COMM_WORLD.Get_size()))

        def have_all_left() -> bool:
            while running and departure.has_exited(running[-1]):
                running.pop()
            return have_linked_ranks_left() and not running

        if _wait_until(have_all_left, _PATIENCE_SECONDS):
            MPI.Finalize()
        if callable(signal.getsignal(signal.SIGTERM)):  # It removes unfinished files, as when mpirun kills a rank.
            signal.raise_signal(signal.SIGTERM)
    finally:
        os._exit(1)  # Without MPI_Finalize, this has mpirun kill the other ranks.


def _leave(*, has_failed: bool) -> Callable[[], bool]:
    """Tells the others that this rank exits. Returns a test of whether all ranks of its links have done so too."""
    global _has_left
    _has_left = True
    departure.announce_exit()
    requests = [request for channel in _channels for request in channel.send_exit(has_failed)]
    return lambda: MPI.Request.Testall(requests) and all(each.receive_exit() is not None for each in _channels)


@atexit.register
def _on_exit() -> None:
    if not _has_left and departure.is_one_of_several_ranks():
        _wait_until(_leave(has_failed=False))


def _on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if departure.is_one_of_several_ranks():
        end_job(error)
    _earlier_hook(kind, error, trace)


# MPI_Finalize starts by deleting the attributes of COMM_SELF, so this also catches a script's own call of it.
MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: _on_exit()), True)
_earlier_hook, sys.excepthook = sys.excepthook, _on_uncaught
