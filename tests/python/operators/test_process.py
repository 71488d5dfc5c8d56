"""Importing, threads, forks, exits and leaks."""

import hashlib
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raysum as rs
from support import CPU, half_turn, noise, resident_bytes, run_python


def prelude(backend):
    return f"""
import hashlib, os, threading, time
import numpy as np, raysum as rs
scan = rs.parallel_beam(np.linspace(0, np.pi, 40, endpoint=False), (20, 45))
A = rs.Projector(rs.Grid((20, 33, 35)), scan, device={backend.device!r}, precision={backend.precision!r}, threads=3)
y = np.random.default_rng(0).standard_normal(scan.shape, np.float32)
"""


def test_import_needs_only_numpy_and_loads_no_driver():
    code = """
import sys, numpy.typing
before = set(sys.modules)
import raysum
print(sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
print("libcuda" in open("/proc/self/maps").read())
"""
    assert run_python(code).splitlines() == ["['raysum']", "False"]


def test_public_names_are_documented():
    assert re.fullmatch(r"\d+\.\d+\.\d+", rs.__version__)
    # raysum.torch turns up once it is imported. In __all__, a star import would need PyTorch and take its name.
    optional = "astra", "io", "torch"  # These appear once they are imported.
    assert sorted(name for name in vars(rs) if not name.startswith("_") and name not in optional) == sorted(rs.__all__)
    kinds = (rs.Grid, rs.Scan, rs.Projector, rs.SolverState)
    members = [getattr(kind, name) for kind in kinds for name in dir(kind) if name[0] != "_"]
    assert all(item.__doc__ for item in [*members, *(getattr(rs, name) for name in rs.__all__)])


def test_without_a_gpu_the_cpu_is_the_default():
    code = prelude(CPU) + "print(rs.gpus(), A.describe(), rs.Projector(A.grid, scan, threads=3).describe(), sep='\\n')"
    found, chosen, automatic = run_python(code, CUDA_VISIBLE_DEVICES="").splitlines()
    assert found == "[]"
    assert automatic.startswith(f"{chosen}. No GPU is used: ")
    assert "CUDA" in automatic


@pytest.mark.gpu
def test_with_a_gpu_that_is_the_default(tiny):
    gpu = rs.gpus()[0]
    assert gpu.index == 0
    assert gpu.memory_bytes > 2**30
    assert gpu.name in rs.Projector(tiny.grid, tiny.scan).describe()


def test_fresh_processes_give_identical_bits(backend):
    code = prelude(backend) + "print(hashlib.sha256(rs.fbp(A, y)).hexdigest())"
    with ThreadPoolExecutor() as pool:  # glibc fills new memory with the complement of MALLOC_PERTURB_.
        digests = set(pool.map(lambda fill: run_python(code, MALLOC_PERTURB_=fill), ["0", "1", "128"]))
    projector = backend.projector(rs.Grid((20, 33, 35)), rs.parallel_beam(half_turn(40), (20, 45)))
    assert digests == {hashlib.sha256(rs.fbp(projector, noise(projector.scan.shape))).hexdigest()}


def test_the_cpu_works_in_a_forked_child():
    code = """
expected = A.T(y)
if (child := os.fork()) == 0:
    import signal; signal.alarm(60)
    same = (A.T(y) == expected).all()
    del A
    os._exit(0 if same else 1)
print(os.waitpid(child, 0)[1])
"""
    assert run_python(prelude(CPU) + code) == "0"


@pytest.mark.parametrize(
    "call",
    ["A.T(y)", "rs.sirt(A, y, iterations=10**6)", "rs.sirt(A, y, callback=lambda state: time.sleep(0.1))"],
    ids=["projects", "solves", "is-in-a-callback"],
)
def test_exit_while_a_daemon_thread(call):
    code = f"""
def work():
    while True:
        {call}
class Slow:  # keeps the interpreter finalizing until the thread comes back
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
import sys, types
sys.modules["slow"] = types.ModuleType("slow")
sys.modules["slow"].value = Slow()
del Slow
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
print("done")
"""
    assert run_python(prelude(CPU) + code) == "done"


@pytest.mark.parametrize("shared", [False, True], ids=["own-projectors", "one-projector"])
def test_sixteen_threads_equal_their_serial_results(backend, shared):
    def make(i):
        scan = rs.parallel_beam(half_turn(9 + i), (17, 25 + i), tilt=0.1 * (i % 2))
        return backend.projector(rs.Grid((17, 20 + i, 21)), scan)

    def work(i):
        projector = common or make(i)
        y = projector(noise(projector.grid.shape, i))
        return y.tobytes(), projector.T(y).tobytes(), rs.fbp(projector, y).tobytes()

    def together(i):
        barrier.wait()
        return work(i)

    common, barrier = make(0) if shared else None, threading.Barrier(16)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(together, range(16))) == list(map(work, range(16)))


@pytest.mark.parametrize("call", ["project", "solve", "norm"])
def test_other_threads_run_during_a_call(call):
    projector = CPU.projector(rs.Grid((32, 64, 64)), rs.parallel_beam(half_turn(32), (32, 64), tilt=0.3), threads=1)
    x, y = noise(projector.grid.shape), noise(projector.scan.shape)
    calls = {
        "project": lambda: [projector(x, out=y) for _ in range(5)],
        "solve": lambda: rs.cgls(projector, y, iterations=2, out=x, progress=False),
        "norm": lambda: projector.norm(tolerance=0.5),
    }
    seen, calling, interval = [], False, sys.getswitchinterval()

    def watch():
        while not seen or seen[-1] is not None:
            seen.append(calling)
            time.sleep(0.001)

    sys.setswitchinterval(100)  # From here, a thread runs only where another gives up the GIL.
    try:
        watcher = threading.Thread(target=watch)
        watcher.start()
        calling = True
        calls[call]()
        calling = None
        watcher.join()
    finally:
        sys.setswitchinterval(interval)
    assert True in seen


def test_many_calls_leave_memory_flat(backend):
    grid, scan, x = rs.Grid((4, 4)), rs.parallel_beam([0.3], 4), noise((4, 4))
    projector = backend.projector(grid, scan)
    # On a GPU each of these calls waits for the device. The long run there is on device arrays.
    calls, rebuilds = (100_000, 10_000) if backend is CPU else (500, 50)

    def run(share):
        for _ in range(calls // share):
            projector(x)
        for _ in range(rebuilds // share):
            backend.projector(rs.Grid((4, 4)), rs.parallel_beam([0.3], 4)).T(np.ones((1, 4)))
        return resident_bytes(), projector.workspace_bytes

    (host, device), (host_after, device_after) = run(10), run(1)
    assert host_after - host < (2**20 if backend is CPU else 2**23)
    assert device_after == device
