"""Calls on PyTorch tensors: gradients, transforms and compilation, each against a matrix that PyTorch multiplies."""

import copy
import gc
import pickle
import weakref
from functools import partial

import numpy as np
import pytest

import raysum as rs
from linear_maps import CALLS, DEVICES, GRID, SCAN, by_matrix, make_projector, matrix
from support import distance, half_turn, noise, resident_bytes

torch = pytest.importorskip("torch")
func, forward_ad = torch.func, torch.autograd.forward_ad

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def A(device):
    return make_projector(device)


def tensor(shape, device, seed=0):
    return torch.tensor(noise(shape, seed), device=device)


def reference(name, device, turn=0.0):
    return by_matrix(torch.tensor(matrix(name, turn), device=device))


def assert_close(result, expected, tolerance=1e-4):
    assert (result.dtype, result.device) == (expected.dtype, expected.device)
    assert distance(result.detach().double().cpu(), expected.detach().double().cpu()) < tolerance


def gradient(f, x):
    x = x.detach().requires_grad_()
    return torch.autograd.grad((f(x) ** 3).sum(), x)[0]


def curved(f):
    """Not linear on either side of `f`, so that no derivative vanishes."""
    return lambda x: f(x * x * x) ** 2


def loss(f):
    return lambda x: curved(f)(x).sum()


def double_backward(f, x):
    x = x.detach().requires_grad_()
    (first,) = torch.autograd.grad(loss(f)(x), x, create_graph=True)
    return torch.autograd.grad((first**2).sum(), x)[0]


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(curved(f)(forward_ad.make_dual(x, x + 1))).tangent


def forward_over_backward(f, x):
    with forward_ad.dual_level():
        x = forward_ad.make_dual(x, x + 1).requires_grad_()
        return forward_ad.unpack_dual(torch.autograd.grad(loss(f)(x), x)[0]).tangent


def stride_0_gradient(f, x):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(f(x).sum(), x)[0]


def changed_in_place(f, x):
    return gradient(lambda x: f(x).mul_(2), x)


def batch(x):
    """The batch axes are the last two."""
    return torch.stack([x, x * x, -x, x + 1, x - 1, 2 * x], -1).unflatten(-1, (2, 3))


