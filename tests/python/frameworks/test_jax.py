"""Calls on JAX arrays: transforms against a matrix that JAX multiplies, lifetimes, and XLA's ABI."""

import gc
import os
import subprocess
import time
import weakref
from functools import partial

import numpy as np
import pytest

import raysum as rs
from linear_maps import CALLS, DEVICES, GRID, SCAN, by_matrix, make_projector, matrix
from manual import ROOT
from raysum._linear_maps.options import JOSEPH
from support import distance, half_turn, jax_device, noise

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(params=DEVICES)
def device(request):
    with jax.default_device(jax_device(request.param)):
        yield request.param


@pytest.fixture
def A(device):
    return make_projector(device)


def put(values, device):
    return jax.device_put(values, jax_device(device))


def assert_close(results, expected):
    for result, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert result.dtype == wanted.dtype
        assert distance(result, wanted) < 1e-4


def transforms(f, x):
    def loss(x):
        return (f(x**3) ** 2).sum()

    batch = jnp.stack([x, x + 1, x * x], 1)
    return {
        "value": f(x),
        "grad": jax.grad(loss)(x),
        "jvp": jax.jvp(f, (x,), (x + 1,))[1],
        "transpose": jax.linear_transpose(f, x)(f(x)),
        "vmap-grad": jax.vmap(jax.grad(loss), 1)(batch),
        "grad-vmap": jax.grad(lambda batch: jax.vmap(loss, 1)(batch).sum())(batch),
        "hessian": jax.hessian(loss)(x),
    }


@pytest.mark.parametrize("name", CALLS)
def test_transforms_under_jit(A, device, name):
    call, shape = CALLS[name]
    x = put(noise(shape), device)
    results = jax.jit(partial(transforms, partial(call, A)))(x)
    assert results["value"].devices() == x.devices()
    assert_close(results, expected_transforms(put(matrix(name), "cpu"), put(noise(shape), "cpu")))


@jax.jit
def expected_transforms(weights, x):
    return transforms(by_matrix(weights), x)


def test_transforms_without_jit(A, device):
    x, y = noise((2, *GRID.shape)), noise((2, *SCAN.shape))
    result, transpose = jax.vjp(jax.vmap(A), put(x, device))
    assert_close((result, transpose(put(y, device))), (A(x), A.T(y)))
    with jax.disable_jit():
        assert_close(A(put(x, device)), A(x))


def test_loops_and_other_dtypes(A, device):
    def last(x):
        return jax.lax.scan(lambda x, _: (jax.checkpoint(lambda x: A.T(A(x)))(x), None), x.astype("f4"), length=2)[0]

    x = noise(GRID.shape).astype(jnp.bfloat16)
    gradient, result = jax.jit(lambda x: (jax.grad(lambda x: last(x).sum())(x), A(x)))(put(x, device))
    assert (gradient.dtype, result.dtype) == (jnp.bfloat16, np.float32)
    assert distance(gradient, A.T(A(A.T(A(np.ones(GRID.shape)))))) < 1e-2
    assert_close(result, A(x.astype("f4")))


def test_tracing_refuses_and_warns(A):
    x, y = (jax.ShapeDtypeStruct(shape, np.float32) for shape in (GRID.shape, SCAN.shape))
    with pytest.raises(ValueError, match=r"projections has shape \(4, 5\), but .*\(6, 9\)"):
        jax.eval_shape(A.T, x)
    with pytest.raises(ValueError, match=r"volume has shape \(5\)"):
        jax.eval_shape(jax.vmap(A), x)
    with pytest.raises(ValueError, match="volume is traced by JAX"):
        jax.eval_shape(partial(A, out=noise(SCAN.shape)), x)
    with pytest.raises(ValueError, match="cutoff is 2"):
        jax.eval_shape(partial(rs.fbp, A, cutoff=2), y)
    with pytest.warns(rs.ReconstructionWarning):
        jax.eval_shape(partial(rs.fbp, rs.Projector(GRID, rs.parallel_beam(np.linspace(0, 1, 6), 9))), y)


def test_a_call_lowers_to_one_custom_call_for_cuda_too():
    traced = jax.jit(jax.vmap(make_projector("auto"))).trace(jax.ShapeDtypeStruct((3, *GRID.shape), np.float32))
    assert traced.lower(lowering_platforms=("cuda",)).as_text().count("custom_call @raysum_apply") == 1


def test_a_failure_at_run_time_reaches_the_caller(A, device):
    A._maps[JOSEPH].shapes = GRID.shape, (6, 8)  # So only the C++ library can notice.
    with pytest.raises(
        (ValueError, jax.errors.JaxRuntimeError), match=r"(?s)INVALID_ARGUMENT.*projections has shape \(6, 8\)"
    ):
        A(put(noise(GRID.shape), device)).block_until_ready()


