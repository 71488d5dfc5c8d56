import importlib
import os
import re
from collections import Counter

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX would take most of the GPU's memory.
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # Fewer streams share a queue with one that is held up.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The oracle's products are too small to share.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # So are PyTorch's.

import pytest

pytest.register_assert_rewrite("support")

import raysum as rs  # noqa: E402
import raysum.astra  # noqa: E402
from octave_session import octave  # noqa: E402, F401
from support import CPU, GPU_BACKENDS, SOLVERS, half_turn  # noqa: E402

ON_GPU = [pytest.param(backend, id=backend.name, marks=pytest.mark.gpu) for backend in GPU_BACKENDS]

REQUIRE_GPU = os.environ.get("RAYSUM_REQUIRE_GPU") == "1"
REQUIRE_ALL = os.environ.get("RAYSUM_REQUIRE_ALL") == "1"
NOT_INSTALLED = re.compile(r"No module named|is absent; set RAYSUM_SHARED|has no CUDA plugin")


def pytest_configure(config):
    config.addinivalue_line("markers", "exclusive: needs the GPU, or most of its memory, to itself")


def pytest_collection():
    raysum.astra.install()  # ODL looks for ASTRA once, when it is imported.
    for name in os.environ.get("RAYSUM_REQUIRE_MODULES", "").split():
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise pytest.UsageError(f"RAYSUM_REQUIRE_MODULES names {name}, which cannot be imported: {error}") from None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not rs.gpus():
        pytest.skip("no usable GPU")


def skip_reason(report):
    return report.longrepr[2].removeprefix("Skipped: ")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Where the GPU is required, only a missing optional package or data folder excuses a test that needs it."""
    report = (yield).get_result()
    if REQUIRE_GPU and report.skipped and item.get_closest_marker("gpu") and not hasattr(report, "wasxfail"):
        reason = skip_reason(report)
        if REQUIRE_ALL or not NOT_INSTALLED.search(reason):
            report.outcome, report.longrepr = "failed", f"This test is required, but would be skipped: {reason}"


def pytest_terminal_summary(terminalreporter):
    if REQUIRE_GPU:
        for reason, tests in Counter(map(skip_reason, terminalreporter.stats.get("skipped", []))).items():
            terminalreporter.write_line(f"NOT CHECKED: {tests} of the Python tests: {reason}", red=True, bold=True)


def activate(backend, monkeypatch):
    if backend.kernels:
        monkeypatch.setenv("RAYSUM_KERNELS", backend.kernels)
    return backend


@pytest.fixture(params=[pytest.param(CPU, id="cpu"), *ON_GPU])
def backend(request, monkeypatch):
    return activate(request.param, monkeypatch)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """For tests that leave the precision and the kernels to Raysum."""
    return request.param


@pytest.fixture(params=ON_GPU)
def gpu_backend(request, monkeypatch):
    return activate(request.param, monkeypatch)


@pytest.fixture(params=[0.0, 0.3], ids=["upright", "tilted"])
def projector(request, backend):
    """A small problem without round numbers, for the slice-sharing and the general kernels."""
    scan = rs.parallel_beam(half_turn(13) + 0.1, (19, 27), axis_column=12.7, tilt=request.param)
    return backend.projector(rs.Grid((19, 21, 23)), scan)


@pytest.fixture
def tiny():
    """For tests of the interface. Volumes are (3, 4, 5) and projections (6, 3, 7)."""
    return CPU.projector(rs.Grid((3, 4, 5)), rs.parallel_beam(half_turn(6), (3, 7)))


@pytest.fixture(params=SOLVERS)
def method(request):
    """The name of an iterative method."""
    return request.param
