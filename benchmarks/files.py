"""`raysum reconstruct` from disk to disk, beside plain reading and writing of the same files. See README.md."""

import argparse
import compileall
import importlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from figures import Figure, print_figures

rs, h5py, tifffile = map(importlib.import_module, ("raysum", "h5py", "tifffile"))

REFERENCE_FRAMES = 10
BLOCK = 2**24  # bytes of a plain read or write
GIB = 2**30

#: (views, rows, cols) of each scan.
SHAPES = {"1024": (1024, 1024, 1024), "beamline": (1500, 1024, 2048), "2048": (2048, 2048, 2048)}
#: The beamline's, in keV, mm and um. With `DELTA_BETA`, Paganin's filter smooths over 10 pixels.
ENERGY, DISTANCE, PIXEL_SIZE, DELTA_BETA = 20, 100, 1, 200
#: The name for a plain copy's time, beside those of the cases.
COPY = "reading and writing"
#: A process starts with its parent's peak memory, so a small one runs the command. The peak is in KiB.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"Seconds: {time.perf_counter() - start}\\nPeak: {usage.ru_maxrss}")
sys.exit(status != 0)
"""


class Case(NamedTuple):
    scan: str
    out: str
    flags: tuple[str, ...] = ()
    baseline: str = "plain"  # The case, or `COPY`, whose time this one's is divided by.
    goal: float | None = None  # for that ratio
    reads_tiffs: bool = False


CASES = {
    "hdf5": Case("1024", "volume.h5", baseline=COPY, goal=1.5),
    "tiffs": Case("1024", "volume.tif", baseline=COPY, goal=1.5, reads_tiffs=True),
    "plain": Case("beamline", "volume.h5", baseline=COPY),
    "rings": Case("beamline", "volume.h5", ("--remove-rings",), goal=1.3),
    "phase": Case(
        "beamline", "volume.h5", ("--remove-rings", "--remove-zingers", f"--delta-beta={DELTA_BETA}"), goal=2
    ),
    "uint16": Case("beamline", "volume.h5", ("--dtype=uint16",)),
    "folder": Case("beamline", "slices/", ("--dtype=uint16",)),
    "zarr": Case("beamline", "volume.ome.zarr", ("--dtype=uint16",)),
    "2048": Case("2048", "volume.h5", baseline=COPY, goal=1.2),
}


class Scan:
    """A cylinder with a rod off its axis. Their densities differ from slice to slice, so a misplaced one shows.

    A raw scan has noise, stripes and zingers, and densities that change too slowly for phase retrieval to blur them.
    """

    def __init__(self, views: int, rows: int, cols: int, *, is_raw: bool = False) -> None:
        self.shape, self.is_raw, self.axis_column = (views, rows, cols), is_raw, 0.51 * cols
        self.degrees = np.arange(views) * 180 / views
        geometry = rs.parallel_beam(np.radians(self.degrees), cols, axis_column=self.axis_column)
        discs = rs.phantoms.Ellipsoid([0.42 * cols] * 2), rs.phantoms.Ellipsoid([0.12 * cols] * 2, (0.2 * cols, 0))
        self.sinograms = [rs.phantoms.project(disc, geometry) for disc in discs]
        random = np.random.default_rng(0)
        slow = 1.5 + 0.5 * np.cos(np.outer([1, 2], np.linspace(0, np.pi, rows)))[..., None]
        self.densities = (slow if is_raw else random.uniform(1, 2, (2, rows, 1))).astype(np.float32) / cols
        self.dark = random.integers(90, 110, (rows, cols), np.uint16)
        self.beam = random.integers(40000, 50000, (rows, cols), np.uint16)
        self._gain = self.beam.astype(np.float32)
        if is_raw:  # One pixel in 200 answers otherwise than in the flats. Each view takes another part of the noise.
            self._gain *= np.where(random.random((rows, cols)) < 0.005, random.uniform(0.98, 1.02, (rows, cols)), 1)
            self._noise = 0.003 * random.standard_normal(2 * rows * cols, np.float32)

    def frame(self, view: int) -> NDArray[np.uint16]:
        random = np.random.default_rng(view)
        values = self.densities[0] * -self.sinograms[0][view]
        values -= self.densities[1] * self.sinograms[1][view]
        if self.is_raw:
            values += self._noise[random.integers(values.size) :][: values.size].reshape(values.shape)
        np.exp(values, out=values)
        values *= self._gain
        counts: NDArray[np.uint16] = values.astype(np.uint16) + self.dark
        if self.is_raw:
            counts.flat[random.integers(counts.size, size=random.poisson(1e-5 * counts.size))] = 65000
        return counts

    def save(self, folder: Path, *, with_tiffs: bool) -> None:
        """As scan.h5, and as folders of TIFFs."""
        views, rows, cols = self.shape
        references = [("flats", "white", self.beam + self.dark), ("darks", "dark", self.dark)]
        if with_tiffs:
            np.savetxt(folder / "angles.txt", self.degrees)
            (folder / "tiffs").mkdir()
            for kind, name, image in references:
                (folder / kind).mkdir()
                for index in range(REFERENCE_FRAMES):
                    tifffile.imwrite(folder / kind / f"{name}_{index}.tif", image)
        with h5py.File(folder / "scan.h5", "w") as file, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            file["exchange/theta"] = self.degrees
            for _, name, image in references:
                file[f"exchange/data_{name}"] = [image] * REFERENCE_FRAMES
            pixel_size = PIXEL_SIZE * SHAPES["beamline"][2] / cols
            for name, value, unit in [
                ("monochromator/energy", ENERGY, "keV"),
                ("detector/distance", DISTANCE, "mm"),
                ("detector/x_pixel_size", pixel_size, "um"),
                ("detector/y_pixel_size", pixel_size, "um"),
            ] * self.is_raw:
                file.create_dataset(f"measurement/instrument/{name}", data=float(value)).attrs["units"] = unit
            data = file.create_dataset("exchange/data", self.shape, np.uint16, chunks=(1, rows, cols))

            def save_view(view: int) -> None:
                image = self.frame(view)
                if with_tiffs:
                    tifffile.imwrite(folder / "tiffs" / f"view_{view}.tif", image)
                data.id.write_direct_chunk((view, 0, 0), image.data)

            list(threads.map(save_view, range(views)))
        os.sync()

    def error(self, path: Path) -> float:
        """The largest relative one of any slice, in the cylinder and in the rod.

        The noise of a raw scan calls for the means of patches, which are taken in about 30 slices.
        """
        _, rows, cols = self.shape
        slices, reach = (slice(None, None, rows // 32 | 1), round(0.05 * cols)) if self.is_raw else (slice(None), 0)
        with rs.io.open_volume(path) as file:
            band = file.images.read(slices, slice(cols // 2 - reach, cols // 2 + reach + 1))
            pixel = file.voxel_size[2] if self.is_raw else 1
        found = [pixel * band[..., round(x * cols) : round((x + 0.1) * cols)].mean(axis=(1, 2)) for x in (0.25, 0.65)]
        return float(abs(found / np.cumsum(self.densities[:, slices, 0], axis=0) - 1).max())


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


def run_command(arguments: list[str]) -> dict[str, str]:
    """The lines that it prints, by their labels, and those of `LAUNCHER`."""
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, "-m", "raysum", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"The command failed after printing:\n{done.stdout}")
    return dict(re.findall(r"^(\w+): +(.*)", done.stdout, re.MULTILINE))


def measure(
    name: str, scan: Scan, folder: Path, device: str, seconds: dict[str, float], has_goal: bool
) -> Iterator[Figure]:
    """Runs a case on the scan in `folder`. `seconds` has the times of the earlier cases, and gets this one's."""
    case, (_, rows, cols) = CASES[name], scan.shape
    inputs, source = [folder / "scan.h5"], [str(folder / "scan.h5")]
    if case.reads_tiffs:
        beside = [f"--{each}={folder / each}" for each in ("flats", "darks")] + [f"--angles={folder / 'angles.txt'}"]
        inputs, source = sorted(folder.glob("*/*.tif")), [str(folder / "tiffs"), *beside]
    with tempfile.TemporaryDirectory(dir=folder) as outputs:
        out = os.path.join(outputs, case.out)  # A Path would drop the slash that asks for a folder.
        if case.baseline == COPY:
            reading, writing = plain_seconds(inputs, Path(out), 4 * rows * cols**2)
            seconds[COPY] = reading + writing
            yield Figure(f"{name}: plain reading", reading, "s", None)
            yield Figure(f"{name}: plain writing", writing, "s", None)
        lines = run_command(["reconstruct", *source, *case.flags, "--device", device, "-o", out])
        seconds[name] = float(lines["Seconds"])
        print(f"| {name}: Device | {lines['Device']} | |")
        print(f"| {name}: Time | {lines['Time']} | |")
        yield Figure(f"{name}: the command", seconds[name], "s", None)
        if case.baseline in seconds:
            # Starting Python and a GPU takes its time, however fast the disk is.
            goal = case.goal and max(case.goal, round(3 / seconds[case.baseline], 2))
            ratio = seconds[name] / seconds[case.baseline]
            yield Figure(f"{name}: the command over {case.baseline}", ratio, "times", goal if has_goal else None)
        yield Figure(f"{name}: peak memory", 1024 * int(lines["Peak"]) / GIB, "GiB", None)
        column = float(lines["Axis"].split()[1].rstrip(","))
        yield Figure(f"{name}: error of the axis", abs(column - scan.axis_column), "pixels", 0.5)
        yield Figure(f"{name}: error of the worst slice", 100 * scan.error(Path(out)), "%", 1)


