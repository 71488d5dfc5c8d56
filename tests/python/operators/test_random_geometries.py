"""Every operator against the oracle, on seeded random grids and scans."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import raysum as rs
from support import assert_matches_oracle, scan_like

seeded = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

generators = st.integers(0, 2**32).map(np.random.default_rng)
ratios = st.sampled_from([1.0, 1.0, 0.1, 0.5, 0.8, 1.25, 2.0, 8.0]) | st.floats(0.1, 8)
voxel_sizes = st.just(1.0) | st.floats(0.5, 2)
supersamplings = st.sampled_from([1, 1, 1, 2, 3])
batches = st.sampled_from([(), (), (2,), (2, 3)])


@st.composite
def angle_lists(draw, most):
    rng, views = draw(generators), draw(st.integers(1, most))
    return draw(
        st.sampled_from(
            [
                rng.uniform(-7, 7, views),
                rng.uniform(-7, 7) + np.arange(views) * rng.choice([0.003, 0.03, -np.pi / views]),
                rng.integers(-8, 8, views) * np.pi / 4 + rng.choice([0, 0, 1e-7, -1e-7], views),
            ]
        )
    )


@st.composite
def turning_scans(draw, slices, width, tilts):
    """A grid and a scan around z; 2D if `slices` is None."""
    rng, angles = draw(generators), draw(angle_lists(14))
    shape = [draw(width), draw(width)] if slices is None else [draw(slices), draw(width), draw(width)]
    voxel = [draw(voxel_sizes) for _ in shape]
    grid = rs.Grid(shape, voxel, rng.uniform(-2, 2, len(shape)) * draw(st.booleans()))

    def detector_axis(voxels, size, most):
        ratio = draw(ratios)
        count = int(np.clip(voxels / ratio * draw(st.sampled_from([1, 0.6, 1.5])), 1, most))
        shift = draw(st.sampled_from([0, 1, rng.uniform(-2, 2), rng.uniform(-2, 2, len(angles))]))
        return count, ratio * size, (count - 1) / 2 + shift

    cols, du, axis_column = detector_axis(max(shape[-2:]), voxel[-1], 3 * max(shape[-2:]))
    if slices is None:
        return grid, rs.parallel_beam(angles, cols, du, axis_column=axis_column)
    rows, dv, axis_row = detector_axis(shape[0], voxel[0], shape[0] + 8)
    options = {"axis_column": axis_column, "axis_row": axis_row, "tilt": draw(tilts)}
    return grid, rs.parallel_beam(angles, (rows, cols), (dv, du), **options)


@st.composite
def reoriented(draw, geometries):
    """Permutes the world's axes, and reverses and swaps the scan's."""
    grid, scan = draw(geometries)
    ray, u, v = (draw(st.sampled_from([1, -1])) * vectors for vectors in (scan.ray, scan.u, scan.v))
    detector = scan.detector
    if draw(st.booleans()):
        u, v, detector = v, u, detector[::-1]
    order = draw(st.permutations([0, 1, 2]))
    shape, voxel = (np.array(values)[::-1][order][::-1] for values in (grid.shape, grid.voxel_size))
    grid = rs.Grid(shape, voxel, np.array(grid.center)[order])
    return grid, scan_like(scan, detector, change=lambda vectors: vectors[:, order], ray=ray, u=u, v=v)


@st.composite
def arbitrary_scans(draw):
    """Rays in any direction, on skewed detectors that need not face them."""
    rng, ndim, views = draw(generators), draw(st.sampled_from([3, 3, 2])), draw(st.integers(1, 8))
    grid = rs.Grid(rng.integers(1, 20, ndim), rng.uniform(0.5, 2, ndim), rng.uniform(-2, 2, ndim))
    frames = np.linalg.qr(rng.normal(size=(views, ndim, ndim)))[0] + rng.uniform(-0.25, 0.25, (views, ndim, ndim))
    axes = {name: frames[:, axis] * draw(ratios) for axis, name in enumerate(["ray", "u", "v"][:ndim])}
    center = rng.uniform(-3, 3, (views, ndim)) + frames[:, 0] * rng.uniform(-100, 100)
    return grid, rs.parallel_vectors(rng.integers(1, 24, ndim - 1), center=center, **axes)


@seeded
@given(reoriented(turning_scans(st.integers(1, 12), st.integers(1, 40), st.just(0))), supersamplings, batches)
def test_thin_stacks(backend, geometry, supersampling, batch):
    assert_matches_oracle(backend, *geometry, supersampling, batch)


@seeded
@given(reoriented(turning_scans(st.integers(13, 150), st.integers(1, 14), st.just(0))), supersamplings, batches)
def test_tall_stacks(backend, geometry, supersampling, batch):
    assert_matches_oracle(backend, *geometry, supersampling, batch)


@seeded
@given(turning_scans(None, st.integers(1, 100), None), supersamplings, batches | st.just((70,)))
def test_2d(backend, geometry, supersampling, batch):
    assert_matches_oracle(backend, *geometry, supersampling, batch)


tilts = st.floats(-1.6, 1.6) | st.sampled_from([1e-7, 1e-4, np.pi / 4, np.pi / 2])


@seeded
@given(reoriented(turning_scans(st.integers(1, 20), st.integers(1, 20), tilts)), supersamplings, batches)
def test_tilts(backend, geometry, supersampling, batch):
    assert_matches_oracle(backend, *geometry, supersampling, batch)


@seeded
@given(arbitrary_scans(), supersamplings, batches)
def test_arbitrary_vectors(backend, geometry, supersampling, batch):
    assert_matches_oracle(backend, *geometry, supersampling, batch)
