"""The messages between ranks. No wait for one outlasts the rank that should send it."""

import contextlib
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import ArgumentTypeError
from . import ending
from .ending import MPI

_DATA_TAG, _NOTICE_TAG = 0, 1
#: Ranks that disagree on a message's length are undefined in MPI. So every gather starts with this fixed record: a
#: checksum of the call's label, the true length, and the first bytes, which are all of them in most calls.
_INLINE_BYTES = 256
_HEADER = np.dtype([("label", "<u4"), ("length", "<i8"), ("start", f"V{_INLINE_BYTES}")])

_LINK_KEY = MPI.Comm.Create_keyval()
_links: list["Link"] = []  # The C++ library does not keep a link alive.


class Link:
    """Raysum's own duplicate of a communicator. The C++ library calls `trade` and `gather`.

    Every shared call starts with a gather, which finds out if a rank has exited or is in another call.
    """

    def __init__(self, comm: Any) -> None:
        self.rank: int = comm.Get_rank()
        self.size: int = comm.Get_size()
        self._comm = comm.Dup()
        self._exits = ending.ExitChannel(comm)
        self._sent_notices: list[Any] = []

    def trade(self, sent: memoryview, to: int, received: memoryview, source: int) -> None:
        """Sends floats to one rank, and receives floats from another. An empty message is left out."""
        requests = [self._comm.Irecv([received, MPI.FLOAT], source, _DATA_TAG)] if len(received) else []
        self._wait(requests + ([self._comm.Isend([sent, MPI.FLOAT], to, _DATA_TAG)] if len(sent) else []))

    def gather(self, own: memoryview, everyone: memoryview) -> None:
        """Fills one buffer with the equally long ones of all ranks."""
        everyone[:] = b"".join(self.gather_bytes(bytes(own), f"{own.nbytes} bytes"))

    def gather_bytes(self, own: bytes, label: str) -> list[bytes]:
        """Each rank's bytes. Raises on all ranks unless all give the same `label`, which stands for their call."""
        header = np.array((zlib.crc32(label.encode()), len(own), own[:_INLINE_BYTES]), _HEADER)
        headers = np.empty(self.size, _HEADER)
        self._exits.gathers += 1
        self._wait([self._comm.Iallgather([header.tobytes(), MPI.BYTE], [headers.view(np.uint8), MPI.BYTE])])
        labels, lengths, starts = zip(*headers.tolist(), strict=True)
        if others := [rank for rank, each in enumerate(labels) if each != labels[0]]:
            raise RuntimeError(f"Ranks 0 and {others[0]} are in different calls, but all must make the same ones.")
        if max(lengths) <= _INLINE_BYTES:
            return [start[:length] for start, length in zip(starts, lengths, strict=True)]
        everyone = np.empty(sum(lengths), np.uint8)
        self._wait([self._comm.Iallgatherv([own, MPI.BYTE], [everyone, list(lengths), MPI.BYTE])])
        return [part.tobytes() for part in np.split(everyone, np.cumsum(lengths)[:-1])]

    def send_notices(self) -> None:
        """Sends an empty message to every other rank, without waiting. All must then call `clear_notices`."""
        others = (rank for rank in range(self.size) if rank != self.rank)
        self._sent_notices = [self._comm.Isend(b"", rank, _NOTICE_TAG) for rank in others]

    def has_notice(self) -> bool:
        return bool(self._comm.Iprobe(tag=_NOTICE_TAG))

    def clear_notices(self, senders: list[int]) -> None:
        received = [self._comm.Irecv(bytearray(), rank, _NOTICE_TAG) for rank in senders if rank != self.rank]
        self._wait(received + self._sent_notices)
        self._sent_notices = []

    def end_job(self) -> None:
        """Ends the job with the exception that is being handled, unless this rank is alone."""
        if self.size > 1:
            ending.end_job(sys.exc_info()[1] or RuntimeError("A shared call has failed."))

    @contextlib.contextmanager
    def ending_job_on_error(self) -> Iterator[None]:
        """For work in which the others may be waiting for this rank's messages."""
        try:
            yield
        except BaseException:
            self.end_job()
            raise

    def _wait(self, requests: list[Any]) -> None:
        while not MPI.Request.Testall(requests):
            self._exits.check()
            os.sched_yield()


def link_for(comm: Any) -> Link:
    """Collective at the first use of a communicator. None stands for ``MPI.COMM_WORLD``."""
    comm = MPI.COMM_WORLD if comm is None else comm
    if not isinstance(comm, MPI.Intracomm):
        raise ArgumentTypeError("comm", f"has type {type(comm).__name__}, but must be an intracommunicator of mpi4py.")
    link: Link | None = comm.Get_attr(_LINK_KEY)
    if link is None:
        ending.wait_for_first_use(comm)
        link = Link(comm)
        comm.Set_attr(_LINK_KEY, link)
        _links.append(link)
    return link
