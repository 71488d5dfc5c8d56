"""``A(x, vectors=t)`` against central differences of the float64 oracle."""

import gc

import numpy as np
import pytest

import oracle
import raysum as rs
from support import CPU, cone, distance, full_turn, noise, resident_bytes, scan_like

torch = pytest.importorskip("torch")

import raysum.torch as rt  # noqa: E402

UNEVEN = rs.Grid((5, 6, 7), (1.2, 0.9, 0.7), (0.4, -0.3, 0.2))
IMAGE = rs.Grid((9, 37), (1.1, 0.3), (0.4, -0.3))
ANGLES = [0.3, 4.4]


def with_vectors(scan, vectors):
    names = ["ray" if scan.beam == "parallel" else "source", "center", "u", "v"]
    return scan_like(scan, **dict(zip(names, np.swapaxes(vectors, 0, 1), strict=False)))


def askew(scan):
    """No vector keeps a round number, a right angle or a length of 1."""
    vectors = rt.vectors_of(scan).numpy()
    return with_vectors(scan, 1.1 * vectors + 0.08 * noise(vectors.shape, 7))


def differences(grid, scan, x, g, supersampling=1, step=1e-7):
    """All views at once, as a scan that holds each of them once for each change."""
    vectors = rt.vectors_of(scan).numpy()
    changes = step * np.eye(vectors[0].size).reshape(-1, 1, *vectors.shape[1:])
    changed = (vectors + np.concatenate([changes, -changes])).reshape(-1, *vectors.shape[1:])
    many = with_vectors(scan[np.tile(np.arange(scan.views), 2 * len(changes))], changed)
    y = oracle.forward(grid, many, x, supersampling).reshape(-1, 2, len(changes), scan.views, np.prod(scan.detector))
    slopes = np.einsum("bcvp,bvp->vc", y[:, 0] - y[:, 1], g.reshape(len(y), scan.views, -1)) / (2 * step)
    return slopes.reshape(vectors.shape)


def gradient(backend, grid, scan, x, g, vectors=None, **options):
    """The projector's own scan is another one, so only `vectors` can give the right answer."""
    t = (rt.vectors_of(scan) if vectors is None else vectors).to(backend.device).requires_grad_()
    projector = backend.projector(grid, scan.rotated(1.0), **options)
    projector(torch.as_tensor(x, device=backend.device), vectors=t).backward(torch.as_tensor(g, device=backend.device))
    assert (t.grad.dtype, t.grad.device) == (t.dtype, t.device)
    return t.grad.cpu().numpy()


def assert_close(result, expected, tolerance=1e-5):
    """Each of the vectors on its own."""
    assert distance(result, expected, axis=(0, 2)).max() < tolerance


@pytest.mark.parametrize(
    ("grid", "scan", "supersampling", "batch"),
    [
        pytest.param(UNEVEN, rs.parallel_beam(ANGLES, (7, 9), tilt=0.2), 1, (2,), id="parallel"),
        pytest.param(UNEVEN, rs.parallel_beam(ANGLES, (4, 5), 1.7, tilt=1.3), 2, (), id="steep"),
        pytest.param(UNEVEN, cone([0.9, 4.4], (7, 9), 1.5, (12, 7)), 1, (), id="cone"),
        pytest.param(UNEVEN, cone(ANGLES, (4, 5), 2.5, (9, 3), curved=True, axis_column=1.2), 2, (), id="curved"),
        pytest.param(UNEVEN, cone(ANGLES, (7, 9), 2, (1, 3)), 1, (), id="source inside"),
        pytest.param(IMAGE, rs.parallel_beam(ANGLES, 19, 0.7), 3, (2, 3), id="2D"),
        pytest.param(IMAGE, cone(ANGLES, 19, 1.1, (14, 6)), 1, (), id="fan"),
        pytest.param(IMAGE, cone(ANGLES, 19, 1.1, (14, 6), curved=True), 2, (2,), id="curved fan"),
        pytest.param(rs.Grid((140, 3), (0.05, 1)), rs.parallel_beam(ANGLES, 7), 1, (), id="long rays"),
    ],
)
def test_matches_differences_of_the_oracle(backend, grid, scan, supersampling, batch):
    scan = askew(scan)
    x, g = noise((*batch, *grid.shape), 1), noise((*batch, *scan.shape), 2)
    result = gradient(backend, grid, scan, x, g, supersampling=supersampling)
    assert_close(result, differences(grid, scan, x, g, supersampling))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("rows", [3, 7], ids=["within the grid", "beyond its border"])
