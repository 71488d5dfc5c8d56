"""The .mdoc files in which SerialEM and Thermo Fisher's Tomography describe a tilt series."""

import re
import reprlib
from pathlib import Path

import numpy as np

from ..._arrays import Reals
from ..._errors import option
from ..._geometry.angles import wrapped
from .._images import is_length
from .lines import parse_number
from .sections import read_sections


class Mdoc:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.globals, *self._titled = read_sections(path)
        numbered = []
        for section in self._titled:
            if match := re.fullmatch(r"zvalue\s*=\s*([0-9]{1,9})", section.title.lower()):
                numbered.append((int(match[1]), section))
            elif section.title.lower().startswith("zvalue"):
                raise ValueError(f"{path} has the section {reprlib.repr(section.title)}, but a ZValue must be a count.")
        if not numbered:
            raise ValueError(f"{path} has no [ZValue = ...] sections, so it describes no tilt series.")
        numbered.sort(key=lambda pair: pair[0])
        self._repeats_an_image = len({z for z, _ in numbered}) < len(numbered)
        self._images = [section for _, section in numbered]

    def angles(self) -> Reals:
        """The tilt angles in degrees, in the order of the stack."""
        if self._repeats_an_image:
            raise ValueError(f"{self._path} repeats a ZValue, so its angles fit no images. Give {option('angles')}.")
        return np.array([section.number("TiltAngle") for section in self._images])

    def pixel_size(self) -> float | None:
        """The size in angstroms. None if the file has none, or one that is no positive length."""
        sizes = (section.optional_number("PixelSpacing") for section in (self.globals, self._images[0]))
        return next(filter(is_length, sizes), None)

    def _titled_axis_angle(self) -> tuple[float, bool] | None:
        """The tilt axis angle in a title, and whether its name is one word, as Thermo Fisher spells it."""
        for section in self._titled:
            if match := re.search(
                r"tilt(\s*)axis\s*angle\s*=\s*(\S*?)(?:[,;]?(?:\s|$)|[,;][a-z])", section.title.lower()
            ):
                if (angle := parse_number(match[2])) is None:
                    raise ValueError(
                        f"The tilt axis angle in {self._path} is {reprlib.repr(match[2])}, but must be a number. "
                        f"{option('alignment', 'none')} leaves it out."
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
        rotation = self._images[0].optional_number("RotationAngle")
        if titled is None:
            return None if rotation is None else rotation if is_tomography else rotation - 90
        stated = titled[0]
        if rotation is None and not is_tomography:
            return stated
        if rotation is not None:
            conventions = [(-rotation - 90, rotation), (rotation - 90, stated), (90 - rotation, -stated)]
            # If the title and RotationAngle agree, no convention is needed.
            for title, angle in [*conventions, (rotation, stated)]:
                if abs(wrapped(title - stated, 360)) < 0.5:
                    return angle
        raise ValueError(
            f"{self._path} has TiltAxisAngle {stated:g} but no RotationAngle that fits it, so its convention is "
            f"unknown. Give an .xf file with {option('alignment')}, or {option('alignment', 'none')}."
        )
