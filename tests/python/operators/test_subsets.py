"""`scan[views]` and `A[views]`."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raysum as rs
from support import distance, half_turn, noise

ANGLES = half_turn(7) + 0.1
CONE = {"source_distance": 30, "detector_distance": 10}
BEAMS = {
    "parallel": lambda angles: rs.parallel_beam(angles, (9, 11), axis_column=4.7),
    "tilted": lambda angles: rs.parallel_beam(angles, (9, 11), tilt=0.3),
    "helix": lambda angles: rs.cone_beam(angles, (9, 11), rise_per_turn=4, **CONE),
    "curved fan": lambda angles: rs.cone_beam(angles, 11, curved=True, **CONE),
}
KEYS = [
    np.s_[::3],
    np.s_[::-2],
    np.s_[-2:99],
    [5, -7, 5],
    np.array([6, 1], np.uint8),
    range(2),
    ANGLES > 1,
    2,
    np.int64(-1),
]


@pytest.mark.parametrize("beam", BEAMS)
def test_views_are_selected_as_in_numpy(beam):
    for key in KEYS:
        assert BEAMS[beam](ANGLES)[key] == BEAMS[beam](ANGLES[key])


@pytest.mark.parametrize("beam", BEAMS)
def test_a_subset_is_some_rows_of_its_parent(backend, beam):
    scan = BEAMS[beam](ANGLES)
    A = backend.projector(rs.Grid((8, 9, 10)[-scan.ndim :]), scan, supersampling=2)
    x = noise((2, *A.grid.shape))
    for key in (np.s_[::-2], [5, -7, 3]):
        subset = A[key]
        assert (subset.grid, subset.scan) == (A.grid, scan[key])
        y = np.zeros(scan.shape, np.float32)
        y[key] = noise(subset.scan.shape)
        for result, expected in [
            (subset(x), A(x)[:, key]),
            (subset(x[0]), A(x[0])[key]),
            (subset.T(y[key]), A.T(y)),
            (subset.back_project(y[key], interpolate=True), A.back_project(y, interpolate=True)),
            (subset.squared_row_norms(), A.squared_row_norms()[key]),
        ]:
            assert distance(result, expected) < 3 * backend.tolerance


def test_a_subset_is_a_projector_in_its_own_right(backend):
    grid, scan = rs.Grid((8, 9, 10)), BEAMS["parallel"](ANGLES)
    subset = backend.projector(grid, scan, supersampling=2)[1:][::2]
    gc.collect()
    fresh = backend.projector(grid, scan[1::2], supersampling=2)
    x = noise(grid.shape)
    assert repr(subset) == repr(fresh)
    np.testing.assert_array_equal(subset(x), fresh(x))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(subset))(x), fresh(x))
    np.testing.assert_array_equal(rs.fbp(subset, fresh(x)), rs.fbp(fresh, fresh(x)))


def test_threads_may_make_use_and_drop_subsets(projector):
    x = noise(projector.grid.shape)
    views = [view % projector.scan.views for view in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda view: projector[view](x), views))
    np.testing.assert_array_equal(results, [projector[view](x) for view in views])


@pytest.mark.parametrize(
    ("error", "keys"),
    [
        (IndexError, [6, -7, [0, 6], 2**70, np.array([2**64 - 1], np.uint64), [True, False]]),
        (ValueError, [[], np.s_[3:3], np.s_[::0], np.zeros(6, bool)]),
        (TypeError, [1.0, [0.5], True, None, ..., "0", (0, 1), np.s_[:, 1], np.s_[:1.5], [[0]], [[0], [1, 2]]]),
        (TypeError, [np.ma.masked_equal([0, 1], 1)]),
    ],
)
def test_bad_selections_are_refused(tiny, error, keys):
    for key in keys:
        for whole in (tiny, tiny.scan):
            with pytest.raises(error, match=r"^views "):
                whole[key]