TRANSFORMS = {
    "value": lambda f, x: f(x),
    "backward": gradient,
    "double-backward": double_backward,
    "stride-0-gradient": stride_0_gradient,
    "changed-in-place": changed_in_place,
    "strided-batch": lambda f, x: gradient(f, batch(x).permute(3, 2, 0, 1)),
    "dual": dual,
    "forward-over-backward": forward_over_backward,
    "batched-gradients": lambda f, x: torch.autograd.functional.jacobian(curved(f), x, vectorize=True),
    "grad": lambda f, x: func.grad(loss(f))(x),
    "jvp": lambda f, x: func.jvp(curved(f), (x,), (x + 1,))[1],
    "late-vjp": lambda f, x: func.vjp(curved(f), x)[1](f(x))[0],
    "vmap-vmap": lambda f, x: func.vmap(func.vmap(f, 2), 3)(batch(x)),
    "vmap-grad": lambda f, x: func.vmap(func.grad(loss(f)), 2)(batch(x)[..., 0]),
    "grad-vmap": lambda f, x: func.grad(loss(func.vmap(f, 2)))(batch(x)[..., 0]),
    "backward-vmap": lambda f, x: gradient(func.vmap(f, 2), batch(x)[..., 0]),
    "unmapped": lambda f, x: func.vmap(lambda scale: scale * f(x))(x[0]),
    "hessian": lambda f, x: func.hessian(loss(f))(x),
    "jacrev-jacrev": lambda f, x: func.jacrev(func.jacrev(loss(f)))(x),
    "jacrev-jacfwd": lambda f, x: func.jacrev(func.jacfwd(loss(f)))(x),
    "jacfwd-jacfwd": lambda f, x: func.jacfwd(func.jacfwd(loss(f)))(x),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transforms(A, device, transform):
    for name, (call, shape) in CALLS.items():
        x = tensor(shape, device)
        assert_close(transform(partial(call, A), x), transform(reference(name, device), x))


@pytest.mark.filterwarnings("ignore:Input #. requires gradient and is not a double")
@pytest.mark.parametrize("name", ["forward", "interpolating", "fbp"])
def test_gradcheck(A, device, name):
    """A linear map allows a step of 1, which float32 needs."""
    call, shape = CALLS[name]
    arguments = partial(call, A), tensor(shape, device).requires_grad_()
    options = {"eps": 1.0, "atol": 1e-4, "rtol": 1e-4, "check_batched_grad": True, "fast_mode": True}
    assert torch.autograd.gradcheck(*arguments, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(*arguments, check_fwd_over_rev=True, **options)


def test_opcheck(A, device):
    from raysum._frameworks import torch_operator
    from raysum._linear_maps.options import JOSEPH

    x = tensor((2, *GRID.shape), device).requires_grad_()
    results = torch.library.opcheck(torch.ops.raysum.apply, (x, *torch_operator.arguments(A._handle, JOSEPH, False)))
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_results_are_float32_and_gradients_have_the_input_s_dtype(A, device, dtype):
    x = tensor(GRID.shape, device).to(getattr(torch, dtype))
    expected = gradient(lambda x: reference("forward", device)(x.float()), x)
    assert torch.equal(A(x), A(x.float()))
    assert_close(gradient(A, x), expected, 1e-2)
    assert_close(func.grad(lambda x: (A(x) ** 3).sum())(x), expected, 1e-2)
    assert_close(func.jvp(A, (x,), (x,))[1], A(x))


def test_autocast_leaves_the_projection_in_float32(A, device):
    x, weights = tensor(GRID.shape, device), tensor((5, 5), device).requires_grad_()
    results = []
    for f in (A, lambda x: reference("forward", device)(x.float())):
        with torch.autocast(device, torch.bfloat16):
            hidden = x @ weights
            y = f(hidden)
        assert (hidden.dtype, y.dtype) == (torch.bfloat16, torch.float32)
        results.append((y, *torch.autograd.grad((y**2).sum(), weights)))
    assert_close(results[0][0], results[1][0])
    assert_close(results[0][1], results[1][1], 1e-2)


def test_unusual_tensors(A, device):
    class Labelled(torch.Tensor):
        pass

    x = tensor(GRID.shape, device)
    assert torch.equal(A(torch.complex(x, x).conj().imag), A(-x))
    assert torch.equal(A(torch.nn.Parameter(x)), A(x))
    assert type(A(x.as_subclass(Labelled))) is Labelled
    assert torch.equal(A(x.as_subclass(Labelled)), A(x))
    assert gradient(A, x.expand(0, *GRID.shape)).shape == (0, *GRID.shape)
    assert (A(x.to("meta")).shape, A(x.to("meta")).device.type) == (SCAN.shape, "meta")
    with torch.inference_mode():
        assert torch.equal(A(x + 0, out=x.new_empty(SCAN.shape)), A(x))


def test_a_misaligned_tensor_is_copied():
    A, x = make_projector("cpu"), tensor(GRID.shape, "cpu")
    shifted = torch.frombuffer(bytearray(b"\0" + x.numpy().tobytes()), dtype=torch.float32, offset=1)
    assert torch.equal(A(shifted.view(GRID.shape)), A(x))


def test_bad_tensors_are_refused_by_name(A, device):
    x = tensor(GRID.shape, device)
    for call in (A, lambda x: func.vmap(A)(x[None])):
        with pytest.raises(ValueError, match=r"volume has shape \(5, 4\), but .*\(4, 5\)"):
            call(x.T)
        with pytest.raises(TypeError, match=r"volume has dtype torch\.complex64"):
            call(x * 1j)
    with pytest.raises(ValueError, match=r"volume has shape \(5,\)"):
        func.vmap(A)(x)
    with pytest.raises(ValueError, match=r"volume is torch\.sparse_coo"):
        A(x.to_sparse())


def test_out_never_loses_a_gradient_silently(A, device):
    x, out = tensor(GRID.shape, device).requires_grad_(), tensor(SCAN.shape, device)
    with pytest.raises(ValueError, match=r"volume requires grad, but a call with out"):
        A(x, out=out)
    with pytest.raises(ValueError, match="out requires grad"):
        A(x.detach(), out=out.clone().requires_grad_())
    saved_out = (A(x) * out).sum()
    with torch.no_grad():
        assert A(x, out=out) is out
    assert torch.equal(out, A(x))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved_out.backward()
    assert_close(dual(lambda x: A(x, out=torch.empty_like(out)), x.detach()), dual(A, x.detach()))


def test_a_traced_graph_holds_the_call(A, device):
    from torch.fx.experimental.proxy_tensor import make_fx

    x = tensor(GRID.shape, device)
    for mode in ("real", "fake"):
        graph = make_fx(lambda x: A.T(A(x)), tracing_mode=mode)(torch.zeros_like(x))
        assert torch.equal(graph(x), A.T(A(x)))
        assert_close(gradient(graph, x), gradient(lambda x: A.T(A(x)), x))


# Compilation


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return partial(torch.compile, backend="aot_eager", fullgraph=True)


def every_call(A, x):
    y = A(x) ** 2
    return (
        CALLS["adjoint"][0](A, y)
        + CALLS["interpolating"][0](A, y)
        + CALLS["fbp"][0](A, y)
        + CALLS["own-filter"][0](A, y)
    )


def test_one_graph_serves_every_projector_of_a_shape_and_keeps_it_alive(device, compiled):
    f, x = compiled(every_call), tensor(GRID.shape, device).requires_grad_()
    for turn in (0.0, 0.4, 0.9):
        A = make_projector(device, turn)
        expected, alive = gradient(partial(every_call, A), x), weakref.ref(A._maps)
        with torch._dynamo.config.patch(error_on_recompile=True):
            result = f(A, x)
        del A
        gc.collect()
        assert_close(torch.autograd.grad((result**3).sum(), x)[0], expected)
    del result
    assert alive() is None


def test_the_matrix_notation_is_differentiated_and_compiled(compiled):
    A, x = make_projector("cpu"), tensor(GRID.shape, "cpu")
    expected = gradient(lambda x: A.back_project(A(x)), x)
    for f in (lambda x: A.T @ (A @ x), compiled(lambda x: A.T @ (A @ x), fullgraph=False)):
        assert_close(gradient(f, x), expected)
        assert_close(gradient(f, x.ravel()), expected.ravel())
    assert_close(compiled(A.T)(A(x)), A.back_project(A(x)))


def test_a_transpose_outlasts_a_break_in_the_graph(compiled):
    def f(y):
        return A.T(A(rs.sirt(A, y, iterations=1)))

    A, y = make_projector("cpu"), tensor(SCAN.shape, "cpu")
    assert_close(compiled(f, backend="eager", fullgraph=False)(y), f(y))


def test_dynamic_shapes_and_inference(device, compiled):
    def model(A, x):
        return rs.fbp(A, A(x), cutoff=0.8, padding=3)

    f = compiled(model, dynamic=True)
    for size, views in [(12, 20), (13, 20), (17, 23)]:
        A = rs.Projector(GRID, rs.parallel_beam(half_turn(views), 9), device=device)
        x = tensor((size, *GRID.shape), device)
        with torch.inference_mode(), torch.device("meta"), torch._dynamo.config.patch(error_on_recompile=True):
            result = f(A, x)
        assert_close(result, model(A, x))


def test_transforms_and_out_inside_a_compiled_function(A, device, compiled):
    def transformed(x, out):
        A(x[0], out=out)
        return func.vmap(func.grad(loss(A)))(x), func.jvp(A, (x,), (x + 1,))[1]

    x, out, f = tensor((3, *GRID.shape), device), tensor(SCAN.shape, device), reference("forward", device)
    gradients, tangents = compiled(transformed)(x, out)
    assert_close(gradients, func.vmap(func.grad(loss(f)))(x))
    assert_close(tangents, f(x + 1))
    assert_close(out, f(x[0]))


def test_a_compiled_fbp_refuses_and_warns_when_it_runs(compiled):
    A = rs.Projector(GRID, rs.parallel_beam(np.linspace(0, 1, 6), 9), device="cpu")
    f, y = compiled(lambda y, name: rs.fbp(A, y, filter=name), backend="eager"), tensor(SCAN.shape, "cpu")
    with pytest.warns(rs.ReconstructionWarning):
        f(y, "hann")
    with pytest.raises(ValueError, match="filter is 'hans'"):
        f(y, "hans")


@pytest.mark.filterwarnings("ignore:Dynamo does not know how to trace")
def test_a_subset_may_be_made_between_two_graphs(compiled):
    A, x = make_projector("cpu"), tensor(GRID.shape, "cpu")
    func.jvp(A, (x,), (x,))  # From now on, every new projector makes a tensor.
    f = compiled(lambda x: A[::2](2 * x) + 1, backend="eager", fullgraph=False)
    assert torch.equal(f(x), A[::2](2 * x) + 1)


def test_inductor(device, compiled):
    """On a GPU it replays CUDA graphs from the third call on, and they must not hold on to the first projector."""
    x, weights = tensor(GRID.shape[::-1], device), tensor((9, 9), device)

    def model(A, x):  # It needs no generated kernel, which would take long to build.
        return A.T(A(x.T) @ weights)

    f = compiled(model, backend="inductor", mode="reduce-overhead")
    with torch._inductor.config.patch({"compile_threads": 1, "cpp.vec_isa_ok": True}):
        for turn in (0.0, 0.0, 0.0, 0.4):
            A = make_projector(device, turn)
            assert_close(gradient(partial(f, A), x), gradient(partial(model, A), x))


# Copies, workers and memory


class Layer(torch.nn.Module):
    def __init__(self, A):
        super().__init__()
        self.A, self.step = A, torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, x):
        return x - self.step * self.A.T(self.A(x))


def test_a_module_that_holds_a_projector_can_be_copied_and_pickled(device):
    layer, x = Layer(make_projector(device)).to(device), tensor(GRID.shape, device)
    expected = gradient(layer, x), func.jvp(layer, (x,), (x,))[1]
    twins = [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))]
    del layer
    for twin in twins:
        assert torch.equal(gradient(twin, x), expected[0])
        assert torch.equal(func.jvp(twin, (x,), (x,))[1], expected[1])


