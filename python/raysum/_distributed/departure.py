"""Lets the ranks of an MPI job find out that one of them has exited, before they have a communicator of Raysum's own.

A rank that exits waits for the others in MPI_Finalize, so they must not wait for it. It cannot tell them by a message,
which the script's own receives might take, nor by a collective call, since not every rank need import Raysum. So it
publishes a name, which they look up.
"""

import atexit
import contextlib
import os
import sys
from typing import Any

#: These tell jobs apart where they share a name server.
_JOB_VARIABLES = "PMIX_NAMESPACE", "PMI_KVSNAME", "SLURM_JOB_ID", "SLURM_STEP_ID"

_process, _has_announced = os.getpid(), False


def _name(world_rank: int) -> str:
    return "-".join(["raysum-exit", *(os.environ.get(name, "") for name in _JOB_VARIABLES), str(world_rank)])


@atexit.register
def announce() -> None:
    """Does nothing outside a running job of several ranks. A forked child is no rank."""
    global _has_announced
    mpi: Any = sys.modules.get("mpi4py.MPI")
    if _has_announced or mpi is None or os.getpid() != _process or not mpi.Is_initialized() or mpi.Is_finalized():
        return
    _has_announced = True
    if mpi.COMM_WORLD.Get_size() > 1:
        with contextlib.suppress(mpi.Exception):  # Not every launcher has a name server.
            mpi.Publish_name(_name(mpi.COMM_WORLD.Get_rank()), "exited")


def has_exited(world_rank: int) -> bool:
    mpi: Any = sys.modules["mpi4py.MPI"]
    try:
        mpi.Lookup_name(_name(world_rank))
    except mpi.Exception:
        return False
    return True
