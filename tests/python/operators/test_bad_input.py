"""Each mistake gets an error that names it, and the next call works."""

import re

import numpy as np
import pytest

import raysum as rs
from support import noise, operations

GRID, SCAN = rs.Grid((3, 4, 5)), rs.parallel_beam([0, 1], (3, 7))
BEAM = {"angles": [0, 1], "detector": (3, 7)}
VECTORS = {"detector": (3, 7), "ray": (0, 1, 0), "center": (0, 0, 0), "u": (1, 0, 0), "v": (0, 0, 1)}
SOURCES = {"detector": (3, 7), "source": (0, -9, 0), "center": (0, 5, 0), "u": (1, 0, 0), "v": (0, 0, 1)}
GOOD = {
    rs.Grid: {"shape": (3, 4, 5)},
    rs.parallel_beam: BEAM,
    rs.parallel_vectors: VECTORS,
    rs.cone_beam: BEAM | {"source_distance": 9, "detector_distance": 5},
    rs.cone_vectors: SOURCES,
    rs.Projector: {"grid": GRID, "scan": SCAN, "device": "cpu"},
    rs.fbp: {"projector": rs.Projector(GRID, SCAN, device="cpu"), "projections": np.ones(SCAN.shape)},
}
NAN, INF = np.nan, np.inf

# For each argument: values that raise ValueError, and values that raise TypeError.
BAD = [
    (
        rs.Grid,
        "shape",
        [5, (), (1, 2, 3, 4), (0, 4), (-1, 4), (2**30,) * 3, (2**70, 1)],
        [(4.0, 4), "ab", None, (True, 2)],
    ),
    (rs.Grid, "voxel_size", [0, -1, NAN, INF, (1, 2), [], [[1, 1, 1]]], ["1", None, 1j]),
    (rs.Grid, "center", [0, (0, 0), (0, 0, NAN), (0, 0, 0, 0)], ["origin"]),
    (rs.parallel_beam, "angles", [[], [0, NAN], [INF], [[0, 1]]], [None, ["0"], [[0], [1, 2]], [1j]]),
    (rs.parallel_beam, "detector", [0, (3, 0), (1, 2, 3), (), 2**31], [7.5, None]),
    (rs.parallel_beam, "pixel_size", [0, (1, -1), NAN, (1, 2, 3), []], ["1"]),
    (rs.parallel_beam, "axis_column", [NAN, [1, 2, 3], []], ["middle"]),
    (rs.parallel_beam, "axis_row", [INF, [1, 2, 3]], [1j]),
    (rs.parallel_beam, "tilt", [NAN, [0, 1]], [None]),
    (rs.parallel_vectors, "detector", [(1, 2, 3), 7, (0, 1)], [(3.5, 7)]),
    (rs.parallel_vectors, "ray", [(0, 0, 0), (1, 0, 0), (0, NAN, 0), (0, 1), np.ones((0, 3)), 1], [None]),
    (rs.parallel_vectors, "center", [(INF, 0, 0), np.zeros((2, 2, 3))], ["0"]),
    (rs.parallel_vectors, "u", [(0, 0, 0), (0, 0, 2)], [None]),
    (rs.parallel_vectors, "v", [None, (0, 0, 0), (-1, 0, 0)], ["up"]),
    (rs.cone_beam, "angles", [[], [0, NAN]], [None]),
    (rs.cone_beam, "detector", [0, (1, 2, 3)], [7.5]),
    (rs.cone_beam, "pixel_size", [0, (1, -1), (1, 2, 3)], ["1"]),
    (rs.cone_beam, "source_distance", [-9, NAN, INF, [], [9, 9, 9], [9, -1]], [None, "far"]),
    (rs.cone_beam, "detector_distance", [-9, -10, NAN, [], [5, 5, 5]], [None]),
    (rs.cone_beam, "axis_column", [NAN, [1, 2, 3]], ["middle"]),
    (rs.cone_beam, "axis_row", [INF, [1, 2, 3]], [1j]),
    (rs.cone_beam, "rise_per_turn", [NAN, [0, 1]], [None]),
    (rs.cone_beam, "curved", [], [1, "yes", None]),
    (rs.cone_vectors, "source", [(0, 5, 0), (3, 5, 1), (0, NAN, 0), (0, 1)], [None]),
    (rs.cone_vectors, "center", [(INF, 0, 0)], ["0"]),
    (rs.cone_vectors, "u", [(0, 0, 0), (0, 0, 2)], [None]),
    (rs.cone_vectors, "v", [None, (-1, 0, 0)], ["up"]),
    (rs.cone_vectors, "radius", [0, -14, NAN, INF, 1, [14, 14], []], ["round"]),
    (rs.Projector, "grid", [rs.Grid((4, 5))], [SCAN, (3, 4, 5)]),
    (rs.Projector, "scan", [rs.parallel_beam([0], 4)], [GRID, None]),
    (rs.Projector, "device", ["gpu", "cuda:", "cuda:-1", "CPU", "cuda:" + "9" * 30], [0, None]),
    (rs.Projector, "precision", ["double"], [32]),
    (rs.Projector, "supersampling", [0, -1, 10**6, 2**40], [1.5, True]),
    (rs.Projector, "threads", [0, -1, 2**40], [2.0, "all"]),
    (rs.Projector, "streams", [0, -1], [2.0]),
    (rs.fbp, "projector", [], [GRID]),
    (
        rs.fbp,
        "filter",
        ["sharp", 1, [], [1], [0, NAN], [0, 1e39], np.ones((9, 4)), np.ones((1, 1, 4))],
        [None, [1j, 1]],
    ),
    (rs.fbp, "cutoff", [0, -1, 1.01, NAN, [1, 1]], [None, "half"]),
    (rs.fbp, "padding", [-1, 2**29, 2**40], ["auto", 1.5, True]),
    (rs.fbp, "weighting", ["parker"], [None]),
    (rs.fbp, "projections", [1.0, np.ones(GRID.shape)], [None, "y", [[1], [2, 3]], np.ones(SCAN.shape, complex)]),
]


