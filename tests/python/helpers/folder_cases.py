"""What test_folders.py runs in other processes, in an empty folder. The arguments are a case and the outputs."""

import os
import resource
import signal
import sys
import threading
import time

import numpy as np

from raysum.io import create

CASE, NAMES = sys.argv[1], sys.argv[2:]
VOLUME = np.arange(100 * 5 * 6).reshape(100, 5, 6)


def keep_writing(writer):
    while True:
        writer.write(0, VOLUME)


def alone():
    if CASE == "limit":
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The tests may run with it ignored.
    with create(NAMES[0], VOLUME.shape, force=True) as writer:
        writer.write(0, VOLUME)
        for _ in range(3):
            threading.Thread(target=keep_writing, args=[writer], daemon=True).start()
        time.sleep(0.05)
        os.kill(os.getpid(), getattr(signal, CASE))
        time.sleep(30)


def ranks():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    for name in NAMES:
        with create(name, VOLUME.shape, settings={"by": comm.rank}, comm=comm) as writer:
            first, end = (len(VOLUME) * rank // comm.size for rank in (comm.rank, comm.rank + 1))
            writer.write(first, VOLUME[first:end])
            if CASE == "one rank fails" and comm.rank == 1:
                raise ZeroDivisionError


ranks() if "rank" in CASE else alone()
