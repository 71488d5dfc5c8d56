"""The objects that scripts know by their ids."""

import importlib
import itertools
import numbers
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from ._messages import refusal

_Object = TypeVar("_Object")
Ids = int | Iterable[int]

_IDS = itertools.count(1)
_TABLE_RULE = "-" * 41
REGISTRIES: list["Registry[Any]"] = []


def listed(ids: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(ids) if np.iterable(ids) else [ids]


class Registry(Generic[_Object]):
    """The objects of one module. All modules draw ids from one counter."""

    def __init__(self, module: str) -> None:
        self.module = module
        self.objects: dict[int, _Object] = {}
        REGISTRIES.append(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """The public functions are this object's methods. It is pickled as their module, which has the same names."""
        return importlib.import_module, (f"raysum.astra.{self.module}",)

    def __deepcopy__(self, memo: object) -> "Registry[_Object]":
        return self

    def add(self, item: _Object) -> int:
        key = next(_IDS)
        self.objects[key] = item
        return key

    def find(self, name: str, key: Any) -> _Object:
        item = self.objects.get(key) if isinstance(key, numbers.Real) else None  # type: ignore[call-overload]
        if item is None:
            raise refusal(name, key, f"the id of an object in astra.{self.module} that has not been deleted")
        return item  # type: ignore[no-any-return]

    def delete(self, ids: Ids) -> None:
        """Deletes the objects of one id or of several. Unknown ids are ignored."""
        for key in listed(ids):
            self.objects.pop(key, None)

    def clear(self) -> None:
        """Deletes all objects of this module."""
        self.objects.clear()

    def info(self) -> None:
        """Prints a line for each object of this module."""
        lines = [f"{key}\tv     {item}" for key, item in list(self.objects.items())]
        print("id  init  description", _TABLE_RULE, *lines, _TABLE_RULE, "", sep="\n")
