"""The options with which results of other toolboxes carry over, against float64."""

import itertools
import pickle

import numpy as np
import pytest

import oracle
import raysum as rs
from solver_oracle import inverse
from support import SOLVERS, cone, distance, full_turn, half_turn, noise

GEOMETRIES = {
    "parallel": (rs.Grid((3, 9, 11), (1.1, 0.8, 0.9)), rs.parallel_beam(half_turn(13) + 0.1, (4, 15), (1.1, 0.8))),
    "cone": (rs.Grid((5, 8, 7), (0.7, 1, 1.2)), cone(full_turn(14) + 0.1, (6, 12), 1.5)),
    "fan": (rs.Grid((12, 10), (0.9, 1.1)), cone(full_turn(21) + 0.1, 18, 1.4, curved=True)),
}
geometries = pytest.mark.parametrize(("grid", "scan"), GEOMETRIES.values(), ids=GEOMETRIES)


def measured(grid, scan):
    a = oracle.matrix(grid, scan)
    return a, oracle.interpolating_matrix(grid, scan), a @ np.abs(noise(a.shape[1])).astype(float)


@geometries
@pytest.mark.parametrize("method", ["sirt", "cgls", "osem"])
def test_solvers_on_the_interpolating_back_projection(backend, grid, scan, method):
    a, back, y = measured(grid, scan)
    columns, rows = inverse(back @ np.ones(a.shape[0])), inverse(a @ np.ones(a.shape[1]), 1e-4)
    x, direction, last = np.ones(a.shape[1]), 0, 1
    for _ in range(3):
        if method == "sirt":
            x = x + columns * (back @ (rows * (y - a @ x)))
        elif method == "osem":
            x = np.where(columns > 0, x * columns * (back @ (y * inverse(a @ x))), x)
        else:
            descent = back @ (y - a @ x)
            direction, last = descent + descent @ descent / last * direction, descent @ descent
            x = x + last / np.sum((a @ direction) ** 2) * direction
    options = {"iterations": 3, "start": 1, "interpolate": True} | ({"subsets": 1} if method == "osem" else {})
    result = SOLVERS[method](backend.projector(grid, scan), y.reshape(scan.shape), **options)
    assert distance(result.ravel(), x) < 3 * backend.tolerance


@pytest.mark.parametrize("iterations", [1, 2])
@pytest.mark.parametrize("order", [[4], [5, 0, 13], [2, 7, 2]])
def test_sart_visits_the_views_in_the_order_given(backend, order, iterations):
    grid, scan = GEOMETRIES["cone"]
    a, back, y = measured(grid, scan)
    x, rays = np.zeros(a.shape[1]), np.arange(len(y)).reshape(scan.views, -1)
    for view in order * iterations:
        part, columns = a[rays[view]], back.tocsc()[:, rays[view]]
        misfit = inverse(part @ np.ones(len(x)), 1e-4) * (y[rays[view]] - part @ x)
        x = x + inverse(columns @ np.ones(len(misfit))) * (columns @ misfit)
    options = {"iterations": iterations, "subsets": scan.views, "order": order, "interpolate": True}
    result = rs.sart(backend.projector(grid, scan), y.reshape(scan.shape), **options)
    assert distance(result.ravel(), x) < 6 * backend.tolerance


@geometries
@pytest.mark.parametrize("side", [2, 3])
def test_voxel_supersampling_is_the_mean_of_finer_voxels(backend, grid, scan, side):
    fine = rs.Grid(np.multiply(grid.shape, side), np.divide(grid.voxel_size, side))
    blocks = list(itertools.chain(*((size, side) for size in grid.shape)))
    within = tuple(range(1, len(blocks), 2))
    projector, y = backend.projector(grid, scan, voxel_supersampling=side), noise(scan.shape)
    expected = oracle.apply(oracle.interpolating_matrix(fine, scan), y, fine.shape).reshape(blocks).sum(within)
    copy = pickle.loads(pickle.dumps(projector))
    assert distance(copy[:].back_project(y, interpolate=True), expected) < backend.tolerance
    expected = rs.fbp(backend.projector(fine, scan), y).reshape(blocks).mean(within)
    assert distance(rs.fbp(projector, y), expected) < 2 * backend.tolerance
    np.testing.assert_array_equal(projector.T(y), backend.projector(grid, scan).T(y))


def test_voxel_supersampling_in_pieces():
    grid, scan = rs.Grid((9, 8, 7), 3), cone(full_turn(5), (50, 40))
    whole, limited = (
        rs.Projector(grid, scan, device="cpu", voxel_supersampling=2, memory_limit=limit) for limit in (None, 4000)
    )
    assert distance(rs.fbp(limited, noise(scan.shape)), rs.fbp(whole, noise(scan.shape))) < 3e-5


