"""`raysum reconstruct` from disk to disk, beside plain reading and writing of the same files. See README.md."""

import argparse
import compileall
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from figures import Figure, print_figures

rs, h5py, tifffile = map(importlib.import_module, ("raysum", "h5py", "tifffile"))

SIZE = 1024
REFERENCE_FRAMES = 10
BLOCK = 2**24  # bytes of a plain read or write
GIB = 2**30


class Scan:
    """A cylinder with a rod off its axis. Their densities differ from slice to slice, so a misplaced one shows."""

    def __init__(self, size: int) -> None:
        self.size, self.axis_column = size, 0.51 * size
        self.degrees = np.arange(size) * 180 / size
        geometry = rs.parallel_beam(np.radians(self.degrees), size, axis_column=self.axis_column)
        discs = rs.phantoms.Ellipsoid([0.42 * size] * 2), rs.phantoms.Ellipsoid([0.12 * size] * 2, (0.2 * size, 0))
        self.sinograms = [rs.phantoms.project(disc, geometry) for disc in discs]
        random = np.random.default_rng(0)
        self.densities = random.uniform(1, 2, (2, size, 1)).astype(np.float32) / size
        self.dark = random.integers(90, 110, (size, size), np.uint16)
        self.beam = random.integers(40000, 50000, (size, size), np.uint16)

    def frame(self, view: int) -> NDArray[np.uint16]:
        values = self.densities[0] * -self.sinograms[0][view] - self.densities[1] * self.sinograms[1][view]
        counts: NDArray[np.uint16] = (np.exp(values, out=values) * self.beam).astype(np.uint16) + self.dark
        return counts

    def save(self, folder: Path) -> None:
        """As scan.h5, and as folders of TIFFs."""
        for name in ("tiffs", "flats", "darks"):
            (folder / name).mkdir()
        np.savetxt(folder / "angles.txt", self.degrees)
        with h5py.File(folder / "scan.h5", "w") as file, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            file["exchange/theta"] = self.degrees
            for kind, name, image in [("flats", "white", self.beam + self.dark), ("darks", "dark", self.dark)]:
                file[f"exchange/data_{name}"] = [image] * REFERENCE_FRAMES
                for index in range(REFERENCE_FRAMES):
                    tifffile.imwrite(folder / kind / f"{name}_{index}.tif", image)
            data = file.create_dataset("exchange/data", (self.size,) * 3, np.uint16, chunks=(1, self.size, self.size))

            def save_view(view: int) -> None:
                image = self.frame(view)
                tifffile.imwrite(folder / "tiffs" / f"view_{view}.tif", image)
                data.id.write_direct_chunk((view, 0, 0), image.data)

            list(threads.map(save_view, range(self.size)))
        os.sync()

    def error(self, path: Path) -> float:
        """The largest relative one of any slice, in the cylinder and in the rod."""
        if path.suffix == ".h5":
            with h5py.File(path) as file:
                line = file["exchange/data"][:, self.size // 2]
        else:
            line = np.array(tifffile.memmap(path, mode="r")[:, self.size // 2])
        found = [line[:, round(x * self.size) : round((x + 0.1) * self.size)].mean(axis=1) for x in (0.25, 0.65)]
        return float(abs(found / np.cumsum(self.densities[..., 0], axis=0) - 1).max())


def plain_seconds(inputs: list[Path], out: Path, size: int) -> tuple[float, float]:
    """To read the files, and to write and flush `size` bytes."""
    block = memoryview(bytearray(np.random.default_rng(0).bytes(BLOCK)))
    start = time.perf_counter()
    for path in inputs:
        with path.open("rb", buffering=0) as source:
            while source.readinto(block):
                pass
    middle = time.perf_counter()
    with out.open("wb") as target:
        for position in range(0, size, BLOCK):
            target.write(block[: size - position])
        target.flush()
        os.fsync(target.fileno())
    end = time.perf_counter()
    out.unlink()
    return middle - start, end - middle


def run_command(arguments: list[Any]) -> tuple[float, int, str]:
    """The seconds, the peak resident bytes and what it printed."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "raysum", *arguments], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The command failed after printing:\n{printed}")
    return time.perf_counter() - start, 1024 * usage.ru_maxrss, printed


def measure(name: str, scan: Scan, inputs: list[Path], flags: list[Any], out: Path, has_goal: bool) -> Iterator[Figure]:
    reading, writing = plain_seconds(inputs, out, 4 * scan.size**3)
    yield Figure(f"{name}: plain reading", reading, "s", None)
    yield Figure(f"{name}: plain writing", writing, "s", None)
    seconds, peak, printed = run_command(["reconstruct", *flags, "-o", out])
    goal = round(max(1.5 * (reading + writing), 3), 2)
    yield Figure(f"{name}: the command", seconds, "s", goal if has_goal else None)
    yield Figure(f"{name}: the command over reading and writing", seconds / (reading + writing), "times", None)
    lines = dict(re.findall(r"^(\w+): +(.*)", printed, re.MULTILINE))
    yield Figure(f"{name}: of that, starting and ending Python", seconds - float(lines["Time"].split()[0]), "s", None)
    for step, value in re.findall(r"[(,] ?([a-z ]+) ([0-9.]+)", lines["Time"]):
        yield Figure(f"{name}: of that, {step}", float(value), "s", None)
    yield Figure(f"{name}: peak memory", peak / GIB, "GiB", None)
    column = float(lines["Axis"].split()[1].rstrip(","))
    yield Figure(f"{name}: error of the axis", abs(column - scan.axis_column), "pixels", 0.5)
    yield Figure(f"{name}: error of the worst slice", 100 * scan.error(out), "%", 1)
    out.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", help="on the disk to measure, with 9 GB free; by default the temporary one")
    parser.add_argument("--on-cpu", action="store_true")
    parser.add_argument("--shrink", type=int, default=1, help="divides every size")
    options = parser.parse_args()
    scan, device = Scan(SIZE // options.shrink), "cpu" if options.on_cpu else "cuda"
    has_goal = options.shrink == 1 and not options.on_cpu
    if not (options.on_cpu or rs.gpus()):
        parser.error("there is no GPU; use --on-cpu")
    compileall.compile_dir(rs.__path__[0], quiet=2)  # as pip does
    folder = Path(tempfile.mkdtemp(dir=options.folder))
    try:
        scan.save(folder)
        hdf5 = folder / "scan.h5"
        beside = [f"--{name}={folder / name}" for name in ("flats", "darks")] + [f"--angles={folder / 'angles.txt'}"]
        cases: list[tuple[str, list[Path], list[Any], str]] = [
            ("HDF5 to HDF5", [hdf5], [hdf5], "volume.h5"),
            ("TIFF folder to TIFF", sorted(folder.glob("*/*.tif")), [folder / "tiffs", *beside], "volume.tif"),
        ]
        machine = {"Device": "cpu" if options.on_cpu else rs.gpus()[0].name, "Cores": str(len(os.sched_getaffinity(0)))}
        groups = (
            measure(name, scan, inputs, [*flags, f"--device={device}"], folder / out, has_goal)
            for name, inputs, flags, out in cases
        )
        return print_figures(machine | {"Size": f"{scan.size}^3"}, *groups)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    sys.exit(main())
