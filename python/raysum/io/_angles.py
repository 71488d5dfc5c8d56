"""Lists of angles, and their unit."""

import itertools
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from . import _imod, _npy, _text
from ._images import MOST_PER_AXIS

AngleSource = str | os.PathLike[str] | ArrayLike

FORMS = "a file, FILE[FIRST:END], START:STOP or START:STOP:inclusive"
TILT_SUFFIXES = (".tlt", ".rawtlt", ".mdoc")
SUFFIXES = (*TILT_SUFFIXES, ".txt", ".csv", ".tsv", ".dat", ".ang", ".npy")

_GOLDEN_STEPS = np.pi * np.array([(5**0.5 - 1) / 2, 3 - 5**0.5, 5**0.5 - 1])
_INDEX = r"(?:([-+]?[0-9]{1,18})\s*)?"
_SELECTION = re.compile(rf"(.+)\[\s*{_INDEX}:\s*{_INDEX}(?::\s*{_INDEX})?(?:,\s*([0-9]{{1,18}})\s*)?\]")
_ANGLE_WORD = re.compile(r"angle|theta|tilt|rot|deg|rad|winkel|phi|omega", re.IGNORECASE)


@dataclass(frozen=True)
class Angles:
    values: NDArray[np.float64]
    origin: str
    unit: str | None = None  # as the origin states it
    certain: bool = False  # whether the format leaves no doubt about that unit
    selectable: str | None = None  # the name to which [FIRST:END] may be added
    even: bool = False  # made from a range


def unit_in(text: str) -> str | None:
    degrees = re.search(r"(?<![a-z])(deg(rees?)?|grad)(?![a-z])|\u00b0", text.lower())
    radians = re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", text.lower())
    return None if bool(degrees) == bool(radians) else "degrees" if degrees else "radians"


def _apparent_unit(values: NDArray[np.float64]) -> str | None:
    """Scans cover whole half turns or take round steps, in the unit in which they were planned."""
    distinct = np.unique(values)
    span = float(np.ptp(distinct))
    if span <= 6.4:
        return "radians"
    step = span / (len(distinct) - 1)

    def half_turns(half: float, tolerance: float) -> bool:
        return any(abs(arc - half * max(round(arc / half), 1)) <= tolerance for arc in (span, span + step))

    def is_round(degrees: NDArray[np.float64], tolerance: float) -> bool:
        return bool(np.abs(degrees - np.round(degrees * 20) / 20).max() <= tolerance)

    if np.abs(step - _GOLDEN_STEPS).min() < 1.5e-5:
        return "radians"
    if (is_round(distinct, 1e-3) and (span >= 40 or step >= 0.5)) or half_turns(180, 0.02):
        return "degrees"
    even = np.abs(np.diff(distinct) - step).max() < 2e-3
    if even and (half_turns(np.pi, 2e-3) or is_round(np.degrees(distinct - distinct[0]), 4e-3)):
        return "radians"
    return "degrees" if span >= 40 else None


def in_radians(angles: Angles, unit: str | None, notes: list[str]) -> NDArray[np.float64]:
    values, remedy = angles.values, "Say which with angle_unit=degrees or angle_unit=radians."
    if not (np.abs(values) < 1e9).all():
        bad = int(np.argmin(np.abs(values) < 1e9))
        raise ValueError(f"Angle {bad} in {angles.origin} is {values[bad]}, but must be an angle. Give angles=.")
    if unit is not None:
        _arguments.choice("angle_unit", unit, ["degrees", "radians"])
    elif angles.certain:
        unit = angles.unit
    else:
        unit, extent = _apparent_unit(values), f"run from {values.min():g} to {values.max():g}"
        if angles.unit and unit and unit != angles.unit and len(values) > 8:
            raise ValueError(
                f"The angles in {angles.origin} {extent}, like {unit}, but are marked {angles.unit}. {remedy}"
            )
        if not (angles.unit or unit):
            raise ValueError(f"The angles in {angles.origin} {extent}, which may be degrees or radians. {remedy}")
        if not angles.unit:
            notes.append(f"The angles {extent} and were taken as {unit}; angle_unit= overrides that.")
        unit = angles.unit or unit
    return np.radians(values) if unit == "degrees" else values


def check_count(angles: Angles, count: int) -> None:
    values = angles.values
    if len(values) == count:
        if count > 2 and (values == values[0]).all():
            raise ValueError(f"All angles in {angles.origin} are {values[0]:g}. Give the true ones with angles=.")
        return
    remedy = f"Give one for each image with angles=, as {FORMS}."
    if angles.even and not angles.origin.endswith("]"):
        remedy = "The third part of angles= is their number, and may be left out."
    elif len(values) > count and angles.selectable and np.isfinite(values).all():
        # Flats and darks are taken while the stage rests on the first and the last angle.
        first = max(int(np.argmax(np.abs(values - values[0]) > 1e-3)) - 1, 0)
        first = min(first, len(values) - count)
        remedy = f"Choose theirs, for example with angles='{angles.selectable}[{first}:{first + count}]'."
    raise ValueError(f"{angles.origin} has {len(values)} angles for {count} images. {remedy}")


