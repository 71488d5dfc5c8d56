"""The DLPack protocol, against fake producers and libraries. No GPU is involved."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from fake_dlpack import COPIED, READ_ONLY, Producer
from raysum._arrays import lifetimes
from raysum._linear_maps.options import JOSEPH
from support import noise

X_SHAPE, Y_SHAPE = (3, 4, 5), (6, 3, 7)


@pytest.mark.parametrize(
    "options",
    [{}, {"version": None}, {"version": (1, 99)}, {"strides": None}, {"byte_offset": 52}, {"device_type": 3}],
    ids=["versioned", "legacy", "later-minor", "null-strides", "byte-offset", "pinned"],
)
def test_input_and_output_are_shared(tiny, options):
    x, out = Producer(noise(X_SHAPE), **options), Producer(noise(Y_SHAPE), **options)
    assert tiny(x, out=out) is out
    np.testing.assert_array_equal(out.array, tiny(x.array))
    assert x.streams == out.streams == [None]
    assert x.is_released()
    assert out.is_released()


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (noise(X_SHAPE), {"flags": READ_ONLY | COPIED}),
        (np.flip(noise(X_SHAPE)), {}),
        (np.flip(noise(X_SHAPE)), {"strides": (2**62 - 20, 2**62 - 5, 2**62 - 1)}),
        (np.broadcast_to(noise(5), X_SHAPE), {}),
        (noise((2, *X_SHAPE)), {}),
        (noise(X_SHAPE).astype(np.float64), {}),
        (np.arange(60, dtype=np.int32).reshape(X_SHAPE), {"version": None}),
        (np.frombuffer(b"\0" + noise(60).tobytes(), np.float32, offset=1).reshape(X_SHAPE), {}),
    ],
    ids=["read-only-copy", "negative", "negative-as-unsigned", "stride-0", "batch", "float64", "int32", "misaligned"],
)
def test_a_bare_host_producer_gives_numpy(tiny, array, options):
    x = Producer(array, **options)
    result = tiny(x)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, tiny(array))
    assert x.is_released()


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        ("f4", {"flags": READ_ONLY}, ValueError, "out is read-only"),
        ("f4", {"flags": COPIED}, ValueError, "out was exported as a copy"),
        ("f4", {"version": (2, 0)}, ValueError, r"out .* DLPack 2\.0"),
        ("f4", {"device_type": 10, "announced": 1}, ValueError, "out .* device type is 10"),
        ("f4", {"device_type": 2}, ValueError, "on a CUDA device, but .* the CPU"),
        ("f4", {"device_type": 13}, ValueError, "on a CUDA device, but .* the CPU"),
        ("f4", {"data": 0}, ValueError, "null"),
        ("f4", {"data": 4098}, ValueError, "out is misaligned"),
        ("f4", {"lanes": 2}, TypeError, "out .* float32"),
        ("i4", {}, TypeError, "out .* float32"),
    ],
)
def test_an_unfit_output_is_refused_and_released(tiny, dtype, options, error, message):
    x, out = Producer(noise(X_SHAPE)), Producer(np.zeros(Y_SHAPE, dtype), **options)
    with pytest.raises(error, match=message):
        tiny(x, out=out)
    assert not out.array.any()
    assert x.is_released()
    assert out.is_released()


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        ("c8", {}, TypeError, "volume .* real numbers"),
        ("f4", {"device_type": 8}, ValueError, "volume .* device type 8"),
        ("f4", {"device_type": 2}, TypeError, "volume is a device array .* Pass out="),
        ("f8", {"device_type": 2}, TypeError, "volume .* cannot convert"),
    ],
)
def test_an_unfit_input_is_refused(tiny, dtype, options, error, message):
    with pytest.raises(error, match=message):
        tiny(Producer(np.zeros(X_SHAPE, dtype), **options))


def test_a_capsule_is_consumed_once(tiny):
    x = Producer(noise(X_SHAPE))
    tiny(x)
    x.__dlpack__ = lambda **_: x.capsules[0]
    with pytest.raises(ValueError, match="no unused DLPack capsule"):
        tiny(x)
    assert x.deleted == 1


def test_gradients_are_not_dropped_silently(tiny):
    x = Producer(noise(X_SHAPE))
    x.requires_grad = True
    with pytest.raises(ValueError, match=r"volume requires grad.*volume\.detach\(\)"):
        tiny(x)


def device_array(library, stream, values):
    """Poses as a CUDA array of a library whose current stream is `stream`."""
    array = Producer(values, announced=2)
    array.device = SimpleNamespace(id=0, index=0)
    array.is_neg = lambda: False
    array.__array_namespace__ = lambda: SimpleNamespace(
        __name__=library,
        float32=np.float32,
        empty=lambda shape, dtype, device=None: device_array(library, stream, np.empty(shape, dtype)),
        asarray=lambda other, dtype, device=None: device_array(library, stream, other.array.astype(dtype)),
        cuda=SimpleNamespace(
            device=contextlib.nullcontext,
            Device=contextlib.nullcontext,
            current_stream=lambda: SimpleNamespace(cuda_stream=stream),
            get_current_stream=lambda: SimpleNamespace(ptr=stream),
        ),
    )
    return array


@pytest.fixture
def native(tiny, monkeypatch):
    """Records what `tiny` asks of the C++ library, and which arrays it has kept for their stream."""
    linear_map, kept = tiny._maps[JOSEPH], []
    linear_map.native, linear_map.projector = mock.Mock(wraps=linear_map.native), mock.Mock()
    monkeypatch.setattr(lifetimes, "hold", lambda _, arrays, *__: kept.extend(arrays))
    monkeypatch.setattr(lifetimes, "record_stream", lambda _, tensor, *__: kept.append(tensor))
    return SimpleNamespace(apply=linear_map.native.apply, synchronize=linear_map.projector.synchronize, kept=kept)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("library", "current", "used", "told", "waits"),
    [
        ("torch", 0, 0, 1, False),
        ("torch", 0xABC0, 0xABC0, 0xABC0, False),
        ("cupy", 0, 0, 1, False),
        ("cupy", 2, 2, 2, False),
        ("jax.numpy", None, 0, 1, True),
    ],
)
def test_streams(tiny, native, dtype, library, current, used, told, waits):
    x = device_array(library, current, noise(X_SHAPE).astype(dtype))
    result = tiny(x)
    assert x.streams == result.streams == [told]
    assert native.apply.call_args.args[-1] == used
    assert native.synchronize.called == waits
    assert native.kept == ([] if waits else [x])
    np.testing.assert_array_equal(result.array, tiny(x.array))


def test_arrays_of_two_libraries_are_kept_until_the_work_is_done(tiny, native):
    x, out = device_array("torch", 0xABC0, noise(X_SHAPE)), device_array("cupy", 0xDEF0, noise(Y_SHAPE))
    deleted_before_the_wait = []
    native.synchronize.side_effect = lambda: deleted_before_the_wait.append(x.deleted + out.deleted)
    tiny(x, out=out)
    assert out.streams == [0xABC0]
    assert deleted_before_the_wait == [0]