def test_an_aligned_tilt_series_gets_the_mean_of_both_slopes(backend, dtype, rows):
    """Lengths of 0.1 and multiples of pi put the rays on the voxel centres only up to rounding."""
    angles = torch.tensor([0, 0.4, np.pi / 2, np.pi, 3 * np.pi / 2], dtype=torch.float64)
    grid, scan = rs.Grid((3, 6, 6), 0.1), rs.parallel_beam(angles, (rows, rows + 3), 0.1)
    x, g = noise(grid.shape, 1), noise(scan.shape, 2)
    rounded = rt.parallel_beam(angles.to(dtype), scan.detector, 0.1).to(dtype)
    assert_close(gradient(backend, grid, scan, x, g, rounded), differences(grid, scan, x, g, step=1e-8))


def test_a_ray_that_crosses_one_centre_gets_the_mean_there(backend):
    grid, scan = rs.Grid((3, 5, 5), 0.1), cone(ANGLES, (3, 5), 0.13, (1.1, 0.6))
    x, g = noise(grid.shape, 1), noise(scan.shape, 2)
    assert_close(gradient(backend, grid, scan, x, g), differences(grid, scan, x, g, step=1e-8))


def test_a_ray_just_beside_the_centres_gets_the_slope_of_its_side(backend):
    grid, scan = rs.Grid((3, 6, 6)), rs.parallel_beam([0, 0.4], (5, 8)).corrected(1e-4, -1e-4)
    x, g = noise(grid.shape, 1), noise(scan.shape, 2)
    assert_close(gradient(backend, grid, scan, x, g), differences(grid, scan, x, g))


@pytest.mark.parametrize(("unit", "value"), [(1e-9, 1e20), (1e9, 1e-20)])
def test_holds_in_any_unit(backend, unit, value):
    scan = askew(cone(ANGLES, (4, 5), 2.5, (9, 3), curved=True))
    x, g = noise(UNEVEN.shape, 1), noise(scan.shape, 2)
    grid = rs.Grid(UNEVEN.shape, unit * np.array(UNEVEN.voxel_size), unit * np.array(UNEVEN.center))
    lengths = {name: unit * getattr(scan, name) for name in ("source", "center", "u", "v", "radius")}
    result = gradient(backend, grid, rs.cone_vectors(scan.detector, **lengths), value * x, value * g)
    assert_close(result / value**2, gradient(backend, UNEVEN, scan, x, g))


def test_repeats_bit_for_bit_with_any_threads_and_streams(backend):
    grid, scan = rs.Grid((20, 30, 30)), cone(full_turn(40), (20, 40), 1.5)
    x, g = noise(grid.shape, 1), noise(scan.shape, 2)
    one, many = (gradient(backend, grid, scan, x, g, threads=count, streams=count) for count in (1, 3))
    np.testing.assert_array_equal(one, many)


class Problem:
    """Small, on one back end, with vectors other than the projector's own."""

    def __init__(self, backend):
        self.device = backend.device
        self.scan = askew(cone(ANGLES, (7, 9), 1.5, (12, 7)))
        self.A = backend.projector(UNEVEN, self.scan.rotated(1.0))
        self.moved = backend.projector(UNEVEN, self.scan)
        self.t = rt.vectors_of(self.scan).to(self.device).requires_grad_()
        self.x, self.g = self.noise(UNEVEN.shape, 1).requires_grad_(), self.noise(self.scan.shape, 2)

    def noise(self, shape, seed):
        return torch.from_numpy(noise(shape, seed)).to(self.device)

    def for_vectors(self, x, g):
        return torch.autograd.grad(self.A(x, vectors=self.t), self.t, g)[0]


@pytest.fixture
def p(backend):
    return Problem(backend)


@pytest.fixture
def host():
    return Problem(CPU)


def test_the_value_and_the_gradient_for_the_volume_are_those_of_the_other_scan(p):
    y = p.A(p.x, vectors=p.t.cpu())
    y.backward(p.g)
    assert torch.equal(y, p.moved(p.x.detach()))
    assert torch.equal(p.x.grad, p.moved.T(p.g))
    assert torch.equal(p.t.grad, p.for_vectors(p.x, p.g))


