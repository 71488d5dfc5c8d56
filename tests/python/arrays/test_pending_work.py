"""What happens while a GPU has not yet run a call: waits, lifetimes and CUDA graphs."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import raysum as rs
from gates import gate
from raysum._linear_maps.options import JOSEPH
from support import HELPERS, distance, half_turn, noise, run_python

pytestmark = [pytest.mark.gpu, pytest.mark.exclusive]

GRID, SCAN = rs.Grid((19, 21, 23)), rs.parallel_beam(half_turn(13), (19, 27))
STREAMS = []  # PyTorch's allocator remembers streams for good.


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def new_stream(cupy):
    def make():
        STREAMS.append(cupy.cuda.Stream(non_blocking=True))
        return STREAMS[-1]

    gc.collect()  # Later, an earlier test's garbage could wait for the device.
    return make


@pytest.fixture(params=["torch", "cupy"])
def library(request, cupy):
    if request.param == "cupy":
        cupy.get_default_memory_pool().free_all_blocks()  # A new stream may get the handle of an old one.
        return SimpleNamespace(put=cupy.asarray, get=cupy.asnumpy, on=lambda s: s, address=lambda a: a.data.ptr)
    torch = pytest.importorskip("torch")
    torch.cuda.empty_cache()
    return SimpleNamespace(
        put=lambda values: torch.tensor(values, device="cuda"),
        get=lambda tensor: tensor.cpu().numpy(),
        on=lambda stream: torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)),
        address=torch.Tensor.data_ptr,
    )


def test_a_training_step_returns_behind_a_gate(torch, new_stream):
    A, stream = rs.Projector(GRID, SCAN), new_stream()

    def step(x):
        x = (2 * x).half().requires_grad_()
        y = A(x)
        return torch.autograd.grad(rs.fbp(A, y).sum() + A.T(y).sum(), x)[0]

    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        x = torch.tensor(noise(GRID.shape), device="cuda")
        expected = step(x).cpu()
        with gate(stream) as is_closed:
            result = step(x)
            assert is_closed()
        assert torch.equal(result.cpu(), expected)


@pytest.mark.parametrize("dropped", ["input", "out"])
def test_an_array_of_another_stream_outlives_the_call(library, new_stream, dropped):
    A, data, work, home = rs.Projector(GRID, SCAN), noise(GRID.shape), new_stream(), new_stream()
    values = {"input": data, "out": noise(SCAN.shape)}
    poison = np.full_like(values[dropped], np.nan)
    with library.on(work):
        arrays = {name: library.put(each) for name, each in values.items()}
        expected = library.get(A(arrays["input"], out=arrays["out"]))
        arrays["out"] = library.put(values["out"])
    with library.on(home):
        address = library.address(library.put(poison))
        arrays[dropped] = library.put(values[dropped])
        assert library.address(arrays[dropped]) == address  # Left alone, the library uses freed memory again at once.
    home.synchronize()

    with gate(work) as is_closed:
        with library.on(work):
            A(arrays["input"], out=arrays["out"])
        assert is_closed()
        del arrays[dropped]
        with library.on(home):
            successor = library.put(poison)
        assert library.address(successor) != address

    A.synchronize()
    with library.on(home):
        assert np.isnan(library.get(successor)).all()
        if dropped == "input":
            np.testing.assert_array_equal(library.get(arrays["out"]), expected)
        assert library.address(library.put(poison)) == address


def test_dropping_a_projector_waits_for_its_own_work_only(library, new_stream):
    A, data, work, unrelated = rs.Projector(GRID, SCAN), noise(GRID.shape), new_stream(), new_stream()
    alive = weakref.ref(A._maps[JOSEPH].native)
    with library.on(work):
        x = library.put(data)
        expected = library.get(A(x))
        out = library.put(noise(SCAN.shape))
        with gate(unrelated) as is_closed:
            A(x, out=out)
            del A
            assert alive() is None
            assert is_closed()
        np.testing.assert_array_equal(library.get(out), expected)


def test_a_graph_of_a_training_step_outlives_its_projector(torch):
    A, stream, graph = rs.Projector(GRID, SCAN), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    x, new = (torch.tensor(noise((2, *GRID.shape), seed), device="cuda") for seed in (0, 1))

    def step(A, x):
        x = x.detach().requires_grad_()
        y = A(x)
        result = rs.fbp(A, y) + A.back_project(y, interpolate=True) / 100
        return result.detach(), torch.autograd.grad((result**2).sum(), x)[0]

    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        expected = step(A, new)
    with torch.cuda.graph(graph, stream=stream):
        results = step(A, x)
    del A
    gc.collect()
    other = rs.Projector(rs.Grid((40, 30, 20)), rs.parallel_beam(half_turn(50), (40, 36), tilt=0.3))
    other.T(other(torch.ones(other.grid.shape, device="cuda")))
    x.copy_(new)
    for _ in range(2):
        graph.replay()
        for result, wanted in zip(results, expected, strict=True):
            assert distance(result.cpu(), wanted.cpu()) < 1e-5
            result.zero_()


def test_a_refusal_leaves_the_capture_valid(torch):
    A, y, graph = rs.Projector(GRID, SCAN), torch.tensor(noise(SCAN.shape), device="cuda"), torch.cuda.CUDAGraph()
    expected = A.T(y).cpu()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="has shape"):
            A(y)
        with pytest.raises(ValueError, match="captured"):
            rs.sirt(A, y, iterations=1)
        result = A.T(y)
    graph.replay()
    assert distance(result.cpu(), expected) < 1e-5


def test_a_graph_of_cupy_s(cupy, new_stream):
    A, new = rs.Projector(GRID, SCAN), noise(GRID.shape, 1)
    with new_stream() as stream:
        x = cupy.asarray(noise(GRID.shape))
        y = A(x)
        stream.begin_capture()
        try:
            A(x, out=y)
        finally:
            graph = stream.end_capture()
        x.set(new)
        graph.launch(stream)
        assert distance(y.get(), A(new)) < 1e-5


@pytest.mark.usefixtures("cupy")
def test_after_the_first_call_no_kernel_waits_to_be_loaded():
    code = f"""
