"""What the core tells the pipeline about slabs of slices and bands of rows."""

import numpy as np
import pytest

import raysum as rs
from raysum._pipeline import slabs
from support import distance, full_turn, noise

TURN = np.arange(24) * np.pi / 12


def cone(**options):
    return rs.cone_beam(TURN, (41, 30), **{"source_distance": 100, "detector_distance": 0} | options)


@pytest.mark.parametrize("size", [1, 0.1, 0.7, 13])
def test_a_slab_needs_its_shadow_and_two_rows_on_each_side(size):
    scan = rs.parallel_beam(TURN, (21, 30), pixel_size=size)
    grid = rs.Grid((20, 30, 30), size)  # The faces of its slices lie on the rows, so rounding must not add one.
    for first in range(3, 15):
        assert slabs.rows_for(slabs.slab_of(grid, range(first, first + 2)), scan, "joseph") == range(
            first - 2, first + 5
        )
    assert slabs.rows_for(slabs.slab_of(grid, range(-30, -20)), scan, "joseph") == range(1)
    assert slabs.rows_for(slabs.slab_of(grid, range(40, 50)), scan, "joseph") == range(20, 21)


def test_all_rows_are_needed_where_a_band_would_change_the_weights():
    slab, everything = rs.Grid((2, 30, 30)), range(41)
    assert slabs.rows_for(slab, cone(), "joseph") == range(16, 25)
    assert slabs.rows_for(slab, cone(curved=True), "joseph") == everything
    assert slabs.rows_for(slab, cone().corrected(roll=0.01), "joseph") == everything
    assert slabs.rows_for(slab, cone(source_distance=18), "joseph") == everything  # A corner passes the source.
    rolled = rs.parallel_beam(TURN, (41, 30)).corrected(roll=0.01)
    assert slabs.rows_for(slab, rolled, "joseph") == everything
    assert slabs.rows_for(slab, rolled[:10], "joseph") == range(16, 25)  # No ray has an opposite.


def test_a_stack_has_each_row_on_its_slice():
    grid, scan = rs.Grid((6, 9, 9), center=(1, 2, 0)), rs.parallel_beam(TURN, (6, 12), axis_column=4)
    assert slabs.slices_match_rows(grid, scan)
    assert slabs.slices_match_rows(slabs.slab_of(grid, range(1, 3)), slabs.band_of(scan, range(1, 3)))
    assert slabs.one_slice(grid, scan) == (rs.Grid((9, 9), center=(1, 2)), rs.parallel_beam(TURN, 12, axis_column=4))
    others = [
        scan.shifted((0, 0, 0.01)),
        scan.corrected(roll=np.pi),
        scan.rotated(np.pi / 2, axis=(1, 0, 0)),
        rs.parallel_beam(TURN, (6, 12), tilt=0.001),
        rs.parallel_beam(TURN, (6, 12), pixel_size=(1.001, 1)),
        rs.cone_beam(TURN, (6, 12), source_distance=100, detector_distance=0),
    ]
    assert not any(slabs.slices_match_rows(grid, other) for other in others)


@pytest.mark.parametrize(("rows", "travel", "slices"), [(20, 9, 20), (20, 11, 31), (2, 3, 2), (2, 5, 7)])
def test_the_default_grid_covers_a_parallel_helix(rows, travel, slices):
    scan = rs.parallel_beam(TURN, (rows, 12), axis_row=np.linspace(0, travel, len(TURN)))
    assert slabs.natural_grid(scan).shape == (slices, 12, 12)


@pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")
@pytest.mark.parametrize("model", ["joseph", "footprint"])
@pytest.mark.parametrize(
    "scan",
    [
        rs.parallel_beam(full_turn(30), (12, 24), axis_column=6.2),
        rs.parallel_beam(full_turn(16), (12, 24), tilt=0.3),
        rs.cone_beam(full_turn(16), (12, 24), source_distance=40, detector_distance=10),
        rs.cone_beam(full_turn(60), (12, 24), source_distance=50, detector_distance=10, axis_column=5.5),
        rs.cone_beam(full_turn(40)[:27], (12, 24), source_distance=60, detector_distance=10),
    ],
    ids=["half acquisition", "laminography", "wide cone", "cone, half acquisition", "short cone"],
)
def test_a_box_has_the_weights_of_the_whole(scan, model):
    whole, y = rs.Projector(slabs.natural_grid(scan), scan, device="cpu", model=model), noise(scan.shape)
    box = slabs.cropped_projector(whole, range(2, 9), range(13, 23))
    rows = slabs.rows_for(slabs.slab_of(box.grid, range(1, 4)), scan, model)
    part = rs.fbp(slabs.projector_of(box, range(1, 4), rows), y[:, rows.start : rows.stop])
    assert distance(part, rs.fbp(whole, y)[1:4, 2:9, 13:23]) < 2e-5
