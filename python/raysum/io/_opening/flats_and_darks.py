"""The options ``flats`` and ``darks``: files, an array, a number, or columns of air."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _arguments
from ..._errors import ArgumentError, option
from .._finding.side_files import read_flats_or_darks
from .._images import Images, InMemory, Sinogram, constant_image, size_text
from .._inspection.appearance import spaced
from .._listing import is_pattern
from .._text.lines import parse_number
from ..readers.description import Request

FlatsOrDarks = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | range | slice | Images | ArrayLike

#: About this many pixels are read to measure columns of air.
_SAMPLE_PIXELS = 2**24


def _air_columns(projections: Images, ranges: Sequence[slice]) -> Images:
    """One flat, whose rows hold the means over these columns in evenly spaced views that are not blank."""
    count, rows, cols = projections.shape
    chosen = np.zeros(cols, bool)
    for columns in ranges:
        if not range(cols)[columns] or (columns.stop or 0) > cols:
            raise ArgumentError("flats", f"names columns {columns.start}:{columns.stop}, but the images have 0:{cols}.")
        chosen[columns] = True
    air = projections.read(spaced(count, max(_SAMPLE_PIXELS // (rows * cols), 1)))[:, :, chosen]
    levels = np.nan_to_num(air.mean(axis=(1, 2), dtype=np.float64))
    lit = levels >= min(np.percentile(levels, 90) / 2, levels.max())
    return constant_image(air[lit].mean(axis=(0, 2), dtype=np.float64)[:, None], (rows, cols))


def _parsed(source: Any, role: str) -> Any:
    """Turns "none" into None, and a text such as "60000" or "0:30" into a number or a slice. File names stay."""
    if isinstance(source, range):
        return slice(source.start, source.stop, source.step)
    if not isinstance(source, str) or os.path.exists(source) or is_pattern(source):
        return source
    if source.lower() == "none":
        return None
    # A comma is refused, since it could mark decimals or thousands, or separate two columns.
    if "," not in source and (value := parse_number(source)) is not None:
        return value
    if span := re.fullmatch(r"(-?[0-9]{1,18})?:(-?[0-9]{1,18})?", source):
        return slice(*(int(end) if end else None for end in span.groups()))
    forms = "a file, a folder, a pattern, none, or a number without commas"
    columns = ", or FIRST:END for columns of air" * (role == "flats")
    raise FileNotFoundError(f"{option(role)} is {source!r}, which does not exist. It must be {forms}{columns}.")


def from_option(source: FlatsOrDarks, projections: Images, request: Request) -> Images | None:
    """The images that the option ``flats`` or ``darks`` stands for. `request.role` says which it is."""
    if isinstance(source, Images):
        return source
    is_list_of_sources = isinstance(source, list | tuple) and any(
        isinstance(item, str | os.PathLike | range | slice) for item in source
    )
    sources: Any = source if is_list_of_sources else [source]
    items = [_parsed(item, request.role) for item in sources]
    if all(item is None for item in items):
        return None
    if all(isinstance(item, slice) for item in items):
        if request.role != "flats":
            raise ArgumentError("darks", "is a range of columns, but must be files, a folder, an array or a number.")
        return _air_columns(projections, items)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return read_flats_or_darks([Path(item) for item in items], request, projections)
    if len(items) > 1:
        raise ArgumentError(
            request.role,
            f"is given {len(items)} times, which only works for files, or for ranges of columns. Leave out the others.",
        )
    (source,) = items
    array = source if isinstance(source, np.ndarray) else _arguments.reals(request.role, source)
    if array.ndim > 0:
        return InMemory(option(request.role), np.atleast_2d(array))
    if not (1e-30 <= array <= 1e30 or (array == 0 and request.role == "darks")):
        raise ArgumentError(request.role, f"is {array}, but a level must be positive, from 1e-30 to 1e30.")
    return constant_image(array, projections.shape[1:])


def checked(role: str, found: Images | None, projections: Images, path: Path) -> Images | None:
    """The flats or the darks, if they have the size of the projections. For a sinogram, each row counts as an image."""
    if found and projections.shape[1] == 1 and len(found) == 1:
        found = Sinogram(found)
    if found and found.shape[1:] != projections.shape[1:]:
        raise ValueError(
            f"The {role} have {size_text(found)} pixels, but the projections in {path} {size_text(projections)}. "
            f"Give the right ones with {option(role)}, or {option(role, 'none')}."
        )
    return found
