"""An open scan, and what it shares with an open volume."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._geometry.scan import Scan
from ._contents import Contents
from ._images import Images, Selected, Sinogram, is_length
from ._quantity import Doubt, Quantity
from .readers import imod

_Self = TypeVar("_Self", bound="OpenFile")


class OpenFile:
    """Closes its files at the end of a ``with`` block."""

    _resources: ExitStack

    def close(self) -> None:
        """Closes the files. The images must not be read afterwards."""
        self._resources.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ScanFile(OpenFile):
    """What `open_scan` found.

    Attributes:
        format: Its name, for people.
        projections: (views, rows, cols). A single sinogram has one row.
        flats, darks: Stacks of the same rows and columns, or None. Counts always have flats.
        quantity: "counts" if the flat correction and the logarithm are still due, else "line integrals".
        angles: In radians, or None if they are unknown.
        pixel_size: (dv, du) at the detector, or None if it is unknown.
        length_unit: That of all lengths, such as "mm", or None.
        axis_column: Only if the caller or a calibration states it, or the files fix the whole geometry.
        has_own_geometry: Whether a saved scan or an alignment places the detector, so that no axis is to be sought.
        notes: What was assumed, for people.
    """

    format: str
    projections: Images
    flats: Images | None
    darks: Images | None
    quantity: Quantity
    angles: NDArray[np.float64] | None
    pixel_size: tuple[float, float] | None
    length_unit: str | None
    axis_column: float | None
    has_own_geometry: bool = False
    notes: list[str]
    _geometry: Callable[[float | None], Scan]
    _alignment: imod.Alignment | None = None
    #: A column that the file suggests for the axis, but that the data must bear out.
    _axis_hint: float | None = None
    _is_tilt_series: bool = False
    _doubt: Doubt | None = None

    def scan(self, axis_column: float | None = None) -> Scan:
        """The geometry, always in 3D. Offsets and alignments move the detector; the images are not resampled.

        Args:
            axis_column: In place of the attribute. With neither, the axis is in the middle. With an alignment it is
                a column of the aligned images.
        """
        return self._geometry(
            self.axis_column if axis_column is None else _arguments.number("axis_column", axis_column)
        )

    def _with_views(self, kept: NDArray[np.int64]) -> "ScanFile":
        """The scan without its other views. It reads through this one's files."""
        part = copy.copy(self)
        part.projections = Selected(self.projections, kept)
        part.angles = None if self.angles is None else self.angles[kept]
        part._geometry = lambda column: self._geometry(column)[kept]
        if (whole := self._alignment) is not None:
            part._alignment = replace(whole, transforms=whole.transforms[kept], scan=lambda at: whole.scan(at)[kept])
        return part

    def __repr__(self) -> str:
        return f"<ScanFile: {self.format}, {self.projections.shape} {self.projections.dtype} {self.quantity}>"


def positive_sizes(name: str, value: ArrayLike, count: int) -> list[float]:
    sizes = _arguments.numbers(name, value)
    if len(sizes) not in (1, count) or not all(map(is_length, sizes)):
        raise ValueError(_arguments.complaint(f"{name}=", value, f"one positive number or {count}, from 1e-30 to 1e30"))
    return sizes * (count // len(sizes))


def check_whole(contents: Contents, path: object) -> None:
    if contents.part_of:
        raise ValueError(
            f"{path} holds {len(contents.images)} of the {contents.part_of} images that its metadata lists. "
            "Name the folder of all its files, or a pattern."
        )


def as_projections(images: Images) -> Images:
    return Sinogram(images) if len(images) == 1 else images
