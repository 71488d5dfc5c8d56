"""Which CuPy memory a call holds, and for how long, against a fake CuPy. No GPU is involved."""

import sys
import weakref
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import raysum as rs
from raysum._arrays import lifetimes
from raysum._linear_maps.options import JOSEPH
from support import noise

X_SHAPE, Y_SHAPE = (3, 4, 5), (6, 3, 7)


class Memory:
    def __init__(self, size):
        self.size = size


class Array:
    """Host memory with the attributes of a CuPy array."""

    def __init__(self, values, size=None):
        self.values, self.shape, self.strides, self.dtype = values, values.shape, values.strides, values.dtype
        self.data = SimpleNamespace(ptr=values.ctypes.data, device_id=0, mem=Memory(size or values.nbytes))


class Stream:
    def __init__(self, ptr):
        self.ptr, self.recorded, self.passed, self.capturing = ptr, 0, 0, False

    def is_capturing(self):
        return self.capturing


class Event:
    def __init__(self, disable_timing):
        pass

    def record(self, stream):
        stream.recorded += 1
        self.stream, self.place = stream, stream.recorded

    def synchronize(self):
        self.stream.passed = max(self.stream.passed, self.place)

    @property
    def done(self):
        assert not self.stream.capturing
        return self.stream.passed >= self.place


@pytest.fixture
def cupy(monkeypatch, tiny):
    module = SimpleNamespace(ndarray=Array, empty=lambda *form: Array(np.empty(*form)), stream=Stream(0xABC0))
    runtime = SimpleNamespace(getDevice=lambda: 0)
    module.cuda = SimpleNamespace(Event=Event, get_current_stream=lambda: module.stream, runtime=runtime)
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setattr(lifetimes, "_queues", {})

    def on_host(*arguments):
        assert arguments[-2:] == (True, module.stream.ptr)
        native.apply_at(*arguments[:-2], False, 0)

    linear_map = tiny._maps[JOSEPH]
    native, linear_map.native = linear_map.native, mock.Mock(wraps=linear_map.native, apply_at=on_host)
    return module


def call_on_temporary(projector, size=None):
    """Calls it on an array that is dropped at once, and gives a weak reference to that array's memory."""
    x = Array(noise(X_SHAPE), size)
    projector(x)
    return weakref.ref(x.data.mem)


def test_strides_reach_the_library(tiny, cupy):
    x, out = noise((2, 3, 4, 10))[::-1, ..., ::2], Array(noise((2, 3, 6, 7)).swapaxes(1, 2))
    np.testing.assert_array_equal(tiny(Array(x)).values, tiny(x))
    assert tiny(Array(x), out=out) is out
    np.testing.assert_array_equal(out.values, tiny(x))


@pytest.mark.parametrize("later", [call_on_temporary, rs.Projector.synchronize, lambda _: rs.release_cached_memory()])
def test_memory_is_held_until_its_own_stream_has_passed(tiny, cupy, later):
    slow, quick = cupy.stream, Stream(0xDEF0)
    on_slow = call_on_temporary(tiny)
    cupy.stream = quick
    on_quick = call_on_temporary(tiny)
    later(tiny)
    assert on_slow() is not None
    assert on_quick() is not None
    quick.passed = 1
    later(tiny)
    assert on_slow() is not None
    assert on_quick() is None
    slow.passed = 1
    later(tiny)
    assert on_slow() is None


def test_an_array_that_is_used_again_waits_for_its_last_call(tiny, cupy):
    out = Array(noise(Y_SHAPE))
    for _ in range(2):
        tiny(Array(noise(X_SHAPE)), out=out)
    held = weakref.ref(out.data.mem)
    del out
    cupy.stream.passed = 1
    tiny.synchronize()
    assert held() is not None


def test_only_a_loop_over_large_temporaries_waits(tiny, cupy):
    large = Array(noise(X_SHAPE), lifetimes.MOST_HELD_BYTES // 2)
    for _ in range(20):
        tiny(large)
        call_on_temporary(tiny)
    assert cupy.stream.passed == 0
    held = [call_on_temporary(tiny, lifetimes.MOST_HELD_BYTES) for _ in range(20)]
    assert [memory() is not None for memory in held] == [False] * 16 + [True] * 4


def test_a_capture_is_left_alone(tiny, cupy):
    call_on_temporary(tiny)
    cupy.stream.capturing = True
    assert call_on_temporary(tiny)() is None
    assert cupy.stream.recorded == 1