def _column(path: Path, table: _text.Table, column: int | None) -> NDArray[np.float64]:
    flat = np.concatenate(table.rows)
    widths = {len(row) for row in table.rows}
    ordered = len(set(np.sign(np.diff(flat)))) == 1 and not np.isnan(flat).any()
    if column is None and (len(table.rows) == 1 or (len(widths) > 1 and ordered)):
        return flat[~np.isnan(flat)]
    if len(widths) > 1:
        raise ValueError(f"The lines of {path} hold from {min(widths)} to {max(widths)} values. Put one angle on each.")
    columns = flat.reshape(len(table.rows), -1)
    if column is not None:
        if column >= columns.shape[1]:
            raise ValueError(f"{path} has {columns.shape[1]} columns, so angles= cannot choose column {column}.")
        return columns[:, column]
    for title, separator in itertools.product(reversed(table.header[-2:]), (r"[;\t]", ",", r"\s+(?![(\[])")):
        names = re.split(separator, title.lstrip("#%/! ").rstrip(",; \t"))
        named = [place for place, name in enumerate(names) if _ANGLE_WORD.search(name)]
        if len(names) == columns.shape[1] and len(named) == 1 and not np.isnan(columns[0, named[0]]):
            return columns[:, named[0]]
    varying = np.ptp(columns, axis=0) > 0
    rest = _text.without_counters(columns[:, varying] if varying.any() else columns, 1)
    if rest.shape[1] == 1:
        return rest[:, 0]
    if ordered and np.allclose(np.diff(flat), flat[1] - flat[0], rtol=0.01):
        return flat
    raise ValueError(f"{path} has {columns.shape[1]} columns. Choose one, counted from 0, as in angles='{path}[:,1]'.")


def from_file(path: Path, column: int | None = None) -> Angles:
    suffix, name = path.suffix.lower(), str(path)
    if column and suffix in (".mdoc", ".npy"):
        raise ValueError(f"{path} is one list, so angles= cannot choose column {column}.")
    if suffix == ".mdoc":
        return Angles(_imod.Mdoc(path).angles(), name, "degrees", True, name)
    if suffix == ".npy":
        return Angles(_npy.vector(path), name, selectable=name)
    table = _text.table(path)
    unit = unit_in(table.suffix) or next(filter(None, map(unit_in, reversed(table.header))), None)
    tilts = unit is None and suffix in TILT_SUFFIXES
    return Angles(_column(path, table, column), name, "degrees" if tilts else unit, tilts, name)


def _from_range(text: str, count: int | None) -> Angles | None:
    parts = text.lower().split(":")
    inclusive = parts[-1].strip() == "inclusive"
    numbers = [value for part in parts[: len(parts) - inclusive] if (value := _text.number(part)) is not None]
    if len(numbers) != len(parts) - inclusive or len(numbers) not in (2, 3):
        return None
    total = numbers[2] if len(numbers) == 3 else count
    if total is None or total != int(total) or not 1 <= total <= MOST_PER_AXIS:
        raise ValueError(f"angles={text} needs the number of views, from 1 to 2^20, as in START:STOP:COUNT.")
    values = np.linspace(numbers[0], numbers[1], int(total), endpoint=inclusive)
    return Angles(values, f"angles={text}", "degrees", certain=True, even=True)


def given(angles: AngleSource, count: int | None) -> Angles:
    """What the option ``angles`` stands for."""
    if not isinstance(angles, str | os.PathLike):
        return Angles(np.array(_arguments.numbers("angles", angles)), "angles=")
    text = os.fspath(angles)
    if os.path.isfile(text):
        return from_file(Path(text))
    if selection := _SELECTION.fullmatch(text):
        first, end, step, column = (int(part) if part else None for part in selection.groups()[1:])
        if os.path.isfile(selection[1]):
            whole = from_file(Path(selection[1]), column)
        elif column is None and selection[1].count("[") < 8:
            whole = given(selection[1], count)
        else:
            raise FileNotFoundError(f"angles={text} names no file. It must be {FORMS}.")
        if step == 0 or not whole.values[first:end:step].size:
            raise ValueError(f"angles={text} selects none of the {len(whole.values)} angles.")
        return replace(whole, values=whole.values[first:end:step], origin=text, selectable=None)
    if even := _from_range(text, count):
        return even
    listed = [_text.number(part) for part in text.split(",")]
    if None in listed:
        raise FileNotFoundError(f"angles={text} names no file. It must be {FORMS}.")
    return Angles(np.array(listed, np.float64), "angles=", "degrees")


def read_angles(angles: AngleSource, count: int | None = None, *, angle_unit: str | None = None) -> NDArray[np.float64]:
    """Angles in radians, from any form that `open_scan` takes.

    Args:
        angles: Numbers, a file, ``"FILE[FIRST:END]"``, or degrees as ``"START:STOP[:COUNT][:inclusive]"``.
        count: How many there must be. A range needs it if it has no COUNT.
        angle_unit: "degrees" or "radians". By default what the file states, or else what its numbers suggest.
    """
    found = given(angles, count)
    if count is not None:
        check_count(found, count)
    return in_radians(found, angle_unit, [])
