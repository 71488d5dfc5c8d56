"""Lets ranks that have no link find out that one of them has exited, or that the job has failed.

A rank that exits waits for the others in MPI_Finalize, so they must not wait for it. It cannot tell them by a message,
which the script's own receives might take, nor by a collective call, since not every rank need import Raysum. So it
publishes a name with MPI's name service, and they look that up. ``import raysum`` loads this module, but not mpi4py.
"""

import atexit
import contextlib
import os
import sys
from typing import Any

#: These tell jobs apart where they share a name server.
_JOB_VARIABLES = "PMIX_NAMESPACE", "PMI_KVSNAME", "SLURM_JOB_ID", "SLURM_STEP_ID"

_process, _has_announced = os.getpid(), False


def _mpi() -> Any:
    return sys.modules.get("mpi4py.MPI")


def is_one_of_several_ranks() -> bool:
    """False before MPI_Init, after MPI_Finalize, and in a forked child."""
    mpi = _mpi()
    if mpi is None or os.getpid() != _process or not mpi.Is_initialized() or mpi.Is_finalized():
        return False
    return bool(mpi.COMM_WORLD.Get_size() > 1)


def _name(event: str) -> str:
    return "-".join(["raysum", *(os.environ.get(name, "") for name in _JOB_VARIABLES), event])


def _publish(event: str) -> None:
    with contextlib.suppress(_mpi().Exception):  # Not every launcher has a name server.
        _mpi().Publish_name(_name(event), "published")


def _is_published(event: str) -> bool:
    try:
        _mpi().Lookup_name(_name(event))
    except _mpi().Exception:
        return False
    return True


@atexit.register
def announce_exit() -> None:
    global _has_announced
    if not _has_announced and is_one_of_several_ranks():
        _has_announced = True
        _publish(f"exit-{_mpi().COMM_WORLD.Get_rank()}")


def has_exited(world_rank: int) -> bool:
    return _is_published(f"exit-{world_rank}")


def announce_failure() -> None:
    if not has_job_failed():
        _publish("failure")


def has_job_failed() -> bool:
    return _is_published("failure")
