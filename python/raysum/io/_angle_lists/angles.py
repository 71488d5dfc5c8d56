"""A list of angles with what is known of it, and its conversion to radians."""

import re
from dataclasses import dataclass

import numpy as np

from ... import _arguments
from ..._arrays import Reals
from ..._errors import option
from .._images import Images
from . import unit_guess

#: What the option ``angles`` takes, for messages.
FORMS = "a file, FILE[FIRST:END], START:STOP or START:STOP:inclusive"


@dataclass(frozen=True)
class Angles:
    """Angles as their source gives them, before their unit is settled and they are paired with the images."""

    values: Reals
    origin: str  # for messages
    unit: str | None = None  # "degrees" or "radians", if the source states it
    unit_is_certain: bool = False  # True if the format allows no other unit
    unit_problem: str = ""  # a clause that says why the unit must not be guessed from the numbers
    note: str = ""  # what was assumed in reading them
    file: str | None = None  # the file, if they are all the angles that it lists
    is_range: bool = False  # True if they were made from START:STOP
    is_selection: bool = False  # True if they were chosen by [FIRST:END]
    #: True for the readings of a scanner's stage, which have their own zero and sense of rotation.
    is_from_stage: bool = False
    #: For each angle, a text that ends in the name of its image without the suffix, if the list names the images.
    image_names: tuple[str, ...] = ()


def unit_in(text: str) -> str | None:
    """Returns "degrees" or "radians" if the text names just one of the two."""
    degrees = re.search(r"(?<![a-z])(deg(rees?)?|grad)(?![a-z])|\u00b0", text.lower())
    radians = re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", text.lower())
    return None if bool(degrees) == bool(radians) else "degrees" if degrees else "radians"


def _unit_of_list(angles: Angles, notes: list[str], images: Images | None) -> str:
    values, stated = angles.values, angles.unit
    extent = f"run from {values.min():g} to {values.max():g}"
    if angles.unit_problem:
        doubt = angles.unit_problem
    elif stated:
        if angles.unit_is_certain:
            is_contradicted = unit_guess.planned_in_radians(values)
        else:
            is_contradicted = unit_guess.contradicts(values, stated)
        if not is_contradicted:
            return stated
        doubt = f"like {'degrees' if stated == 'radians' else 'radians'}, but are marked {stated}"
    elif images and (unit := unit_guess.from_images(images, values)):
        notes.append(f"The angles {extent} and are {unit}, as the images show; {option('angle_unit')} overrides that.")
        return unit
    elif unit := unit_guess.from_numbers(values):
        notes.append(f"The angles {extent} and were taken as {unit}; {option('angle_unit')} overrides that.")
        return unit
    else:
        doubt = "which may be degrees or radians"
    raise ValueError(
        f"The angles in {angles.origin} {extent}, {doubt}. Say which with {option('angle_unit', 'degrees')} or "
        f"{option('angle_unit', 'radians')}."
    )


def _unit_of_range(angles: Angles, notes: list[str]) -> str:
    if angles.unit is None:
        raise ValueError(
            f"{angles.origin} would be degrees, but looks like radians. "
            f"Say which with {option('angle_unit', 'degrees')} or {option('angle_unit', 'radians')}."
        )
    if angles.unit == "radians":
        notes.append(f"{angles.origin} was taken as radians, since it holds pi; {option('angle_unit')} overrides that.")
    return angles.unit


def in_radians(angles: Angles, unit: str | None, notes: list[str], images: Images | None = None) -> Reals:
    """The values in radians. Their unit is `unit`, or else the stated one, or else the one that they appear to have.

    `images` has one image for each angle, and may show their unit. What was assumed is added to `notes`.
    """
    values = angles.values
    if not (np.abs(values) < 1e9).all():
        bad = int(np.argmin(np.abs(values) < 1e9))
        raise ValueError(
            f"Angle {bad} in {angles.origin} is {values[bad]}, but must be an angle. Give {option('angles')}."
        )
    if unit is None:
        unit = _unit_of_range(angles, notes) if angles.is_range else _unit_of_list(angles, notes, images)
    _arguments.choice("angle_unit", unit, ["degrees", "radians"])
    if angles.note:
        notes.append(angles.note)
    return np.radians(values) if unit == "degrees" else values


def check_count(angles: Angles, count: int) -> None:
    """Refuses a list that does not have one angle for each of `count` images, or whose angles are all the same."""
    values = angles.values
    if len(values) == count:
        if count > 2 and (values == values[0]).all():
            raise ValueError(
                f"All angles in {angles.origin} are {values[0]:g}. Give the true ones with {option('angles')}."
            )
        return
    remedy = f"Give one for each image with {option('angles')}, as {FORMS}."
    if angles.is_range and not angles.is_selection:
        remedy = f"The third part of {option('angles')} is their number, and may be left out."
    elif len(values) > count and angles.file and np.isfinite(values).all():
        # Flats and darks are taken while the stage rests on the first and the last angle.
        first = max(int(np.argmax(np.abs(values - values[0]) > 1e-3)) - 1, 0)
        first = min(first, len(values) - count)
        example = f"'{angles.file}[{first}:{first + count}]'"
        remedy = f"Choose theirs, for example with {option('angles', example)}."
    raise ValueError(f"{angles.origin} has {len(values)} angles for {count} images. {remedy}")
