"""The option that chooses the model, wherever a projector is made, copied or stored."""

import copy
import pickle

import numpy as np
import pytest

import raysum as rs
from octave_session import OctaveError
from support import cone, distance, full_turn, jax_device, noise

GRID = rs.Grid((7, 9, 11))
SCAN = cone(full_turn(8) + 0.1, (12, 17), 1.5)
X, Y = noise(GRID.shape), noise(SCAN.shape, 1)


def footprints(device="cpu"):
    return rs.Projector(GRID, SCAN, device=device, model="footprint")


def test_the_models_differ_and_each_is_reported(device):
    josephs, A = rs.Projector(GRID, SCAN, device=device, model="joseph"), footprints(device)
    assert (josephs.model, A.model, A.supersampling) == ("joseph", "footprint", 1)
    assert "model='footprint'" in repr(A)
    assert 0.05 < distance(A(X), josephs(X)) < 0.7


UPRIGHT = rs.parallel_beam(full_turn(8), (12, 17))


@pytest.mark.parametrize(
    ("grid", "scan", "options", "model"),
    [
        (GRID, SCAN, {}, "footprint"),
        (GRID, cone(full_turn(8), (12, 17), rise_per_turn=3, curved=True), {}, "footprint"),
        (GRID, rs.parallel_beam(full_turn(8), (12, 17), tilt=0.3), {}, "footprint"),
        (GRID, UPRIGHT.corrected(roll=1e-4), {}, "footprint"),
        (GRID, UPRIGHT, {}, "joseph"),
        (GRID, UPRIGHT.corrected(*noise((2, 8))), {}, "joseph"),
        (rs.Grid((9, 11)), cone(full_turn(8), 17), {}, "joseph"),
        (rs.Grid((3, 9, 11)), SCAN, {}, "joseph"),
        (GRID, cone(full_turn(8), (12, 17), 1.5, (3, 40)), {}, "joseph"),
        (GRID, SCAN, {"precision": "exact"}, "joseph"),
        (GRID, SCAN, {"supersampling": 1}, "joseph"),
        (GRID, SCAN, {"voxel_supersampling": 2}, "joseph"),
    ],
)
def test_the_default_follows_the_geometry_on_any_device(device, grid, scan, options, model):
    chosen, named = (rs.Projector(grid, scan, device=device, model=each, **options) for each in (None, model))
    assert chosen.model == model
    np.testing.assert_array_equal(chosen(noise(grid.shape)), named(noise(grid.shape)))


def test_subsets_copies_and_pickles_keep_the_model(device):
    A = footprints(device)
    for other in (A[::3], copy.copy(A[::3]), pickle.loads(pickle.dumps(A[::3]))):
        assert other.model == "footprint"
        assert distance(other(X), A(X)[::3]) < (1e-5 if device == "cpu" else 3e-3)


def test_the_matrix_and_the_row_norms_follow_the_model(device):
    A = footprints(device)
    matrix = A.as_sparse()
    assert distance(matrix @ X.ravel(), footprints()(X).ravel()) < 1e-5
    assert distance(A.squared_row_norms().ravel(), np.square(matrix.toarray()).sum(axis=1)) < 1e-5


def test_a_pickle_without_a_model_has_josephs():
    version, fields = footprints().__getstate__()
    loaded = object.__new__(rs.Projector)
    loaded.__setstate__((version, {name: value for name, value in fields.items() if name not in ("model", "given")}))
    assert loaded.model == "joseph"


