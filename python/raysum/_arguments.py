"""Checks of the types and shapes of arguments. The C++ library checks their values.

Each check takes the argument's name and its value. Most return the value, converted to a plain Python type.
"""

import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError, ArgumentTypeError


def refusal(name: str, value: object, expected: str) -> ArgumentError:
    """The error for a wrong value: "rows is 9, but must be less than 8."."""
    return ArgumentError(name, f"is {reprlib.repr(value)}, but must be {expected}.")


def wrong_type(name: str, value: object, expected: str) -> ArgumentTypeError:
    """Like `refusal`, for a value of the wrong type."""
    return ArgumentTypeError(name, f"is {reprlib.repr(value)}, but must be {expected}.")


def instance(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise ArgumentTypeError(name, f"has type {type(value).__name__}, but must be a raysum.{kind.__name__}.")


def choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        error = refusal if isinstance(value, str) else wrong_type
        raise error(name, value, " or ".join(map(repr, choices)))


def flag(name: str, value: object) -> bool:
    """True or False, and no other value that Python would take for one of them."""
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(name, value, "True or False")
    return bool(value)


def unmasked(name: str, value: object) -> None:
    """Refuses a masked array, or a list of them: NumPy's conversions drop the mask."""
    parts = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        raise ArgumentTypeError(
            name,
            "is masked, but must be a plain array: Raysum would ignore the mask. "
            "Say what the masked elements stand for with numpy.ma.filled.",
        )


def _integer(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return operator.index(value)


def count(name: str, value: object, least: int = 1, bits: int = 31) -> int:
    """An integer from `least` on, by default one that fits a C++ int."""
    try:
        number = _integer(value)
    except TypeError:
        raise wrong_type(name, value, "an integer") from None
    if not least <= number < 2**bits:
        raise refusal(name, number, f"at least {least}" if number < least else f"less than 2^{bits}")
    return number


def byte_count(name: str, value: object) -> int:
    """A positive integer, or a float such as 8e9."""
    expected = "a whole number of bytes"
    if not isinstance(value, int | float | np.integer | np.floating):
        raise wrong_type(name, value, expected)
    if isinstance(value, float | np.floating):
        if not 1 <= value < np.inf:
            raise refusal(name, value, expected)
        value = int(value)
    return count(name, value, bits=62)


def sizes(name: str, value: Any) -> list[int]:
    """One integer or a sequence of them."""
    try:
        numbers = [_integer(size) for size in (value if np.ndim(value) else [value])]
    except (TypeError, ValueError):
        raise wrong_type(name, value, "made of integers") from None
    if any(abs(size) >= 2**63 for size in numbers):
        raise ArgumentError(name, f"is {tuple(numbers)}, but every size must be from 1 to 2^30.")
    return numbers


def reals(name: str, value: Any) -> NDArray[np.float64]:
    """Real numbers in any shape."""
    unmasked(name, value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        if getattr(value, "requires_grad", False):
            raise ArgumentTypeError(
                name,
                f"requires grad, but gets none here. Pass {name}.detach(). For gradients of a scan, see raysum.torch.",
            ) from error
        raise wrong_type(name, value, "a regular array of real numbers on the host") from error
    if array.dtype.kind not in "iuf":
        raise wrong_type(name, value, "made of real numbers")
    return array.astype(np.float64)


def number(name: str, value: object) -> float:
    array = reals(name, value)
    if array.ndim != 0:
        raise ArgumentError(name, f"has shape {array.shape}, but must be one number.")
    return float(array)


def numbers(name: str, value: object) -> list[float]:
    """One real number or a sequence of at least one."""
    array = reals(name, value)
    if array.ndim > 1:
        raise ArgumentError(name, f"has shape {array.shape}, but must be a number or a flat sequence of numbers.")
    if array.size == 0:
        raise ArgumentError(name, "is empty, but needs at least one number.")
    return list(array.ravel().tolist())


def triples(name: str, value: object, ndim: int) -> list[list[float]]:
    """One vector of an ``ndim``-dimensional scan, or one per view, as (x, y, z)."""
    array = reals(name, value)
    if array.ndim not in (1, 2) or array.shape[-1] != ndim:
        raise ArgumentError(name, f"has shape {array.shape}, but a {ndim}D scan needs (views, {ndim}) or ({ndim},).")
    return list(np.pad(np.atleast_2d(array), [(0, 0), (0, 3 - ndim)]).tolist())


def views(key: Any, total: int) -> list[int]:
    """The views that an integer, a slice, an array of integers or a mask selects, as in NumPy."""
    expected = "an integer, a slice of integers, a flat array of integers or a boolean mask"
    if isinstance(key, slice):
        try:
            return list(range(total)[key])
        except (TypeError, ValueError) as error:
            refuse = wrong_type if isinstance(error, TypeError) else refusal
            raise refuse("views", key, f"a slice of integers ({error})") from None
    if isinstance(key, tuple):  # NumPy would read it as one index per axis.
        raise wrong_type("views", key, f"{expected}. Only the views can be indexed; for several, pass a list")
    unmasked("views", key)
    try:
        array = np.asarray(key)
    except (TypeError, ValueError, RuntimeError) as error:
        raise wrong_type("views", key, expected + " on the host") from error
    if array.dtype == bool and array.ndim == 1:
        if array.size != total:
            raise IndexError(f"views is a mask of {array.size} entries, but needs one per view ({total}).")
        return list(np.flatnonzero(array).tolist())
    if array.ndim > 1 or (array.dtype.kind not in "iu" and array.size > 0 and type(key) is not int):
        raise wrong_type("views", key, expected)
    indices = array.ravel().tolist()
    for index in indices:
        if not -total <= index < total:
            raise IndexError(f"views holds {index}, but must be from {-total} to {total - 1}.")
    return [index % total for index in indices]


def optional_numbers(name: str, value: object) -> list[float]:
    return [] if value is None else numbers(name, value)
