"""Filtered back projection under the footprint model: its level, the detector's edges and its transpose."""

import numpy as np
import pytest

import raysum as rs
from raysum._linear_maps.options import MapOptions
from support import cone, distance, full_turn, half_turn, noise

ROD = rs.phantoms.Ellipsoid((9, 9, 1e4))
ANGLES = full_turn(40) + 0.1

#: The slices of the grid, and the scan.
CASES = {
    "cone": (8, cone(ANGLES, (8, 26), 5 / 3)),
    "fine rows": (4, cone(ANGLES, (16, 26), (5 / 12, 5 / 3))),
    "one row": (1, cone(ANGLES, (1, 26), 5 / 3)),
    "one slice": (1, cone(ANGLES, (12, 26), 5 / 3)),
    "curved": (4, cone(ANGLES, (4, 26), 5 / 3, curved=True)),
    "short scan": (4, cone(ANGLES[:26], (4, 26), 5 / 3)),
    "half acquisition": (4, cone(ANGLES, (4, 21), 5 / 3, axis_column=8)),
    "columns across the axis": (4, cone(ANGLES, (26, 4), 5 / 3).corrected(roll=np.pi / 2)),
    "level": (3, rs.parallel_beam(half_turn(30), (3, 26))),
    "level, one row": (1, rs.parallel_beam(half_turn(30), (1, 26))),
    "rolled": (4, rs.parallel_beam(half_turn(30), (4, 26)).corrected(roll=0.01)),
}


def projector(case, device, model="footprint"):
    slices, scan = CASES[case]
    return rs.Projector(rs.Grid((slices, 20, 20)), scan, device=device, model=model)


@pytest.mark.parametrize("case", CASES)
def test_a_long_rod_has_its_density_in_every_slice(device, case):
    A = projector(case, device)
    volume = rs.fbp(A, rs.phantoms.project(ROD, A.scan, supersampling=3))
    np.testing.assert_allclose(volume[:, 6:14, 6:14].mean(axis=(1, 2)), 1, atol=0.01)
    np.testing.assert_allclose(volume[:, 6:14, 6:14], 1, atol=0.04)


@pytest.mark.parametrize("case", ["cone", "half acquisition", "level"])
def test_fbp_takes_the_projectors_model(device, case):
    y = noise(CASES[case][1].shape)
    assert distance(rs.fbp(projector(case, device), y), rs.fbp(projector(case, device, "joseph"), y)) > 0.05


@pytest.mark.parametrize("case", ["cone", "one row", "curved", "half acquisition", "columns across the axis", "rolled"])
def test_the_gradient_is_the_transpose(device, case):
    A = projector(case, device)
    x, y = noise((4, *A.grid.shape)), noise((4, *A.scan.shape), 1)
    volume, gradient = rs.fbp(A, y), A._maps[MapOptions("fbp", padding=None)].apply(False, x, None)
    mismatch = (np.vdot(volume.astype(float), x) - np.vdot(gradient.astype(float), y)) / np.linalg.norm(volume)
    assert abs(mismatch) < (1e-4 if device == "cpu" else 1e-2)


def test_a_detector_that_is_widened_too_far_takes_josephs_model(device):
    """The long side reaches 40 degrees. So does its mirror image, whose rays are too steep in some views."""
    grid, scan = rs.Grid((2, 12, 12)), cone(ANGLES, (4, 40), 2, (37, 37), axis_column=8)
    A, josephs = (rs.Projector(grid, scan, device=device, model=model) for model in ("footprint", "joseph"))
    y = rs.phantoms.project(rs.phantoms.Ellipsoid((5, 4, 1e4)), scan)
    assert distance(rs.fbp(A, y), rs.fbp(josephs, y)) < 1e-3
