"""What the names of files tell: their order, their numbers, and whether they are flats or darks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

#: The share of the scan that is over when a flat with that word is taken.
MOMENTS = (
    dict.fromkeys(("before", "pre", "start", "begin", "initial", "first"), 0.0)
    | dict.fromkeys(("middle", "mid", "during"), 0.5)
    | dict.fromkeys(("after", "post", "end", "final", "last"), 1.0)
)

_MOMENT = "|".join(MOMENTS)
_ROLES = {
    "darks": re.compile(r"dark(field|current)?s?|dc|df|di"),
    "flats": re.compile(r"(flat|white|bright)(field)?s?|openbeam|ob|ff|refs?|refhst|io|i0"),
}
# Words that are often run together, as in "preflat" and "darkend".
_JOINT = re.compile(rf"(?<![a-z])({_MOMENT})(?=flat|dark|white|scan)|(?<![a-z])((?:flat|dark|white)s?)(?={_MOMENT})")
_SIGN = r"(?<![a-z])(?:minus|neg|plus|pos|[mnp])"
_NUMBER = re.compile(rf"({_SIGN}|[-+]*)([0-9]{{1,30}})(?:[.,p]([0-9]{{1,30}}))?")
_ANY_NUMBER = re.compile(rf"(?:{_SIGN}(?=[0-9]+(?:[.,p][0-9]|deg))|[-+]*)[0-9]+(?:[.,p][0-9]+)?")


def natural(paths: Iterable[Path]) -> list[Path]:
    """2 before 10, in either letter case. Names may hold angles: tilt_-7.5, tilt_-7, tilt_0.25, tilt_0.5."""
    stems = {path: path.stem.lower() for path in paths}
    # After a number that never changes, as in scan1.9 and scan1.10, the point only separates.
    wholes = {whole for stem in stems.values() for whole in re.findall(r"-?[0-9]+(?=\.[0-9])", stem)}
    number = re.compile(r"((?:(?<![a-z0-9])-)?[0-9]+" + (r"(?:\.[0-9]+)?)" if len(wholes) > 1 else ")"))
    # A minus that all names have is a dash before a counter, unless fractions follow it.
    signed = len({bool(re.search(r"(?<![a-z0-9])-[0-9]", stem)) for stem in stems.values()}) > 1
    signed |= len(wholes) > 1 and any(re.search(r"(?<![a-z0-9])-[0-9]+\.[0-9]", stem) for stem in stems.values())

    def key(path: Path) -> tuple[list[str | Decimal], str]:
        parts = number.split(stems[path].replace("+", ""))
        values = [
            Decimal(part if signed else part.lstrip("-")) if place % 2 else part for place, part in enumerate(parts)
        ]
        return values, path.name

    return sorted(stems, key=key)


def words(name: str) -> set[str]:
    spaced = re.sub("([a-z])([A-Z])", r"\1 \2", name).lower().replace("_", " ")
    # Two letters between digits are part of a serial number, as in 7ff2 and 41dc9.
    spaced = re.sub("(?<=[0-9])[a-z]{2}(?=[0-9])", " ", spaced)
    return set(re.findall(r"\bi0(?![0-9])|[a-z]+", _JOINT.sub(r"\1\2 ", spaced)))


def role_of_word(word: str) -> str | None:
    return next((role for role, spellings in _ROLES.items() if spellings.fullmatch(word)), None)


def role(path: Path, ignored: Iterable[str] = ()) -> str | None:
    """ "flats" or "darks", by a word of the name. The sample's own name, such as "white oak", is `ignored`."""
    return min(filter(None, map(role_of_word, words(path.stem).difference(ignored))), default=None)


def pattern(path: Path) -> str:
    """What the names of one series share."""
    return _ANY_NUMBER.sub("*", path.stem.lower())


@dataclass(frozen=True)
class Number:
    """The number at one place in the names of a series."""

    values: NDArray[np.float64]
    decimals: int  # the most that any name gives
    digits: int  # the fewest that any name has before the point
    labelled: bool  # whether a word next to it calls it an angle

    @property
    def counts(self) -> bool:
        """Whether it could be a counter, which may skip some numbers."""
        steps = np.diff(np.sort(self.values))
        whole = not (self.decimals or self.labelled or self.values.min() < 0)
        return bool(whole and steps.size and steps.min() == np.median(steps) == 1 and steps.mean() <= 2)


def _number(found: Sequence[re.Match[str]]) -> Number:
    signs, wholes, fractions = zip(*(match.groups("") for match in found), strict=True)
    before, after = found[0].string[: found[0].start(2)], found[0].string[found[0].end() :]
    labelled = bool(re.search(r"(angle|theta)[-+_ =]*$", before) or re.match(r"deg|\u00b0", after))
    if len(set(zip(signs, wholes, strict=True))) == 1 and all(fractions):  # As in scan1.9, the point only separates.
        return Number(np.array(fractions, np.float64), 0, min(map(len, fractions)), labelled)
    sizes = np.array([f"{whole}.{fraction}" for whole, fraction in zip(wholes, fractions, strict=True)], np.float64)
    # A minus that all names have is a dash, unless it stands between another separator and what is no counter.
    minuses = np.array([sign.count("-") + (sign in ("m", "n", "neg", "minus")) for sign in signs])
    all_negative = not np.ptp(minuses) and before.endswith(("_-", "--")) and np.ptp(sizes) != len(sizes) - 1
    dashes = minuses.min() - all_negative
    return Number(np.where(minuses > dashes, -sizes, sizes), max(map(len, fractions)), min(map(len, wholes)), labelled)


def numbers(files: Sequence[Path]) -> list[Number]:
    """Those that all the names hold, counted from their ends, in the order in which they are written."""
    backwards = (reversed(list(_NUMBER.finditer(file.stem.lower()))) for file in files)
    return [_number(found) for found in zip(*backwards, strict=False)][::-1]


def changing_numbers(files: Sequence[Path]) -> list[Number]:
    return [number for number in numbers(files) if np.ptp(number.values)]
