"""One unchanged script on ASTRA and on Raysum: its times and its results side by side. See README.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import peers

HERE = Path(__file__).resolve().parent
GOAL = 5
TOLERANCES = {"FP": 0.005, "BP": 0.005, "SIRT": 0.02}

_ON_ASTRA = f"""
import runpy, sys
sys.path.insert(0, {str(HERE)!r})
import peers
peers.load("astra")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
#: The interpreter's options and the variables that give the script its ``astra``.
LAUNCHERS = {"ASTRA": (["-c", _ON_ASTRA], peers.environment()), "Raysum": (["-m", "raysum.astra"], {})}


def run_on(library: str, size: int, iterations: int) -> dict[str, Any]:
    options, variables = LAUNCHERS[library]
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.npz")
        arguments = map(str, [HERE / "written_for_astra.py", size, iterations, results])
        if subprocess.run([sys.executable, *options, *arguments], env=os.environ | variables, check=False).returncode:
            sys.exit(f"The script failed on {library}.")
        with np.load(results) as file:
            return dict(file)


def faults_of(theirs: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    faults = []
    for name, tolerance in TOLERANCES.items():
        expected = theirs[name].astype(np.float64)
        distance = np.linalg.norm(ours[name] - expected) / np.linalg.norm(expected)
        print(f"{name} is {distance:.1e} from ASTRA's.")
        if not distance <= tolerance:
            faults.append(f"{name} is off by more than {tolerance}.")
    if theirs["seconds"].sum() < GOAL * ours["seconds"].sum():
        faults.append(f"The whole is under {GOAL} times as fast.")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide the size of 512 by N")
    parser.add_argument("--iterations", type=int, default=50, metavar="N", help="of SIRT")
    parser.add_argument("--only-raysum", action="store_true", help="leave ASTRA out, which needs a GPU")
    arguments = parser.parse_args()
    if not (1 <= arguments.shrink <= 64 and arguments.iterations >= 1):
        parser.error("--shrink must be from 1 to 64, and --iterations at least 1")
    libraries = ["Raysum"] if arguments.only_raysum else ["ASTRA", "Raysum"]
    runs = [run_on(library, 512 // arguments.shrink, arguments.iterations) for library in libraries]

    heads = ["Part", *(f"{library}, ms" for library in libraries), *["Ratio"] * (len(runs) - 1)]
    seconds = np.transpose([run["seconds"] for run in runs])
    rows = [
        [part, *(f"{1000 * each:.1f}" for each in times), *(f"{each / times[-1]:.1f}x" for each in times[:-1])]
        for part, times in zip([*runs[0]["parts"], "The whole"], [*seconds, seconds.sum(axis=0)], strict=True)
    ]
    for row in [heads, ["---"] * len(heads), *rows]:
        print("|", " | ".join(row), "|")
    print()
    for library, run in zip(libraries, runs, strict=True):
        print(f"{library}'s SIRT is {run['error']:.1%} from the phantom.")
    if not arguments.only_raysum and (faults := faults_of(*runs)):
        sys.exit(" ".join(faults))


if __name__ == "__main__":
    main()
