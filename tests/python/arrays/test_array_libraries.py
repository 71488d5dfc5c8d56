"""Arrays of PyTorch, CuPy, JAX and a strict array-API namespace, where they are installed."""

import contextlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pytest

import raysum as rs
from support import CPU, SOLVERS, distance, half_turn, jax_device, noise, operations, untouched

GRID, SCAN = rs.Grid((19, 21, 23)), rs.parallel_beam(half_turn(13), (19, 27))


@dataclass
class Library:
    module: Any
    put: Any
    get: Any
    on_gpu: bool


def load(name):
    package, _, place = name.partition("-")
    module, on_gpu = pytest.importorskip(package), place == "cuda"
    if package == "torch":
        return Library(module, lambda a: module.tensor(a, device=place), lambda a: a.cpu().numpy(), on_gpu)
    if package == "cupy":
        return Library(module, module.asarray, module.asnumpy, on_gpu)
    if package == "jax":
        device = jax_device(place)
        return Library(module.numpy, lambda a: module.device_put(a, device), np.asarray, on_gpu)
    return Library(module, module.asarray, np.from_dlpack, on_gpu)


def cases(*names):
    return [pytest.param(name, marks=[pytest.mark.gpu] * name.endswith("cuda")) for name in names]


@pytest.fixture(params=cases("torch-cpu", "jax-cpu", "array_api_strict", "torch-cuda", "cupy-cuda", "jax-cuda"))
def library(request):
    return load(request.param)


@pytest.fixture(params=cases("torch-cpu", "torch-cuda", "cupy-cuda"))
def mutable(request):
    return load(request.param)


@pytest.fixture(params=cases("torch-cuda", "cupy-cuda"))
def cuda(request):
    return load(request.param)


def projector_for(library):
    return rs.Projector(GRID, SCAN) if library.on_gpu else CPU.projector(GRID, SCAN)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_the_result_is_like_the_input(library, dtype):
    for name, (call, shape) in operations(projector_for(library)).items():
        data = (100 * noise((2, *shape))).astype(dtype)
        array = library.put(data)
        first, second = call(array), call(library.put(-data))
        assert (type(first), first.device, first.dtype) == (type(array), array.device, library.module.float32)
        np.testing.assert_array_equal(library.get(first), call(data), name)
        np.testing.assert_array_equal(library.get(second), call(-data), name)


def test_solvers_take_and_give_the_library_s_arrays(library, method):
    projector, y = projector_for(library), abs(noise((2, *SCAN.shape)))
    options = {"start": abs(noise(GRID.shape)), "volume_mask": noise(GRID.shape[1:]) > -1}
    options["data_weights"] = np.arange(SCAN.detector[1], dtype=np.int16)
    solve = partial(SOLVERS[method], projector, iterations=2)
    expected, array, seen = solve(y, **options), library.put(y), []
    theirs = {name: library.put(value) for name, value in options.items()}
    for given in (theirs, options):
        result = solve(array, callback=lambda state: seen.append(state.volume()), **given)
        assert (type(result), result.device) == (type(array), array.device)
        np.testing.assert_array_equal(library.get(result), expected)
        np.testing.assert_array_equal(seen[-1], expected)
    result = solve(y, **theirs)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, expected)


def test_a_solver_goes_on_in_place(mutable):
    projector, y, x = projector_for(mutable), noise(SCAN.shape), noise(GRID.shape)
    out = mutable.put(x)
    assert rs.sirt(projector, mutable.put(y), iterations=2, start=out, out=out) is out
    np.testing.assert_array_equal(mutable.get(out), rs.sirt(projector, y, iterations=2, start=x))
    y[5, 6, 7] = np.nan
    with pytest.raises(ValueError, match=r"projections holds nan at \(5, 6, 7\)"):
        rs.sirt(projector, mutable.put(y))


def test_complex_arrays_are_refused(library):
    with pytest.raises(TypeError, match="complex64, but must hold real"):
        projector_for(library)(library.put(np.ones(GRID.shape, np.complex64)))


