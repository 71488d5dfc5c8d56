"""Cone and fan geometries whose answers are known, chosen where projectors tend to go wrong."""

import itertools
import os

import numpy as np
import pytest

import oracle
import raysum as rs
from support import assert_matches_oracle, chord_error, cone, distance, full_turn, noise, projections, rolled, scan_like

X, Y, Z = AXES = np.eye(3)

# For the general kernels, for those of upright cones, and for those of batches of fans: a batch, and slices or none.
LAYOUTS = {"low": ((), (8,)), "tall": ((), (40,)), "fans": ((17,), ())}
layouts = pytest.mark.parametrize(("batch", "tall"), LAYOUTS.values(), ids=list(LAYOUTS))
bends = pytest.mark.parametrize("curved", [False, True], ids=["flat", "curved"])


def odd(sizes):
    return tuple(size + 1 for size in sizes)


@layouts
@bends
@pytest.mark.parametrize("size", [0.01, 1, 7])
def test_the_central_ray_is_in_world_units(backend, batch, tall, curved, size):
    grid = rs.Grid((*tall, 8, 8), size)
    scan = cone(full_turn(4), odd(grid.shape[:-1]), 2 * size, (30 * size, 30 * size), curved=curved)
    y = backend.projector(grid, scan)(np.ones((*batch, *grid.shape)))
    np.testing.assert_allclose(y[(..., *(n // 2 for n in scan.detector))], 8 * size, rtol=backend.tolerance)


@layouts
@bends
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_length_unit_is_free(backend, batch, tall, curved, factor):
    def scaled(f):
        shape = (*tall, 13, 14)
        grid = rs.Grid(shape, np.multiply(f, (1.2, 1, 0.9)[-len(shape) :]), np.multiply(f, (1, -2, 0.3)[: len(shape)]))
        scan = cone(full_turn(5), (*tall, 17), 2.1 * f, (30 * f, 20 * f), axis_column=7.2, curved=curved)
        return backend.projector(grid, scan)

    plain, other = scaled(1), scaled(factor)
    for name, (call, shape) in projections(other).items():
        data = noise((*batch, *shape))
        expected = projections(plain)[name][0](data) * np.float64(factor)
        assert distance(call(data), expected) <= 2 * backend.tolerance, name
    assert distance(other.squared_row_norms(), plain.squared_row_norms() * np.float64(factor) ** 2) <= 3e-5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_a_central_ray_along_an_axis_sums_its_voxels(backend, order, sign):
    ray, v, u = order
    x, grid = 1 + noise((3, 5, 7)) ** 2, rs.Grid((3, 5, 7), (1, 2, 3))
    scan = rs.cone_vectors((3, 3), source=-40 * sign * AXES[ray], center=(0, 0, 0), u=AXES[u], v=AXES[v])
    sums = x.T.transpose(order).sum(axis=0) * grid.voxel_size[::-1][ray]
    expected = sums[sums.shape[0] // 2, sums.shape[1] // 2]
    assert backend.projector(grid, scan)(x)[0, 1, 1] == pytest.approx(expected, rel=backend.tolerance)
    assert_matches_oracle(backend, grid, scan)


VIEWS = full_turn(3) + 0.2
CHORD_SCANS = {
    "circular": cone(VIEWS, (33, 35), 3, (90, 90)),
    "offset": cone(VIEWS, (33, 35), 3, (90, 90), axis_column=5.5, axis_row=20.2),
    "helical": cone(VIEWS, (33, 35), 3, (90, 90), rise_per_turn=-20),
    "curved": cone(VIEWS, (33, 35), 3, (40, 40), curved=True, axis_column=12),
    "any-cylinder": rs.cone_vectors((33, 35), source=(5, -70, 3), center=30 * Y, u=2 * X, v=2 * Z + X / 4, radius=45),
    "wide": cone(VIEWS, (33, 35), 3, (26, 10)),
    "source-inside": cone(VIEWS, (33, 35), 3, (8, 20)),
    "detector-through-the-axis": cone(VIEWS, (33, 35), 1.5, (90, 0)),
    **{f"roll-{a}": rolled(cone(VIEWS, (33, 35), 3, (90, 90)), np.radians(a)) for a in (0.01, 10, 45, 90)},
}


@pytest.mark.parametrize("name", CHORD_SCANS)
def test_analytic_chords_in_non_cubic_voxels(backend, name):
    grid, body = rs.Grid((64, 48, 40), (0.75, 1, 1.25)), oracle.Ellipsoid((2, -1, 1.5), (21, 19, 20))
    scan = CHORD_SCANS[name]
    # From inside, a ray's first step is counted whole or not at all: up to half a step of some 25.
    bound = 0.02 if name == "source-inside" else 0.005
    assert chord_error(backend.projector(grid, scan)(body.volume(grid)), body, scan) < bound


@bends
def test_analytic_chords_of_fans(backend, curved):
    grid, scan = rs.Grid((90, 60), (1, 1.5)), cone(full_turn(11), 101, 2.2, (70, 50), curved=curved)
    bodies = [oracle.Ellipsoid((3, -2), (38, 30)), oracle.Ellipsoid((-6, 4), (31, 36))]
    y = backend.projector(grid, scan)(np.stack([body.volume(grid) for body in bodies]))
    assert max(chord_error(member, body, scan) for member, body in zip(y, bodies, strict=True)) < 0.005


@pytest.mark.parametrize("ratio", [0.25, 0.95, 1.05, 4])
def test_every_view_holds_the_whole_mass(backend, ratio):
    """A piece of the ball casts a shadow of its volume times M^2 / cos, with the cosine of its ray to the normal."""
    grid, pixels = rs.Grid((36, 36, 36)), int(38 / ratio)
    ball = oracle.Ellipsoid((0.4, -0.6, 0.7), 16).volume(grid)
    scan = cone(VIEWS, (pixels, pixels), 2 * ratio, (100, 100))
    offsets = oracle.voxel_centers(grid) - scan.source[:, None]
    depths = np.einsum("vik,vk->vi", offsets, -scan.source / 100)
    expected = (200**2 * np.linalg.norm(offsets, axis=2) / depths**3) @ ball.ravel()
    y = backend.projector(grid, scan)(ball)
    np.testing.assert_allclose(y.sum(axis=(1, 2), dtype=float) * (2 * ratio) ** 2, expected, rtol=0.01)


@layouts
@pytest.mark.parametrize("views", [1025, 2561, 16_385])
def test_any_number_of_views(backend, batch, tall, views):
    """Seven directions repeat, and their dominant axis keeps flipping."""
    grid, angles = rs.Grid((*tall, 3, 2)), np.array([0.1, 1.5, 3.4, 1.9, 6.0, 4.2, 2.7])
    few, many = (cone(each, (*tall, 3), 1.7) for each in (angles, np.resize(angles, views)))
    projector, axis = backend.projector(grid, many), len(batch)
    x, y = noise((*batch, *grid.shape)), noise((*batch, *many.shape))
    expected = oracle.forward(grid, few, x).take(np.arange(views) % 7, axis)
    others = tuple(each for each in range(y.ndim) if each != axis)
    assert distance(projector(x), expected, axis=others).max() <= 3 * backend.tolerance  # from 9 outputs a view
    folded = np.stack([y.take(range(first, views, 7), axis).sum(axis, dtype=float) for first in range(7)], axis)
    for name in ("adjoint", "interpolating"):
        result = projections(projector)[name][0](y)
        assert distance(result, getattr(oracle, name)(grid, few, folded)) <= 2 * backend.tolerance  # from 18 outputs


@pytest.mark.parametrize("length", [4097, 16_385])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_width(backend, axis, length):
    shape = [2, 2, 2]
    shape[axis] = length
    angles = [[0.2, 1.3], [np.pi / 2, np.pi / 2 + 0.3], [0, 0.3]][axis]
    detector, distances = (length, 2) if axis == 0 else (2, length), (2 * length, 2 * length)
    assert_matches_oracle(backend, rs.Grid(shape), cone(angles, detector, 2, distances))
    if axis > 0:
        assert_matches_oracle(backend, rs.Grid(shape[1:]), cone(angles, length, 2, distances), batch=(2,))


@layouts
@pytest.mark.parametrize("extra", [0, 1], ids=["even", "odd"])
def test_special_angles_are_smooth(backend, batch, tall, extra):
    grid, angles = rs.Grid((*tall, 8, 8)), np.add.outer(np.arange(8) * np.pi / 4, [0, -1e-7, 1e-7])
    scan = cone(angles.ravel(), np.add(grid.shape[:-1], extra), 2, (30, 30))
    y = backend.projector(grid, scan)(np.ones((*batch, *grid.shape))).reshape(*batch, 4, 2, 3, -1)
    # A quarter turn maps the grid onto itself.
    expected = oracle.forward(grid, scan_like(scan, views=[0, 3]), np.ones(grid.shape)).reshape(2, 1, -1)
    np.testing.assert_allclose(y, np.broadcast_to(expected, y.shape), atol=12 * backend.tolerance)


@layouts
@bends
def test_a_grid_slides_out_of_the_beam(backend, batch, tall, curved):
    shape, scan = (*tall, 8, 8), cone([0, 1e-12], (*tall, 9), 2, (30, 30), curved=curved)
    x, y, z = AXES[:, : len(shape)]
    for center in (8 * x, 9.1 * x, -30 * y, -33.5 * y):
        assert_matches_oracle(backend, rs.Grid(shape, center=center), scan, batch=batch)
    aside = itertools.product((70, 1e3, -1e9), (x, z) if tall else (x,))
    for center in [-35 * y, -1e9 * y, *(shift * direction for shift, direction in aside)]:
        projector = backend.projector(rs.Grid(shape, center=center), scan)
        for name, (call, read) in projections(projector).items():
            assert not call(np.ones((*batch, *read))).any(), (name, center)
        assert not projector.squared_row_norms().any()


@bends
@pytest.mark.parametrize("cols", [64, 65])
@pytest.mark.parametrize("width", [32, 33])
def test_no_half_pixel_shift(backend, width, cols, curved):
    grid = rs.Grid((width,) * 3)
    projector = backend.projector(grid, cone([0, np.pi / 2], (cols, cols), curved=curved))
    y = projector(oracle.Ellipsoid((0, 0, 0), 14).volume(grid))
    for axis in (1, 2):
        assert distance(y, np.flip(y, axis)) <= 2 * backend.tolerance
    for interpolate in (False, True):
        x = projector.back_project(y * np.float32([1, 0])[:, None, None], interpolate=interpolate)
        assert distance(x, x[::-1, :, ::-1]) <= 2 * backend.tolerance


def test_a_voxel_lands_where_the_conventions_say(backend):
    x = np.zeros((5, 7, 9), np.float32)
    x[3, 1, 7] = 1  # at (x, y, z) = (3, -2, 1), and with the grid's centre at (4, -2, 2)

    def peaks(grid, scan, x):
        return [np.unravel_index(view.argmax(), view.shape) for view in backend.projector(grid, scan)(x)]

    # The sources are at (0, -10) and (12, 0), each 8 from the voxel and 24 from its detector: magnification 3.
    grid, angles, distances = rs.Grid(x.shape, center=(1, 0, 1)), [0, np.pi / 2], ([10, 12], [14, 12])
    scan = cone(angles, (13, 27), 1, distances, axis_column=10, axis_row=4)
    assert peaks(grid, scan, x) == [(4 + 6, 10 + 12), (4 + 6, 10 - 6)]
    scan = cone(angles, (13, 27), 1, distances, axis_column=10, axis_row=4, rise_per_turn=12)  # by 3 at the second
    assert peaks(grid, scan, x) == [(4 + 6, 10 + 12), (4 - 3, 10 - 6)]
    assert peaks(rs.Grid((7, 9), center=(1, 0)), cone(angles, 27, 1, distances), x[3]) == [(13 + 12,), (13 - 6,)]


@bends
def test_the_axis_lands_on_axis_column(backend, curved):
    columns, rows = [3, 20, 11], [0, 4, 2]
    scan = cone([0, 2, 4], (5, 25), 3, (10, 20), axis_column=columns, axis_row=rows, curved=curved)
    y = backend.projector(rs.Grid((1, 1, 1), 0.25), scan)(np.ones((1, 1, 1)))
    assert np.argwhere(y > 1e-3).tolist() == [[view, rows[view], columns[view]] for view in range(3)]
    if curved:
        np.testing.assert_allclose(np.linalg.norm(oracle.rays(scan, 1)[1][:, :2], axis=1), 30)


@pytest.mark.parametrize("width", [1, 2, 3, 31, 33, 545])
def test_odd_and_tiny_widths(backend, width):
    distances = 2 * width + 9, width
    assert_matches_oracle(backend, rs.Grid((5, width)), cone([0.5], width, 1.5, distances), batch=(2,))
    assert_matches_oracle(backend, rs.Grid((33, 2, width)), cone([0.5], (33, width), 1.5, distances))
    assert_matches_oracle(backend, rs.Grid((width, 5, 3)), cone([0.5, 2], (width, 4), 1.5, distances))


@pytest.mark.parametrize("axis", range(6))
def test_each_axis_of_length_one(backend, axis):
    sizes = [34, 5, 6, 7, 34, 8]
    sizes[axis] = 1
    assert_matches_oracle(backend, rs.Grid(sizes[:3]), cone(full_turn(sizes[3]) + 0.2, sizes[4:], 1.5))


HUGE = (4100, 1024, 1024)  # past 2^32 elements


@pytest.fixture
def huge():
    """Zeros, and a one at the very end. The zeros take no memory."""
    needed = 4 * 4 * np.prod(HUGE, dtype=float)
    if min(rs.gpus()[0].memory_bytes, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")) < needed:
        pytest.skip(f"needs {needed / 1e9:.0f} GB on the host and on the GPU")
    array = np.zeros(HUGE, np.float32)
    array[-1, -1, -1] = 1
    return array


def assert_only_the_end(result, end):
    """`end` is the expected far corner; all else must be zero."""
    found = result[tuple(slice(-size, None) for size in end.shape)]
    assert distance(found, end) <= 3e-3  # a few outputs, in a grid wider than the precision is promised for
    found[...] = 0
    assert result.min() == result.max() == 0


@pytest.mark.exclusive
def test_the_last_voxel_of_a_huge_volume(gpu_backend, huge):
    grid = rs.Grid(HUGE, center=(1 - np.array(HUGE[::-1])) / 2)  # with its last voxel at the origin
    corner, scan = rs.Grid((8, 8, 8), center=[-3.5] * 3), cone([0.8], (33, 5), 1.9, (4000, 4000))
    projector = gpu_backend.projector(grid, scan)
    assert_only_the_end(projector(huge), oracle.forward(corner, scan, huge[-8:, -8:, -8:]))
    y = np.zeros(scan.shape)
    y[0, 16, 2] = 1  # Its ray touches the volume at that corner only.
    assert_only_the_end(projector.T(y), oracle.adjoint(corner, scan, y))


@pytest.mark.exclusive
def test_the_last_pixel_of_a_huge_scan(gpu_backend, huge):
    views, rows, cols = HUGE
    grid, angles = rs.Grid((33, 3, 3)), np.linspace(0, 6, views)
    scan = cone(angles, (rows, cols), 1.9, (4000, 4000), axis_row=rows - 1.2, axis_column=cols - 1.3)
    last = cone(angles[-1:], (8, 8), 1.9, (4000, 4000), axis_row=8 - 1.2, axis_column=8 - 1.3)
    projector, x = gpu_backend.projector(grid, scan), np.zeros(grid.shape)
    assert_only_the_end(projector.T(huge), oracle.adjoint(grid, last, huge[-1:, -8:, -8:]))
    x[16, 0, 1] = 1
    assert_only_the_end(projector(x)[-1:], oracle.forward(grid, last, x))
