"""Flats and darks that the caller gives, and what to assume where there are none."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from . import _formats, _text
from ._contents import Request
from ._images import Images, InMemory, Sinogram, level, size_text

FieldSource = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | range | slice | Images | ArrayLike

_SAMPLE_PIXELS = 2**24


def _sample(projections: Images, most: int) -> NDArray[Any]:
    """Evenly spaced views."""
    count, rows, cols = projections.shape
    chosen = np.linspace(0, count - 1, max(min(count, most, _SAMPLE_PIXELS // (rows * cols)), 1))
    return projections.read(chosen.round().astype(int))


def _air_columns(projections: Images, columns: slice) -> Images:
    """Each row's mean over those columns."""
    cols = projections.shape[2]
    if not range(cols)[columns] or (columns.stop or 0) > cols:
        raise ValueError(f"flats= names columns {columns.start}:{columns.stop}, but the images have 0:{cols}.")
    air = _sample(projections, len(projections))[:, :, columns]
    return level(air.mean(axis=(0, 2), dtype=np.float64)[:, None], projections.shape[1:])


def given(source: FieldSource, projections: Images, request: Request) -> Images | None:
    """What the option ``flats`` or ``darks`` stands for."""
    if isinstance(source, Images):
        return source
    if isinstance(source, list | tuple) and len(source) == 1 and isinstance(source[0], str):
        source = source[0]
    if isinstance(source, str) and not os.path.exists(source):
        if source.lower() == "none":
            return None
        # With a comma it could be a decimal, thousands or two columns.
        if "," not in source and (value := _text.number(source)) is not None:
            source = value
        elif span := re.fullmatch(r"(-?[0-9]{1,18})?:(-?[0-9]{1,18})?", source):
            source = slice(*(int(end) if end else None for end in span.groups()))
        elif not set("*?[") & set(source):
            forms = "a file, a folder, a pattern, none, or a number without commas"
            columns = ", or FIRST:END for columns of air" * (request.role == "flats")
            raise FileNotFoundError(
                f"{request.role}= is {source!r}, which does not exist. It must be {forms}{columns}."
            )
    if isinstance(source, range | slice):
        if request.role != "flats":
            raise ValueError("darks= is a range of columns, but must be files, a folder, an array or a number.")
        return _air_columns(projections, slice(source.start, source.stop, source.step))
    items = source if isinstance(source, list | tuple) else [source]
    if paths := [Path(item) for item in items if isinstance(item, str | os.PathLike)]:
        return _formats.fields(paths, request)
    array = source if isinstance(source, np.ndarray) else _arguments.reals(request.role, source)
    if array.ndim == 0 and not (1e-30 <= array <= 1e30 or (array == 0 and request.role == "darks")):
        raise ValueError(f"{request.role}= is {array}, but a level must be positive, from 1e-30 to 1e30.")
    return (
        level(array, projections.shape[1:]) if array.ndim == 0 else InMemory(f"{request.role}=", np.atleast_2d(array))
    )


def fitted(role: str, found: Images | None, projections: Images, path: Path) -> Images | None:
    if found and projections.shape[1] == 1 and len(found) == 1:
        found = Sinogram(found)
    if found and found.shape[1:] != projections.shape[1:]:
        raise ValueError(
            f"The {role} have {size_text(found)} pixels, but the projections in {path} {size_text(projections)}. "
            f"Give the right ones with {role}=, or {role}=none."
        )
    return found


class Brightness:
    """Compares the sides of a few projections, where air is likeliest, with the rest."""

    def __init__(self, projections: Images) -> None:
        sample = _sample(projections, 4 if projections.shape[1] > 16 else 64)
        sample = np.nan_to_num(sample[:, :: max(sample.shape[1] // 64, 1)].astype(np.float64), posinf=0, neginf=0)
        width = max(sample.shape[2] // 32, 1)
        sides = float(np.median(sample[..., :width])), float(np.median(sample[..., -width:]))
        mean, whole_numbers = float(sample.mean()), projections.dtype.kind != "f"
        self.air = max(sides)
        # An object that fills the view leaves the sides like the rest, and then only the type of the numbers tells.
        self.like_counts = self.air > 0 and (
            self.air > mean / 2 if whole_numbers else min(sides) > mean / 2 and self.air > mean
        )
        self.like_transmission = not whole_numbers and float(np.percentile(sample, 99)) < 1.5 and self.air > 0.5
