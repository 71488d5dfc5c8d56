"""Records the files that belong to a scan or a volume, read or not, so that no output replaces one."""

import contextlib
import contextvars
from collections.abc import Iterator
from pathlib import Path

_found: contextvars.ContextVar[set[Path] | None] = contextvars.ContextVar("inputs", default=None)


def add(*origins: object) -> None:
    """Records those that are paths, if a recording is under way."""
    if (found := _found.get()) is not None:
        found.update(origin for origin in origins if isinstance(origin, Path))


def are_recorded() -> bool:
    return _found.get() is not None


@contextlib.contextmanager
def recorded() -> Iterator[set[Path]]:
    """Yields the set that collects the inputs which this thread meets within the block."""
    found: set[Path] = set()
    earlier = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(earlier)
