"""Opens the pickles of release 93be0c1, which name a function, ``A.T`` or ``A.as_scipy()`` by its private module.

Unpickling imports that module and looks the name up in it, so the migration is an import hook. It is asked last, and
only about these modules. Newer pickles name public modules alone.
"""

import importlib
import importlib.machinery
import sys
from types import ModuleType

#: For each module that those pickles name: the module that has its names now, and the names.
_MOVED = {
    "raysum._beams": ("raysum", "cone_beam parallel_beam"),
    "raysum._devices": ("raysum", "gpus release_cached_memory"),
    "raysum._fbp": ("raysum", "fbp"),
    "raysum._files": ("raysum", "project_file reconstruct_file"),
    "raysum._plot": ("raysum", "plot"),
    "raysum._products": ("raysum._operator.projector", "Transpose"),
    "raysum._scan": ("raysum", "cone_vectors join_scans parallel_vectors"),
    "raysum._scipy": ("raysum._operator.matrices", "_apply"),
    "raysum._solvers": ("raysum", "cgls osem sart sirt tv"),
    "raysum.io._angles": ("raysum.io", "read_angles"),
    "raysum.io._scan_file": ("raysum.io", "ScanFile open_scan"),
    "raysum.io._writing": ("raysum.io", "Writer create write_volume"),
}


class _Migration:
    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home, names = _MOVED[module.__name__]
        vars(module).update({name: getattr(importlib.import_module(home), name) for name in names.split()})


sys.meta_path.append(_Migration())
