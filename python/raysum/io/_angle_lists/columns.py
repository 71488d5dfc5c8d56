"""Finds the column of a table that holds the angles."""

import itertools
import re
import reprlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._arrays import Reals
from ..._errors import option
from .. import _file_names
from .._text import tables

_UNIT = re.compile(r"deg(rees?)?|rad(ians?)?")
_ANGLE = re.compile(r"[a-z]*(angles?|theta|winkel)|tilts?|rot(ation)?[xyz]?|phi|omega")
_INDEX = re.compile(r"index|idx|id|no|nr|num(ber)?|count(er)?")
_COUNTER = re.compile(rf"{_INDEX.pattern}|n|frame|image|img|proj(ection)?|radiograph|view")
_NO_ANGLE = re.compile(rf"{_INDEX.pattern}|time(stamp)?|exposure|speed|temp(erature)?|current")
_UNSUPPORTED_UNIT = re.compile(r"m(illi)?(deg(rees?)?|rad(ians?)?)|gon|gradians?|rev(olution)?s?")
#: A list of whole degrees counts up like a counter, and is told from one by having one of these lengths.
_WHOLE_DEGREES = (180, 181, 360, 361)


@dataclass(frozen=True)
class Column:
    values: Reals
    name: str = ""  # as the header gives it
    reordered_by: str = ""  # the name of a shuffled counter by which the rows were sorted

    @property
    def has_unsupported_unit(self) -> bool:
        return _has_word(self.name, _UNSUPPORTED_UNIT)


def _has_word(name: str, word: re.Pattern[str]) -> bool:
    return any(map(word.fullmatch, _file_names.words(name)))


def _names_an_angle(name: str) -> bool:
    return (_has_word(name, _ANGLE) or _has_word(name, _UNIT)) and not _has_word(name, _NO_ANGLE)


def _named_cells(title: str, row: str) -> list[tuple[str, str]]:
    """Pairs each cell of the row with its name in the title. Either may be empty."""
    title = title.lstrip("#%/! ")
    separator = next((each for each in (r"[;\t|]", ",") if re.search(each, title)), r"\s+(?![(\[])")
    cells = re.split(separator, row.strip(" "))
    pairs = itertools.zip_longest(re.split(separator, title.strip(" ")), cells, fillvalue="")
    return [(name.strip(" \"'"), cell.strip(" \"'")) for name, cell in pairs]


def _empty_angle_column(title: str, pairs: list[tuple[str, str]], table: tables.Table) -> str | None:
    """The name of a column that should hold the angles but is empty, if there is one."""
    filled, empty = [name for name, cell in pairs if cell], [name for name, cell in pairs if name and not cell]
    if not empty or len(filled) != len(table.rows[0]):
        return None
    only_counters = not tables.without_counters(np.array(table.rows), 0).size
    if not re.search(r"[;\t|,]", title):
        # Between spaces an empty cell leaves no trace, and the header may be a title of several words.
        clock = len(filled) == 2 and _has_word(empty[-1], _NO_ANGLE)
        named = next(filter(_names_an_angle, filled + empty), None)
        return named if _INDEX.fullmatch(filled[0].lower()) and (only_counters or clock) else None
    is_title = len(filled) == 1 and pairs[0][1] and not _COUNTER.fullmatch(filled[0].lower())
    if is_title or any(map(_names_an_angle, filled)):
        return None
    return next(filter(_names_an_angle, empty), empty[0] if only_counters else None)


def _column_names(path: Path, table: tables.Table) -> list[str]:
    """The name of each column that holds anything, if a header gives them."""
    fitting = []
    for title in reversed(table.header[-2:]):
        pairs = _named_cells(title, table.texts[0])
        if title == table.header[-1] and (lacking := _empty_angle_column(title, pairs, table)):
            raise ValueError(
                f"Line {table.lines[0]} of {path} has no value under {reprlib.repr(lacking)}. "
                f"Fill in the angles, or give others with {option('angles')}."
            )
        for names in ([name for name, _ in pairs if name], [name for name, cell in pairs if cell]):
            if len(names) == len(table.rows[0]) and (len(names) > 1 or len(pairs) == 1):
                fitting.append(names)
    return next((names for names in fitting if any(map(_names_an_angle, names))), fitting[0] if fitting else [])


