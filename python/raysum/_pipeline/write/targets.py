"""The files that a reconstruction writes."""

from pathlib import Path

from ..._errors import ArgumentError
from ...io.writers.formats import format_of
from ..file_run import FileRun
from ..options import Options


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