def test_a_compiled_function_keeps_its_projector_alive_and_no_longer(device):
    A, x = make_projector(device), noise(GRID.shape)
    expected, alive = A(x), weakref.ref(A._maps[JOSEPH].native)
    compiled = jax.jit(A).lower(put(x, device)).compile()
    A(put(x, device)).block_until_ready()
    del A
    gc.collect()
    assert alive() is not None
    assert_close(compiled(put(x, device)), expected)
    del compiled
    deadline = time.monotonic() + 5  # XLA's threads let go in their own time.
    while alive() is not None and time.monotonic() < deadline:
        jnp.asarray(x).block_until_ready()
        gc.collect()
    assert alive() is None


@pytest.mark.gpu
@pytest.mark.exclusive
def test_calls_lie_on_xla_s_stream_and_do_not_wait():
    A = rs.Projector(rs.Grid((256, 256, 256)), rs.parallel_beam(half_turn(256), (256, 256), tilt=0.3), model="joseph")

    def chain(x):
        for _ in range(2):
            x = A.T(A(2 * x) * 2**-8) * 2**-8  # Powers of two round alike everywhere.
        return x

    f, x = jax.jit(chain), put(noise(A.grid.shape), "cuda")
    for _ in range(2):
        f(x).block_until_ready()
    start = time.perf_counter()
    result = f(x)
    returned = time.perf_counter() - start
    result.block_until_ready()
    assert returned < 0.5 * (time.perf_counter() - start)
    np.testing.assert_array_equal(result, chain(x))
    assert distance(result, chain(noise(A.grid.shape))) < 3e-5  # Host arrays of this size are cut into pieces.


# Ours, XLA's, and our fields. A field that XLA names differently is "ours=theirs".
STRUCTS = [
    ("Version", "Api_Version", "extension_start major_version minor_version"),
    ("Metadata", "Metadata", "api_version traits"),
    ("MetadataExtension", "Metadata_Extension", "extension_base extension_base.type extension_base.next metadata"),
    ("CreateError", "Error_Create_Args", "extension_start message errc"),
    ("GetStream", "Stream_Get_Args", "extension_start ctx stream"),
    ("Api", "Api", "api_version create_error=XLA_FFI_Error_Create get_stream=XLA_FFI_Stream_Get"),
    ("Buffer", "Buffer", "dtype data rank dims"),
    ("Buffers", "Args", "size buffers=args"),
    ("Buffers", "Rets", "size buffers=rets"),
    ("Scalar", "Scalar", "dtype value"),
    ("Attributes", "Attrs", "size attrs"),
    ("CallFrame", "CallFrame", "extension_start api ctx stage args rets attrs"),
]
CONSTANTS = {
    "kMajorVersion": "API_MAJOR",
    "kMetadataExtension": "Extension_Metadata",
    "kFloat32": "DataType_F32",
    "kInvalidArgument": "Error_Code_INVALID_ARGUMENT",
    "kResourceExhausted": "Error_Code_RESOURCE_EXHAUSTED",
    "kInternal": "Error_Code_INTERNAL",
}


def test_our_declarations_match_jaxlib_s_header():
    claims = [f"{ours} == XLA_FFI_{theirs}" for ours, theirs in CONSTANTS.items()]
    # XLA refuses a request that is shorter than its own.
    claims += ["sizeof(CreateError) == sizeof(XLA_FFI_Error_Create_Args)"]
    claims += ["sizeof(GetStream) == sizeof(XLA_FFI_Stream_Get_Args)"]
    for ours, theirs, fields in STRUCTS:
        for names in (field.split("=") for field in fields.split()):
            claims.append(f"offsetof({ours}, {names[0]}) == offsetof(XLA_FFI_{theirs}, {names[-1]})")
            claims.append(f"sizeof({ours}{{}}.{names[0]}) == sizeof(XLA_FFI_{theirs}{{}}.{names[-1]})")
    source = '#include "python/glue/xla.hpp"\n#include "xla/ffi/api/c_api.h"\nusing namespace raysum::python::xla;\n'
    source += "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims)
    folders = ["-I", ROOT, "-isystem", jax.ffi.include_dir()]
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", *folders, "-x", "c++", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap])
def test_a_solver_refuses_to_be_transformed(A, transform):
    with pytest.raises(ValueError, match="projections is being traced, mapped or differentiated"):
        transform(lambda y: rs.sirt(A, y).sum())(jnp.ones((2, *SCAN.shape)))