@geometries
@pytest.mark.parametrize("supersampling", [1, 2])
def test_the_sparse_matrix(grid, scan, supersampling):
    matrix = rs.Projector(grid, scan, supersampling=supersampling).as_sparse()
    assert (matrix.dtype, matrix.has_canonical_format) == (np.float32, True)
    np.testing.assert_allclose(matrix.toarray(), oracle.matrix(grid, scan, supersampling).toarray(), atol=1e-6)


def test_a_matrix_too_large_is_refused():
    with pytest.raises(MemoryError, match="the matrix of 1000000000000 rays"):
        rs.Projector(rs.Grid((10**4,) * 3), rs.parallel_beam(half_turn(10**4), (10**4,) * 2), device="cpu").as_sparse()


@geometries
def test_accumulate(backend, grid, scan):
    projector = backend.projector(grid, scan)
    for call, shape in [
        (projector.forward_project, grid.shape),
        (projector.back_project, scan.shape),
        (lambda y, **options: rs.fbp(projector, y, **options), scan.shape),
    ]:
        result = call(noise(shape))
        earlier = noise(result.shape, 1) * result.std()
        assert distance(call(noise(shape), out=earlier.copy(), accumulate=True), earlier + result) < backend.tolerance
        with pytest.raises(ValueError, match="accumulate is set, but there is no out"):
            call(noise(shape), accumulate=True)


@pytest.mark.parametrize("shape", [(1,), (4,), (13, 5), (61,)])
def test_a_kernel_is_convolved_with_each_row(backend, shape):
    grid, scan = GEOMETRIES["parallel"]
    projector, y, kernel = backend.projector(grid, scan), noise(scan.shape), noise(shape, 1)
    kernels, first = np.broadcast_to(kernel, (scan.views, shape[-1])), shape[-1] // 2
    rows = [[np.convolve(row, taps)[first : first + 15] for row in view] for view, taps in zip(y, kernels, strict=True)]
    scale = np.pi / scan.views * 1.1 / np.prod(grid.voxel_size)  # The back projection brings volume over pixel area.
    expected = scale * oracle.apply(oracle.interpolating_matrix(grid, scan), np.array(rows), grid.shape)
    assert distance(rs.fbp(projector, y, kernel=kernel, padding=0, weighting="uniform"), expected) < backend.tolerance


@geometries
def test_the_kernel_of_the_ramp_gives_the_ramp(backend, grid, scan):
    distances = np.arange(-40, 41)
    ramp = np.where(distances % 2, -1 / (np.pi * np.maximum(abs(distances), 1)) ** 2, 0.25 * (distances == 0))
    projector, y = backend.projector(grid, scan), noise(scan.shape)
    assert distance(rs.fbp(projector, y, kernel=ramp, padding=3), rs.fbp(projector, y, padding=3)) < backend.tolerance


def test_the_gradient_of_fbp_with_a_kernel_and_several_points():
    torch = pytest.importorskip("torch")
    grid, scan = GEOMETRIES["cone"]
    projector, x = rs.Projector(grid, scan, voxel_supersampling=2), torch.from_numpy(noise(grid.shape))
    y = torch.from_numpy(noise(scan.shape, 1))
    gradient, product = torch.func.grad_and_value(lambda y: (rs.fbp(projector, y, kernel=[1, 2, -4]) * x).sum())(y)
    assert float((gradient * y).sum()) == pytest.approx(float(product), rel=1e-3)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (rs.sart, {"order": [6]}, "order holds 6, but there are 6 subsets"),
        (rs.sart, {"order": [-1], "subsets": 2}, "order holds -1, but there are 2 subsets"),
        (rs.osem, {"order": []}, "order is empty"),
        (rs.sart, {"order": [0.5]}, "order is .* made of integers"),
        (rs.cgls, {"interpolate": 1}, "interpolate is 1, but must be True or False"),
        (rs.fbp, {"kernel": [1], "filter": "hann"}, "takes the place of both"),
        (rs.fbp, {"kernel": [1], "cutoff": 0.5}, "takes the place of both"),
        (rs.fbp, {"kernel": [np.nan]}, "kernel holds nan"),
        (rs.fbp, {"kernel": np.ones((2, 3))}, r"kernel has 2 lists, but needs one, or one per view \(6\)"),
        (rs.fbp, {"kernel": []}, r"kernel has shape \(0,\)"),
        (lambda a, y: rs.Projector(a.grid, a.scan, voxel_supersampling=65), {}, "voxel_supersampling is 65"),
    ],
)
def test_refusals(tiny, call, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(tiny, np.ones(tiny.scan.shape), **options)
