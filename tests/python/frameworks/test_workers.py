"""Fresh and forked processes that use PyTorch."""

import pytest

from support import run_python

pytest.importorskip("torch")

PRELUDE = """
import numpy as np, raysum as rs
scan = rs.parallel_beam(np.linspace(0, np.pi, 7, endpoint=False), 13)
A = rs.Projector(rs.Grid((8, 9)), scan, device="cpu", threads=2)
import torch

def from_workers(make):
    loader = torch.utils.data.DataLoader(
        range(4), None, collate_fn=make, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    return list(loader)

def sample(A, seed):
    return rs.fbp(A, A(torch.randn(8, 9, generator=torch.Generator().manual_seed(seed))))
"""


def test_the_first_call_may_be_compiled_and_forked_workers_follow():
    code = """
x = torch.ones(8, 9)
first = torch.compile(lambda x: rs.fbp(A, A(x)), backend="eager", fullgraph=True)(x)
print(torch.equal(first, rs.fbp(A, A(x))))
print(all(torch.equal(made, sample(A, seed)) for seed, made in enumerate(from_workers(lambda seed: sample(A, seed)))))
"""
    assert run_python(PRELUDE + code).split() == ["True", "True"]


@pytest.mark.gpu
def test_workers_of_a_process_that_uses_the_gpu_and_an_exit_with_work_pending():
    code = """
x, inherited = torch.ones(8, 9, device="cuda"), None

def work(seed):
    try:
        sample(inherited or rs.Projector(A.grid, scan, device="cuda"), seed)
        refusal = "none"
    except rs.DeviceError as error:
        refusal = str(error)
    return refusal, sample(A, seed), sample(rs.Projector(A.grid, scan), seed)

for _ in range(2):  # First only PyTorch has used CUDA, and then Raysum too.
    for seed, (refusal, *made) in enumerate(from_workers(work)):
        assert all(torch.equal(each, sample(A, seed)) for each in made)
    print(*refusal.splitlines())
    inherited = rs.Projector(A.grid, scan, device="cuda")
    inherited(x)
torch.cuda._sleep(10**8)
pending = inherited.T(inherited(x.requires_grad_()))
"""
    refusals = run_python(PRELUDE + code).splitlines()
    assert len(refusals) == 2
    assert all("fork" in refusal for refusal in refusals), refusals