def test_strided_input_and_output(mutable):
    projector, x = projector_for(mutable), noise((21, 19, 46))
    out = mutable.put(noise((19, 13, 27))).swapaxes(0, 1)
    assert projector(mutable.put(x).swapaxes(0, 1)[..., ::2], out=out) is out
    np.testing.assert_array_equal(mutable.get(out), projector(x.swapaxes(0, 1)[..., ::2]))
    np.testing.assert_array_equal(mutable.get(projector.squared_row_norms(out=out)), projector.squared_row_norms())


def test_one_array_may_be_numpy(mutable):
    projector, x = projector_for(mutable), noise(GRID.shape)
    np.testing.assert_array_equal(projector(mutable.put(x), out=noise(SCAN.shape)), projector(x))
    np.testing.assert_array_equal(mutable.get(projector(x, out=mutable.put(noise(SCAN.shape)))), projector(x))


@pytest.mark.parametrize("name", cases("jax-cpu", "jax-cuda"))
def test_jax_arrays_are_not_written(name):
    jax = load(name)
    with pytest.raises(ValueError, match="out is read-only"):
        projector_for(jax)(noise(GRID.shape), out=jax.put(noise(SCAN.shape)))


@pytest.mark.parametrize("name", cases("torch-cpu", "torch-cuda"))
def test_special_tensors(name):
    library = load(name)
    torch, projector, x = library.module, projector_for(library), library.put(noise(GRID.shape))
    assert torch.equal(projector(x.bfloat16()), projector(x.bfloat16().float()))
    assert torch.equal(projector(torch.nn.Parameter(x, requires_grad=False)), projector(x))
    with torch.device("meta"):
        assert torch.equal(projector(x.double()), projector(x))
    with pytest.raises(ValueError, match="projections requires grad"):
        rs.sirt(projector, projector(x).requires_grad_())
    with pytest.raises(ValueError, match="resolve_neg"):
        projector(torch.complex(x, x).conj().imag, out=noise(SCAN.shape))


@pytest.mark.gpu
def test_pinned_managed_and_reversed_memory():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    projector, x = rs.Projector(GRID, SCAN), noise(GRID.shape)
    np.testing.assert_array_equal(projector(torch.tensor(x).pin_memory()).numpy(), projector(x))
    managed = cupy.ndarray(x.shape, x.dtype, cupy.cuda.malloc_managed(x.nbytes))
    managed.set(x)
    np.testing.assert_array_equal(projector(managed).get(), projector(x))
    np.testing.assert_array_equal(projector(cupy.asarray(x)[::-1, :, ::-1]).get(), projector(x[::-1, :, ::-1]))
    np.testing.assert_array_equal(
        projector(torch.tensor(x).cuda(), out=cupy.empty(SCAN.shape, "f")).get(), projector(x)
    )


@contextlib.contextmanager
def busy_stream(cuda):
    """Makes a new stream current, and gives functions that keep it busy for about a second and ask if it still is."""
    if cuda.module.__name__ == "torch":
        stream = cuda.module.cuda.Stream()
        with cuda.module.cuda.stream(stream):
            yield lambda: cuda.module.cuda._sleep(2 * 10**9), lambda: not stream.query()
    else:
        source = 'extern "C" __global__ void spin() { for (auto t = clock64(); clock64() - t < 2000000000;) {} }'
        with cuda.module.cuda.Stream(non_blocking=True) as stream:
            yield lambda: cuda.module.RawKernel(source, "spin")((1,), (1,), ()), lambda: not stream.done


@pytest.mark.exclusive
def test_calls_follow_the_current_stream_without_waiting(cuda):
    projector, data = rs.Projector(GRID, SCAN), noise(GRID.shape)
    with busy_stream(cuda) as (occupy, is_busy):
        x = cuda.put(data)

        def work(factor):
            """Its temporaries are freed, and their memory is used again, while the stream has not reached them."""
            y = projector(x * factor)
            _ = x * np.nan
            return projector.T(y) + 0

        cuda.get(work(1.0))  # warms up
        occupy()
        result = work(2.0)
        assert is_busy()
        np.testing.assert_array_equal(cuda.get(result), projector.T(projector(2 * data)))


