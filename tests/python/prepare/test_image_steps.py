"""Air columns, zingers and the polynomial, and what all steps do with types, layouts and devices."""

import numpy as np
import pytest

import raysum as rs
from raysum import prepare
from raysum.prepare._correction import Correction
from support import noise

STEPS = {
    "logarithm": lambda y, **more: prepare.line_integrals(y, 200, 3, **more),
    "binning": lambda y, **more: prepare.binned(y, 2, **more),
    "zingers": prepare.remove_zingers,
    "polynomial": lambda y, **more: prepare.linearize(y, [0.01], **more),
}
every_step = pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)


def counts(shape=(7, 9, 21)):
    return np.random.default_rng(0).integers(5, 120, shape)


@every_step
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "u4", "i4", "i8", "f2", "f8"])
def test_any_real_type_gives_the_same(step, dtype, device):
    got = step(counts().astype(dtype), device=device)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, step(counts().astype("f4")), rtol=1e-6)


@every_step
def test_layouts_batches_and_threads_change_nothing(step):
    batch = counts((2, 3, 40, 30, 101)).astype("u2")
    whole = step(batch, threads=1)
    np.testing.assert_array_equal(step(batch[1, 2]), whole[1, 2])
    np.testing.assert_array_equal(step(np.asfortranarray(batch[0, 0]), threads=3), whole[0, 0])
    np.testing.assert_array_equal(step(batch[::-1, :, ::-1]), whole[::-1, :, ::-1])
    out = np.empty(whole.shape, "f4", order="F")
    assert step(batch, out=out) is out
    np.testing.assert_array_equal(out, whole)


@every_step
def test_a_partly_overlapping_output_is_refused(step):
    memory = np.ones((9, 8, 20), "f4")
    shape = step(memory[1:]).shape
    with pytest.raises(ValueError, match="overlaps"):
        step(memory[1:], out=memory[: shape[0], : shape[1], : shape[2]])
    with pytest.raises(ValueError, match="overlaps"):
        step(memory.view("u2")[:8, :, :20], out=memory[: shape[0], : shape[1], : shape[2]])


