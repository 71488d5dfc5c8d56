"""The alignments of IMOD and the metadata of SerialEM."""

import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from ..._geometry.scan import Scan, cone_vectors, parallel_vectors
from .. import _text
from .._images import is_length


class Mdoc:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.globals, *self._titled = _text.sections(path)
        numbered = []
        for section in self._titled:
            if match := re.fullmatch(r"zvalue\s*=\s*([0-9]{1,9})", section.title.lower()):
                numbered.append((int(match[1]), section))
            elif section.title.lower().startswith("zvalue"):
                raise ValueError(f"{path} has the section {reprlib.repr(section.title)}, but a ZValue must be a count.")
        if not numbered:
            raise ValueError(f"{path} has no [ZValue = ...] sections, so it describes no tilt series.")
        numbered.sort(key=lambda pair: pair[0])
        self._repeats = len({z for z, _ in numbered}) < len(numbered)
        self._images = [section for _, section in numbered]

    def angles(self) -> NDArray[np.float64]:
        """In degrees, in the order of the stack."""
        if self._repeats:
            raise ValueError(f"{self._path} repeats a ZValue, so its angles fit no images. Give angles=.")
        return np.array([section.number("TiltAngle") for section in self._images])

    def pixel_size(self) -> float | None:
        """In angstroms. As in other formats, what is no length stands for an unknown one."""
        sizes = (section.optional("PixelSpacing") for section in (self.globals, self._images[0]))
        return next(filter(is_length, sizes), None)

    def _titled_axis_angle(self) -> tuple[float, bool] | None:
        """With whether it is spelt as one word, like Thermo Fisher's."""
        for section in self._titled:
            if match := re.search(
                r"tilt(\s*)axis\s*angle\s*=\s*(\S*?)(?:[,;]?(?:\s|$)|[,;][a-z])", section.title.lower()
            ):
                if (angle := _text.number(match[2])) is None:
                    raise ValueError(
                        f"The tilt axis angle in {self._path} is {reprlib.repr(match[2])}, but must be a number. "
                        "alignment=none leaves it out."
                    )
                return angle, not match[1]
        return None

    def axis_angle(self) -> float | None:
        """From the image's y axis to the tilt axis, anticlockwise in degrees.

        SerialEM's title holds just that, and its RotationAngle counts from x. Thermo Fisher's Tomography has had three
        conventions, which IMOD tells apart by how its title and RotationAngle are related.
        """
        titled, is_tomography = self._titled_axis_angle(), any("Tomography" in each.title for each in self._titled)
        if titled and not titled[1]:
            return titled[0]
        rotation = self._images[0].optional("RotationAngle")
        if titled is None:
            return None if rotation is None else rotation if is_tomography else rotation - 90
        stated = titled[0]
        if rotation is None and not is_tomography:
            return stated
        if rotation is not None:
            conventions = [(-rotation - 90, rotation), (rotation - 90, stated), (90 - rotation, -stated)]
            for title, angle in [*conventions, (rotation, stated)]:  # Two that agree need no convention.
                if abs((title - stated + 180) % 360 - 180) < 0.5:
                    return angle
        raise ValueError(
            f"{self._path} has TiltAxisAngle {stated:g} but no RotationAngle that fits it, so its convention is "
            "unknown. Give an .xf file with alignment=, or alignment=none."
        )


def upright(axis_angle: float, count: int) -> NDArray[np.float64]:
    """The transforms that only turn the tilt axis onto y."""
    cos, sin = np.cos(np.radians(axis_angle)), np.sin(np.radians(axis_angle))
    return np.tile([cos, sin, -sin, cos, 0, 0], (count, 1))


def transforms(path: Path) -> NDArray[np.float64]:
    """(images, 6): A11 A12 A21 A22 DX DY."""
    if path.suffix.lower() == ".prexf":
        raise ValueError(
            f"{path} holds each image's shift against its neighbour, not an alignment. Give alignment= the .prexg file."
        )
    table = _text.table(path)
    rows = table.rows
    found = _text.without_counters(np.array(rows), 6) if len(set(map(len, rows))) == 1 else None
    if found is None or found.shape[1] != 6 or np.abs(found).max() > 1e9:
        widths = [len(row) for row in rows]
        odd = next((k for k, row in enumerate(rows) if len(row) != median_high(widths) or np.abs(row).max() > 1e9), 0)
        raise ValueError(
            f"Line {table.lines[odd]} of {path} must hold A11 A12 A21 A22 DX DY. alignment=none leaves the file out."
        )
    singular = np.abs(found[:, 0] * found[:, 3] - found[:, 1] * found[:, 2]) < 1e-6
    if singular.any():
        raise ValueError(
            f"Line {table.lines[singular.argmax()]} of {path} is a singular transform. alignment=none leaves it out."
        )
    return found


@dataclass(frozen=True)
class Alignment:
    """What turns raw images into aligned ones."""

    transforms: NDArray[np.float64]
    detector: tuple[int, int]  # of the aligned images
    scan: Callable[[float | None], Scan]  # of those, for an axis column


def shifting_back(rows: NDArray[np.float64], cols: NDArray[np.float64]) -> NDArray[np.float64]:
    """The transforms for images that have moved by so many rows and columns."""
    return np.column_stack([np.tile([1, 0, 0, 1], (len(rows), 1)), -cols, -rows])


def aligned_detector(raw: Sequence[int], transforms: NDArray[np.float64]) -> tuple[int, int]:
    """Images that are turned onto their side swap their height and width."""
    rows, cols = raw
    return (cols, rows) if np.median(abs(transforms[:, 1]) - abs(transforms[:, 0])) > 0 else (rows, cols)


def before_alignment(aligned: Scan, transforms: NDArray[np.float64], detector: Sequence[int]) -> Scan:
    """The scan of the raw images. A raw pixel p, measured from the centre, lies at A p + D in the aligned image."""
    a11, a12, a21, a22, dx, dy = transforms.T[:, :, None]
    u, v = aligned.u, aligned.v
    assert v is not None
    center, raw_u, raw_v = aligned.center + dx * u + dy * v, a11 * u + a21 * v, a12 * u + a22 * v
    if aligned.source is not None:
        return cone_vectors(detector, source=aligned.source, center=center, u=raw_u, v=raw_v)
    assert aligned.ray is not None
    return parallel_vectors(detector, ray=aligned.ray, center=center, u=raw_u, v=raw_v)
