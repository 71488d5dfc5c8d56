"""Lists of angles, and their unit."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from . import _angle_table, _angle_unit, _inputs, _text
from ._images import MOST_PER_AXIS, Images
from .readers import imod, npy

AngleSource = str | os.PathLike[str] | ArrayLike

FORMS = "a file, FILE[FIRST:END], START:STOP or START:STOP:inclusive"
TILT_SUFFIXES = (".tlt", ".rawtlt", ".mdoc")
SUFFIXES = (*TILT_SUFFIXES, ".txt", ".csv", ".tsv", ".dat", ".ang", ".npy")

_INDEX = r"(?:([-+]?[0-9]{1,18})\s*)?"
_SELECTION = re.compile(rf"(.+)\[\s*{_INDEX}:\s*{_INDEX}(?::\s*{_INDEX})?(?:,\s*([0-9]{{1,18}})\s*)?\]")
_IMAGE_NAME = re.compile(r"""[^,;|\t"'/\\]{1,255}(?=\.tiff?\b)""", re.IGNORECASE)


@dataclass(frozen=True)
class Angles:
    values: NDArray[np.float64]
    origin: str
    unit: str | None = None  # as the origin states it
    certain: bool = False  # whether the format leaves no doubt about that unit
    selectable: str | None = None  # the name to which [FIRST:END] may be added
    even: bool = False  # made from a range
    doubt: str = ""  # why the unit must not be told from the numbers
    note: str = ""  # what was assumed in reading them
    files: tuple[str, ...] = ()  # for each, the text that ends in the name of its image, without the suffix
    nikon: bool = False  # whether they are those of a Nikon stage


def unit_in(text: str) -> str | None:
    degrees = re.search(r"(?<![a-z])(deg(rees?)?|grad)(?![a-z])|\u00b0", text.lower())
    radians = re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", text.lower())
    return None if bool(degrees) == bool(radians) else "degrees" if degrees else "radians"


def _unit(angles: Angles, notes: list[str], images: Images | None) -> str:
    values, stated = angles.values, angles.unit
    extent = f"run from {values.min():g} to {values.max():g}"
    if angles.doubt:
        doubt = angles.doubt
    elif stated:
        if not (_angle_unit.planned_in_radians(values) if angles.certain else _angle_unit.contradict(values, stated)):
            return stated
        doubt = f"like {'degrees' if stated == 'radians' else 'radians'}, but are marked {stated}"
    elif images and (unit := _angle_unit.shown_by(images, values)):
        notes.append(f"The angles {extent} and are {unit}, as the images show; angle_unit= overrides that.")
        return unit
    elif unit := _angle_unit.apparent(values):
        notes.append(f"The angles {extent} and were taken as {unit}; angle_unit= overrides that.")
        return unit
    else:
        doubt = "which may be degrees or radians"
    raise ValueError(
        f"The angles in {angles.origin} {extent}, {doubt}. Say which with angle_unit=degrees or angle_unit=radians."
    )


def _unit_of_range(angles: Angles, notes: list[str]) -> str:
    if angles.unit is None:
        raise ValueError(
            f"{angles.origin} would be degrees, but looks like radians. "
            "Say which with angle_unit=degrees or angle_unit=radians."
        )
    if angles.unit == "radians":
        notes.append(f"{angles.origin} was taken as radians, since it holds pi; angle_unit= overrides that.")
    return angles.unit


def in_radians(angles: Angles, unit: str | None, notes: list[str], images: Images | None = None) -> NDArray[np.float64]:
    """`images` has one for each angle, and may settle their unit."""
    values = angles.values
    if not (np.abs(values) < 1e9).all():
        bad = int(np.argmin(np.abs(values) < 1e9))
        raise ValueError(f"Angle {bad} in {angles.origin} is {values[bad]}, but must be an angle. Give angles=.")
    if unit is None:
        unit = _unit_of_range(angles, notes) if angles.even else _unit(angles, notes, images)
    _arguments.choice("angle_unit", unit, ["degrees", "radians"])
    if angles.note:
        notes.append(angles.note)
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


def is_nikon_list(path: Path) -> bool:
    return path.name.lower().endswith(("_ctdata.txt", ".ang"))


def _nikon_header_lines(path: Path) -> int:
    """A _ctdata.txt file starts with the names of some settings, their values, and the names of its columns."""
    start = _text.lines(path)[:3] if path.name.lower().endswith("_ctdata.txt") else []
    return 3 * ([bool(re.match(r"\s*[-+0-9]", line)) for line in start] == [False, True, False])


def _from_text(path: Path, chosen: int | None) -> Angles:
    table, name = _text.table(path, _nikon_header_lines(path)), str(path)
    nikon = is_nikon_list(path) and len(table.rows[0]) > 1 and _text.counts_up(np.array([row[0] for row in table.rows]))
    # Nikon's three columns are the projection, its angle and its time, whatever the header calls them.
    column = _angle_table.column(path, table, 1 if nikon and chosen is None and len(table.rows[0]) == 3 else chosen)
    if len(column.values) == len(table.rows) and (absurd := np.abs(column.values) >= 1e9).any():
        raise ValueError(f"Line {table.lines[absurd.argmax()]} of {path} holds a number too large for an angle.")
    unit = next(filter(None, map(unit_in, [table.suffix, column.name, *reversed(table.header)])), None)
    tilts = unit is None and path.suffix.lower() in TILT_SUFFIXES
    angles = Angles(column.values, name, "degrees" if tilts or nikon else unit, tilts, name, nikon=nikon)
    if column.has_another_unit:
        return replace(angles, doubt=f"in the unit of {column.name!r}, but must be degrees or radians")
    if column.reordered_by:
        return replace(angles, note=f"The lines of {path} were put in the order of {column.reordered_by!r}.")
    files = [found[0].lower() for text in table.texts if (found := _IMAGE_NAME.search(text))]
    return replace(angles, files=tuple(files)) if len(files) == len(column.values) else angles


def from_file(path: Path, column: int | None = None) -> Angles:
    suffix, name = path.suffix.lower(), str(path)
    if column and suffix in (".mdoc", ".npy"):
        raise ValueError(f"{path} is one list, so angles= cannot choose column {column}.")
    if suffix == ".mdoc":
        return Angles(imod.Mdoc(path).angles(), name, "degrees", True, name)
    if suffix == ".npy":
        _inputs.add(path)
        return Angles(npy.vector(path), name, selectable=name)
    return _from_text(path, column)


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
    return Angles(values, f"angles={text}", _angle_unit.of_range(numbers[0], numbers[1], int(total)), even=True)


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
        part = slice(first, end, step)
        return replace(whole, values=whole.values[part], files=whole.files[part], origin=text, selectable=None)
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
