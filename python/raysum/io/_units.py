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
KNOWN = ", ".join(_UNITS)


def _word(text: str) -> str:
    """Without accents and spaces. The micro sign becomes the Greek mu, and the sign for angstrom an A."""
    letters = unicodedata.normalize("NFKD", text).lower()
    word = "".join(each for each in letters if not (unicodedata.combining(each) or each in " -_\t\r\n"))
    return (word.removesuffix("s") if len(word) > 3 else word).replace("metre", "meter")


def known(text: str | None) -> str | None:
    """The unit's name in the table, or None."""
    return _NAMES.get(_word(text or ""))


def named(text: str | None) -> str | None:
    """The unit's name in the table, or else the text as it is."""
    return known(text) or text


def is_pixel(text: str | None) -> bool:
    """Whether the text says that lengths are counted in pixels."""
    return _word(text or "") in ("pixel", "px", "pix", "voxel")


def factor(unit: str | None, to: str | None) -> float | None:
    """What turns a length in `unit` into one in `to`. None unless both are known."""
    unit, to = known(unit), known(to)
    return _UNITS[unit][0] / _UNITS[to][0] if unit and to else None


def converted(length: float, unit: str | None, to: str | None) -> float:
    """Unchanged unless both units are known. The rounding keeps 0.65 um from becoming 6500.000000000001 angstroms."""
    ratio = factor(unit, to)
    return length if ratio is None or ratio == 1 else float(f"{length * ratio:.15g}")