@pytest.mark.parametrize(
    ("function", "name", "error", "value"),
    [
        pytest.param(function, name, error, value, id=f"{function.__name__}-{name}-{error.__name__}-{index}")
        for function, name, *lists in BAD
        for error, values in zip((ValueError, TypeError), lists, strict=True)
        for index, value in enumerate(values)
    ],
)
def test_a_bad_argument_is_named(function, name, error, value):
    with pytest.raises(error, match=rf"\b{name}\b"):
        function(**GOOD[function] | {name: value})
    assert function(**GOOD[function]) is not None


@pytest.mark.parametrize("option", [{"tilt": 0.1}, {"axis_row": 0}], ids=str)
def test_3d_options_are_refused_in_2d(option):
    with pytest.raises(ValueError, match="2D"):
        rs.parallel_beam([0], 5, **option)


@pytest.mark.parametrize("option", [{"rise_per_turn": 1}, {"axis_row": 0}], ids=str)
def test_3d_options_are_refused_for_a_fan(option):
    with pytest.raises(ValueError, match="2D"):
        rs.cone_beam([0], 5, source_distance=9, detector_distance=5, **option)


@pytest.mark.parametrize(
    ("function", "name", "value", "cause"),
    [
        (rs.parallel_vectors, "u", (0, 0, -3), "are parallel"),
        (rs.parallel_vectors, "ray", (1, 0, 1), "in the detector plane"),
        (rs.cone_vectors, "v", (2, 0, 0), "are parallel"),
        (rs.cone_vectors, "source", (0, 5, 0), "in the detector plane"),
        (rs.cone_vectors, "source", (40, 5, -7), "in the detector plane"),
    ],
)
def test_a_view_that_cannot_be_meant_is_named(function, name, value, cause):
    good = GOOD[function][name]
    with pytest.raises(ValueError, match=rf"view 2\b.*{cause}"):
        function(**GOOD[function] | {name: [good, good, value, good]})


def test_vector_lists_must_agree():
    with pytest.raises(ValueError, match=r"ray has 2 vectors.*\(3\)"):
        rs.parallel_vectors(**VECTORS | {"ray": [(0, 1, 0)] * 2, "center": np.zeros((3, 3))})