def _by_header(columns: Reals, names: list[str]) -> Column | None:
    """The one column whose name calls it an angle, in the order of the table's counter if that is shuffled."""
    named = [place for place, name in enumerate(names) if _names_an_angle(name) and not np.isnan(columns[0, place])]
    named = [place for place in named if np.ptp(columns[:, place])] or named
    named = [place for place in named if _has_word(names[place], _ANGLE)] or named
    if len(named) != 1:
        return None
    values, name = columns[:, named[0]], names[named[0]]
    for counter, title in zip(columns.T, names, strict=True):
        shuffled = tables.counts_up(np.sort(counter)) and not tables.counts_up(counter)
        if shuffled and title != name and _has_word(title, _COUNTER):
            return Column(values[np.argsort(counter)], name, title)
    return Column(values, name)


def _by_elimination(columns: Reals, names: list[str]) -> Column | None:
    """The one column that is no word, no constant, no leading counter, and not named as something else."""
    places = [place for place in range(columns.shape[1]) if not np.isnan(columns[0, place])]
    varying = [place for place in places if np.ptp(columns[:, place])] or places
    if len(names) > 1:
        varying = [place for place in varying if not _has_word(names[place], _NO_ANGLE)]
        varying.sort(key=lambda place: not _COUNTER.fullmatch(names[place].lower()))
    if not varying:
        return None
    *counters, last = varying
    values, name = columns[:, last], names[last] if names else ""
    if not all(tables.counts_up(columns[:, place]) for place in counters) or (
        len(names) > 1 and _COUNTER.fullmatch(name.lower())
    ):
        return None
    whole_degrees = len(values) in _WHOLE_DEGREES
    if counters and not names and (whole_degrees or columns[0, counters[-1]] < 0):
        # What looks like a counter may be whole degrees, beside a clock. So the last column is taken only if it spans
        # about a half turn or a whole one, in radians or degrees.
        half_turns = np.ptp(values) / np.array([np.pi, 180])
        if not ((np.abs(half_turns - np.round(half_turns)) < 0.03) & (half_turns > 0.5) & (half_turns < 2.5)).any():
            return None
    if not counters and len(places) > 1 and tables.counts_up(values) and values[0] in (0, 1) and not whole_degrees:
        return None
    return Column(values, name)


def _is_a_lone_counter(columns: Reals, table: tables.Table) -> bool:
    """Whether the only column counts the lines, so that the angles are missing.

    Whole degrees count up too, so the header must call it a counter, or an empty cell must follow it.
    """
    if columns.shape[1] > 1 or columns[0, 0] not in (0, 1) or not tables.counts_up(columns[:, 0]):
        return False
    if table.unit or any(map(_names_an_angle, table.header)):
        return False
    if table.header:
        first_word = re.search(r"[a-z]+", table.header[-1].lower())
        return bool(first_word and _COUNTER.fullmatch(first_word[0]))
    return len(columns) not in _WHOLE_DEGREES and all(text.rstrip().endswith((",", ";")) for text in table.texts)


def angle_column(path: Path, table: tables.Table, chosen: int | None) -> Column:
    """The column that is `chosen`, or else that which the header names, or else the only one that could be angles.

    Numbers on one line, or a rising list that is broken into lines, count as one column.
    """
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
            raise ValueError(
                f"{path} has {columns.shape[1]} columns, so {option('angles')} cannot choose column {chosen}."
            )
        if np.isnan(columns[0, chosen]):
            raise ValueError(
                f"Line {table.lines[0]} of {path} has no number in column {chosen}. Give {option('angles')} another."
            )
        names = _column_names(path, table) if chosen else []
        return Column(columns[:, chosen], names[chosen] if names else "")
    names = _column_names(path, table)
    if _is_a_lone_counter(columns, table):
        example = f"'{path}[:,0]'"
        raise ValueError(
            f"Line {table.lines[0]} of {path} has a counter but no angle. Fill in the angles, or give others with "
            f"{option('angles')}. If it counts degrees, give {option('angles', example)}."
        )
    named = [place for place, name in enumerate(names) if _has_word(name, _ANGLE) and _names_an_angle(name)]
    if named and np.isnan(columns[0, named]).all():
        raise ValueError(f"Line {table.lines[0]} of {path} has no number under {reprlib.repr(names[named[0]])}.")
    if found := _by_header(columns, names) or _by_elimination(columns, names):
        return found
    if ordered and np.allclose(np.diff(flat), flat[1] - flat[0], rtol=0.01):
        return Column(flat)
    example = f"'{path}[:,1]'"
    raise ValueError(
        f"{path} has {columns.shape[1]} columns. Choose one, counted from 0, as in {option('angles', example)}."
    )
