"""The table of the formats that are written."""

import os
import reprlib
from pathlib import Path

from ..._errors import ArgumentError
from .. import _settings
from .._encoding import checked_dtype
from . import hdf5, mrc, npy, tiff
from .store import Format

#: The first that has the suffix of the output is taken.
FORMATS = (
    tiff.FORMAT,
    hdf5.FORMAT,
    mrc.FORMAT,
    npy.FORMAT,
)


def _by_suffix(path: Path) -> Format | None:
    return next((each for each in FORMATS if path.suffix.lower() in each.suffixes), None)


def format_of(name: str | os.PathLike[str], dtype: object = "float32") -> Format:
    """The format that the output's name chooses. Raises if there is none, or if it cannot hold this type."""
    path, dtype = Path(name), checked_dtype(dtype).name
    if (found := _by_suffix(path)) is None:
        suffixes = ", ".join(suffix for each in FORMATS for suffix in each.suffixes)
        raise ValueError(
            f"{path} has the suffix {reprlib.repr(path.suffix)}, but that chooses the format. "
            f"End the name in one of {suffixes}."
        )
    if dtype not in found.dtypes:
        raise ArgumentError(
            "dtype", f"is {dtype}, but {path} can hold only {', '.join(found.dtypes)}. Choose one, or another format."
        )
    return found


def files_of(path: Path) -> list[Path]:
    """The files that an output at `path` makes. It may also be in none of these formats, as a picture is."""
    found = _by_suffix(path)
    return [path, _settings.beside(path)] if found and found.has_settings_file else [path]