def test_other_misuse(tiny):
    with pytest.raises(TypeError, match="parallel_beam"):
        rs.Scan()
    with pytest.raises(TypeError, match="interpolate is 'no'"):
        tiny.back_project(noise(tiny.scan.shape), interpolate="no")
    with pytest.raises(ValueError, match="same unit"):
        rs.Projector(rs.Grid((3, 4, 5), 1e-15), SCAN)
    with pytest.raises(ValueError, match=r"source of view 0.*from the grid"):
        rs.Projector(rs.Grid((3, 4, 5), center=(1e20, 0, 0)), rs.cone_vectors(**SOURCES))


def test_sinograms_get_a_hint(tiny):
    with pytest.raises(ValueError, match=r"\(3, 6, 7\).*\(6, 3, 7\)\.\n.*swapaxes\(0, 1\)"):
        tiny.T(noise((3, 6, 7)))


def test_wrong_shapes_write_nothing(projector):
    for call, shape in operations(projector).values():
        data = noise(shape)
        expected = call(data)
        out = np.full_like(expected, 7)
        for wrong in (data[1:], data[0], data[..., None], data[None]):
            with pytest.raises(ValueError, match="has shape"):
                call(wrong, out=out)
        with pytest.raises(ValueError, match="has shape"):
            call(data, out=out[:, 1:])
        assert (out == 7).all()
        np.testing.assert_array_equal(call(data, out=out), expected)


@pytest.mark.parametrize("batch", [2**45, 2**55])
def test_a_result_too_large_for_memory(tiny, batch):
    with pytest.raises(MemoryError):
        tiny(np.broadcast_to(np.float32(1), (batch, *tiny.grid.shape)))
    assert tiny(np.ones(tiny.grid.shape)).any()


def test_a_wrong_shape_is_not_taken_for_a_vast_batch(tiny):
    for call, _ in operations(tiny).values():
        with pytest.raises(ValueError, match=r"has shape \(35184372088832, 1, 1, 1\), but this"):
            call(np.broadcast_to(np.float32(1), (2**45, 1, 1, 1)))


def test_masked_arrays_are_refused(tiny):
    for call, shape in operations(tiny).values():
        masked = np.ma.masked_less(noise(shape), 0)
        for data in (masked, [masked, masked]):
            with pytest.raises(TypeError, match=r"(volume|projections) is masked"):
                call(data)
        with pytest.raises(TypeError, match="out is masked"):
            call(masked.filled(0), out=np.ma.masked_less(call(masked.filled(0)), 0))
    with pytest.raises(TypeError, match="angles is masked"):
        rs.parallel_beam(np.ma.masked_invalid([0, NAN]), 4)


def test_a_missing_gpu_is_explained():
    for device in ["cuda:999"] if rs.gpus() else ["cuda", "cuda:0"]:
        with pytest.raises(rs.DeviceError, match=r"CUDA|GPU|driver|cuda:999") as caught:
            rs.Projector(GRID, SCAN, device=device)
        assert isinstance(caught.value, RuntimeError)
    assert rs.Projector(GRID, SCAN)(np.ones(GRID.shape)).any()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rs.Grid((2, 2), center=(1, INF)), "center is (1, inf),"),
        (lambda: rs.Grid((2, 2), center=(1, 2, 3)), "center is (1, 2, 3),"),
        (lambda: rs.parallel_beam([0], 4).shifted((INF, 2)), "offset of view 0 is (inf, 2),"),
        (lambda: rs.parallel_vectors(4, ray=(0, 1), center=(0, 0), u=(0, 0)), "u of view 0 is (0, 0),"),
        (lambda: rs.parallel_vectors(4, ray=(2, 0), center=(0, 0), u=(1, 0)), "ray (2, 0) of"),
        (lambda: rs.parallel_vectors(**VECTORS | {"ray": (2, 0, 0)}), "ray (2, 0, 0) of"),
        (lambda: rs.cone_vectors(4, source=(3, 5), center=(0, 5), u=(1, 0)), "source (3, 5) of"),
        (lambda: rs.cone_vectors(4, source=(3, 5), center=(0, 5), u=(1, 0)), "through (0, 5),"),
    ],
)
def test_an_error_shows_a_vector_as_it_was_given(call, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        call()


@pytest.mark.parametrize("filter", [None, np.abs])
def test_a_filter_is_a_name_or_samples(filter):
    with pytest.raises(TypeError, match='must be a name, such as "ramp", or a sampled response'):
        rs.fbp(**GOOD[rs.fbp], filter=filter)
