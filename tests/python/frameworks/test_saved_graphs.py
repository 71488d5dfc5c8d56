"""A saved graph gives its own projector's results in another process, or is refused."""

import subprocess
import sys

import numpy as np
import pytest

import raysum as rs
from support import half_turn, noise

GRID = rs.Grid((4, 6, 6), (1, 0.5, 0.5), (0.2, 0, 0))
SCAN = rs.cone_beam(2 * half_turn(8), (3, 12), (6, 1), source_distance=20, detector_distance=20, curved=True)

LOADER = """
import sys, torch, raysum as rs, raysum.torch
others = [rs.Projector(rs.Grid((4, 6, 6)), rs.parallel_beam([0.1] * 8, (3, 12))) for _ in range(9)]
x = torch.load("x.pt").requires_grad_()
result = torch.export.load("exported.pt2").module()(x)
torch.save([result, *torch.autograd.grad(result.sum(), x)], "results.pt")
"""


@pytest.mark.filterwarnings("ignore")  # PyTorch's own, about torch.jit.
def test_pytorch_graphs_work_in_another_process(tmp_path):
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.A = rs.Projector(GRID, SCAN, precision="exact", voxel_supersampling=2)
            self.part = self.A[::2]

        def forward(self, x):
            return rs.fbp(self.A, self.A(x), filter="hann") + self.part.T(self.part(x))

    model, x = Model(), torch.tensor(noise(GRID.shape))
    torch.save(x, tmp_path / "x.pt")
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "exported.pt2")
    with pytest.raises(RuntimeError, match="Could not export"):
        torch.jit.save(torch.jit.trace(model, x, check_trace=False), tmp_path / "traced.pt")
    done = subprocess.run([sys.executable, "-c", LOADER], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = model(x.requires_grad_())
    gradient = torch.autograd.grad(expected.sum(), x)[0]
    torch.testing.assert_close(torch.load(tmp_path / "results.pt"), [expected, gradient])


def test_a_graph_that_holds_only_a_number_is_refused():
    torch = pytest.importorskip("torch")
    from raysum._frameworks import torch_operator
    from raysum._linear_maps.options import JOSEPH

    _, *rest = torch_operator.arguments(rs.Projector(GRID, SCAN)._handle, JOSEPH, False)
    with pytest.raises(ValueError, match=r"saved by an earlier Raysum.*Export it again"):
        torch.ops.raysum.apply(torch.ones(GRID.shape), torch.tensor([1]), *rest)


def test_jax_stores_no_program_with_a_call():
    jax = pytest.importorskip("jax")
    from jax.experimental import serialize_executable

    call, x = jax.jit(rs.Projector(GRID, SCAN)), np.ones(GRID.shape, "f4")
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("raysum_apply")]
    with pytest.raises(NotImplementedError, match="host_callbacks"):
        jax.export.export(call, disabled_checks=unchecked)(x)
    with pytest.raises(Exception, match=r"(?i)pickle|serializ"):
        serialize_executable.serialize(call.lower(x).compile())
