"""Layouts, dtypes, batches and outputs of host arrays."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import raysum as rs
from support import CPU, cone, distance, half_turn, noise, operations, projections, untouched

# Each gives a float32 array of a shape.
LAYOUTS = {
    "transposed": lambda shape: noise((shape[1], shape[0], *shape[2:])).swapaxes(0, 1),
    "stepped": lambda shape: noise(np.multiply(shape, (2, 1, 3)))[::2, :, ::3],
    "reversed": lambda shape: np.flip(noise(shape)),
    "fortran": lambda shape: np.asfortranarray(noise(shape)),
    "padded": lambda shape: noise(np.add(shape, 3))[1:-2, 2:-1, 1:-2],
}


def misaligned(array, gap=0):
    """A copy that starts at an odd address, or with `gap`, one whose strides are odd."""
    fields = [("value", "f4"), ("gap", "u1")] if gap else [("value", "f4")]
    memory = np.zeros(array.size * (4 + gap) + 1, np.uint8)
    result = (memory[:-1] if gap else memory[1:]).view(fields)["value"].reshape(array.shape)
    result[...] = array
    assert not result.flags.aligned
    return result


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_arrays(projector, layout):
    for name, (call, shape) in operations(projector).items():
        data = LAYOUTS[layout](shape)
        expected = call(data.copy())
        np.testing.assert_array_equal(call(data), expected, name)
        out = LAYOUTS[layout](expected.shape)
        assert call(data, out=out) is out
        np.testing.assert_array_equal(out, expected, name)


def test_broadcast_input(projector):
    for name, (call, shape) in operations(projector).items():
        for repeated in ((), shape[-1:], (shape[0], 1, 1)):
            data = np.broadcast_to(noise(repeated), shape)
            np.testing.assert_array_equal(call(data), call(data.copy()), name)


def test_batches(backend, projector):
    for name, (call, shape) in operations(projector).items():
        data = noise((3, 4, *shape))[::-1, 1:3].swapaxes(0, 1)
        result = call(data)
        for index in np.ndindex(2, 3):
            assert distance(result[index], call(data[index])) <= 2 * backend.tolerance, name
        assert call(data[:0]).shape == (0, *result.shape[1:])


@pytest.mark.parametrize("dtype", ["f8", "f2", "u2", "i8", "?", ">f4", ">u2", np.longdouble])
def test_other_dtypes_are_converted(tiny, dtype):
    data = abs(50 * noise(tiny.grid.shape)).astype(dtype)
    result = tiny(data)
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, tiny(data.astype(np.float32)))


def test_other_host_inputs(tiny, tmp_path):
    data = noise(tiny.grid.shape)
    np.save(tmp_path / "volume.npy", data)
    read_only = np.load(tmp_path / "volume.npy", mmap_mode="r")
    for same in (read_only, misaligned(data), misaligned(data, gap=1), data.tolist(), memoryview(data)):
        result = tiny(same)
        assert type(result) is np.ndarray
        np.testing.assert_array_equal(result, tiny(data))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_float32_is_not_copied(layout):
    projector = CPU.projector(rs.Grid((40, 40, 40)), rs.parallel_beam(half_turn(40), (40, 40)))
    x, y = LAYOUTS[layout]((40, 40, 40)), LAYOUTS[layout]((40, 40, 40))

    def allocated(volume):
        tracemalloc.start()
        projector(volume, out=y)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert allocated(x) < x.nbytes / 10 < x.nbytes <= allocated(x.astype(np.float64))


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda out: out.astype(np.float64), TypeError, "out has dtype float64.*float32"),
        (lambda out: out.astype(">f4"), TypeError, "out has dtype >f4.*native"),
        (lambda out: out.tolist(), TypeError, "out has type list"),
        (lambda out: np.broadcast_to(out, out.shape), ValueError, "out is read-only"),
        (misaligned, ValueError, "out is misaligned"),
        (lambda out: misaligned(out, gap=1), ValueError, "out is misaligned"),
        (lambda out: as_strided(out, strides=(0, 28, 4)), ValueError, "overlaps itself"),
        (lambda out: out[None], ValueError, r"out has shape \(1, 6, 3, 7\)"),
    ],
)
def test_an_unfit_output_is_refused(tiny, spoil, error, message):
    with pytest.raises(error, match=message):
        tiny(noise(tiny.grid.shape), out=spoil(noise(tiny.scan.shape)))


def test_an_output_may_interleave_with_the_input_but_not_overlap_it(backend):
    projector = backend.projector(rs.Grid((4, 4, 4)), rs.parallel_beam(half_turn(4), (4, 4)))
    memory = noise((4, 4, 8))
    for call, _ in operations(projector).values():
        before = memory.copy()
        for out in (memory[..., :4], memory[::-1, :, 3:7]):
            with pytest.raises(ValueError, match="overlaps"):
                call(memory[..., :4], out=out)
        np.testing.assert_array_equal(memory, before)
        np.testing.assert_array_equal(call(memory[..., ::2], out=memory[..., 1::2]), call(before[..., ::2]))


def test_results_do_not_alias(projector):
    for call, shape in operations(projector).values():
        data = noise(shape)
        first = call(data)
        kept = first.copy()
        assert not np.shares_memory(first, call(noise(shape, 1)))
        np.testing.assert_array_equal(first, kept)
        np.testing.assert_array_equal(data, noise(shape))


def spread(shape, axis, span):
    """An array whose last index on `axis` lies `span` elements from the first, in memory that is mostly untouched."""
    memory = untouched([span + 2**18])
    strides = list(np.empty(shape, np.float32).strides)
    strides[axis] = 4 * (span // (shape[axis] - 1) + 1)
    return np.ndarray(shape, np.float32, memory, strides=strides)


@pytest.mark.parametrize("span", [2**31, 2**32])
@pytest.mark.parametrize("beam", ["upright", "tilted", "cone"])
def test_offsets_past_32_bits(backend, span, beam):
    if beam == "cone":
        calls = projections(backend.projector(rs.Grid((33, 4, 5)), cone(half_turn(4), (33, 6), 1.6)))
    else:
        scan = rs.parallel_beam(half_turn(4), (3, 6), tilt=0.3 * (beam == "tilted"))
        calls = operations(backend.projector(rs.Grid((3, 4, 5)), scan))
    for name, (call, shape) in calls.items():
        data = noise((2, *shape))
        expected = call(data)
        for axis in range(4):
            wide = spread(data.shape, axis, span)
            wide[...] = data
            np.testing.assert_array_equal(call(wide, out=spread(expected.shape, axis, span)), expected, name)


def test_the_matrix_notation_takes_shaped_arrays_and_flat_vectors(tiny):
    x, y = noise((2, *tiny.grid.shape)), noise((2, *tiny.scan.shape))
    for operator, array, expected in [(tiny, x, tiny.forward_project(x)), (tiny.T, y, tiny.back_project(y))]:
        np.testing.assert_array_equal(operator @ array, expected, strict=True)
        np.testing.assert_array_equal(operator @ array[1].ravel(), operator(array[1]).ravel(), strict=True)
    assert tiny.T.T is tiny
    assert {tiny.T} == {tiny.T} != {tiny[:].T}


def test_the_matrix_notation_refuses_other_products(tiny):
    with pytest.raises(ValueError, match=r"volume has shape \(59,?\), but this grid needs"):
        tiny @ np.ones(59)
    with pytest.raises(TypeError, match=r"Write A\.T @ \(A @ x\)"):
        tiny.T @ tiny @ np.ones(60)
    for operator in (tiny, tiny.T):
        with pytest.raises(TypeError, match="unsupported operand"):
            np.ones(60) @ operator
