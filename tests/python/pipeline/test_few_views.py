"""The command's model of a wide object, where the views lie far apart."""

import numpy as np
import pytest

import raysum as rs
from command_support import DENSITY, save_line_integrals
from support import full_turn, half_turn


@pytest.mark.parametrize(("shape", "angles"), [((60, 60), full_turn(36)), ((56, 72), half_turn(24))])
def test_a_wide_block_has_its_density(shape, angles, tmp_path):
    scan = rs.parallel_beam(angles, (1, 40))
    values = rs.Projector(rs.Grid((1, *shape)), scan, device="cpu")(np.full((1, *shape), DENSITY, "f4"))
    path = save_line_integrals(tmp_path / "scan.npy", values, scan)
    rs.reconstruct_file(path, tmp_path / "x.npy", method="sirt", preview=False)
    np.testing.assert_allclose(np.load(tmp_path / "x.npy")[0, 8:32, 8:32], DENSITY, rtol=0.05)
