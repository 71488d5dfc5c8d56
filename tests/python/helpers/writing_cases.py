"""What test_writing.py runs in other processes, in an empty folder."""

import os
import resource
import signal
import sys
import time

import numpy as np

from raysum.io import create

CASE = sys.argv[1]
VOLUME = np.arange(210).reshape(7, 5, 6)


def alone():
    if CASE == "limit":
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    if CASE == "exit":
        create("x.npy", VOLUME.shape).write(0, VOLUME)
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The tests may run with these two ignored.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with create("x.npy", VOLUME.shape) as writer:
        writer.write(0, VOLUME)
        assert len(os.listdir()) == 2
        os.kill(os.getpid(), getattr(signal, CASE))
        time.sleep(30)


def raises(kind, call):
    try:
        call()
    except kind:
        return True
    return False


def ranks():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    for suffix in [".tif", ".h5", ".mrc", ".npy"]:
        settings = {"by": str(comm.rank) * (1 + 5000 * comm.rank)}
        with create(f"x{suffix}", VOLUME.shape, settings=settings, comm=comm) as writer:
            for first in range(comm.rank, len(VOLUME), comm.size):
                writer.write(first, VOLUME[first : first + 1])
            if CASE == "one rank fails" and comm.rank == 1:
                raise ZeroDivisionError
    assert raises(FileExistsError, lambda: create("x.h5", VOLUME.shape, comm=comm))
    assert raises(ValueError, lambda: create("y.h5", (7, 5, 6 + comm.rank), comm=comm))
    assert raises(ValueError, create("y.npy", VOLUME.shape, comm=comm).close)
    print("passed")


ranks() if "rank" in CASE else alone()
