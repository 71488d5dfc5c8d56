"""The sources of angles: arrays, text, .mdoc and .npy files, ranges, and selections from those."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ... import _arguments
from ..._arrays import Reals
from ..._errors import ArgumentError, option
from .. import _npy_header
from .._images import MOST_PER_AXIS, contiguous
from .._text import tables
from .._text.lines import parse_number, read_lines
from .._text.mdoc import Mdoc
from . import columns, unit_guess
from .angles import FORMS, Angles, check_count, in_radians, unit_in

AngleSource = str | os.PathLike[str] | ArrayLike

TILT_SUFFIXES = (".tlt", ".rawtlt", ".mdoc")
SUFFIXES = (*TILT_SUFFIXES, ".txt", ".csv", ".tsv", ".dat", ".ang", ".npy")

_INDEX = r"(?:([-+]?[0-9]{1,18})\s*)?"
# SOURCE[FIRST:END:STEP, COLUMN], of which only the first colon is required.
_SELECTION = re.compile(rf"(.+)\[\s*{_INDEX}:\s*{_INDEX}(?::\s*{_INDEX})?(?:,\s*([0-9]{{1,18}})\s*)?\]")
_IMAGE_NAME = re.compile(r"""[^,;|\t"'/\\]{1,255}(?=\.tiff?\b)""", re.IGNORECASE)


def is_nikon_list(path: Path) -> bool:
    return path.name.lower().endswith(("_ctdata.txt", ".ang"))


def _nikon_header_lines(path: Path) -> int:
    """3 for a _ctdata.txt file that starts with the names of some settings, their values and the columns' names."""
    start = read_lines(path)[:3] if path.name.lower().endswith("_ctdata.txt") else []
    return 3 * ([bool(re.match(r"\s*[-+0-9]", line)) for line in start] == [False, True, False])


def _from_text(path: Path, chosen: int | None) -> Angles:
    table, name = tables.read_table(path, _nikon_header_lines(path)), str(path)
    first_column = np.array([row[0] for row in table.rows])
    nikon = is_nikon_list(path) and len(table.rows[0]) > 1 and tables.counts_up(first_column)
    # Nikon's three columns are the projection, its angle and its time, whatever the header calls them.
    column = columns.angle_column(path, table, 1 if nikon and chosen is None and len(table.rows[0]) == 3 else chosen)
    if len(column.values) == len(table.rows) and (absurd := np.abs(column.values) >= 1e9).any():
        raise ValueError(f"Line {table.lines[absurd.argmax()]} of {path} holds a number too large for an angle.")
    unit = next(filter(None, map(unit_in, [table.unit, column.name, *reversed(table.header)])), None)
    tilts = unit is None and path.suffix.lower() in TILT_SUFFIXES
    unit = "degrees" if tilts or nikon else unit
    angles = Angles(column.values, name, unit, unit_is_certain=tilts, file=name, is_from_stage=nikon)
    if column.has_unsupported_unit:
        return replace(angles, unit_problem=f"in the unit of {column.name!r}, but must be degrees or radians")
    if column.reordered_by:
        return replace(angles, note=f"The lines of {path} were put in the order of {column.reordered_by!r}.")
    files = [found[0].lower() for text in table.texts if (found := _IMAGE_NAME.search(text))]
    return replace(angles, image_names=tuple(files)) if len(files) == len(column.values) else angles


def _npy_vector(path: Path) -> Reals:
    shape, _, dtype, offset = _npy_header.read(path)
    if sum(size != 1 for size in shape) != 1 or not 0 < math.prod(shape) <= MOST_PER_AXIS:
        raise ValueError(f"{path} has shape {shape}, but must be a list of up to 2^20 numbers.")
    return contiguous(path, (1, math.prod(shape)), dtype, offset).read().ravel().astype(np.float64)


def from_file(path: Path, column: int | None = None) -> Angles:
    suffix, name = path.suffix.lower(), str(path)
    if column and suffix in (".mdoc", ".npy"):
        raise ValueError(f"{path} is one list, so {option('angles')} cannot choose column {column}.")
    if suffix == ".mdoc":
        return Angles(Mdoc(path).angles(), name, "degrees", unit_is_certain=True, file=name)
    if suffix == ".npy":
        return Angles(_npy_vector(path), name, file=name)
    return _from_text(path, column)


def _from_range(text: str, count: int | None) -> Angles | None:
    """The angles of START:STOP[:COUNT][:inclusive], or None if the text is no range."""
    parts = text.lower().split(":")
    inclusive = parts[-1].strip() == "inclusive"
    numbers = [value for part in parts[: len(parts) - inclusive] if (value := parse_number(part)) is not None]
    if len(numbers) != len(parts) - inclusive or len(numbers) not in (2, 3):
        return None
    total = numbers[2] if len(numbers) == 3 else count
    if total is None or total != int(total) or not 1 <= total <= MOST_PER_AXIS:
        raise ArgumentError("angles", "needs the number of views, from 1 to 2^20, as in START:STOP:COUNT.", text)
    values = np.linspace(numbers[0], numbers[1], int(total), endpoint=inclusive)
    unit = unit_guess.from_range(numbers[0], numbers[1], int(total))
    return Angles(values, option("angles", text), unit, is_range=True)


def split_selections(text: str) -> tuple[str, str]:
    """The source of the angles, and what selects from it, as in angles.txt and [0:9]."""
    source = text
    while not os.path.isfile(source) and (selection := _SELECTION.fullmatch(source)):
        source = selection[1]
    return source, text[len(source) :]


def from_option(angles: AngleSource, count: int | None) -> Angles:
    """The angles that the option ``angles`` stands for. A range without a COUNT gives `count` of them."""
    if not isinstance(angles, str | os.PathLike):
        return Angles(np.array(_arguments.numbers("angles", angles)), option("angles"))
    text = os.fspath(angles)
    if os.path.isfile(text):
        return from_file(Path(text))
    if selection := _SELECTION.fullmatch(text):
        first, end, step, column = (int(part) if part else None for part in selection.groups()[1:])
        if os.path.isfile(selection[1]):
            whole = from_file(Path(selection[1]), column)
        elif column is None and selection[1].count("[") < 8:
            whole = from_option(selection[1], count)
        else:
            raise FileNotFoundError(f"{option('angles', text)} names no file. It must be {FORMS}.")
        part = slice(first, end, step)
        if step == 0 or not whole.values[part].size:
            raise ArgumentError("angles", f"selects none of the {len(whole.values)} angles.", text)
        values, names = whole.values[part], whole.image_names[part]
        return replace(whole, values=values, image_names=names, origin=text, file=None, is_selection=True)
    if even := _from_range(text, count):
        return even
    listed = [parse_number(part) for part in text.split(",")]
    if None in listed:
        raise FileNotFoundError(f"{option('angles', text)} names no file. It must be {FORMS}.")
    return Angles(np.array(listed, np.float64), option("angles"), "degrees")


def read_angles(angles: AngleSource, count: int | None = None, *, angle_unit: str | None = None) -> Reals:
    """Angles in radians, from any form that `open_scan` takes.

    Args:
        angles: Numbers, a file, ``"FILE[FIRST:END]"``, or degrees as ``"START:STOP[:COUNT][:inclusive]"``.
        count: How many there must be. A range needs it if it has no COUNT.
        angle_unit: "degrees" or "radians". By default what the file states, or else what its numbers suggest.
    """
    found = from_option(angles, count)
    if count is not None:
        check_count(found, count)
    return in_radians(found, angle_unit, [])
