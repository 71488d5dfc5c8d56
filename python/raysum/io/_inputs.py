"""The files that a scan or a volume reaches, read or not, so that no output replaces one."""

import contextlib
import contextvars
from collections.abc import Iterator
from pathlib import Path

_found: contextvars.ContextVar[set[Path] | None] = contextvars.ContextVar("inputs", default=None)


def add(origin: object) -> None:
    if isinstance(origin, Path) and (found := _found.get()) is not None:
        found.add(origin)


def are_recorded() -> bool:
    return _found.get() is not None


@contextlib.contextmanager
def recorded() -> Iterator[set[Path]]:
    found: set[Path] = set()
    earlier = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(earlier)
