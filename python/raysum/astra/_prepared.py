"""Prepared projectors, kept because scripts describe the same geometry anew for each call."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

import raysum as rs

_MOST_KEPT = 64
#: Of device memory, held by all but the newest.
_MOST_IDLE_BYTES = 256 << 20

_lock = threading.Lock()
_kept: OrderedDict[Hashable, rs.Projector] = OrderedDict()  # The last was used most recently.


def projector(key: Hashable, prepare: Callable[[], rs.Projector]) -> rs.Projector:
    with _lock:
        if key in _kept:
            _kept.move_to_end(key)
            return _kept[key]
        older = list(_kept.items())[::-1]
    held, surplus = 0, []
    for age, (old_key, old) in enumerate(older, 1):
        size = old.workspace_bytes
        if age >= _MOST_KEPT or held + size > _MOST_IDLE_BYTES:
            surplus.append(old_key)
        else:
            held += size
    made = prepare()
    with _lock:
        for old_key in surplus:
            _kept.pop(old_key, None)
        return _kept.setdefault(key, made)


def release() -> None:
    with _lock:
        _kept.clear()
    rs.release_cached_memory()
