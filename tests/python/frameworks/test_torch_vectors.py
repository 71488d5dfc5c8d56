"""raysum.torch gives the vectors of the scans that have the same names, and their true derivatives."""

import numpy as np
import pytest

import raysum as rs

torch = pytest.importorskip("torch")

import raysum.torch as rt  # noqa: E402

ANGLES = [0.3, 2.0, 7.4]
SHARED = {"angles": ANGLES, "pixel_size": 0.7, "axis_column": [1.0, 2.5, 4.2]}
SPACE = SHARED | {"pixel_size": [0.7, 1.2], "axis_row": 0.4}
CONE = {"source_distance": [20.0, 21.0, 23.0], "detector_distance": 9.0}
BEAMS = {
    "defaults": ("parallel_beam", {"detector": (4, 6)}, {"angles": 0.3}),
    "parallel": ("parallel_beam", {"detector": (4, 6)}, SPACE | {"tilt": 0.3}),
    "2D": ("parallel_beam", {"detector": 6}, SHARED),
    "helix": ("cone_beam", {"detector": (4, 6)}, SPACE | CONE | {"rise_per_turn": 3.0}),
    "curved": ("cone_beam", {"detector": (4, 6), "curved": True}, SPACE | CONE),
    "curved fan": ("cone_beam", {"detector": 6, "curved": True}, SHARED | CONE),
}
each_beam = pytest.mark.parametrize(("name", "fixed", "numbers"), BEAMS.values(), ids=BEAMS)


def assert_gives(scan, function, numbers):
    """With plain numbers and with tensors, for each of which it has the right derivative."""
    tensors = [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in numbers.values()]

    def of_tensors(*values):
        return function(**dict(zip(numbers, values, strict=True)))

    for result in (function(**numbers), of_tensors(*tensors)):
        torch.testing.assert_close(result, rt.vectors_of(scan), rtol=0, atol=1e-13)
    assert torch.autograd.gradcheck(of_tensors, tensors, fast_mode=True)


def test_public_names_are_documented():
    own = [name for name, value in vars(rt).items() if getattr(value, "__module__", "") == rt.__name__]
    assert sorted(name for name in own if not name.startswith("_")) == rt.__all__
    assert all(getattr(rt, name).__doc__ for name in rt.__all__)


def test_a_scans_own_vectors():
    cone = rs.cone_vectors((2, 2), source=(0, -9, 1), center=(0, 5, 0), u=(2, 0, 0), v=(0, 0, 3))
    assert rt.vectors_of(cone).tolist() == [[[0, -9, 1], [0, 5, 0], [2, 0, 0], [0, 0, 3]]]
    assert rt.vectors_of(rs.parallel_beam([0], 3, 2.0, axis_column=0)).tolist() == [[[0, -1], [2, 0], [2, 0]]]


@each_beam
def test_beams(name, fixed, numbers):
    assert_gives(getattr(rs, name)(**fixed, **numbers), lambda **given: getattr(rt, name)(**fixed, **given), numbers)


@each_beam
def test_corrections_and_shifts(name, fixed, numbers):
    scan = getattr(rs, name)(**fixed, **numbers)
    each = np.linspace(0.4, -1.3, scan.views)
    moves = {"shift_u": each} | ({"shift_v": 0.7, "roll": each / 3} if scan.ndim == 3 else {})
    assert_gives(scan.corrected(**moves), lambda **given: rt.corrected(scan, **given), moves)
    for offset in (np.arange(1.0, scan.ndim + 1), np.outer(each, np.arange(1, scan.ndim + 1))):
        assert_gives(scan.shifted(offset), lambda **given: rt.shifted(scan, **given), {"offset": offset})

    def chained(offset, shift_u):
        return rt.shifted(scan, offset, vectors=rt.corrected(scan, shift_u, vectors=rt.shifted(scan, offset)))

    assert_gives(scan.shifted(2 * offset).corrected(each), chained, {"offset": offset, "shift_u": each})


def test_tensors_in_a_tuple_keep_their_gradient():
    du = torch.tensor(0.5, requires_grad=True)
    rt.parallel_beam([0], (2, 2), (1.0, du))[0, 2, 0].backward()
    assert du.grad == 1


def fan_with(column):
    scan = rs.cone_beam(ANGLES, 6, **CONE)
    vectors = rt.cone_beam(ANGLES, 6, **CONE, axis_column=column)
    vectors = rt.shifted(scan, (column, 1.0), vectors=rt.corrected(scan, column / 3, vectors=vectors))
    return rs.Projector(rs.Grid((4, 4)), scan, device="cpu")(torch.eye(4), vectors=vectors).square().sum()


def test_they_can_be_mapped():
    columns, both = torch.tensor([[1.2, 2.1], [0.4, 1.7]]), torch.func.grad_and_value(fan_with)
    expected = torch.tensor([[both(column) for column in row] for row in columns])
    torch.testing.assert_close(torch.stack(torch.vmap(torch.vmap(both))(columns), dim=2), expected)


def test_they_run_between_compiled_graphs():
    scan = rs.parallel_beam(ANGLES, 6)
    A = rs.Projector(rs.Grid((4, 4)), scan, device="cpu")

    def f(shift):
        return A(torch.eye(4), vectors=rt.corrected(scan, 2 * shift)).square().sum() + torch.tensor(scan.u).sum()

    shift = torch.tensor(0.3, requires_grad=True)
    results = [torch.compile(f, backend="eager")(shift), f(shift)]
    torch.testing.assert_close(*[(result, *torch.autograd.grad(result, shift)) for result in results])


def test_bad_arguments_get_the_errors_of_the_scans():
    scan = rs.parallel_beam(ANGLES, 6)
    with pytest.raises(ValueError, match=r"axis_column has 2 values, but needs one, or one per view \(3\)"):
        rt.parallel_beam(ANGLES, 6, axis_column=torch.zeros(2, requires_grad=True))
    with pytest.raises(ValueError, match="source_distance is -1"):
        rt.cone_beam(ANGLES, 6, source_distance=torch.tensor(-1.0), detector_distance=5)
    with pytest.raises(ValueError, match="a 2D scan has only shift_u"):
        rt.corrected(scan, shift_v=torch.ones(3))
    with pytest.raises(ValueError, match=r"this scan needs \(3, 3, 2\): for each view ray, center, u\."):
        rt.shifted(scan, (1, 2), vectors=torch.ones(3, 4, 3))
    with pytest.raises(TypeError, match="scan has type Tensor"):
        rt.corrected(rt.vectors_of(scan), 1.0)


@pytest.mark.gpu
def test_the_result_follows_a_tensor_to_its_gpu():
    name, fixed, numbers = BEAMS["curved"]
    scan, shifts = getattr(rs, name)(**fixed, **numbers), torch.ones(3, device="cuda")
    vectors = rt.cone_beam(**fixed, **numbers | {"angles": torch.tensor(ANGLES, dtype=torch.float64, device="cuda")})
    for result in (rt.corrected(scan, shifts), rt.corrected(scan, 1.0, vectors=vectors)):
        torch.testing.assert_close(result, rt.vectors_of(scan.corrected(1.0)).cuda())
