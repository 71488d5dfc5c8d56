"""`Grid.covering`."""

import numpy as np
import pytest

import raysum as rs
from support import CPU, half_turn, noise

HALF, TURN = half_turn(12) + 0.1, 2 * half_turn(12)
TILTS = np.radians(np.arange(-60, 61, 3))
CONE = {"source_distance": 40, "detector_distance": 80}
UPRIGHT = rs.parallel_beam(HALF, (6, 10), (2, 0.5))
SHIFT = (3.25, -70, 11)

CASES = {
    "upright": (UPRIGHT, rs.Grid((6, 10, 10), (2, 0.5, 0.5))),
    "2D": (rs.parallel_beam(HALF, 11, 0.3), rs.Grid((11, 11), 0.3)),
    "one view": (rs.parallel_beam(0.4, (6, 10)), rs.Grid((6, 10, 10))),
    "opposite views": (rs.parallel_beam([0, np.pi], (6, 10)), rs.Grid((6, 10, 10))),
    "narrow arc": (rs.parallel_beam(HALF / 100, (6, 10), axis_column=4), rs.Grid((6, 11, 11))),
    "offsets": (rs.parallel_beam(HALF, (6, 10), axis_column=1, axis_row=0), rs.Grid((6, 17, 17), 1, (0, 0, 2.5))),
    "axis off the detector": (rs.parallel_beam(TURN, 10, axis_column=-3), rs.Grid((25, 25))),
    "tilt": (rs.parallel_beam(TURN, (6, 10), tilt=np.pi / 3), rs.Grid((12, 10, 10))),
    "tiny unit": (rs.parallel_beam(HALF, (6, 10), 1e-10), rs.Grid((6, 10, 10), 1e-10)),
    "cone": (rs.cone_beam(TURN, (6, 10), (3, 1.5), **CONE), rs.Grid((6, 10, 10), (1, 0.5, 0.5))),
    "fan": (rs.cone_beam(HALF, 10, 0.3, axis_column=7, **CONE), rs.Grid((15, 15), 0.1)),
    "cone with offsets": (
        rs.cone_beam(HALF, (6, 10), 3, axis_column=1, axis_row=0, **CONE),
        rs.Grid((6, 17, 17), 1, (0, 0, 2.5)),
    ),
    "curved": (rs.cone_beam(HALF, (6, 60), 3, axis_column=10, curved=True, **CONE), rs.Grid((6, 99, 99))),
    "helix": (
        rs.cone_beam(np.linspace(0, 4 * np.pi, 25), (6, 10), 3, rise_per_turn=10, axis_row=0.5, **CONE),
        rs.Grid((26, 10, 10), 1, (0, 0, 12)),
    ),
    "around y": (UPRIGHT.rotated(np.pi / 2, axis=(1, 0, 0)), rs.Grid((10, 6, 10), (0.5, 2, 0.5))),
    "around x": (UPRIGHT.rotated(np.pi / 2, axis=(0, 1, 0)), rs.Grid((10, 10, 6), (0.5, 0.5, 2))),
    "axis along the rows": (
        rs.parallel_vectors((10, 6), ray=UPRIGHT.ray, center=UPRIGHT.center, u=UPRIGHT.v, v=UPRIGHT.u),
        rs.Grid((6, 10, 10), (2, 0.5, 0.5)),
    ),
    "oblique axis": (UPRIGHT.rotated(np.pi / 4, axis=(1, 0, 0)), rs.Grid((25, 25, 10), 0.5)),
    "two axes": (
        rs.join_scans(rs.parallel_beam(TILTS, (8, 10)).rotated(turn, axis=(0, 1, 0)) for turn in (0, np.pi / 2)),
        rs.Grid((10, 10, 10)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_known_grids(name):
    scan, expected = CASES[name]
    assert rs.Grid.covering(scan) == expected


@pytest.mark.parametrize(
    "name", ["upright", "2D", "offsets", "tilt", "fan", "curved", "helix", "oblique axis", "two axes"]
)
def test_the_grid_follows_a_shifted_scan(name):
    scan, grid = CASES[name]
    moved = rs.Grid.covering(scan.shifted(SHIFT[: scan.ndim]))
    assert moved.shape == grid.shape
    np.testing.assert_allclose(moved.voxel_size, grid.voxel_size, rtol=1e-9)
    np.testing.assert_allclose(moved.center, np.add(grid.center, SHIFT[: scan.ndim]), atol=1e-9)


def test_vectors_in_float32_give_the_same_shape():
    scan = rs.cone_beam(TURN, (500, 700), 0.3, **CONE)
    rounded = {name: getattr(scan, name).astype(np.float32) for name in ("source", "center", "u", "v")}
    grid = rs.Grid.covering(rs.cone_vectors(scan.detector, **rounded))
    assert (grid.shape, grid.center) == ((500, 700, 700), (0, 0, 0))


def test_the_jitter_of_a_tilt_series_widens_the_grid_but_does_not_move_its_axis():
    shift_u, shift_v, roll = noise((3, len(TILTS)))
    grid = rs.Grid.covering(rs.parallel_beam(TILTS, (100, 120)).corrected(shift_u, shift_v, roll / 200))
    assert (grid.center[:2], grid.voxel_size) == ((0, 0), (1, 1, 1))
    assert 100 < grid.shape[0] < 110
    assert 120 < grid.shape[1] == grid.shape[2] < 130


@pytest.mark.parametrize("name", ["upright", "offsets", "tilt", "cone", "fan", "around x", "oblique axis"])
def test_whatever_every_view_sees_is_inside(name):
    scan, grid = CASES[name]
    wider = rs.Grid([size + 8 for size in grid.shape], grid.voxel_size, grid.center)
    A = CPU.projector(wider, scan)
    views = [A[view].back_project(np.ones(scan[view].shape), interpolate=True) for view in range(scan.views)]
    seen = np.all([view > 0.5 * view[tuple(size // 2 for size in wider.shape)] for view in views], axis=0)
    assert 0 < seen.sum() == seen[(np.s_[4:-4],) * scan.ndim].sum()


def test_scans_without_a_natural_grid_are_refused():
    with pytest.raises(ValueError, match=r"source of view 0 .* middle of the scan, \([^,]+, [^,]+\),"):
        rs.Grid.covering(rs.cone_beam(TURN, 9, source_distance=0, detector_distance=9))
    with pytest.raises(ValueError, match=r"2\^30"):
        rs.Grid.covering(rs.parallel_beam(TURN, 9, axis_column=1e10))
    with pytest.raises(TypeError, match="scan has type Grid"):
        rs.Grid.covering(rs.Grid((2, 2)))
