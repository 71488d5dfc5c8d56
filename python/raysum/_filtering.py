"""The options and the warnings of filtered back projection."""

import warnings
from typing import Any

from . import _arguments, _core

_FILTERS = ["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"]  # In the order of raysum::Filter.

Response = tuple[tuple[float, ...], ...]


class ReconstructionWarning(UserWarning):
    """The scan allows only an approximate reconstruction. The message says why."""

    __module__ = "raysum"


def _checked_filter(filter: object) -> str | Response:
    if isinstance(filter, str):
        _arguments.choice("filter", filter, _FILTERS)
        return filter
    if filter is None or callable(filter):
        raise TypeError(_arguments.complaint("filter", filter, 'a name, such as "ramp", or a sampled response'))
    response = _arguments.reals("filter", filter)
    if response.ndim not in (1, 2) or response.size == 0:
        raise ValueError(f"filter has shape {response.shape}, but must be a name or have shape (n,) or (views, n).")
    return tuple(map(tuple, response.reshape(-1, response.shape[-1]).tolist()))


def checked(filter: object, cutoff: object, padding: object, weighting: Any) -> tuple[str | Response, float, int, str]:
    """The options as hashable values of the right types."""
    _arguments.choice("weighting", weighting, ["auto", "uniform"])
    return (
        _checked_filter(filter),
        cutoff if type(cutoff) is float else _arguments.number("cutoff", cutoff),
        _arguments.count("padding", padding, least=0),
        weighting,
    )


def native_options(filter: str | Response, cutoff: float, padding: int, weighting: str) -> _core.FbpOptions:
    window, response = (_FILTERS.index(filter), ()) if isinstance(filter, str) else (0, filter)
    return _core.FbpOptions(window, cutoff, response, padding, weighting == "uniform")


def warn(messages: list[str]) -> None:
    """Blames the caller's caller."""
    for message in messages:
        warnings.warn(message, ReconstructionWarning, stacklevel=3)
