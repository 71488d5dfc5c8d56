"""What the test files share."""

import math
import mmap
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import oracle
import raysum as rs

HELPERS = Path(__file__).parent
FIXTURES = Path(__file__).parents[1] / "fixtures"


@dataclass(frozen=True)
class Backend:
    name: str
    device: str
    precision: str
    kernels: str = ""

    @property
    def tolerance(self):
        return 3e-4 if self.precision == "fast" else 3e-5

    def projector(self, grid, scan, **options):
        """With one ray a pixel, like the oracles, however coarse the pixels."""
        options = {"supersampling": 1, **options}
        return rs.Projector(grid, scan, device=self.device, precision=self.precision, **options)


CPU = Backend("cpu", "cpu", "exact")
GPU_BACKENDS = [
    Backend("fast", "cuda", "fast", "large"),
    Backend("exact", "cuda", "exact", "large"),
    Backend("small", "cuda", "exact"),  # Small problems take the direct and the general kernels.
]


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def half_turn(views):
    return np.linspace(0, np.pi, views, endpoint=False)


def full_turn(views):
    return 2 * half_turn(views)


def cone(angles, detector, pixel_size=1.0, distances=(60, 40), **options):
    """`distances` are those of the source and of the detector from the axis."""
    return rs.cone_beam(
        angles, detector, pixel_size, source_distance=distances[0], detector_distance=distances[1], **options
    )


def distance(result, expected, axis=None):
    """Relative L2 distance, in float64."""
    result, expected = np.asarray(result, np.float64), np.asarray(expected, np.float64)
    assert result.shape == expected.shape
    return np.sqrt(((result - expected) ** 2).sum(axis) / (expected**2).sum(axis))


def chord_error(projections, body, scan):
    """Leaves out the rays that graze the body: they measure its voxelised edge."""
    chords = body.chords(scan)
    deep = chords > chords.max() / 2
    return distance(projections[deep], chords[deep])


def scan_like(scan, detector=None, views=slice(None), change=lambda vectors: vectors, **replaced):
    """A scan made from another's vectors: some replaced, some of the views, and each array through `change`."""
    vectors = {"ray": scan.ray, "source": scan.source, "center": scan.center, "u": scan.u, "v": scan.v} | replaced
    vectors = {name: change(array[views]) for name, array in vectors.items() if array is not None}
    if scan.beam == "parallel":
        return rs.parallel_vectors(detector or scan.detector, **vectors)
    return rs.cone_vectors(
        detector or scan.detector, radius=None if scan.radius is None else scan.radius[views], **vectors
    )


def rolled(scan, angle):
    """Turns the detector in its plane."""
    cos, sin = np.cos(angle), np.sin(angle)
    return scan_like(scan, u=cos * scan.u + sin * scan.v, v=cos * scan.v - sin * scan.u)


def projections(projector):
    """The forward and both back projections, each with the shape that it reads."""
    return {
        "forward": (projector, projector.grid.shape),
        "adjoint": (projector.T, projector.scan.shape),
        "interpolating": (lambda y, **out: projector.back_project(y, interpolate=True, **out), projector.scan.shape),
    }


def operations(projector):
    """Every call that reads an array, with that array's shape."""
    return projections(projector) | {"fbp": (lambda y, **out: rs.fbp(projector, y, **out), projector.scan.shape)}


#: Each iterative method, with the arguments that it requires.
SOLVERS = {"sirt": rs.sirt, "sart": rs.sart, "cgls": rs.cgls, "osem": rs.osem, "tv": partial(rs.tv, weight=0.3)}


def assert_matches_oracle(backend, grid, scan, supersampling=1, batch=()):
    """Checks all four operators on noise, each writing over NaN."""
    projector = backend.projector(grid, scan, supersampling=supersampling)
    calls = operations(projector)
    weights = oracle.matrix(grid, scan, supersampling)
    for name, matrix, shape in [
        ("forward", weights, scan.shape),
        ("adjoint", weights.T, grid.shape),
        ("interpolating", oracle.interpolating_matrix(grid, scan), grid.shape),
    ]:
        call, input_shape = calls[name]
        data = noise((*batch, *input_shape))
        result = call(data, out=np.full((*batch, *shape), np.nan, np.float32))
        error = np.linalg.norm(result - oracle.apply(matrix, data, shape))
        # The promise is pooled over 10,000 outputs. Fewer can cancel or scatter by chance, so they are judged against
        # the norm that noise gives on average, with room for the scatter. Rays that only graze count as one voxel.
        usual = np.sqrt(np.prod(batch) * (matrix.data @ matrix.data + min(grid.voxel_size) ** 2))
        room = 1 + 4 / np.sqrt(max(np.count_nonzero(result), 1))
        assert error <= backend.tolerance * usual * room, (
            f"{name} is off by {error / usual:.2g}: {projector.describe()}"
        )
    norms = projector.squared_row_norms(out=np.full(scan.shape, np.nan, np.float32))
    expected = oracle.squared_row_norms(weights, scan.shape)
    np.testing.assert_allclose(norms, expected, rtol=3e-5, atol=3e-6 * max(expected.max(), min(grid.voxel_size) ** 2))


def adjoint_mismatch(projector):
    """|<Ax, y> - <x, A'y>| / |Ax| for standard normal x and y, as the RMS of 32 draws."""
    x, y = noise((32, *projector.grid.shape), 1), noise((32, *projector.scan.shape), 2)
    ax, aty, x, y = (array.reshape(32, -1).astype(np.float64) for array in (projector(x), projector.T(y), x, y))
    mismatch = ((ax * y).sum(axis=1) - (x * aty).sum(axis=1)) / np.linalg.norm(ax, axis=1)
    return np.sqrt(np.mean(mismatch**2))


def shared(*parts):
    """A path in the data that is not part of the project; skips the test where it is absent."""
    path = Path(os.environ.get("RAYSUM_SHARED", Path(__file__).resolve().parents[4] / "shared"), *parts)
    if not path.exists():
        if os.environ.get("RAYSUM_REQUIRE_SHARED") == "1":
            pytest.fail(f"RAYSUM_REQUIRE_SHARED is set, but {path} is absent")
        pytest.skip(f"{Path(*parts)} is absent; set RAYSUM_SHARED to the folder that holds it")
    return path


def jax_device(platform):
    """Skips the test where JAX cannot use that platform."""
    try:
        return pytest.importorskip("jax").devices(platform)[0]
    except RuntimeError as error:
        pytest.skip("JAX has no CUDA plugin" if "Unknown backend" in str(error) else str(error))


def run_python(code, **environment):
    """What `code` prints in a fresh interpreter, which must end normally."""
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def untouched(shape):
    """Float32 zeros that take no memory until they are written."""
    no_reserve = 0x4000
    try:
        memory = mmap.mmap(-1, 4 * math.prod(shape), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    except OSError as error:
        pytest.skip(f"no address space for a sparse array: {error}")
    return np.ndarray(shape, np.float32, memory)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def refusal(call, *arguments, cause, **options):
    """The one line with which `call` refuses a file."""
    with pytest.raises((ValueError, OSError), match=cause) as caught:
        call(*arguments, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)
