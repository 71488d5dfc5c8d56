"""The names in a folder of slices that Raysum writes: numbered TIFFs, and the settings."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _storage
from . import _inputs, _settings

SETTINGS_FILE = "raysum.json"
#: printf's place for a number. A name like 50%dose.tif has none.
NUMBER = re.compile(r"%([0-9]{0,2})d(?![A-Za-z])")


@dataclass(frozen=True)
class SliceNames:
    """A pattern like s_%04d.tif. Only the number is special, so the rest may hold any character."""

    before: str
    digits: int
    after: str

    def __str__(self) -> str:
        return f"{self.before}%{f'0{self.digits}' if self.digits else ''}d{self.after}"

    def name(self, index: int) -> str:
        return f"{self.before}{index:0{self.digits}}{self.after}"

    def index(self, name: str) -> int | None:
        """The number of the slice that has this name, if any has."""
        number = name.removeprefix(self.before).removesuffix(self.after)
        return int(number) if number.isdecimal() and self.name(int(number)) == name else None


def parse(name: object) -> SliceNames | None:
    """None unless `name` has exactly one place for a number."""
    match NUMBER.split(name) if isinstance(name, str) else None:
        case [before, digits, after]:
            return SliceNames(before, int(digits or 0), after)
    return None


def usual_names(count: int) -> SliceNames:
    """All have the same number of digits, so that every program sorts them alike."""
    return SliceNames("slice_", max(len(str(count - 1)), 4), ".tif")


def read_settings(folder: Path) -> dict[str, Any] | None:
    """None unless Raysum wrote the folder."""

    def read_text(_: Path) -> str | None:
        text = _storage.read(folder / SETTINGS_FILE).decode("utf-8-sig")
        _inputs.add(folder / SETTINGS_FILE)
        return text if '"slice_names"' in text else None

    settings = _settings.load(folder, read_text)
    return settings if settings and parse(settings.get("slice_names")) else None


def holds_slice(settings: dict[str, Any], name: str) -> bool:
    """Whether the folder with these settings was written with a slice of this name."""
    names = parse(settings["slice_names"])
    index = names.index(name) if names else None
    return index is not None and index < settings["shape"][0]
