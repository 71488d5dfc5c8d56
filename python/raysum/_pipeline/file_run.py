"""What reconstructing and projecting a file have in common."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _arguments, _storage
from .._distributed.ranks import Ranks
from .._geometry.grid import Grid
from .._geometry.scan import Scan
from .._operator.devices import parse_devices
from . import device, memory
from .report import FileReport
from .run_log import RunLog

# The device starts before raysum.io is imported.
if TYPE_CHECKING:
    from ..io import Writer


class FileRun:
    """One input, one output, and this process's share of the machine. Making it is collective."""

    def __init__(
        self, path: object, out: object, *, force: bool, verbose: bool, scratch: object, comm: Any, **options: Any
    ) -> None:
        self.path, self.out = _storage.checked_path(path), _storage.checked_path(out, "out")
        self._inputs: set[str | os.PathLike[str]] = {self.path}
        self.force = _arguments.flag("force", force)
        self.scratch = self.out.parent if scratch is None else _storage.checked_path(scratch, "scratch")
        if scratch is not None and not self.scratch.is_dir():
            raise NotADirectoryError(f"scratch= is {self.scratch}, but must be a folder that exists.")
        parse_devices(options["device"])
        limit, threads = options["memory_limit"], options["threads"]
        limit = None if limit is None else _arguments.byte_count("memory_limit", limit)
        options["threads"] = None if threads is None else _arguments.count("threads", threads)
        self.ranks = Ranks(comm)
        self.log = RunLog(self.ranks, _arguments.flag("verbose", verbose))
        self.watch = self.log
        #: Those of `Projector`.
        self.options = self.ranks.projector_options(options)
        self.device_start = device.start(self.options)
        self.readers, self.writers = device.file_threads(self.options)
        self.budget = memory.budget(limit, self.ranks.neighbours)

    @property
    def picture(self) -> Path:
        return self.out.with_name(f"{self.out.name}.png")

    def __enter__(self) -> "FileRun":
        return self

    def __exit__(self, *error: object) -> None:
        self.ranks.close()

    def check_target(self, target: Path, *others: object) -> None:
        """Before the work. Not even `force` replaces an input."""
        from ..io import _settings
        from ..io.writers.drafts import check_target

        self._inputs |= {each for each in others if isinstance(each, str | os.PathLike)}
        for file in [target, _settings.beside(target)] if target.suffix.lower() == ".npy" else [target]:
            if self._is_input(file):
                raise ValueError(f"{file} is an input, so it cannot be the output. Choose another name.")
            check_target(file, self.force)

    def _is_input(self, file: Path) -> bool:
        return file.exists() and any(map(file.samefile, filter(os.path.exists, self._inputs)))

    def _clear_picture(self) -> None:
        """One that lies beside the new output shows what had its name before."""
        if self.force and not self._is_input(self.picture):
            self.picture.unlink()
            self.log.say("Removed", f"{self.picture}, the picture of the earlier {self.out.name}")
        else:
            self.log.note(f"{self.picture} is left as it was, and does not show this output.")

    @contextlib.contextmanager
    def writing(
        self,
        shape: tuple[int, ...],
        voxel_size: Any,
        unit: str | None,
        settings: dict[str, Any],
        *,
        has_picture: bool = False,
    ) -> Iterator["Writer"]:
        """Collective. With `has_picture`, the caller replaces the picture."""
        from ..io import create

        with self.log.timing("starting the output"):
            writer = create(
                self.out,
                shape,
                voxel_size=voxel_size,
                length_unit=unit,
                settings=settings,
                force=self.force,
                comm=self.ranks.comm,
            )
        with writer:
            yield writer
            with self.log.timing("flushing"):
                writer.close()
        with self.ranks.together():
            if self.ranks.rank == 0 and not has_picture and self.picture.is_file():
                self._clear_picture()

    def wait_for_device(self) -> None:
        with self.log.timing("waiting for the device"):
            self.device_start.result()

    def report(self, grid: Grid, scan: Scan, axis_column: float | None, device: str, *written: Path) -> FileReport:
        log, total = self.log, self.log.elapsed()
        log.say("Device", device + (f"; {self.ranks.size} ranks" if self.ranks.size > 1 else ""))
        log.say("Wrote", " and ".join(map(str, written)))
        steps = ", ".join(f"{step} {seconds:.2f}" for step, seconds in log.seconds.items() if seconds >= 0.005)
        log.say("Time", f"{total:.2f} s" + (f" ({steps})" if steps else ""))
        return FileReport(grid, scan, axis_column, device, tuple(log.notes), {"total": total, **log.seconds})


def sizes_text(shape: tuple[float, ...]) -> str:
    return " x ".join(f"{size:.6g}" for size in shape)


def grid_text(grid: Grid, unit: str | None) -> str:
    edges = sizes_text(grid.voxel_size[: 1 if len(set(grid.voxel_size)) == 1 else None])
    return f"{sizes_text(grid.shape)} voxels of {edges} {unit or ''}".rstrip()


def scan_text(scan: Scan) -> str:
    return f"{scan.beam} beam, {scan.views} views of {sizes_text(scan.detector)} pixels"
