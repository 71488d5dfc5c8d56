"""Units of length, for readers and writers alike."""

import unicodedata

#: For each unit, its length in metres and its other spellings, in lower case and in the singular.
_UNITS = {
    "m": (1.0, ["meter"]),
    "cm": (1e-2, ["centimeter"]),
    "mm": (1e-3, ["millimeter"]),
    "um": (1e-6, ["\u03bcm", "\\u00b5m", "\\u03bcm", "mum", "micron", "micrometer", "\u03bc", "\u03bcmeter"]),
    "nm": (1e-9, ["nanometer"]),
    "angstrom": (1e-10, ["a", "aa", "ang", "angstroem", "\\u00c5", "\\u212b"]),
    "pm": (1e-12, ["picometer"]),
    "inch": (0.0254, ["in", "inche"]),
}
_NAMES = {spelling: unit for unit, (_, others) in _UNITS.items() for spelling in (unit, *others)}
#: The short names, for messages.
KNOWN = ", ".join(_UNITS)
#: A photon's energy in keV times its wavelength in metres.
KEV_METRES = 1.239841984e-9


def _spelling(text: str) -> str:
    """The text as `_UNITS` spells it: in lower case and in the singular, without accents and spaces.

    The micro sign becomes the Greek mu, and the sign for angstrom an a.
    """
    letters = unicodedata.normalize("NFKD", text).lower()
    word = "".join(each for each in letters if not (unicodedata.combining(each) or each in " -_\t\r\n"))
    return (word.removesuffix("s") if len(word) > 3 else word).replace("metre", "meter")


def short_name(text: str | None) -> str | None:
    """The short name of a known unit, such as "um" for "microns", or None."""
    return _NAMES.get(_spelling(text or ""))


def normalized(text: str | None) -> str | None:
    """The short name of a known unit, and any other text as it is."""
    return short_name(text) or text


def is_pixel(text: str | None) -> bool:
    """Whether the text says that lengths are counted in pixels."""
    return _spelling(text or "") in ("pixel", "px", "pix", "voxel")


def factor(unit: str | None, to: str | None) -> float | None:
    """The factor that turns a length in `unit` into one in `to`. None unless both units are known."""
    unit, to = short_name(unit), short_name(to)
    return _UNITS[unit][0] / _UNITS[to][0] if unit and to else None


def converted(length: float, unit: str | None, to: str | None) -> float:
    """The length in the unit `to`, or unchanged unless both units are known.

    It is rounded to 15 digits, so that 0.65 um does not become 6500.000000000001 angstroms.
    """
    ratio = factor(unit, to)
    return length if ratio is None or ratio == 1 else float(f"{length * ratio:.15g}")
