"""Prepared projectors, kept because scripts describe the same geometry anew for each call."""

import threading
from collections.abc import Callable, Hashable, Iterator

import raysum as rs

_MOST_KEPT = 64
#: The most device memory that all projectors but the one in use may hold together.
_MOST_IDLE_BYTES = 256 << 20

_lock = threading.Lock()
_kept: dict[Hashable, rs.Projector] = {}  # The last was used most recently.


def _surplus(idle: list[tuple[Hashable, rs.Projector]]) -> Iterator[Hashable]:
    """The keys to drop, so that the most recently used projectors stay within both limits."""
    held = 0
    for age, (key, old) in enumerate(reversed(idle), 1):
        size = old.workspace_bytes
        if age >= _MOST_KEPT or held + size > _MOST_IDLE_BYTES:
            yield key
        else:
            held += size


def get(key: Hashable, prepare: Callable[[], rs.Projector]) -> rs.Projector:
    """The cached projector, or else a new one from `prepare`.

    A workspace grows when it is first used. So the limits are checked again whenever the projector in use changes.
    """
    with _lock:
        found = _kept.get(key)
        if found is not None and found is next(reversed(_kept.values())):
            return found
        idle = [item for item in _kept.items() if item[1] is not found]
    surplus = list(_surplus(idle))
    found = prepare() if found is None else found
    with _lock:
        for old in [*surplus, key]:
            _kept.pop(old, None)
        _kept[key] = found
    return found


def release() -> None:
    with _lock:
        _kept.clear()
    rs.release_cached_memory()
