"""Includes and imports point one way, as docs/architecture.md draws it."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[3]

#: What each folder builds on. It may include those, and all that they may.
FOLDERS = {
    "include/raysum": [],
    "src/support": ["include/raysum"],
    "src/geometry": ["src/support"],
    "src/backend": ["src/geometry"],
    "src/cpu": ["src/backend"],
    "src/splitting": ["src/backend"],
    "src/operators": ["src/splitting"],
    "src/solvers": ["src/operators"],
    "cuda/kernels": ["src/backend"],
    "cuda/dispatch": ["cuda/kernels"],
    "cuda/runtime": ["cuda/dispatch"],
    "cuda/backend": ["cuda/runtime"],
    "python/glue": ["src/solvers"],
    "matlab/gateway": ["include/raysum"],
}

#: Likewise in Python, where "" stands for the modules that lie in the package itself.
PACKAGES = {"": [], "io": [""], "prepare": ["io"], "_files": ["prepare"], "_command": ["_files"], "astra": [""]}


def reach(layers, name):
    return {name}.union(*(reach(layers, lower) for lower in layers[name]))


def test_includes_point_down():
    files = [file for top in {name.split("/")[0] for name in FOLDERS} for file in (ROOT / top).rglob("*.[ch][pu]*")]
    upwards = {
        (str(file.relative_to(ROOT)), header)
        for file in files
        if file.suffix in (".cpp", ".hpp", ".cu", ".cuh")
        for header in re.findall(r'^#include "(.+)"', file.read_text().replace('"raysum/', '"include/raysum/'), re.M)
        if str(Path(header).parent) not in reach(FOLDERS, str(file.parent.relative_to(ROOT)))
    }
    # The pitched entry points stand beside Projector, and check their arguments as it does.
    assert upwards == {("cuda/backend/pitched.cpp", "src/operators/array_checks.hpp")}


def imports(nodes):
    """For each module, those of the package that it imports in `nodes(tree)`."""
    files = {
        ".".join(file.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "python" / "raysum").rglob("*.py")
    }
    graph = {}
    for module, file in files.items():
        package, found = ".".join(file.parent.relative_to(ROOT / "python").parts), set()
        for node in nodes(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{origin}.{alias.name}" for alias in node.names if alias.name != "_core")
                found |= {name if name in files else origin for name in names}
        graph[module] = found & files.keys()
    return graph


def test_imports_point_down():
    def package(module):
        name = module.removeprefix("raysum.").partition(".")[0]
        return name if (ROOT / "python" / "raysum" / name).is_dir() else ""

    upwards = {
        module
        for module, others in imports(ast.walk).items()
        if not set(map(package, others)) <= reach(PACKAGES, package(module))
    }
    assert upwards == {"raysum", "raysum.__main__"}  # These only gather the public names, and start the command.


def test_no_module_needs_itself_to_load():
    order = list(TopologicalSorter(imports(lambda tree: tree.body)).static_order())
    assert order.index("raysum._geometry.scan") < order.index("raysum._operator.projector") < order.index("raysum")
