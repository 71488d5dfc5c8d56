"""The arrays that stay on a GPU between file and file, and their conversion to the stored types."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raysum as rs
from raysum import prepare
from raysum._arrays.conversion import convert
from raysum._arrays.device_array import DeviceArray
from raysum.prepare._correction import Correction
from support import distance, half_turn, noise


def placed(values, device):
    array = DeviceArray(values.shape, device)
    array[...] = values
    return array


@pytest.mark.parametrize("key", [1, (slice(1, 3), -1), (..., slice(None, None, -2)), (0, ..., 2), slice(2, 2)])
def test_slices_are_those_of_numpy(key, device):
    values = noise((4, 5, 6))
    array = placed(values, device)
    np.testing.assert_array_equal(array[key].numpy(), values[key])
    array[key] = values[key] = 7
    np.testing.assert_array_equal(array.swapaxes(0, 1).numpy(), values.swapaxes(0, 1))
    np.testing.assert_array_equal(array[1:3].reshape((6, 10)).numpy(), values[1:3].reshape(6, 10))


def test_it_is_opaque():
    array = DeviceArray((2, 3), "cpu")
    with pytest.raises(TypeError, match="not a NumPy array"):
        np.asarray(array)
    with pytest.raises(ValueError, match="has no view"):
        array.swapaxes(0, 1).reshape((6,))


def test_threads_fill_a_band_that_is_then_reconstructed(device):
    counts = np.random.default_rng(0).integers(500, 900, (24, 5, 31), np.uint16)
    correction, band = Correction(1000 + noise((3, 5, 31)), 10), DeviceArray(counts.shape, device)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda view: correction(counts[view : view + 3], out=band[view : view + 3]), range(0, 24, 3)))
    a = rs.Projector(rs.Grid((5, 31, 31)), rs.parallel_beam(half_turn(24), (5, 31)), device=device)
    want = prepare.remove_zingers(correction(counts))
    assert prepare.remove_zingers(band, out=band) is band
    assert distance(rs.fbp(a, band).numpy(), rs.fbp(a, want)) < 1e-5
    slab = DeviceArray(a.grid.shape, device)
    assert distance(rs.sirt(a, band, iterations=2, out=slab).numpy(), rs.sirt(a, want, iterations=2)) < 1e-5


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_integers_span_the_range(dtype, device):
    values, most = noise((3, 37, 11)), np.iinfo(dtype).max
    values[0, 0, :3] = np.nan, np.inf, -np.inf
    out = np.empty(values.shape, dtype)
    clipped = convert(placed(values, device), out, range=(-1, 2))
    scaled = (np.nan_to_num(values.astype("f8"), posinf=9, neginf=-9) + 1) * most / 3
    np.testing.assert_allclose(out, np.clip(scaled, 0, most), atol=0.51)
    assert clipped == 1 + np.sum((scaled < -0.5) | (scaled > most + 0.5))


def test_float16_rounds_like_numpy_and_does_not_overflow(device):
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    out = np.empty(values.shape, "f2")
    assert convert(placed(values, device), out) == 0
    np.testing.assert_array_equal(out, values.astype("f2"))
    assert convert(np.array([1e6, -np.inf], "f4"), out[:2]) == 2
    assert out[:2].tolist() == [65504, -65504]
    every = np.arange(1 << 16).astype("u2").view("f2").reshape(256, 256)
    np.testing.assert_array_equal(prepare.binned(every, 1, device=device), every.astype("f4"))


def test_what_a_circle_leaves_out_is_zero_and_not_clipped(device):
    y, x = np.mgrid[:9, :12]
    inside, volume = (y - 3) ** 2 + (x - 5.5) ** 2 <= 16, placed(np.full((2, 9, 12), 3, "f4"), device)
    floats, integers = np.empty(volume.shape, "f4"), np.empty(volume.shape, "u1")
    assert (
        convert(volume, floats, circle=(3, 5.5, 4)) == convert(volume, integers, range=(1, 3), circle=(3, 5.5, 4)) == 0
    )
    np.testing.assert_array_equal(floats[1], 3 * inside)
    np.testing.assert_array_equal(integers[1], 255 * inside)
