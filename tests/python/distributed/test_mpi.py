"""Several ranks against one process. The ranks' side is in rank_cases.py."""

import os

import numpy as np
import pytest

from launching import mpirun
from manual import ROOT
from support import HELPERS

ALONE_ON_GPU = [pytest.mark.gpu, pytest.mark.exclusive]


def run_case(ranks, case, folder, device="cpu"):
    return mpirun(ranks, HELPERS / "rank_cases.py", case, device, folder)


@pytest.mark.parametrize(("ranks", "device"), [(2, "cpu"), (3, "cpu"), pytest.param(3, "cuda", marks=ALONE_ON_GPU)])
def test_uneven_slabs_match_one_process(ranks, device, tmp_path):
    done = run_case(ranks, "good", tmp_path, device)
    assert (done.returncode, done.stdout.count("passed")) == (0, ranks), done.stderr


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("uncaught", "OSError: the detector's file is missing"),
        ("data", "projections holds nan at (3, 1, 2)"),
        ("callback", "ZeroDivisionError"),
        ("options", "Ranks 0 and 1 differ in the solver, its options or the batch"),
        ("exit", "Rank 1 has exited without making this call"),
        ("early exit", "Rank 1 has exited without making this call"),
        ("exit before a group", "It has exited, but rank 0 waits for it to make a projector"),
        ("finalize", "Rank 1 has exited without making this call"),
        ("projector", "threads is 0"),
        ("order", "Ranks 0 and 1 are in different calls"),
        ("batch", "The batch of volume differs between ranks 0 and 1"),
        ("relaxation", "Ranks 0 and 1 differ in the solver, its options or the batch"),
        ("type", "iterations is '5'"),
        ("empty", "The batch is empty"),
        ("killed", "signal 9"),
    ],
)
def test_one_rank_ends_the_job_and_leaves_no_result(case, message, tmp_path):
    done = run_case(3, case, tmp_path)
    assert done.returncode != 0
    assert message in done.stderr + done.stdout
    assert os.listdir(tmp_path) == (["x.npy.partial"] if case == "killed" else [])
    for draft in tmp_path.iterdir():
        with pytest.raises((ValueError, EOFError)):
            np.load(draft)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_sample(ranks, tmp_path):
    done = mpirun(ranks, ROOT / "samples" / "several_ranks.py", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "ball.npy")[20:28, 20:28, 20:28].mean() == pytest.approx(0.02, rel=0.02)
