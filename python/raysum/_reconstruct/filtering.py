"""The options and the warnings of filtered back projection."""

import warnings
from typing import Any

from .. import _arguments, _core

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
    return _lists("filter", filter, "be a name or have")


def _lists(name: str, value: object, must: str) -> Response:
    lists = _arguments.reals(name, value)
    if lists.ndim not in (1, 2) or lists.size == 0:
        raise ValueError(f"{name} has shape {lists.shape}, but must {must} shape (n,) or (views, n).")
    return tuple(map(tuple, lists.reshape(-1, lists.shape[-1]).tolist()))


def checked(
    kind: str, filter: object, cutoff: object, padding: object, weighting: Any
) -> tuple[str, str | Response, float, int | None, str]:
    """The options as hashable values of the right types. For the kind "kernel", `filter` holds the taps."""
    _arguments.choice("weighting", weighting, ["auto", "uniform"])
    return (
        kind,
        _lists("kernel", filter, "have") if kind == "kernel" else _checked_filter(filter),
        cutoff if type(cutoff) is float else _arguments.number("cutoff", cutoff),
        None if padding is None else _arguments.count("padding", padding, least=0),
        weighting,
    )


def native_options(
    kind: str, filter: str | Response, cutoff: float, padding: int | None, weighting: str
) -> _core.FbpOptions:
    window, response = (_FILTERS.index(filter), ()) if isinstance(filter, str) else (0, filter)
    response, kernel = ((), response) if kind == "kernel" else (response, ())
    return _core.FbpOptions(window, cutoff, response, padding, weighting == "uniform", kernel)


def warn(messages: list[str]) -> None:
    """Blames the caller's caller."""
    for message in messages:
        warnings.warn(message, ReconstructionWarning, stacklevel=3)
