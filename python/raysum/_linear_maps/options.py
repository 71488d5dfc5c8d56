"""The options that select one of a projector's linear maps. Most are those of filtered back projection."""

from typing import Any, NamedTuple

from .. import _arguments, _core
from .._errors import ArgumentError

#: In the order of raysum::Filter.
FILTERS = ["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"]

#: A frequency response or the taps of a kernel: one row for all views, or one row per view.
_Samples = tuple[tuple[float, ...], ...]


class MapOptions(NamedTuple):
    """Saved PyTorch graphs hold these fields in this order, and the names of the kinds.

    Attributes:
        kind: "joseph" for the projection and its transpose under either model, "interpolating" for the interpolating
            back projection, "fbp" for filtered back projection, or "kernel" for that with the user's own taps.
        filter: A name or a frequency response, or the taps of the kind "kernel". Like the fields after it, it is an
            argument of `raysum.fbp`, and the first two kinds ignore it.
    """

    kind: str
    filter: Any = "ramp"
    cutoff: float = 1.0
    padding: int | None = 0
    weighting: str = "auto"

    @property
    def is_filtered(self) -> bool:
        return self.kind in ("fbp", "kernel")


JOSEPH = MapOptions("joseph")
INTERPOLATING = MapOptions("interpolating")


def checked_options(kind: str, filter: object, cutoff: object, padding: object, weighting: Any) -> MapOptions:
    """Checks the types of a user's arguments, and makes them hashable. The core checks their values."""
    _arguments.choice("weighting", weighting, ["auto", "uniform"])
    fields = (
        kind,
        _samples("kernel", filter, "have shape (n,) or (views, n)") if kind == "kernel" else _checked_filter(filter),
        cutoff if type(cutoff) is float else _arguments.number("cutoff", cutoff),
        None if padding is None else _arguments.count("padding", padding, least=0),
        weighting,
    )
    return tuple.__new__(MapOptions, fields)  # The constructor would add 2% to a small call.


def native_fbp_options(options: MapOptions) -> _core.FbpOptions:
    kind, filter, cutoff, padding, weighting = options
    window, samples = (FILTERS.index(filter), ()) if isinstance(filter, str) else (0, filter)
    response, kernel = ((), samples) if kind == "kernel" else (samples, ())
    return _core.FbpOptions(window, cutoff, response, padding, weighting == "uniform", kernel)


def _checked_filter(filter: object) -> str | _Samples:
    if isinstance(filter, str):
        _arguments.choice("filter", filter, FILTERS)
        return filter
    if filter is None or callable(filter):
        raise _arguments.wrong_type("filter", filter, 'a name, such as "ramp", or a sampled response')
    return _samples("filter", filter, "be a name or have shape (n,) or (views, n)")


def _samples(name: str, value: object, requirement: str) -> _Samples:
    rows = _arguments.reals(name, value)
    if rows.ndim not in (1, 2) or rows.size == 0:
        raise ArgumentError(name, f"has shape {rows.shape}, but must {requirement}.")
    return tuple(map(tuple, rows.reshape(-1, rows.shape[-1]).tolist()))