def test_takes_any_strides_and_types(p):
    batch = p.noise((3, 2, *UNEVEN.shape[::-1]), 3).half().permute(1, 0, 4, 3, 2).requires_grad_()
    p.A(batch, vectors=p.t).sum().backward()  # a gradient of stride 0
    assert batch.grad.dtype == torch.half
    ones = torch.ones_like(p.g)
    assert_close(p.t.grad.cpu(), p.for_vectors(batch.float().sum((0, 1)), ones).cpu())
    twice = p.for_vectors(p.x.expand(2, *UNEVEN.shape), p.g.expand(2, *p.scan.shape))
    assert_close(twice.cpu(), 2 * p.for_vectors(p.x, p.g).cpu())
    assert not p.for_vectors(p.x.expand(0, *UNEVEN.shape), p.g.expand(0, *p.scan.shape)).any()


def test_the_gradient_for_the_volume_is_differentiable_again(p):
    g, h = p.g.requires_grad_(), p.noise(UNEVEN.shape, 3)
    (back,) = torch.autograd.grad(p.A(p.x, vectors=p.t), p.x, g, create_graph=True)
    for_g, for_t = torch.autograd.grad(back, (g, p.t), h)
    assert torch.equal(for_g, p.moved(h))
    assert torch.equal(for_t, p.for_vectors(h, g))


def test_works_under_the_transforms_of_torch_func(host):
    A, t, x, g = host.A, host.t.detach(), host.x.detach(), host.g
    for_vectors = torch.func.grad(lambda t, x: (A(x, vectors=t) * g).sum())
    each = torch.func.vmap(for_vectors, in_dims=(None, 0))(t, torch.stack([x, 2 * x]))
    assert torch.equal(each, torch.stack([host.for_vectors(x, g), 2 * host.for_vectors(x, g)]))
    both = torch.func.vmap(lambda t: A(x, vectors=t))(torch.stack([t, rt.vectors_of(A.scan)]))
    assert torch.equal(both, torch.stack([host.moved(x), A(x)]))
    assert torch.equal(torch.func.jvp(lambda x: A(x, vectors=t), (x,), (2 * x,))[1], host.moved(2 * x))


def test_derivatives_that_are_missing_raise(host):
    (first,) = torch.autograd.grad(host.A(host.x, vectors=host.t).sum(), host.t, create_graph=True)
    for source in (host.t, host.x):
        with pytest.raises(NotImplementedError, match="gradient with respect to vectors again"):
            torch.autograd.grad(first.sum(), source, retain_graph=True)
    with pytest.raises(NotImplementedError, match="no forward-mode derivative with respect to vectors"):
        torch.func.jvp(lambda t: host.A(host.x, vectors=t), (host.t,), (host.t,))


def test_bad_arguments_are_refused(host):
    A, t, x = host.A, host.t.detach(), host.x

    def changed(vector, value):
        other = t.clone()
        other[1, vector] = value
        return other

    for vectors, error, words in [
        (t.numpy(), TypeError, "vectors has type ndarray, but must be a PyTorch tensor"),
        (t.long(), TypeError, "vectors has dtype torch.int64"),
        (t[:1], ValueError, r"shape \(1, 4, 3\), but this scan needs \(2, 4, 3\): for each view source, center, u, v"),
        (changed(0, np.nan), ValueError, "source of view 1 .* must be finite"),
        (changed(2, 0), ValueError, "u of view 1 .* must not be zero"),
        (changed(2, t[1, 3]), ValueError, "of view 1 are parallel"),
        (changed(0, t[1, 1]), ValueError, "of view 1 lies in the detector plane"),
    ]:
        with pytest.raises(error, match=words):
            A(x, vectors=vectors)
    with pytest.raises(TypeError, match="with vectors it must be a PyTorch tensor"):
        A(noise(UNEVEN.shape), vectors=t)
    with pytest.raises(ValueError, match=r"volume has shape \(4, 6, 7\)"):
        A(x[1:], vectors=t)
    with pytest.raises(ValueError, match="out was given"):
        A(x, vectors=t, out=host.g)


def test_a_loop_keeps_its_memory(backend):
    """Without the help of the garbage collector. Each step's tables alone would take 100 kB."""
    A = backend.projector(rs.Grid((2, 2, 2)), cone(full_turn(300), (1, 1)))
    t, x = rt.vectors_of(A.scan).requires_grad_(), torch.ones(2, 2, 2, device=backend.device, requires_grad=True)

    def run(steps):
        for _ in range(steps):
            A(x, vectors=t).sum().backward()
        return resident_bytes(), A.workspace_bytes

    gc.disable()
    try:
        before, after = run(20), run(100)
    finally:
        gc.enable()
    assert after[0] - before[0] < 4e6
    assert after[1] == before[1]
