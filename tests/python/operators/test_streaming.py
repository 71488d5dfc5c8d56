"""Calls under a memory limit and on several devices, against the same calls in one piece."""

import os
import pickle
import re
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import raysum as rs
import test_random_cones as cones
import test_random_geometries as parallel
from raysum import _core
from raysum._arrays import scratch
from support import (
    CPU,
    GPU_BACKENDS,
    SOLVERS,
    cone,
    distance,
    full_turn,
    half_turn,
    noise,
    operations,
    projections,
    rolled,
)

GRID = rs.Grid((37, 21, 23), (1.1, 1.0, 0.9), (0.4, -0.3, 0.2))
GEOMETRIES = {
    "parallel": (GRID, rs.parallel_beam(half_turn(20) + 0.1, (41, 31), axis_column=14.7)),
    "aligned": (rs.Grid((37, 21, 23)), rs.parallel_beam(half_turn(20), (37, 31))),
    "tilted": (GRID, rs.parallel_beam(full_turn(20), (45, 31), tilt=0.4)),
    "cone": (GRID, cone(full_turn(20), (45, 31), 1.6)),
    "sideways": (GRID, rolled(cone(full_turn(20), (31, 45), 1.6), np.pi / 2)),
    "fan": (rs.Grid((61, 63)), cone(full_turn(40), 91, 1.6, (120, 80))),
}


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=[pytest.mark.gpu, pytest.mark.exclusive])])
def backend(request, monkeypatch):
    """A call waits for the GPU once for each of hundreds of pieces, which takes for ever beside other processes.

    So a test runs on one of the GPU's back ends, in turn, and alone.
    """
    chosen = CPU if request.param == "cpu" else GPU_BACKENDS[sum(request.node.name.encode()) % len(GPU_BACKENDS)]
    monkeypatch.setenv("RAYSUM_KERNELS", chosen.kernels)
    return chosen


def least_limit(call):
    """What `call(limit)` says that it needs."""
    with pytest.raises(ValueError, match="memory_limit is 1 bytes, but this call needs at least") as refusal:
        call(1)
    return int(re.search(r"at least (\d+)", str(refusal.value))[1])


