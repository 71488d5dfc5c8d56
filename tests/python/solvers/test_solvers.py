"""What the iterative methods compute."""

import functools
import itertools

import numpy as np
import pytest
from scipy.sparse import linalg

import oracle
import raysum as rs
import solver_oracle
from solver_oracle import Problem
from support import SOLVERS, cone, distance, full_turn, half_turn, noise

GEOMETRIES = {
    "parallel": (rs.Grid((3, 9, 11), (1.1, 0.8, 0.9)), rs.parallel_beam(half_turn(13) + 0.1, (3, 15), (1.1, 0.8))),
    "cone": (rs.Grid((5, 8, 7), (0.7, 1, 1.2)), cone(full_turn(14) + 0.1, (6, 12), 1.5)),
    "fan": (rs.Grid((12, 10), (0.9, 1.1)), cone(full_turn(21) + 0.1, 18, 1.4)),
}

# Few, since CGLS soon amplifies rounding on positive data. Each may add the error of a projection.
ITERATIONS = 3


def uniform(shape, low, high, seed):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def measured(grid, scan, seed=0):
    """Positive, and with 10% of noise."""
    clean = oracle.apply(solver_oracle.matrix(grid, scan), uniform(grid.shape, 0.2, 1, seed), scan.shape)
    return (clean * uniform(scan.shape, 0.9, 1.1, seed + 1)).astype(np.float32)


def assert_follows_the_formula(backend, method, grid, scan, y, arrays, numbers):
    numbers = numbers | ({"weight": 0.3} if method == "tv" else {})
    expected, residuals = Problem(grid, scan, y, **arrays).after(method, ITERATIONS, **numbers)
    seen = []
    options = {"iterations": ITERATIONS, "callback": lambda state: seen.append(state.residual), **arrays, **numbers}
    result = SOLVERS[method](backend.projector(grid, scan), y, **options)
    assert result.dtype == np.float32
    assert distance(result, expected) < ITERATIONS * backend.tolerance
    np.testing.assert_allclose(seen, residuals, rtol=10 * backend.tolerance)
    return result


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_defaults_follow_the_formula(backend, method, geometry):
    grid, scan = GEOMETRIES[geometry]
    assert_follows_the_formula(backend, method, grid, scan, measured(grid, scan), {}, {})


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_every_option_at_once_follows_the_formula(backend, method, geometry):
    grid, scan = GEOMETRIES[geometry]
    weights, mask = np.maximum(uniform(scan.shape, -0.5, 2, 2), 0), np.clip(uniform(grid.shape, -0.3, 2, 3), 0, 1)
    y = np.where(weights > 0, measured(grid, scan), np.nan)
    start = uniform(grid.shape, 0.1, 0.9, 4)
    arrays = {"start": start, "volume_mask": mask, "data_weights": weights}
    if method != "cgls":
        arrays |= {"min": 0.5, "max": uniform(grid.shape[-1:], 0.6, 0.8, 5)}
    numbers = {"sirt": {"relaxation": 1.6}, "sart": {"relaxation": 0.6}, "osem": {"relaxation": 0.7}}.get(method, {})
    if method in ("sart", "osem"):
        numbers["subsets"] = 5
    result = assert_follows_the_formula(backend, method, grid, scan, y, arrays, numbers)
    np.testing.assert_array_equal(result[mask == 0], start[mask == 0])
    if method != "cgls":
        assert result[mask > 0].min() == 0.5
        assert (result - arrays["max"])[mask > 0].max() == 0


