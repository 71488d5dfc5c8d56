"""Makes this package available under the name ``astra``, in imports and in package metadata."""

import importlib
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from ._messages import warn

VERSION = "2.5.0"


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        fields = f"Metadata-Version: 2.1\nName: astra-toolbox\nVersion: {VERSION}\nSummary: Provided by Raysum\n"
        return fields if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parents[1] / path


def _is_astra(name: str) -> bool:
    return name.partition(".")[0] == "astra"


class _Alias:
    """An import hook that gives `raysum.astra.x` for `astra.x`. Both names are one module, with the same objects."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not _is_astra(name) or (real := importlib.util.find_spec(f"raysum.{name}")) is None:
            return None
        spec = ModuleSpec(name, self, origin=real.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = real.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"raysum.{module.__name__}")

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        if re.fullmatch(r"astra[-_.]+toolbox", getattr(context, "name", None) or "", re.IGNORECASE):
            yield _Distribution()


_ALIAS = _Alias()


def install() -> None:
    """Makes ``import astra`` and its submodules give this package, in this process, also where ASTRA is installed.

    ``importlib.metadata`` then reports ``astra-toolbox`` too. Call it before importing a library that uses ASTRA.
    """
    if sys.modules.get("astra") not in (None, sys.modules["raysum.astra"]):
        warn("ASTRA was imported before install(). Modules that have imported it go on using it.")
    for name in [name for name in sys.modules if _is_astra(name)]:
        del sys.modules[name]
    if _ALIAS in sys.meta_path:
        sys.meta_path.remove(_ALIAS)
    sys.meta_path.insert(0, _ALIAS)
