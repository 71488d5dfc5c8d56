"""Reading the dicts that describe geometries, projectors and algorithms."""

import math
from collections.abc import Mapping
from typing import Any

from ._messages import AstraError, refusal, warn

_OPTION_KEYS = ("option", "options", "Option", "Options")
_BOOLEANS = dict.fromkeys(["1", "yes", "true", "on"], True) | dict.fromkeys(["0", "no", "false", "off"], False)


def number(name: str, value: Any) -> float:
    try:
        result = float(value)
    except (TypeError, ValueError):
        result = math.nan
    if math.isnan(result):
        raise refusal(name, value, "a number")
    return result


def integer(name: str, value: Any, least: int = 1) -> int:
    result = number(name, value)
    if not (result.is_integer() and result >= least):
        raise refusal(name, value, f"an integer of at least {least}")
    return int(result)


def flag(name: str, value: Any) -> bool:
    result = _BOOLEANS.get(str(value).lower().removesuffix(".0"))
    if result is None:
        raise refusal(name, value, "True, False, 1, 0, 'yes', 'no', 'on' or 'off'")
    return result


class Config:
    """One of ASTRA's dicts. A key may stand at the top or among the options. `subject` names the dict in errors."""

    def __init__(self, subject: str, config: object) -> None:
        if not isinstance(config, Mapping):
            raise refusal(subject, config, "a dict")
        self._subject = subject
        self._values = {key: value for key, value in config.items() if key not in _OPTION_KEYS}
        for key in _OPTION_KEYS:
            options = config.get(key)
            if not isinstance(options, Mapping | None):
                raise refusal(f"{key} of {subject}", options, "a dict")
            self._values.update(options or {})
        self._asked: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self._asked.add(key)
        value = self._values.get(key)
        return default if value is None else value

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key)) is None:
            raise AstraError(f"{key} is missing, but {self._subject} needs it.")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        return number(key, self[key] if default is None else self.get(key, default))

    def count(self, key: str, default: int | None = None) -> int:
        return integer(key, self[key] if default is None else self.get(key, default))

    def flag(self, key: str) -> bool:
        return flag(key, self.get(key, False))

    def warn_of_unused(self, user: str) -> None:
        """Warns of the keys that nothing has asked for."""
        if unused := [str(key) for key in self._values if key not in self._asked]:
            warn(f"{user} does not know {', '.join(unused)}, and goes on without.")