def test_boolean_masks_broadcast(backend, method):
    grid, scan = GEOMETRIES["parallel"]
    arrays = {"volume_mask": noise(grid.shape[1:]) > -1, "data_weights": (np.arange(scan.views) != 4)[:, None, None]}
    assert_follows_the_formula(backend, method, grid, scan, measured(grid, scan), arrays, {})


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_cgls_follows_lsqr(backend, geometry):
    grid, scan = GEOMETRIES[geometry]
    projector, y, seen = backend.projector(grid, scan), noise(scan.shape), []
    rs.cgls(projector, y, iterations=5, callback=lambda state: seen.append((state.volume(), state.residual)))
    assert len(seen) == 5
    for done, (volume, residual) in enumerate(seen, 1):
        matrix, data = solver_oracle.matrix(grid, scan), y.ravel().astype(np.float64)
        expected, _, _, norm, *_ = linalg.lsqr(matrix, data, atol=0, btol=0, conlim=0, iter_lim=done)
        assert distance(volume.ravel(), expected) < 10 * backend.tolerance
        assert residual == pytest.approx(norm, rel=backend.tolerance)


@functools.cache
def tv_problem(shape, voxel_size):
    """Two overlapping boxes, from few and noisy views of unequal weight."""
    grid = rs.Grid(shape, voxel_size)
    scan = rs.parallel_beam(half_turn(7) + 0.1, (*shape[:-2], 16), (*voxel_size[:-2], max(voxel_size[-2:])))
    truth = np.zeros(shape)
    truth[..., 2:7, 1:6] = 1
    truth[1:, ..., 4:8] += 0.5
    y = (oracle.forward(grid, scan, truth) + 0.2 * noise(scan.shape)).astype(np.float32)
    weights = uniform(scan.shape, 0.5, 2, 1)
    problem = Problem(grid, scan, y, data_weights=weights)
    return grid, scan, y, weights, problem, problem.tv_minimum(0.5)


@pytest.mark.parametrize(("shape", "voxel_size"), [((10, 11), (1, 1)), ((3, 8, 9), (2, 0.7, 1.1))], ids=["2D", "3D"])
def test_tv_reaches_the_minimum_of_its_objective(backend, shape, voxel_size):
    grid, scan, y, weights, problem, best = tv_problem(shape, voxel_size)
    result = rs.tv(backend.projector(grid, scan), y, weight=0.5, iterations=500, data_weights=weights)
    assert problem.tv_objective(0.5, result) == pytest.approx(problem.tv_objective(0.5, best), rel=1e-3)
    assert distance(result, best) < 2e-3


@pytest.mark.parametrize("weight", [1e4, 1e5, 1e9])
def test_tv_with_a_huge_weight_gives_the_constant_that_fits_best(backend, weight):
    projector = backend.projector(rs.Grid((64, 64)), rs.parallel_beam(half_turn(30), 96))
    y, rows = projector(np.abs(noise((64, 64))) * np.linspace(0, 0.3, 64)), projector(np.ones((64, 64)))
    best = np.full((64, 64), (y * rows).sum() / (rows * rows).sum())
    assert distance(rs.tv(projector, y, weight=weight, iterations=1500), best) < 0.02


@pytest.mark.parametrize("side", [1e-6, 1e3])
def test_a_uniform_disc_comes_back_at_any_voxel_size(backend, method, side):
    grid, scan = rs.Grid((48, 48), side), rs.parallel_beam(half_turn(60), 60, 0.9 * side)
    density = 0.02 / side
    y = rs.phantoms.project(rs.phantoms.Ellipsoid((18 * side, 18 * side), density=density), scan, supersampling=4)
    options = {"weight": 0.01 * side**2, "iterations": 100} if method == "tv" else {}
    volume = SOLVERS[method](backend.projector(grid, scan), y, **options)
    inside = np.hypot(*(np.indices(grid.shape) - 23.5)) < 12
    assert volume[inside].mean() == pytest.approx(density, rel=0.01)