def limits(backend, call, data_bytes):
    """The least one means thousands of pieces."""
    least = least_limit(call)
    return [least, least + data_bytes // 8, least + data_bytes] if backend is CPU else [least + data_bytes // 2]


def assert_splitting_changes_nothing(backend, grid, scan, calls=projections, batch=(), **options):
    whole = backend.projector(grid, scan, **options)
    for name, (reference, shape) in calls(whole).items():
        data = noise((*batch, *shape))
        expected = reference(data)

        def call(limit, name=name, data=data, expected=expected):
            limited = backend.projector(grid, scan, memory_limit=limit, **options)
            return calls(limited)[name][0](data, out=np.full_like(expected, np.nan))

        # Few outputs can cancel by chance. Positive data shows the size of their terms.
        scale = np.linalg.norm(expected) + 0.1 * np.linalg.norm(reference(np.abs(data))) + min(grid.voxel_size)
        for limit in limits(backend, call, data.nbytes + expected.nbytes):
            assert np.linalg.norm(call(limit) - expected) <= backend.tolerance * scale, (name, limit)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("batch", [(), (3,)], ids=["single", "batch"])
def test_projections_and_fbp(backend, geometry, batch):
    assert_splitting_changes_nothing(backend, *GEOMETRIES[geometry], operations, batch)


@pytest.mark.parametrize("seed", range(24))
def test_random_cones(backend, seed):
    rng = np.random.default_rng([6, seed])
    grid, scan = [
        lambda: cones.reoriented(rng, *cones.turning_cone(rng, rng.integers(1, 21, 3), 6)),
        lambda: cones.reoriented(rng, *cones.turning_cone(rng, rng.integers([32, 1, 1], [140, 9, 9]), 4, 32)),
        lambda: cones.turning_cone(rng, rng.integers(1, 61, 2), 14),
        lambda: cones.arbitrary_cone(rng, 3),
    ][seed % 4]()
    batch, supersampling = cones.pick(rng, (), (), (2, 2)), cones.pick(rng, 1, 1, 2)
    assert_splitting_changes_nothing(backend, grid, scan, batch=batch, supersampling=supersampling)


@settings(parallel.seeded, max_examples=24)
@given(
    geometry=parallel.reoriented(
        parallel.turning_scans(st.integers(1, 70), st.integers(1, 12), st.sampled_from([0, 0, 1e-4, 0.5]))
    )
    | parallel.arbitrary_scans(),
    supersampling=parallel.supersamplings,
)
def test_random_parallel_beams(backend, geometry, supersampling):
    assert_splitting_changes_nothing(backend, *geometry, supersampling=supersampling)


@pytest.mark.parametrize("geometry", ["parallel", "cone"])
def test_row_norms(backend, geometry):
    limited, whole = (backend.projector(*GEOMETRIES[geometry], memory_limit=limit) for limit in (60_000, None))
    assert distance(limited.squared_row_norms(), whole.squared_row_norms()) < 3e-5


@pytest.mark.parametrize("name", ["forward", "adjoint", "fbp"])
def test_the_least_limit_is_the_least(backend, name):
    def call(limit):
        operation, shape = operations(backend.projector(*GEOMETRIES["cone"], memory_limit=limit))[name]
        return operation(np.ones(shape, np.float32))

    least = least_limit(call)
    assert least < 4 * np.prod(GRID.shape)
    with pytest.raises(ValueError, match=f"memory_limit is {least - 1} bytes, but this call needs at least {least}."):
        call(least - 1)
    np.testing.assert_array_equal(call(least), call(least))


@pytest.mark.parametrize("geometry", ["parallel", "tilted", "cone", "fan"])
def test_solvers(backend, method, geometry, tmp_path):
    grid, scan = GEOMETRIES[geometry]
    y = backend.projector(grid, scan)(np.abs(noise(grid.shape)))
    options = {"iterations": 2, "data_weights": np.abs(noise(scan.shape[1:])), "volume_mask": noise(grid.shape) > -1}

    def call(limit, **more):
        return SOLVERS[method](backend.projector(grid, scan, memory_limit=limit), y, **options, **more)

    expected, limit = call(None), least_limit(call) + 2 * y.nbytes
    result = call(limit)
    assert distance(result, expected) < backend.tolerance
    np.testing.assert_array_equal(call(limit, scratch=tmp_path), result)
    assert not list(tmp_path.iterdir())


def test_a_solver_runs_at_its_least_limit_and_keeps_out_below_it(backend):
    grid, scan = GEOMETRIES["cone"]
    out = np.full(grid.shape, 7, np.float32)

    def call(limit):
        return rs.sart(
            backend.projector(grid, scan, memory_limit=limit), np.ones(scan.shape), iterations=1, subsets=2, out=out
        )

    least = least_limit(call)
    assert (out == 7).all()
    assert distance(call(least).copy(), call(None)) < backend.tolerance


def test_the_norm(backend):
    def call(limit):
        return backend.projector(*GEOMETRIES["cone"], memory_limit=limit).norm(tolerance=1e-2)

    assert call(least_limit(call) + 50_000) == pytest.approx(call(None), rel=backend.tolerance)


def test_scratch_holds_the_work_arrays(tmp_path):
    def measure(state):
        with open("/proc/self/smaps") as maps:
            mappings = re.findall(
                rf"{re.escape(str(tmp_path))}.*?^Rss: +(\d+) kB", maps.read(), re.DOTALL | re.MULTILINE
            )
        touched.append(1024 * sum(map(int, mappings)))

    (grid, scan), touched = GEOMETRIES["cone"], []
    rs.cgls(
        rs.Projector(grid, scan, device="cpu"), np.ones(scan.shape), iterations=1, scratch=tmp_path, callback=measure
    )
    measure(None)
    assert touched[0] >= 4 * 2 * (np.prod(grid.shape) + np.prod(scan.shape))
    assert touched[1] == 0


def test_a_full_scratch_leaves_out_as_it_was(method, tmp_path):
    grid, scan = GEOMETRIES["cone"]
    projector, out = rs.Projector(grid, scan, device="cpu"), np.full(grid.shape, 7, np.float32)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (out.nbytes // 2, limits[1]))
    try:
        with pytest.raises(MemoryError, match=r"scratch, .* bytes: File too large"):
            SOLVERS[method](projector, np.ones(scan.shape), iterations=1, scratch=tmp_path, out=out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (out == 7).all()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("geometry", ["parallel", "cone", "fan"])
def test_one_device_named_twice(backend, geometry):
    grid, scan = GEOMETRIES[geometry]
    one = backend.projector(grid, scan)
    names = ["cpu" if backend.device == "cpu" else "cuda:0"] * 2
    for limit in (None, 300_000):
        two = rs.Projector(grid, scan, device=names, model=one.model, precision=backend.precision, memory_limit=limit)
        for (call, shape), (reference, _) in zip(operations(two).values(), operations(one).values(), strict=True):
            assert distance(call(noise(shape)), reference(noise(shape))) < backend.tolerance
        y = one(np.ones(grid.shape))
        assert distance(rs.cgls(two, y, iterations=2), rs.cgls(one, y, iterations=2)) < backend.tolerance
    assert two.describe() == f"{one.describe()}; {one.describe()}"


def test_the_options_survive_pickling_and_subsets():
    projector = rs.Projector(*GEOMETRIES["cone"], device=("cpu", "cpu"), model="joseph", memory_limit=8e9)
    options = "device=['cpu', 'cpu'], model='joseph', precision='fast', supersampling=1, memory_limit=8000000000"
    for copy in (pickle.loads(pickle.dumps(projector)), projector[:]):
        assert repr(copy).endswith(f"{options})")


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "u2"])
def test_memory_maps(backend, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_MOST_BYTES_IN_MEMORY", 1000)
    grid, scan = GEOMETRIES["cone"]
    values = np.random.default_rng(0).integers(0, 1000, scan.shape)
    np.save(tmp_path / "y.npy", values.astype(dtype))
    y = np.load(tmp_path / "y.npy", mmap_mode="r")
    whole, limited = backend.projector(grid, scan), backend.projector(grid, scan, memory_limit=120_000)
    for call in (rs.fbp, lambda *arguments, **out: rs.sirt(*arguments, iterations=2, **out)):
        call(limited, y, out=np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, grid.shape))
        assert distance(np.load(tmp_path / "x.npy"), call(whole, values.astype(np.float32))) < backend.tolerance


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_the_limit_of_a_container_stands_for_the_ram(name, tmp_path):
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    (tmp_path / "memory").mkdir()
    for limit, expected in [("123456789", 123456789), ("max", ram), ("9223372036854771712", ram), ("", ram)]:
        (tmp_path / name).write_text(f"{limit}\n")
        assert _core.host_memory_bytes(str(tmp_path)) == expected


def test_a_conversion_that_fits_nowhere(tiny, tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(scratch, "_MOST_BYTES_IN_MEMORY", 10)
    monkeypatch.setattr(os, "posix_fallocate", full_disk)
    with pytest.raises(MemoryError, match=f"projections holds float64, .* 504 bytes .*{tmp_path}.*No space left"):
        rs.sirt(tiny, np.ones(tiny.scan.shape), scratch=tmp_path)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"memory_limit": 0}, ValueError, "memory_limit is 0, but must be at least 1"),
        ({"memory_limit": 0.5}, ValueError, "memory_limit is 0.5, but must be a whole number of bytes"),
        ({"memory_limit": float("inf")}, ValueError, "memory_limit is inf, but must be a whole number of bytes"),
        ({"memory_limit": 2**70}, ValueError, r"less than 2\^62"),
        ({"memory_limit": "8GB"}, TypeError, "memory_limit is '8GB', but must be a whole number of bytes"),
        ({"device": []}, ValueError, "device is an empty list"),
        ({"device": ["cpu", 0]}, TypeError, r"device\[1\] is 0"),
        ({"device": ["cpu", "cuda:0"]}, ValueError, "must name GPUs alone, each with its index, or the CPU alone"),
        ({"device": ["auto"]}, ValueError, "must name GPUs alone"),
        ({"device": ["cuda:0", "cuda:99"]}, rs.DeviceError, "CUDA|cuda:99"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        rs.Projector(*GEOMETRIES["cone"], **options)


def test_bad_scratch(tiny, tmp_path):
    y = np.ones(tiny.scan.shape)
    with pytest.raises(ValueError, match=r"scratch is .*absent.*must be a folder .*No such file"):
        rs.sirt(tiny, y, scratch=tmp_path / "absent")
    with pytest.raises(TypeError, match="scratch is True"):
        rs.sirt(tiny, y, scratch=True)


@pytest.mark.gpu
@pytest.mark.exclusive
@pytest.mark.parametrize(("slices", "limit"), [(513, None), (1025, 2**31)], ids=["2^31", "2^32"])
def test_host_arrays_past_32_bits(slices, limit):
    """Only the last element is set, or reached. Untouched zeros take no memory."""
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 48e9:
        pytest.skip("needs 48 GB of host memory")

    def only_last(shape):
        array = np.zeros(shape, np.float32)
        array[-1, -1, -1] = 1
        return array

    def assert_line(array, line):
        assert distance(array[line], np.ones(array[line].shape)) <= 3e-4
        array[line] = 0
        with ThreadPoolExecutor(8) as threads:
            assert max(threads.map(lambda plane: max(plane.max(), -plane.min()), array)) < 1e-3

    for shape, scan in [
        ((slices, 2048, 2048), rs.parallel_beam([0], (slices, 2048))),
        ((2048, 2, 2048), rs.parallel_beam(np.zeros(slices), (2048, 2048))),
    ]:
        projector = rs.Projector(rs.Grid(shape), scan, device="cuda", memory_limit=limit)
        assert_line(projector(only_last(shape)), np.s_[:, -1, -1])
        assert_line(projector.T(only_last(scan.shape)), np.s_[-1, :, -1])


@pytest.mark.gpu
@pytest.mark.exclusive
@pytest.mark.parametrize(
    ("beam", "model", "tolerance"),
    [("parallel", "joseph", 3e-4), ("cone", "joseph", 3e-4), ("cone", "footprint", 1e-3)],
)
def test_the_default_limit_is_what_is_free(beam, model, tolerance):
    """PyTorch takes all but 600 MB of the card, and the arrays have 1 GB."""
    torch = pytest.importorskip("torch")
    angles, detector = full_turn(512), (512, 512)
    scan = rs.parallel_beam(angles, detector) if beam == "parallel" else cone(angles, detector, 2, (1024, 1024))
    y = np.abs(noise((1, *detector))) * np.abs(noise((512, 1, 512)))
    calls = (rs.fbp, lambda projector, data: rs.cgls(projector, data, iterations=1))
    expected = [
        call(rs.Projector(rs.Grid((512,) * 3), scan, device="cuda", model=model), y)[::7, ::5] for call in calls
    ]
    rs.release_cached_memory()
    taken = [torch.empty(torch.cuda.mem_get_info()[0] - 600_000_000, dtype=torch.uint8, device="cuda")]
    try:
        projector = rs.Projector(rs.Grid((512,) * 3), scan, device="cuda", model=model)
        for call, whole in zip(calls, expected, strict=True):
            assert distance(call(projector, y)[::7, ::5], whole) < tolerance
    finally:
        taken.clear()  # A failed assertion keeps the local variables, and later tests need the memory.
        torch.cuda.empty_cache()