def test_a_projector_goes_with_its_last_gradient(device):
    A = make_projector(device)
    alive, x = weakref.ref(A._maps), tensor(GRID.shape, device).requires_grad_()
    y = A(x)
    del A
    assert_close(torch.autograd.grad((y**3).sum(), x)[0], gradient(reference("forward", device), x))
    del y
    assert alive() is None


def test_many_training_steps_leave_memory_flat():
    A, x = make_projector("cpu"), tensor(GRID.shape, "cpu").requires_grad_()

    def run(steps):
        for _ in range(steps):
            A.T(A(x)).backward(x)
        return resident_bytes()

    before = run(300)
    assert run(2000) - before < 2**18


def test_a_solver_refuses_to_be_transformed(A, device):
    y, solve = tensor((2, *SCAN.shape), device), partial(rs.sirt, A)
    words = "projections is being traced, mapped or differentiated"
    with pytest.raises(ValueError, match=words):
        func.vmap(solve)(y)
    with pytest.raises(ValueError, match=words):
        func.jvp(solve, (y,), (y,))
    with forward_ad.dual_level(), pytest.raises(ValueError, match=words):
        solve(forward_ad.make_dual(y, y))


def test_a_solver_takes_a_parameter_while_no_gradient_is_recorded(A, device):
    y = tensor(SCAN.shape, device)
    with torch.no_grad():
        assert_close(rs.sirt(A, torch.nn.Parameter(y), iterations=2), rs.sirt(A, y, iterations=2))


def test_a_solver_runs_between_compiled_graphs(A, device):
    def f(y):
        return rs.sirt(A, 2 * y, iterations=3, callback=lambda state: state.volume().size > 0) + 1

    y = tensor(SCAN.shape, device)
    assert_close(torch.compile(f, backend="eager")(y), f(y))


def test_numbers_that_require_grad_are_refused():
    with pytest.raises(TypeError, match=r"angles requires grad.*raysum\.torch"):
        rs.parallel_beam(torch.zeros(3, requires_grad=True), 4)
