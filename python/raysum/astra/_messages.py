"""Errors and warnings."""

import contextlib
import sys
import warnings
from collections.abc import Iterable, Iterator
from types import FrameType

from .. import _arguments

#: ASTRA's names that Raysum does not have, by module.
_LEFT_OUT = {
    "": "clipCircle data_op m matlab move_vol_geom plugin plugins",
    "functions": "clipCircle data_op move_vol_geom",
    "experimental": "getProjectedBBox projectPoint",
    "log": "debug info warn error enable enableScreen enableFile disable disableScreen disableFile setFormatScreen "
    "setFormatFile setOutputScreen setOutputFile STDOUT STDERR DEBUG INFO WARN ERROR",
}


class AstraError(Exception):
    """A bad id or configuration, or a part of ASTRA that Raysum does not have."""

    __module__ = "raysum.astra.log"


def refusal(name: str, value: object, expected: str) -> AstraError:
    return AstraError(str(_arguments.refusal(name, value, expected)))


def choice(name: str, value: object, choices: Iterable[str]) -> str:
    """The value, if it is one of the names."""
    if isinstance(value, str) and value in choices:
        return value
    raise AstraError(f"{name} is {value!r}, which Raysum does not support here. It has {', '.join(choices)}.")


def missing(module: str, name: str) -> AttributeError:
    """The error for a module's ``__getattr__`` to raise."""
    if name in _LEFT_OUT[module.removeprefix("raysum.astra").lstrip(".")].split():
        return AttributeError(f"{module.removeprefix('raysum.')}.{name} is a part of ASTRA that Raysum does not have.")
    return AttributeError(f"module {module!r} has no attribute {name!r}")


@contextlib.contextmanager
def as_astra_error(subject: str) -> Iterator[None]:
    """Turns Raysum's refusal of a value, which speaks in Raysum's terms, into a configuration error."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise AstraError(f"Raysum cannot use {subject}: {error}") from error


def warn(message: str) -> None:
    """The warning points at the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
