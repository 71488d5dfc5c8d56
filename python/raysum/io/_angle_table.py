"""Which numbers of a text file are the angles."""

import itertools
import re
import reprlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import _names, _text

_UNIT = re.compile(r"deg(rees?)?|rad(ians?)?")
_ANGLE = re.compile(r"[a-z]*(angles?|theta|winkel)|tilts?|rot(ation)?[xyz]?|phi|omega")
_INDEX = re.compile(r"index|idx|id|no|nr|num(ber)?|count(er)?")
_COUNTER = re.compile(rf"{_INDEX.pattern}|n|frame|image|img|proj(ection)?|radiograph|view")
_NO_ANGLE = re.compile(rf"{_INDEX.pattern}|time(stamp)?|exposure|speed|temp(erature)?|current")
_OTHER_UNIT = re.compile(r"m(illi)?(deg(rees?)?|rad(ians?)?)|gon|gradians?|rev(olution)?s?")
#: Whole degrees count up like a counter. A list of them has one of these lengths.
_WHOLE_DEGREES = (180, 181, 360, 361)


@dataclass(frozen=True)
class Column:
    values: NDArray[np.float64]
    name: str = ""  # in the header
    reordered_by: str = ""  # the name of a counter that did not rise

    @property
    def has_another_unit(self) -> bool:
        return _has(self.name, _OTHER_UNIT)


def _has(name: str, word: re.Pattern[str]) -> bool:
    return any(map(word.fullmatch, _names.words(name)))


def _names_an_angle(name: str) -> bool:
    return (_has(name, _ANGLE) or _has(name, _UNIT)) and not _has(name, _NO_ANGLE)


def _header(path: Path, table: _text.Table) -> list[str]:
    """The name of each column that holds anything, if a header gives them."""
    width, fitting = len(table.rows[0]), []
    for title, separator in itertools.product(reversed(table.header[-2:]), (r"[;\t|]", ",", r"\s+(?![(\[])")):
        names = [name.strip(" \"'") for name in re.split(separator, title.lstrip("#%/! "))]
        cells = [cell.strip(" \"'") for cell in re.split(separator, table.texts[0])]
        columns = list(itertools.zip_longest(names, cells, fillvalue=""))
        filled, empty = [name for name, cell in columns if cell], [name for name, cell in columns if name and not cell]
        # A title of several words looks like a header too, but does not start with the name of a counter.
        counter = _COUNTER if " " not in title.strip("#%/! ") else _INDEX
        is_header = len(cells) > 1 or (len(names) > 1 and counter.fullmatch(names[0].lower()))
        if empty and is_header and len(filled) == width and not any(map(_names_an_angle, filled)):
            numbers = _text.without_counters(np.array(table.rows), 0)
            if (missing := next(filter(_names_an_angle, empty), None)) or not numbers.size:
                raise ValueError(
                    f"Line {table.lines[0]} of {path} has no value under {reprlib.repr(missing or empty[0])}. "
                    "Fill in the angles, or give others with angles=."
                )
        if len(names := [name for name in names if name]) == width:
            fitting.append(names)
        elif len(cells) > 1 and len(filled) == width:
            fitting.append(filled)
    return next((names for names in fitting if any(map(_names_an_angle, names))), fitting[0] if fitting else [])


def _by_header(columns: NDArray[np.float64], names: list[str]) -> Column | None:
    named = [place for place, name in enumerate(names) if _names_an_angle(name) and not np.isnan(columns[0, place])]
    named = [place for place in named if np.ptp(columns[:, place])] or named
    named = [place for place in named if _has(names[place], _ANGLE)] or named
    if len(named) != 1:
        return None
    values, name = columns[:, named[0]], names[named[0]]
    for counter, title in zip(columns.T, names, strict=True):
        shuffled = _text.counts_up(np.sort(counter)) and not _text.counts_up(counter)
        if shuffled and title != name and _has(title, _COUNTER):
            return Column(values[np.argsort(counter)], name, title)
    return Column(values, name)


def _by_elimination(columns: NDArray[np.float64], names: list[str]) -> Column | None:
    """The one column that is no word, no constant, no leading counter, and not named as something else."""
    places = [place for place in range(columns.shape[1]) if not np.isnan(columns[0, place])]
    varying = [place for place in places if np.ptp(columns[:, place])] or places
    if len(names) > 1:
        varying = [place for place in varying if not _has(names[place], _NO_ANGLE)]
    if not varying:
        return None
    *counters, last = varying
    values, name = columns[:, last], names[last] if names else ""
    if not all(_text.counts_up(columns[:, place]) for place in counters) or (
        len(names) > 1 and _COUNTER.fullmatch(name.lower())
    ):
        return None
    whole_degrees = len(values) in _WHOLE_DEGREES
    if counters and not names and (whole_degrees or columns[0, counters[-1]] < 0):
        # The counter may be the angles, and the rest a clock. It is not if the rest covers half turns.
        half_turns = np.ptp(values) / np.array([np.pi, 180])
        if not ((np.abs(half_turns - np.round(half_turns)) < 0.03) & (half_turns > 0.5) & (half_turns < 2.5)).any():
            return None
    if not counters and len(places) > 1 and _text.counts_up(values) and values[0] in (0, 1) and not whole_degrees:
        return None
    return Column(values, name)


def column(path: Path, table: _text.Table, chosen: int | None) -> Column:
    flat = np.concatenate(table.rows)
    widths = Counter(map(len, table.rows))
    ordered = len(set(np.sign(np.diff(flat)))) == 1 and not np.isnan(flat).any()
    if chosen is None and (len(table.rows) == 1 or (len(widths) > 1 and ordered)):
        return Column(flat[~np.isnan(flat)])
    if len(widths) > 1:
        odd = next(place for place, row in enumerate(table.rows) if len(row) != widths.most_common(1)[0][0])
        raise ValueError(
            f"Line {table.lines[odd]} of {path} is {reprlib.repr(table.texts[odd])}, so the lines hold from "
            f"{min(widths)} to {max(widths)} values. Put one angle on each."
        )
    columns = flat.reshape(len(table.rows), -1)
    if chosen is not None:
        if chosen >= columns.shape[1]:
            raise ValueError(f"{path} has {columns.shape[1]} columns, so angles= cannot choose column {chosen}.")
        if np.isnan(columns[0, chosen]):
            raise ValueError(f"Line {table.lines[0]} of {path} has no number in column {chosen}. Give angles= another.")
        names = _header(path, table) if chosen else []
        return Column(columns[:, chosen], names[chosen] if names else "")
    names = _header(path, table)
    named = [place for place, name in enumerate(names) if _has(name, _ANGLE) and _names_an_angle(name)]
    if named and np.isnan(columns[0, named]).all():
        raise ValueError(f"Line {table.lines[0]} of {path} has no number under {reprlib.repr(names[named[0]])}.")
    if found := _by_header(columns, names) or _by_elimination(columns, names):
        return found
    if ordered and np.allclose(np.diff(flat), flat[1] - flat[0], rtol=0.01):
        return Column(flat)
    raise ValueError(f"{path} has {columns.shape[1]} columns. Choose one, counted from 0, as in angles='{path}[:,1]'.")
