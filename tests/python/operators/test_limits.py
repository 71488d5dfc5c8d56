"""The edges of what is taken and resolved: sizes at their limits, any unit of length, tiny shifts, and a cold start."""

from functools import partial

import numpy as np
import pytest

import oracle
import raysum as rs
from support import CPU, cone, distance, projections, run_python, untouched


def supersampling(count):
    """The rays of one pixel sample the hat function of one voxel."""
    projector = CPU.projector(rs.Grid((1, 1)), rs.parallel_beam([0], 1), supersampling=count)
    assert projector(np.ones((1, 1))).item() == pytest.approx(1 - abs(oracle.centered(count) / count).mean(), rel=1e-5)
    return count


#: What takes a size, and the largest one.
LIMITS = {
    "grid": (lambda size: rs.Grid((1, size)).shape[1], 2**30),
    "voxels": (lambda size: rs.Grid((2**30, 2**14, size)).shape[2], 2**15),
    "detector": (lambda size: rs.parallel_beam([0], size).detector[0], 2**30),
    "supersampling": (supersampling, 64),
}


@pytest.mark.parametrize("name", LIMITS)
def test_sizes_are_taken_from_one_to_their_limit(name):
    take, most = LIMITS[name]
    assert [take(size) for size in (1, most - 1, most)] == [1, most - 1, most]
    for size in (0, most + 1):
        with pytest.raises(ValueError, match=rf"is .*\b{size}\b"):
            take(size)


BEAMS = {
    "upright": rs.parallel_beam,
    "tilted": partial(rs.parallel_beam, tilt=0.3),
    "cone": partial(cone, pixel_size=1.9, distances=(4000, 4000)),
}


@pytest.fixture(params=[513, 1025], ids=["2^31", "2^32"])
def huge(request):
    """Zeros, and a one at the very end. Other files have these cases for the GPU."""
    array = untouched((request.param, 2048, 2048))
    array[-1, -1, -1] = 1
    return array


@pytest.mark.parametrize("beam", BEAMS)
def test_the_last_voxel_of_a_huge_volume_arrives_alone(huge, beam):
    grid = rs.Grid(huge.shape, center=(1 - np.array(huge.shape[::-1])) / 2)  # with its last voxel at the origin
    scan = BEAMS[beam]([0.1], (3, 5))
    expected = oracle.forward(rs.Grid((1, 1, 1)), scan, np.ones((1, 1, 1)))
    assert distance(CPU.projector(grid, scan)(huge), expected) <= 3 * CPU.tolerance


@pytest.mark.parametrize("beam", BEAMS)
def test_the_last_pixel_of_a_huge_scan_arrives_alone(huge, beam):
    grid, angles = rs.Grid((3, 3, 3)), np.linspace(0, 6, len(huge))
    scan, last = (
        BEAMS[beam](each, (size, size), axis_row=size - 1.2, axis_column=size - 1.3)
        for each, size in [(angles, 2048), (angles[-1:], 8)]
    )
    for name in ("adjoint", "interpolating"):
        result = projections(CPU.projector(grid, scan))[name][0](huge)
        assert distance(result, getattr(oracle, name)(grid, last, huge[-1:, -8:, -8:])) <= 3 * CPU.tolerance, name


@pytest.mark.parametrize("factor", [1e-20, 1, 1e20])
def test_the_same_scans_are_refused_in_any_unit(factor):
    def scan(source=(0, -9, 0), u=(1, 0, 0), radius=None):
        vectors = {"source": source, "center": (0, 5, 0), "u": u, "v": (0, 0, 1), "radius": radius}
        return rs.cone_vectors((3, 7), **{name: np.multiply(value, factor) for name, value in vectors.items() if value})

    for narrowly_valid in [{"u": (1e-3, 0, 1)}, {"source": (3, 4.99, 0)}, {"radius": 3}]:
        assert scan(**narrowly_valid).shape == (1, 3, 7)
    for invalid, cause in [
        ({"u": (1e-15, 0, 1)}, "parallel"),
        ({"source": (3, 5 - 1e-14, 0)}, "in the detector plane"),
        ({"radius": 0.5}, "radius"),
    ]:
        with pytest.raises(ValueError, match=cause):
            scan(**invalid)


@pytest.mark.parametrize(
    "scan",
    [
        rs.parallel_beam([0, 0.2], (4, 6)),
        rs.parallel_beam([0, 0.2], (4, 6), tilt=0.1),
        cone([0, 0.2], (4, 6)),
    ],
    ids=["upright", "tilted", "cone"],
)
def test_a_ramp_shows_a_shift_of_a_thousandth_of_a_voxel(scan):
    """Weights of eight bits, as textures have, would show nothing or four times as much."""
    shape, shift = (40, 8, 16), 1 / 1024
    ramp = np.broadcast_to(np.arange(16) - 7.5, shape)
    still, moved = (CPU.projector(rs.Grid(shape, center=(x, 0, 0)), scan) for x in (0, shift))
    assert distance(still(ramp) - moved(ramp), shift * still(np.ones(shape))) < 0.02


def test_sixteen_threads_with_their_own_filters_may_make_the_first_calls_of_a_process():
    code = """
import threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, raysum as rs
barrier = threading.Barrier(16)

def work(i, together):
    angles, shape = np.linspace(0, 2 * np.pi, 9 + i, endpoint=False), (3, 25 + 20 * i)
    distances = dict(source_distance=900, detector_distance=9)
    scan = rs.cone_beam(angles, shape, **distances) if i % 2 else rs.parallel_beam(angles, shape)
    if together:
        barrier.wait()
    A = rs.Projector(rs.Grid((3, 20 + i, 21)), scan, device="cpu", threads=2)
    y = A(np.random.default_rng(i).random(A.grid.shape))
    return rs.fbp(A, y, filter=["ramp", "hann", "cosine"][i % 3], cutoff=1 - i / 32).tobytes()

with ThreadPoolExecutor(16) as pool:
    print(list(pool.map(work, range(16), [True] * 16)) == [work(i, False) for i in range(16)])
"""
    assert run_python(code) == "True"
