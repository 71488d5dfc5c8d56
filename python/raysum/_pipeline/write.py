"""The stage that writes the volume slab by slab, with its settings and its preview."""

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path

from .._arrays import Floats
from .._errors import ArgumentError
from ..io.writers.formats import format_of
from ..prepare._preview import Preview, merged
from .buffering import WriteSlices
from .file_run import FileRun
from .options import Options
from .reconstruct.problem import Problem
from .settings import record_of
from .tasks import thread_pool


def targets_of(run: FileRun, options: Options) -> list[Path]:
    return [run.out, run.picture] if options.preview and options.sweep is None else [run.out]


def check_targets(run: FileRun, options: Options, *inputs: object) -> None:
    """Refuses targets that may not be written. `inputs` are the files that have turned out to belong to the scan."""
    if options.sweep is None:
        format_of(run.out)
    elif run.out.suffix.lower() != ".png":
        raise ArgumentError("sweep", f"writes a picture instead of a volume, so {run.out} must end in .png.")
    for target in targets_of(run, options):
        run.check_target(target, *options.reading.values(), *inputs)


@contextlib.contextmanager
def volume_writer(run: FileRun, options: Options, problem: Problem, length_unit: str | None) -> Iterator[WriteSlices]:
    """Gives the function that stores slabs. The files appear at the end of the block, which all ranks enter."""
    grid, settings = problem.output_grid, record_of(run, options, problem)
    preview = Preview(grid.shape, grid.voxel_size) if options.preview else None
    writing = run.writing(grid.shape, grid.voxel_size, length_unit, settings, has_picture=options.preview)
    with writing as writer, thread_pool(1) as importer:
        if options.preview and run.ranks.rank == 0:  # Pillow is slow to import, so that overlaps with the computing.
            importer.submit(importlib.import_module, "PIL.ImageDraw")

        def store(first: int, slab: Floats) -> None:
            writer.write(first, slab)
            if preview is not None:
                preview.add(first, slab)

        yield store
    if preview is not None:
        previews = run.ranks.gather(preview)
        run.on_first_rank("the preview", lambda: merged(previews).save(run.picture, force=run.force))
