"""What the names of files tell: their order, their numbers, and whether they are flats or darks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from .._arrays import Reals

#: For each word in a flat's name that tells its time, the share of the scan that was over by then.
TIME_WORDS = (
    dict.fromkeys(("before", "pre", "start", "begin", "initial", "first"), 0.0)
    | dict.fromkeys(("middle", "mid", "during"), 0.5)
    | dict.fromkeys(("after", "post", "end", "final", "last"), 1.0)
)

_TIME_WORD = "|".join(TIME_WORDS)
_ROLES = {
    "darks": re.compile(r"dark(field|current)?s?|dc|df|di"),
    "flats": re.compile(r"(flat|white|bright)(field)?s?|openbeam|ob|ff|refs?|refhst|io|i0"),
}
# These words are often run together, as in "preflat" and "darkend".
_RUN_TOGETHER = re.compile(
    rf"(?<![a-z])({_TIME_WORD})(?=flat|dark|white|scan)|(?<![a-z])((?:flat|dark|white)s?)(?={_TIME_WORD})"
)
# Names spell a sign as in "m60" or "neg60", and a decimal point as in "7.5", "7,5" or "7p5".
_SIGN = r"(?<![a-z])(?:minus|neg|plus|pos|[mnp])"
_NUMBER = re.compile(rf"({_SIGN}|[-+]*)([0-9]{{1,30}})(?:[.,p]([0-9]{{1,30}}))?")
_ANY_NUMBER = re.compile(rf"(?:{_SIGN}(?=[0-9]+(?:[.,p][0-9]|deg))|[-+]*)[0-9]+(?:[.,p][0-9]+)?")


def sorted_naturally(paths: Iterable[Path]) -> list[Path]:
    """Sorts by the values of the numbers in the names, in either letter case: 2 before 10.

    Names may hold angles, with signs and fractions: tilt_-7.5, tilt_-7, tilt_0.25, tilt_0.5.
    """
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
    """The words of a name in lower case, without its numbers: {"flat", "after"} for flatAfter_003."""
    spaced = re.sub("([a-z])([A-Z])", r"\1 \2", name).lower().replace("_", " ")
    # Two letters between digits are part of a serial number, as in 7ff2 and 41dc9.
    spaced = re.sub("(?<=[0-9])[a-z]{2}(?=[0-9])", " ", spaced)
    return set(re.findall(r"\bi0(?![0-9])|[a-z]+", _RUN_TOGETHER.sub(r"\1\2 ", spaced)))


def role_of_word(word: str) -> str | None:
    return next((role for role, spellings in _ROLES.items() if spellings.fullmatch(word)), None)


def role(path: Path, ignored: Iterable[str] = ()) -> str | None:
    """Returns "flats" or "darks" if a word of the name says so. `ignored` is the sample's name, such as "white oak"."""
    return min(filter(None, map(role_of_word, words(path.stem).difference(ignored))), default=None)


def pattern(path: Path) -> str:
    """The name in lower case with * for each number, which all files of one series share."""
    return _ANY_NUMBER.sub("*", path.stem.lower())


@dataclass(frozen=True)
class NameNumber:
    """The number at one place in the names of a series."""

    values: Reals
    decimals: int  # the most that any name gives
    digits: int  # the fewest that any name has before the point
    is_labelled: bool  # True if a word next to it, such as "deg", calls it an angle

    @property
    def may_be_counter(self) -> bool:
        """Whether it could count the files, perhaps skipping some numbers."""
        steps = np.diff(np.sort(self.values))
        whole = not (self.decimals or self.is_labelled or self.values.min() < 0)
        return bool(whole and steps.size and steps.min() == np.median(steps) == 1 and steps.mean() <= 2)


def _number(found: Sequence[re.Match[str]]) -> NameNumber:
    signs, wholes, fractions = zip(*(match.groups("") for match in found), strict=True)
    before, after = found[0].string[: found[0].start(2)], found[0].string[found[0].end() :]
    is_labelled = bool(re.search(r"(angle|theta)[-+_ =]*$", before) or re.match(r"deg|\u00b0", after))
    if len(set(zip(signs, wholes, strict=True))) == 1 and all(fractions):  # As in scan1.9, the point only separates.
        return NameNumber(np.array(fractions, np.float64), 0, min(map(len, fractions)), is_labelled)
    sizes = np.array([f"{whole}.{fraction}" for whole, fraction in zip(wholes, fractions, strict=True)], np.float64)
    # A minus that all names have is a dash, unless it stands between another separator and what is no counter.
    minuses = np.array([sign.count("-") + (sign in ("m", "n", "neg", "minus")) for sign in signs])
    all_negative = not np.ptp(minuses) and before.endswith(("_-", "--")) and np.ptp(sizes) != len(sizes) - 1
    dashes = minuses.min() - all_negative
    return NameNumber(
        np.where(minuses > dashes, -sizes, sizes), max(map(len, fractions)), min(map(len, wholes)), is_labelled
    )


def numbers(files: Sequence[Path]) -> list[NameNumber]:
    """The numbers that all the names hold, in the order in which they are written. Names are aligned at their ends."""
    backwards = (reversed(list(_NUMBER.finditer(file.stem.lower()))) for file in files)
    return [_number(found) for found in zip(*backwards, strict=False)][::-1]


def changing_numbers(files: Sequence[Path]) -> list[NameNumber]:
    return [number for number in numbers(files) if np.ptp(number.values)]
