"""The envelope of pickled state. Inside are built-in types and Raysum's own, so that pickles outlive NumPy versions."""

from typing import Any

FORMAT = 1

State = tuple[int, dict[str, Any]]


def pack(**fields: Any) -> State:
    return FORMAT, fields


def unpack(state: State) -> dict[str, Any]:
    version, fields = state
    if version != FORMAT:
        raise ValueError(
            f"This pickle has format {version}, but this version of Raysum reads {FORMAT}. Upgrade Raysum."
        )
    return fields


def publish(module: dict[str, Any]) -> None:
    """Gives the functions and classes in a public module's ``__all__`` that module's name, which pickles then store."""
    for value in map(module.get, module["__all__"]):
        if callable(value):
            value.__module__ = module["__name__"]
