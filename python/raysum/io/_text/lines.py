"""The lines of a text file in any common encoding, and numbers as people type them."""

import json
import math
import re
from pathlib import Path

from .. import _inputs

_MOST_BYTES = 2**26
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eEdD][-+]?[0-9]+)?")
# Makes ASCII of typographic minuses and full-width characters, and drops invisible ones. Unicode's own normalization
# would also make 102 of a 10 with a footnote's raised 2.
_TO_ASCII = {0x2212: "-", 0x2013: "-", 0xFEFF: "", 0x200B: "", 0x1A: ""} | {0xFEE0 + c: chr(c) for c in range(33, 127)}


def read_lines(path: Path) -> list[str]:
    _inputs.add(path)
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise ValueError(f"{path} is larger than 64 MiB, the limit for a text file. Is it the right file?")
    text = data.decode(json.detect_encoding(data), "backslashreplace")
    # Windows and Latin-1 store the signs for degree and micro as single bytes, which are no UTF-8.
    return text.replace("\\xb0", "\u00b0").replace("\\xb5", "\u00b5").translate(_TO_ASCII).splitlines()


def parse_number(text: str) -> float | None:
    """The value of a finite number with a decimal point or comma, and None for any other text."""
    text = text.strip().strip("\"'")
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text.lower().replace(",", ".").replace("d", "e"))
    return value if math.isfinite(value) else None