@pytest.mark.parametrize("width", [1, 33, 100])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_guards_around_device_arrays_stay_intact(gpu_backend, cuda, width, tilt):
    projector = gpu_backend.projector(rs.Grid((17, 9, width)), rs.parallel_beam(half_turn(7), (17, width), tilt=tilt))
    inside = (slice(1, -1),) * 3
    calls = {**operations(projector), "norms": (lambda _, **out: projector.squared_row_norms(**out), (1, 1, 1))}
    for name, (call, shape) in calls.items():
        data = noise(shape)
        expected = np.pad(call(data), 1, constant_values=7)
        out = cuda.put(np.full_like(expected, 7))
        call(cuda.put(np.pad(data, 1, constant_values=np.nan))[inside], out=out[inside])
        np.testing.assert_array_equal(cuda.get(out), expected, name)


@pytest.mark.exclusive
def test_errors_leave_the_callers_arrays_usable(cuda):
    projector, data = rs.Projector(GRID, SCAN), noise(GRID.shape)
    x = cuda.put(data)
    with pytest.raises(ValueError, match="has shape"):
        projector.T(x)
    with pytest.raises(ValueError, match="the CPU"):
        CPU.projector(GRID, SCAN)(x)
    with pytest.raises(rs.DeviceError):
        rs.Projector(GRID, SCAN, device="cuda:999")
    huge = untouched((2**10, 2**13, 2**13))  # With data on the GPU, a solver keeps these 256 GiB there too.
    with pytest.raises(MemoryError, match="Out of device memory"):
        rs.sirt(rs.Projector(rs.Grid(huge.shape), SCAN), cuda.put(noise(SCAN.shape)), out=huge)
    rs.release_cached_memory()
    np.testing.assert_array_equal(cuda.get(x + 0), data)
    np.testing.assert_array_equal(cuda.get(projector(x)), projector(data))
    projector.synchronize()
    assert projector.workspace_bytes > 0


@pytest.mark.gpu
def test_a_hundred_thousand_calls_on_device_arrays_hold_no_more_memory():
    torch = pytest.importorskip("torch")
    projector = rs.Projector(rs.Grid((4, 4)), rs.parallel_beam([0.3], 4))
    x = torch.ones(4, 4, device="cuda")
    first = projector(x)
    held = projector.workspace_bytes, torch.cuda.memory_allocated()
    for _ in range(100_000):
        projector(x)
    assert (projector.workspace_bytes, torch.cuda.memory_allocated()) == held
    assert torch.equal(projector(x), first)


@pytest.mark.exclusive
def test_arrays_past_32_bits(gpu_backend):
    """Only the last element of 17 GB is set, or reached."""
    torch = pytest.importorskip("torch")
    if rs.gpus()[0].memory_bytes < 32e9:
        pytest.skip("needs 32 GB of device memory")
    big = torch.empty((1025, 2048, 2048), device="cuda")

    def only_last(array):
        array.zero_()
        array[-1, -1, -1] = 1
        return array

    def assert_line(array, line):
        """Ones along `line`, and nothing else."""
        assert distance(array[line].cpu(), np.ones(array[line].shape)) <= gpu_backend.tolerance
        array[line] = 0
        assert max(-array.min().item(), array.max().item()) < 1e-3

    # In the last view, rays run along y and the last pixel lies at the largest x and z.
    for shape, scan in [
        (big.shape, rs.parallel_beam([0], (1025, 2048))),
        ((2048, 2, 2048), rs.parallel_beam(np.zeros(1025), (2048, 2048))),
    ]:
        projector = gpu_backend.projector(rs.Grid(shape), scan)
        x, y = (big if size == big.shape else torch.empty(size, device="cuda") for size in (shape, scan.shape))
        assert_line(projector(only_last(x), out=y), np.s_[:, -1, -1])
        assert_line(projector.T(only_last(y), out=x), np.s_[-1, :, -1])
    del big, x, y, projector
    torch.cuda.empty_cache()
    rs.release_cached_memory()
