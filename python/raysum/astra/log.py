"""ASTRA's exception. Raysum has no log: it raises errors and issues Python's warnings."""

from typing import NoReturn

from ._messages import AstraError
from ._messages import missing as _missing

__all__ = ["AstraError"]


def __getattr__(name: str) -> NoReturn:
    raise _missing(__name__, name)
