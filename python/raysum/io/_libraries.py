"""The optional libraries of the file formats, which are imported only when a file needs them."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._images import BadFile


class _MissingLibrary(OSError):
    """An OSError, like every other reason why a sound file cannot be read."""


def _imported(module: str, task: str, error: type[Exception], alternative: str = "") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        package = module.partition(".")[0]
        raise error(f"{task} needs {package}: pip install {package}{alternative}") from cause


def import_for_reading(module: str, what: str) -> Any:
    """The module, or an OSError that says how to install it. `what` completes "Reading ...", as "TIFF files" does."""
    return _imported(module, f"Reading {what}", _MissingLibrary)


def import_h5py() -> Any:
    return import_for_reading("h5py", "HDF5 files")


def import_for_writing(module: str, format_name: str) -> Any:
    """The module, or an ImportError that says how to install it."""
    return _imported(module, f"Writing {format_name}", ImportError, ". A .npy file needs nothing.")


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a library raises over a damaged file into a `BadFile` of one line. `kind` names the format."""
    try:
        yield
    except (BadFile, _MissingLibrary, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise BadFile(f"{path} is a damaged or truncated {kind} file ({cause[:200]}). Copy it again.") from error
