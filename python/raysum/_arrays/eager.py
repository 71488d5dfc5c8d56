"""Keeps torch.compile out of code that reads values on the host."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def untraced(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A decorator: a call ends the graph that is being traced, and runs as plain Python with all that it calls.

    It is ``torch.compiler.disable`` without the import of PyTorch.
    """
    disabled: list[Callable[_Arguments, _Result]] = []

    @functools.wraps(function)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if not disabled:
            if "torch._dynamo" not in sys.modules:  # Nothing has been compiled, and the import takes seconds.
                return function(*args, **kwargs)
            disabled.append(sys.modules["torch"].compiler.disable(function))
        return disabled[0](*args, **kwargs)

    return wrapper