def measure_scan(kind: str, names: list[str], options: argparse.Namespace) -> Iterator[Figure]:
    """Makes a scan of `SHAPES`, runs these cases on it and removes it."""
    start, seconds = time.perf_counter(), dict[str, float]()
    scan = Scan(*(size // options.shrink for size in SHAPES[kind]), is_raw=kind == "beamline")
    device, has_goal = "cpu" if options.on_cpu else "cuda", options.shrink == 1 and not options.on_cpu
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        scan.save(Path(folder), with_tiffs=any(CASES[name].reads_tiffs for name in names))
        yield Figure(f"Making a scan of {' x '.join(map(str, scan.shape))}", time.perf_counter() - start, "s", None)
        for name in names:
            yield from measure(name, scan, Path(folder), device, seconds, has_goal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="by default all")
    parser.add_argument("--folder", help="on the disk to measure, with 52 GB free; by default the temporary one")
    parser.add_argument("--on-cpu", action="store_true")
    parser.add_argument("--shrink", type=int, default=1, help="divides every size")
    options = parser.parse_args()
    if not (options.on_cpu or rs.gpus()):
        parser.error("there is no GPU; use --on-cpu")
    compileall.compile_dir(rs.__path__[0], quiet=2)  # as pip does
    machine = {"Device": "cpu" if options.on_cpu else rs.gpus()[0].name, "Cores": str(len(os.sched_getaffinity(0)))}
    by_scan = itertools.groupby((name for name in CASES if name in options.cases), lambda name: CASES[name].scan)
    return print_figures(machine, *(measure_scan(kind, list(names), options) for kind, names in by_scan))


if __name__ == "__main__":
    sys.exit(main())