@pytest.mark.parametrize(
    ("grid", "scan", "options", "error", "message"),
    [
        (GRID, SCAN, {"model": "siddon"}, ValueError, "model is 'siddon', but must be 'joseph' or 'footprint'"),
        (GRID, SCAN, {"model": 1}, TypeError, "model .*'joseph' or 'footprint'"),
        (GRID, SCAN, {"supersampling": 2}, ValueError, "supersampling is set, but the footprint model"),
        (GRID, SCAN, {"voxel_supersampling": 2}, ValueError, "voxel_supersampling is set"),
        (GRID, cone(full_turn(8), (12, 17), 1.5, (3, 40)), {}, ValueError, "model .*source inside the grid"),
        (rs.Grid((9, 11)), cone(full_turn(8), 17), {}, ValueError, "model .*the grid is 2D"),
    ],
)
def test_refusals(grid, scan, options, error, message):
    with pytest.raises(error, match=message):
        rs.Projector(grid, scan, device="cpu", **{"model": "footprint", **options})


def test_pytorch_gradients_are_the_transposes(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA plugin")
    A = footprints(device)
    x, y = (torch.tensor(array, device=device, requires_grad=True) for array in (X, Y))
    (of_x,) = torch.autograd.grad(A(x), x, y.detach())
    (of_y,) = torch.autograd.grad(A.T(y), y, x.detach())
    tolerance = 1e-6 if device == "cpu" else 3e-3
    assert distance(of_x.cpu(), A.T(Y)) < tolerance
    assert distance(of_y.cpu(), A(X)) < tolerance


def test_jax_gradients_are_the_transposes(device):
    jax, place, A = pytest.importorskip("jax"), jax_device(device), footprints(device)
    _, pull_back = jax.vjp(jax.jit(A), jax.device_put(X, place))
    assert distance(pull_back(jax.device_put(Y, place))[0], A.T(Y)) < (1e-6 if device == "cpu" else 3e-3)


def test_a_saved_graph_holds_the_model():
    torch = pytest.importorskip("torch")
    from raysum._frameworks import torch_operator
    from raysum._linear_maps.options import JOSEPH

    A = rs.Projector(GRID, SCAN, model="footprint")
    key, *rest = torch_operator.arguments(A._handle, JOSEPH, False)
    foreign = key.clone()
    foreign[0] ^= 1  # No projector of this process has that number.
    assert distance(torch.ops.raysum.apply(torch.tensor(X), foreign, *rest), A(X)) < 3e-3


def test_vectors_need_josephs_model():
    torch = pytest.importorskip("torch")
    from raysum.torch import vectors_of

    x, vectors = torch.tensor(X), vectors_of(SCAN)
    for A in (footprints(), footprints()[:], pickle.loads(pickle.dumps(footprints()))):
        with pytest.raises(ValueError, match="vectors is given, but the footprint model has no gradients"):
            A(x, vectors=vectors)

    chosen, josephs = (rs.Projector(GRID, SCAN, device="cpu", model=model) for model in (None, "joseph"))
    for A in (chosen, chosen[:], pickle.loads(pickle.dumps(chosen))):
        assert A.model == "footprint"
        assert distance(A(x, vectors=vectors), josephs(X)) < 1e-6


def test_matlab(octave):
    setup = """
        grid = raysum.Grid([11 9 7]);
        scan = raysum.cone_beam(angles, [17 12], 'pixel_size', 1.5, 'source_distance', 60, 'detector_distance', 40);
        J = raysum.Projector(grid, scan, 'device', 'cpu', 'model', 'joseph');
        """
    code = """
        A = raysum.Projector(grid, scan, 'device', 'cpu', 'model', 'footprint');
        part = A.subset([2 5]);
        assert(strcmp(J.model, 'joseph') && strcmp(A.model, 'footprint') && strcmp(part.model, 'footprint'));
        y = A * x; volume = raysum.fbp(A, y);
        """
    angles, A = full_turn(8) + 0.1, footprints()
    result = octave(setup + code, "y volume", x=X.T, angles=angles)
    np.testing.assert_array_equal(result.y.T, A(X))
    np.testing.assert_array_equal(result.volume.T, rs.fbp(A, A(X)))
    with pytest.raises(OctaveError, match=r"invalidArgument .*model.*joseph.*footprint"):
        octave(setup + "raysum.Projector(grid, scan, 'model', 'siddon');", angles=angles)
