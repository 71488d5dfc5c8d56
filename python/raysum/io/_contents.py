"""What the reader of any format hands on."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._angles import Angles
from ._images import BadFile, Images

if TYPE_CHECKING:
    from .readers.nikon import Bench


def _nothing() -> None:
    return None


@dataclass(frozen=True)
class Translation:
    """The positions of a sample along one axis."""

    name: str
    values: NDArray[np.float64]  # for each view
    unit: str | None


@dataclass(frozen=True)
class Placement:
    """How the source and the detector are mounted, and how the sample moves during the scan."""

    reversed_rows: bool = False
    reversed_columns: bool = False
    across: Translation | None = None  # towards higher columns
    down: Translation | None = None  # towards higher rows
    along: Translation | None = None  # the beam
    distances: tuple[float, float] | None = None  # in metres, of the source and the detector from the axis


@dataclass
class Contents:
    """The parts that an option can replace are read on demand, so that a broken one matters only if it is needed."""

    format: str
    images: Images
    angles: Callable[[], Angles | None] = _nothing
    flats: Callable[[], Images | None] = _nothing
    darks: Callable[[], Images | None] = _nothing
    alignment: Callable[[], NDArray[np.float64] | None] = _nothing  # the rows of an .xf file
    spacing: tuple[float | None, float, float] | None = None  # between images, rows and columns
    spacing_is_at_sample: bool = False  # and not at the detector
    length_unit: str | None = None
    axis_column: float | None = None
    axis_hint: float | None = None  # a column that the data must bear out
    #: Its argument is false where a given scan replaces all but the order of the rows and the columns.
    placement: Callable[[bool], Placement] = lambda _: Placement()
    tilt_axis_angle: float | None = None  # in degrees, as the stack's own header has it
    part_of: int | None = None  # the number of images in the whole stack, if other files hold the rest
    bench: "Bench | None" = None
    quantity: str | None = None
    settings: dict[str, Any] | None = None
    is_scan: bool = False  # whether the format itself says so
    tilt_series: bool = False
    order_in_time: NDArray[np.int64] | None = None  # of the images, where only their list of angles tells it
    gap: str | None = None  # which numbers a series of files skips
    notes: list[str] = field(default_factory=list)


@dataclass
class Request:
    """What a reader needs beside the path."""

    resources: ExitStack
    dataset: str | None = None
    role: str = "scan"  # or "volume", "flats", "darks"


class _MissingLibrary(OSError):
    pass


def library(name: str, purpose: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise _MissingLibrary(f"Reading {purpose} needs {name}: pip install {name.split('.')[0]}") from None


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Puts whatever a library raises over a damaged file into one line."""
    try:
        yield
    except (BadFile, _MissingLibrary, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        if "imagecodecs" in cause:
            library("imagecodecs", f"the compression of {path}")
        state = "truncated" if "truncated" in cause else "damaged"
        raise BadFile(f"{path} is a {state} {kind} file ({cause[:200]}). Copy it again.") from error
