"""Whether a scan's images are counts or line integrals, and the flats and darks that go with them."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from . import _fields
from ._contents import Contents, Request
from ._images import Images, level

Quantity = Literal["counts", "line integrals"]


def settle(
    contents: Contents,
    projections: Images,
    path: Path,
    resources: ExitStack,
    *,
    flats: _fields.FieldSource | None,
    darks: _fields.FieldSource | None,
    quantity: str | None,
) -> tuple[Quantity, Images | None, Images | None]:
    """The quantity, the flats and the darks, from the caller's options and the files."""
    stored, notes = (contents.settings or {}).get("quantity"), contents.notes
    fields: dict[str, Images | None] = {}
    for role, source, find in [("flats", flats, contents.flats), ("darks", darks, contents.darks)]:
        if source is None:
            found = None if (quantity or stored) == "line integrals" else find()
        else:
            found = _fields.given(source, projections, Request(resources, role=role))
        fields[role] = _fields.fitted(role, found, projections, path)
    if quantity is None and flats is not None and fields["flats"] is not None:
        quantity = "counts"
    quantity = quantity or stored or contents.quantity
    if quantity is None and fields["flats"]:
        quantity = "counts"
    if quantity is None and (contents.tilt_series or contents.format == "MRC"):
        quantity = "line integrals"
        notes.append("The images of a tilt series are used as they are; quantity=counts takes their logarithm.")
    brightness = None if quantity == "line integrals" or fields["flats"] else _fields.Brightness(projections)
    if quantity is None and brightness:
        quantity = "counts" if brightness.like_counts else "line integrals"
        sides = "bright" if brightness.like_counts else "dark"
        notes.append(f"The images have {sides} sides and were taken as {quantity}; quantity= overrides that.")
    if quantity != "counts":
        return "line integrals", None, None
    if brightness:
        air = 1.0 if brightness.like_transmission or brightness.air <= 0 else brightness.air
        fields["flats"] = level(air, projections.shape[1:])
        notes.append(f"There are no flats, so air was taken to give {air:g}; flats= gives files or columns of air.")
    return "counts", fields["flats"], fields["darks"]
