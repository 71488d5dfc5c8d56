"""Starts a script on several ranks."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

# Open MPI's settings for containers and small machines.
ALLOWANCES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
}


def mpirun(ranks, script, *arguments, folder=None, **environment):
    if not (shutil.which("mpirun") and importlib.util.find_spec("mpi4py")):
        if os.environ.get("RAYSUM_REQUIRE_MPI") == "1":
            pytest.fail("RAYSUM_REQUIRE_MPI is set, but mpirun or mpi4py is missing")
        pytest.skip("No module named mpi4py, or no mpirun")
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), sys.executable, script, *arguments]
    environment = os.environ | ALLOWANCES | environment
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=90)
