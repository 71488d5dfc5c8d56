"""Whether a scan's images are counts or line integrals, and the flats and darks that go with them."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..._errors import ArgumentError, option
from .._appearance import Appearance, Verdict, bands, spaced
from .._images import Images, constant_image
from ..readers.description import FileDescription, Request
from . import flats_and_darks

Quantity = Literal["counts", "line integrals"]

#: The views that are looked at to check the flats, and to do without them.
_FEW_VIEWS, _MANY_VIEWS = 6, 32
_FLATS_FORMS = "images of the open beam, its level (1 for transmissions) or columns of air"


class Doubt(NamedTuple):
    """A guess that the data do not bear out. The images can be read, but the command refuses them with `message`."""

    message: str
    #: A tilt series never shows air, so it needs no open beam.
    only_open_beam: bool = False

    @property
    def is_of_level(self) -> bool:  # To be removed.
        return self.only_open_beam


class Decision(NamedTuple):
    quantity: Quantity
    flats: Images | None
    darks: Images | None
    doubt: Doubt | None


def decide_quantity(
    description: FileDescription,
    projections: Images,
    path: Path,
    resources: ExitStack,
    *,
    flats: flats_and_darks.FieldSource | None,
    darks: flats_and_darks.FieldSource | None,
    quantity: str | None,
) -> Decision:
    """The quantity, the flats, the darks and what is left open, from the caller's options and the files."""
    sources, notes = {"flats": flats, "darks": darks}, description.notes
    fields = {
        role: flats_and_darks.given(source, projections, Request(resources, role=role))
        for role, source in sources.items()
        if source is not None
    }
    given = [role for role, images in fields.items() if images is not None]
    if given and quantity == "line integrals":
        raise ArgumentError(
            given[0], f"corrects counts, but {option('quantity')} says line integrals. Leave out one of the two."
        )
    stated = quantity or (None if given else (description.settings or {}).get("quantity")) or description.quantity
    if stated == "line integrals":
        return Decision("line integrals", None, None, None)
    beam, dark = (
        flats_and_darks.fitted(role, fields[role] if role in fields else find(), projections, path)
        for role, find in [("flats", description.flats), ("darks", description.darks)]
    )
    if beam is not None:
        misfit = None if quantity and "flats" in given else _misfit(projections, beam, stated)
        if not isinstance(misfit, str):
            return Decision("counts", beam, dark, misfit)
        if given:
            raise ValueError(
                f"{misfit}, so they are corrected already. Leave out {option(given[0])}, or give {option('flats')} "
                f"with {option('quantity', 'counts')}."
            )
        notes.append(f"{misfit}, so they are corrected already, and the flats and darks are not used.")
        dark = None

    appearance = Appearance(projections, _MANY_VIEWS)
    verdict = appearance.verdict(tilted=description.is_tilt_series or description.may_be_tilt_series)
    if verdict.air is None and stated == "counts":
        transmissions = appearance.small and appearance.high < 1.5
        verdict = Verdict(1.0 if transmissions or appearance.high <= 0 else appearance.high, "", certain=transmissions)
    if verdict.air is None and given:
        raise ArgumentError(
            "darks",
            f"corrects counts, but the images look like line integrals, since {verdict.reason}. "
            f"Leave it out, or give {option('quantity', 'counts')}.",
        )
    notes.extend(_told(verdict, stated))
    other = "" if stated else f", or {option('quantity', 'line-integrals')} if the images hold those"
    message = f"There are no flats, and the images show no air. Give {option('flats')} as {_FLATS_FORMS}{other}."
    doubt = None if verdict.certain else Doubt(message, only_open_beam=True)
    if verdict.air is None:
        return Decision("line integrals", None, None, doubt)
    return Decision("counts", constant_image(verdict.air, projections.shape[1:]), dark, doubt)


def _misfit(projections: Images, flats: Images, stated: str | None) -> str | Doubt | None:
    """Why the images cannot be counts from the beam of these flats, or may not be."""
    appearance = Appearance(projections, _FEW_VIEWS)
    beam = bands(flats, spaced(len(flats), 3)).max(axis=(0, 1))
    bright = float(np.percentile(beam, 90))
    is_far_darker = appearance.high > 0 and bright > max(16, 8 * appearance.high)
    darker = f"The images only reach {appearance.high:.3g} where the flats give {bright:.4g}"
    remedy = f"Give {option('quantity', 'line-integrals')} if they are corrected already, or else {option('quantity', 'counts')}."
    if is_far_darker and appearance.small:
        return darker
    if stated is None and appearance.sides_are_zero and min(beam[0], beam[-1]) > bright / 4:
        if not appearance.whole_numbers:
            return "The images are zero at their sides, where the flats are bright"
        return Doubt(f"The images are zero at their sides, where the flats are bright. {remedy}")
    is_level = min(beam[0], beam[-1]) > 0.9 * bright
    if stated is None and is_far_darker and is_level and appearance.may_be_wide_lengths(bright):
        return Doubt(f"{darker}, and have the shape of line integrals. {remedy}")
    return None


def _told(verdict: Verdict, stated: str | None) -> list[str]:
    name = "line integrals" if verdict.air is None else "counts"
    notes = []
    if not stated:
        notes.append(f"The images were taken as {name}, since {verdict.reason}; {option('quantity')} overrides that.")
    if verdict.air is not None:
        guess = f"{verdict.air:g}" if verdict.certain else f"{verdict.air:g}, though no air shows it"
        notes.append(
            f"There are no flats, so the open beam was taken to give {guess}; {option('flats')} overrides that."
        )
    return notes