@every_step
@pytest.mark.parametrize("library", ["torch", "jax.numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def test_the_result_is_of_the_input_s_library(step, library, device):
    module = pytest.importorskip(library)
    array = module.asarray(counts().astype("i2"))
    if library == "torch":
        array = array.to(device)
    got = step(array)
    assert type(got) is type(array)
    assert got.device == array.device
    np.testing.assert_allclose(got.tolist(), step(counts()), rtol=1e-6)


@pytest.mark.gpu
@pytest.mark.exclusive
def test_steps_follow_the_current_stream_and_do_not_wait():
    torch = pytest.importorskip("torch")
    source, want = torch.asarray(counts().astype("f4")).cuda(), prepare.remove_zingers(prepare.binned(counts(), 2))
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for _ in range(2):  # The first round loads kernels and fills the pools.
            y = torch.zeros_like(source)
            torch.cuda.synchronize()
            torch.cuda._sleep(200_000_000)
            got = prepare.remove_zingers(prepare.binned(y.copy_(source), 2))
            is_busy = not stream.query()
            np.testing.assert_allclose(got.cpu(), want, rtol=1e-6)
    assert is_busy


@pytest.mark.gpu
def test_flats_may_lie_on_the_gpu():
    torch = pytest.importorskip("torch")
    arrays = counts().astype("u2"), (counts((4, 9, 21)) // 20 + 200).astype("u2"), np.full((9, 21), 2.0)
    got = prepare.line_integrals(*(torch.asarray(each).cuda() for each in arrays))
    np.testing.assert_allclose(got.cpu(), prepare.line_integrals(*arrays), atol=1e-6)
    with pytest.raises(ValueError, match="this call's device is the CPU"):
        prepare.binned(got, 2, device="cpu")


def test_a_missing_gpu_is_named():
    with pytest.raises(rs.DeviceError):
        prepare.binned(counts(), 2, device="cuda:99")


def test_the_logarithm_is_exact_over_all_scales():
    transmissions = np.exp(np.linspace(-85, 85, 100_001)).astype("f4")
    np.testing.assert_allclose(prepare.line_integrals(transmissions), -np.log(transmissions, dtype="f8"), rtol=3e-7)


@pytest.mark.parametrize("columns", [range(0, 4), slice(-4, None)])
def test_air_columns_follow_a_beam_that_changes(columns, device):
    truth = np.zeros((6, 5, 30))
    truth[..., 8:22] = 1 + 0.2 * noise((6, 5, 14))
    truth[:, 4] += 0.9  # A holder.
    flat, level = 1000 + 50 * noise((5, 30), 1), np.linspace(0.6, 1.2, 6)[:, None, None]
    got = prepare.line_integrals(10 + level * flat * np.exp(-truth), 10 + flat, 10, air_columns=columns, device=device)
    np.testing.assert_allclose(got, truth, atol=1e-5)


def test_flats_are_interpolated_between_their_times(device):
    flats, times = np.array([100, 200, 50])[:, None, None] * np.ones((2, 8)), np.array([-1, 2, 5, 10, 15, 22])
    beams, levels = np.interp(times, [0, 10, 20], [100, 200, 50]), np.arange(6) / 10
    correction = Correction(flats, None, np.array([0, 10, 20]))
    got = correction(np.full((6, 2, 8), 40), times, levels=levels, device=device)
    np.testing.assert_allclose(got[:, 1, 3], np.log(beams / 40) - levels, atol=1e-6)


def scene(sigma):
    """A ball, a sharp edge, and bright and dark lines one pixel wide in several directions."""
    y, x = np.mgrid[:120, :160]
    image = np.sqrt(np.maximum(1 - ((y - 60) ** 2 + (x - 50) ** 2) / 40**2, 0)) + 0.5 * (x + 0.3 * y > 150)
    for angle, offset, height in [(0, 100, -0.4), (np.pi / 2, 110, -0.4), (0.8, 150, -0.4), (0.4, 20, 0.4)]:
        image += height * np.maximum(1 - abs(x * np.cos(angle) + y * np.sin(angle) - offset), 0)
    return (image + sigma * noise((3, 120, 160))).astype("f4")


@pytest.mark.parametrize("sigma", [0, 0.01, 0.1])
def test_images_without_zingers_stay(sigma):
    clean = scene(sigma)
    assert np.mean(prepare.remove_zingers(clean) != clean) < (2e-3 if sigma > 0.05 else 1e-4)


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 2)])
def test_zingers_go(size, device):
    clean = scene(0.01)
    faulty, places = clean.copy(), [(0, 0), (1, 60), (60, 50), (45, 30), (70, 158), (118, 130)]
    for row, col in places:
        faulty[1, row : row + size[0], col : col + size[1]] -= 0.8
    got = prepare.remove_zingers(faulty, device=device)
    np.testing.assert_allclose(got, clean, atol=0.05)


def test_a_band_with_two_more_rows_gives_the_same_zingers():
    images = noise((2, 30, 40)) ** 3
    np.testing.assert_array_equal(
        prepare.remove_zingers(images[:, 8:22])[:, 2:-2], prepare.remove_zingers(images)[:, 10:20]
    )


@pytest.mark.parametrize("rows", [(), (1,), (2,)])
def test_zingers_in_a_sinogram_are_found_by_the_neighbouring_views(rows):
    clean = np.broadcast_to(np.sin(np.arange(50) / 9), (20, *rows, 50)).astype("f4")
    clean[..., 25] -= 0.5  # A thin feature on the axis.
    faulty = clean.copy()
    faulty[7, ..., 12] -= 1
    np.testing.assert_allclose(prepare.remove_zingers(faulty), clean, atol=0.03)


def test_linearize():
    p = 2 * noise((4, 5, 6))
    np.testing.assert_allclose(prepare.linearize(p, [0.1, 0.02]), p + 0.1 * p**2 + 0.02 * p**3, rtol=1e-6)
    np.testing.assert_array_equal(prepare.linearize(p, []), p)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: prepare.line_integrals(y, air_columns=range(2, 9)), "air_columns runs from 2 to 8.* 4 columns"),
        (lambda y: prepare.line_integrals(y, air_columns=slice(2, 2)), "air_columns"),
        (lambda y: prepare.remove_zingers(y, 0), "threshold is 0"),
        (lambda y: prepare.remove_zingers(y[:0]), "must not be empty"),
        (lambda y: prepare.linearize(y, [np.nan]), "coefficients"),
        (lambda y: prepare.linearize(y, [1] * 9), "at most 8"),
        (lambda y: prepare.linearize(y, [1], out=np.empty((2, 3, 5), "f4")), "out has shape"),
        (lambda y: prepare.linearize(y, [1], threads=0), "threads"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.ones((2, 3, 4)))