import os, sys
sys.path.insert(0, {str(HELPERS)!r})
import cupy, numpy as np, raysum as rs
from gates import gate

angles, distances = np.linspace(0, 6, 40), dict(source_distance=300, detector_distance=100)
first = rs.Projector(rs.Grid((256, 256, 256)), rs.parallel_beam([0], (4, 4), tilt=0.3), device="cuda")
first(np.zeros(first.grid.shape, "f"))  # It also leaves the pool large enough.
del first
unrelated, waited, tried = cupy.cuda.Stream(non_blocking=True), [], 0
own = cupy.cuda.Stream(non_blocking=True)
own.use()
for shape, scan in [
    ((40, 40, 40), rs.parallel_beam(angles, (40, 48))),
    ((40, 40, 40), rs.parallel_beam(angles, (40, 48), tilt=0.3)),
    ((40, 40, 40), rs.cone_beam(angles, (40, 48), **distances)),
    ((40, 40, 40), rs.cone_beam(angles, (40, 48), curved=True, **distances)),
    ((40, 40), rs.cone_beam(angles, 48, **distances)),
]:
    x, y = cupy.zeros((8, *shape), "f"), cupy.zeros((8, *scan.shape), "f")
    for family in ["", "large", "float32", "general"]:
        os.environ["RAYSUM_KERNELS"] = family
        A = rs.Projector(rs.Grid(shape), scan)
        with gate(unrelated, 1) as is_closed:
            A(x, out=y), A.T(y, out=x), A.back_project(y, interpolate=True, out=x), A.squared_row_norms(out=y[0])
            A.synchronize()
            tried += 1
            if not is_closed():
                waited.append(A.describe())
print(tried, waited)
"""
    assert run_python(code, CUDA_MODULE_LOADING="LAZY") == "20 []"


def test_which_calls_wait_for_the_whole_device(cupy, new_stream):
    """CUDA leaves most of these open, so they are only reported: see them with ``pytest -rP``."""
    from cupy.cuda import cufft, runtime, texture

    unrelated, own, size, made = new_stream(), new_stream(), 2**24, {}
    host = np.zeros(size, np.uint8)
    wide = rs.Grid((8, 8)), rs.parallel_beam(half_turn(64), 4096)
    y, channel = cupy.zeros(wide[1].shape, "f"), texture.ChannelFormatDescriptor(32, 0, 0, 0, 2)
    A = rs.Projector(*wide)
    x = A.T(y)
    cufft.Plan1d(64, cufft.CUFFT_C2C, 1)  # Loading the library could outlast the gate.
    runtime.deviceSynchronize()

    def make_texture():
        resource = texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=made["array"])
        clamp = (runtime.cudaAddressModeClamp,) * 2
        reading = texture.TextureDescriptor(clamp, runtime.cudaFilterModePoint, runtime.cudaReadModeElementType)
        made["texture"] = texture.TextureObject(resource, reading)

    calls = {
        "cudaDeviceSynchronize": runtime.deviceSynchronize,
        "cudaMalloc": lambda: made.update(device=runtime.malloc(size)),
        "cudaFree": lambda: runtime.free(made["device"]),
        "cudaMallocArray": lambda: made.update(array=texture.CUDAarray(channel, 64, 64)),
        "cudaCreateTextureObject": make_texture,
        "cudaDestroyTextureObject": lambda: made.update(texture=None),
        "cudaFreeArray": lambda: made.update(array=None),
        "cudaHostAlloc": lambda: made.update(host=runtime.hostAlloc(size, 0)),
        "cudaFreeHost": lambda: runtime.freeHost(made["host"]),
        "cudaHostRegister": lambda: runtime.hostRegister(host.ctypes.data, size, 0),
        "cudaHostUnregister": lambda: runtime.hostUnregister(host.ctypes.data),
        "growing a pool": lambda: runtime.freeAsync(runtime.mallocAsync(16 * size, own.ptr), own.ptr),
        "cufftPlan": lambda: made.update(plan=cufft.Plan1d(4096, cufft.CUFFT_C2C, 8)),
        "cufftDestroy": lambda: made.update(plan=None),
        "a first fbp": lambda: rs.fbp(A, y, out=x),
        "a second fbp": lambda: rs.fbp(A, y, out=x),
        "release_cached_memory": rs.release_cached_memory,
    }
    waits = {}
    for name, call in calls.items():
        with own, gate(unrelated, 0.15) as is_closed:
            call()
            waits[name] = not is_closed()
        own.synchronize()
    print(
        f"Driver {runtime.driverGetVersion()}. These outlasted a gate:",
        *(name for name in waits if waits[name]),
        sep="\n  ",
    )
    assert waits["cudaDeviceSynchronize"]
    assert not waits["a second fbp"]
