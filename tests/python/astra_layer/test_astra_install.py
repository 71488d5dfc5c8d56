"""The name `astra`. Each test has a process of its own, in which another package of that name is installed."""

import os
import subprocess
import sys

import pytest

from support import run_python


@pytest.fixture
def path(tmp_path):
    (tmp_path / "astra").mkdir()
    for name in ("__init__", "data2d", "plugin"):
        (tmp_path / "astra" / f"{name}.py").write_text("other = True")
    (tmp_path / "astra_toolbox-1.0.dist-info").mkdir()
    (tmp_path / "astra_toolbox-1.0.dist-info" / "METADATA").write_text("Name: astra-toolbox\nVersion: 1.0\n")
    return os.pathsep.join([str(tmp_path), *sys.path])


CHECKS = """
import importlib.metadata, importlib.util, sys
assert importlib.util.find_spec("astra").origin == raysum.astra.__file__
assert importlib.util.find_spec("astra.experimental").origin == raysum.astra.experimental.__file__
assert importlib.util.find_spec("astra.plugin") is None
assert "scipy" not in sys.modules
import astra.data2d, astra.experimental
from astra.optomo import OpTomo
from astra.pythonutils import GPULink
from astra import *
import astra
assert astra is raysum.astra and astra.__name__ == "raysum.astra" and data2d is raysum.astra.data2d
assert OpTomo is raysum.astra.OpTomo and GPULink is astra.data3d.GPULink and astra.astra.use_cuda()
print(importlib.metadata.version("astra-toolbox"), astra.__version__)
"""


def test_the_name_is_taken_only_by_install(path):
    code = f"""
import warnings, astra.data2d, raysum.astra
assert astra.other
with warnings.catch_warnings(record=True) as caught:
    raysum.astra.install()
    import astra
    raysum.astra.install()
assert len(caught) == 1 and "imported before install()" in str(caught[0].message)
{CHECKS}"""
    assert run_python(code, PYTHONPATH=path) == "2.5.0 2.5.0"


def test_a_script_runs_unchanged(path, tmp_path):
    (tmp_path / "script.py").write_text(f"import raysum.astra\n{CHECKS}\nprint(__name__, *sys.argv[1:])")
    command = [sys.executable, "-m", "raysum.astra", str(tmp_path / "script.py"), "--flag"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["2.5.0", "2.5.0", "__main__", "--flag"], done.stderr