@pytest.mark.parametrize("tolerance", [False, True], ids=["all-iterations", "tolerance"])
@pytest.mark.parametrize("geometry", ["parallel", "fan"])
def test_a_batch_equals_its_members(backend, method, geometry, tolerance):
    grid, scan = GEOMETRIES[geometry]
    smooth = oracle.apply(solver_oracle.matrix(grid, scan), np.ones(grid.shape), scan.shape)
    y = np.array([[measured(grid, scan), 1e6 * smooth], [0 * smooth, abs(noise(scan.shape))]])
    weights = uniform((2, 1, *scan.shape), 0.5, 2, 1)
    solve = functools.partial(SOLVERS[method], backend.projector(grid, scan), iterations=ITERATIONS)
    if tolerance:
        solve = functools.partial(solve, tolerance=0.12)
    together, counts, room = [], set(), ITERATIONS * backend.tolerance
    result = solve(y, data_weights=weights, callback=together.append)
    assert together[-1].residual.shape == (2, 2)
    for index in itertools.product(range(2), repeat=2):
        alone = []
        expected = solve(y[index], data_weights=weights[index[0], 0], callback=alone.append)
        assert np.linalg.norm(result[index] - expected) <= room * np.linalg.norm(expected)
        assert together[-1].residual[index] == pytest.approx(alone[-1].residual, abs=room * np.linalg.norm(y[index]))
        counts.add(len(alone))
    assert len(counts) > 1 if tolerance else counts == {ITERATIONS}
    assert len(together) == max(counts)


def test_a_run_stops_at_its_tolerance(backend, method):
    grid, scan = GEOMETRIES["parallel"]
    y, volumes, residuals = measured(grid, scan), [0], []

    def record(state):
        volumes.append(state.volume())
        residuals.append(state.residual / np.linalg.norm(y))

    tolerance = 0.01 if method == "tv" else 0.07
    SOLVERS[method](backend.projector(grid, scan), y, iterations=100, tolerance=tolerance, callback=record)
    changes = [np.linalg.norm(new - old) / np.linalg.norm(new) for old, new in itertools.pairwise(volumes)]
    *before, last = changes if method == "tv" else residuals
    assert last <= tolerance < min(before)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_norm_is_the_largest_singular_value(backend, geometry):
    grid, scan = GEOMETRIES[geometry]
    expected = np.linalg.norm(solver_oracle.matrix(grid, scan).toarray(), 2)
    assert backend.projector(grid, scan).norm() == pytest.approx(expected, rel=max(1e-4, backend.tolerance))


@pytest.mark.parametrize("geometry", ["cone", "fan"])
def test_the_scipy_operator_is_the_matrix(backend, geometry):
    grid, scan = GEOMETRIES[geometry]
    operator, matrix = backend.projector(grid, scan).as_scipy(), solver_oracle.matrix(grid, scan)
    assert isinstance(operator, linalg.LinearOperator)
    assert (operator.shape, operator.dtype) == (matrix.shape, np.float32)
    for ours, theirs in [(operator, matrix), (operator.T, matrix.T), (operator.H, matrix.T)]:
        for columns in [(), (1,), (3,)]:
            x = noise((theirs.shape[1], *columns)).astype(np.float64)
            assert distance(ours @ x, theirs @ x) < backend.tolerance
            assert [(ours @ each).dtype for each in (x, x.astype(np.float32))] == [np.float64, np.float32]


def test_scipy_solves_with_it(backend):
    grid, scan = GEOMETRIES["fan"]
    operator, matrix = backend.projector(grid, scan).as_scipy(), solver_oracle.matrix(grid, scan)
    y = measured(grid, scan).ravel().astype(np.float64)
    for solve in (linalg.lsqr, linalg.lsmr):
        assert distance(*(solve(each, y, damp=3, atol=1e-7, btol=1e-7)[0] for each in (operator, matrix))) < 1e-3
    values = linalg.svds(operator, 3, v0=np.ones(operator.shape[1]), tol=1e-2)[1]
    np.testing.assert_allclose(np.sort(values), np.linalg.svd(matrix.toarray(), compute_uv=False)[2::-1], rtol=1e-3)
