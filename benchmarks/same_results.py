"""Records the results of the Raysum on PYTHONPATH, and compares two recordings bit for bit. See README.md."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import same_results_arrays
import same_results_files
import same_results_layers
import same_results_prepare
from same_results_inputs import Case, Group

GROUPS: dict[str, Group] = {
    "kernels": same_results_arrays.kernels,
    "frameworks": same_results_arrays.frameworks,
    "fbp": same_results_arrays.fbp,
    "solvers": same_results_arrays.solvers,
    "astra": same_results_layers.astra,
    "matlab": same_results_layers.matlab,
    "prepare": same_results_prepare.prepare,
    "files": same_results_files.files,
    "ranks": same_results_files.ranks,
    "real": same_results_files.real,
}

#: The results of one case by name. Text is an array of strings.
Results = dict[str, NDArray[Any]]


def is_chosen(name: str, only: Sequence[str]) -> bool:
    return not only or name.startswith(tuple(only))


def stored_cases(folder: Path, only: Sequence[str]) -> dict[str, Path]:
    paths = {f"{group}/{path.stem}": path for group in GROUPS for path in (folder / group).glob("*.npz")}
    return {name: path for name, path in paths.items() if is_chosen(name, only)}


@contextlib.contextmanager
def temporary_working_folder() -> Iterator[str]:
    previous = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield os.getcwd()
        finally:
            os.chdir(previous)


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            array = np.asarray(value)
            is_numeric = array.dtype.kind in "biuf" and array.size > 0
            yield prefix + name, array if is_numeric else array.astype(str)


def results_of(case: Case) -> Results:
    """Runs the case in an empty folder. Its warnings are results too, and an exception becomes the result "error"."""
    with temporary_working_folder() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("always", RuntimeWarning)
        try:
            values = dict(case())
        except Exception as error:
            values = {"error": f"{type(error).__name__}: {error}"}
        values["warnings"] = [str(warning.message) for warning in caught]
    return {
        name: np.char.replace(array, folder, ".") if is_text(array) and array.size else array
        for name, array in flattened(values)
    }


def record(folder: Path, device: str, only: Sequence[str]) -> bool:
    """Replaces the chosen cases in the folder. Returns whether all ran without an error."""
    for path in stored_cases(folder, only).values():
        path.unlink()
    failures = 0
    for group, cases in GROUPS.items():
        if only and not any(choice.split("/")[0] == group for choice in only):
            continue
        (folder / group).mkdir(parents=True, exist_ok=True)
        start, count = time.perf_counter(), 0
        for name, case in cases(device):
            if is_chosen(f"{group}/{name}", only):
                results = results_of(case)
                np.savez(folder / group / f"{name}.npz", **results)  # type: ignore[arg-type]
                count += 1
                if "error" in results:
                    failures += 1
                    print(f"{group}/{name} failed: {results['error']}")
        print(f"{group}: {count} cases in {time.perf_counter() - start:.1f} s", flush=True)
    return failures == 0


def is_text(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "U"


def difference(old: NDArray[Any] | None, new: NDArray[Any] | None) -> str | None:
    """How two results differ, or None if they do not. Numbers are compared by their bits, so a NaN equals itself."""
    if old is None or new is None:
        return f"is missing from the {'old' if old is None else 'new'} recording"
    if is_text(old) or is_text(new):
        return None if old.tolist() == new.tolist() else f"was {old.tolist()!r}\n      is now {new.tolist()!r}"
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        return f"was {old.dtype} {old.shape}, is now {new.dtype} {new.shape}"
    if old.tobytes() == new.tobytes():
        return None
    with np.errstate(all="ignore"):
        error = np.linalg.norm(new.astype(float) - old) / np.linalg.norm(old.astype(float))
    return f"relative error {error:.1e}"


def findings(case: str, old_path: Path | None, new_path: Path | None) -> Iterator[tuple[str, str]]:
    """The kind and the description of each difference between two recordings of a case."""
    if old_path is None or new_path is None:
        yield "missing", f"{case} is not in the {'old' if old_path is None else 'new'} recording"
        return
    with np.load(old_path) as old_file, np.load(new_path) as new_file:
        old, new = dict(old_file), dict(new_file)
    if "error" in old or "error" in new:
        for age, results in ("old", old), ("new", new):
            if "error" in results:
                yield "errors", f"{case} failed in the {age} recording: {results['error']}"
        return
    for name in old | new:
        if described := difference(old.get(name), new.get(name)):
            is_wording = all(is_text(results[name]) for results in (old, new) if name in results)
            yield "text" if is_wording else "numbers", f"{case} [{name}] {described}"


def compare(old_folder: Path, new_folder: Path, only: Sequence[str]) -> bool:
    """Prints the differences. Returns whether there are cases, and all are the same."""
    old, new = stored_cases(old_folder, only), stored_cases(new_folder, only)
    cases = sorted(old | new)
    lines: dict[str, list[str]] = {"text": [], "missing": [], "errors": [], "numbers": []}
    same = 0
    for case in cases:
        found = list(findings(case, old.get(case), new.get(case)))
        same += not found
        for kind, line in found:
            lines[kind].append(line)
    for kind, listed in lines.items():
        if listed:
            print(f"{kind.capitalize()}:", *listed, sep="\n  ")
    counts = ", ".join(f"{kind} {len(listed)}" for kind, listed in lines.items())
    print(f"{same} of {len(cases)} cases are the same. Differences: {counts}.")
    return 0 < same == len(cases)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    recording = commands.add_parser("record", help="store the results in a folder")
    recording.add_argument("folder", type=Path)
    recording.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    comparing = commands.add_parser("compare", help="list what differs between two folders")
    comparing.add_argument("old", type=Path)
    comparing.add_argument("new", type=Path)
    groups = f"any of {', '.join(GROUPS)}, or the start of a case's name, such as files/tilt"
    for command in recording, comparing:
        command.add_argument("--only", nargs="+", default=[], metavar="GROUP", help=groups)
    options = parser.parse_args(arguments)
    if any(choice.split("/")[0] not in GROUPS for choice in options.only):
        parser.error(f"--only takes {groups}")
    if options.command == "record":
        return 0 if record(options.folder, options.device, options.only) else 1
    return 0 if compare(options.old, options.new, options.only) else 1


if __name__ == "__main__":
    sys.exit(main())
