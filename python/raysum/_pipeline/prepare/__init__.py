"""The stage that makes sound line integrals of the stored images. `steps.py` lists what is done to them."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from ..._geometry.scan import Scan
from ...io import ScanFile
from ..file_run import FileRun
from ..options import Options
from .pipeline import Pipeline
from .screening import BeamDrift, Screening, screen
from .screening_rows import read_screening_rows
from .steps import steps_for
from .survey import Read, Survey


@dataclass(frozen=True)
class PreparedScan:
    """A scan that is ready to be reconstructed. Its images are read and prepared when they are asked for.

    Attributes:
        file: The scan without the images that the screening has left out.
        binning: How many (rows, cols) are merged.
        pipeline: Gives the line integrals that are reconstructed.
        survey: Gives those by which the geometry and the object are measured, before binning.
        read_binned: Gives those of the survey after binning.
        pipeline_for: Gives `pipeline` for another ring width or delta / beta, as a sweep tries them. It prints nothing.
    """

    file: ScanFile
    binning: tuple[int, int]
    pipeline: Pipeline
    survey: Survey
    read_binned: Read
    pipeline_for: Callable[[Options], Pipeline]

    def scan(self, axis_column: float) -> Scan:
        """The rays of `pipeline`. The column is counted before binning."""
        scan = self.file.aligned_scan(axis_column)
        return scan if self.binning == (1, 1) else scan.binned(self.binning)


def prepare_scan(run: FileRun, options: Options, file: ScanFile, threads: ThreadPoolExecutor) -> PreparedScan:
    """Every rank calls this. The first one screens the images for all."""

    def pipeline(
        file: ScanFile, beam: BeamDrift, binning: tuple[int, int], *, is_survey: bool, options: Options = options
    ) -> Pipeline:
        steps = steps_for(file, beam, binning, remove_rings=options.remove_rings, is_survey=is_survey)
        return Pipeline(file.projections, steps, threads, run.scratch)

    def survey(file: ScanFile, beam: BeamDrift) -> Survey:
        return Survey(file.aligned_scan(), pipeline(file, beam, (1, 1), is_survey=True).read)

    def screen_images() -> Screening:
        nonlocal file
        # Where only whole images can be decoded, the same pass over the file keeps the rows that the survey wants next.
        survey_rows: list[int] = []
        if file.projections.whole_frames and file.alignment is None:
            with contextlib.suppress(ValueError):  # A view that is not finite may yet be left out.
                survey_rows = list(survey(file, BeamDrift()).rows)
        rows, projections = read_screening_rows(file, threads, survey_rows)
        file = replace(file, projections=projections)
        return screen(file, rows, run.log)

    screening = run.on_first_rank("screening", screen_images) if options.screening else Screening()
    file, beam = file.subset(views=screening.views, flats=screening.flats, darks=screening.darks), screening.beam
    unbinned = survey(file, beam)
    binning = min(options.binning, unbinned.scan.shape[1]), options.binning  # A single sinogram keeps its row.
    read_binned = pipeline(file, beam, binning, is_survey=True).read

    def pipeline_for(options: Options) -> Pipeline:
        return pipeline(file, beam, binning, is_survey=False, options=options)

    return PreparedScan(file, binning, pipeline_for(options), unbinned, read_binned, pipeline_for)
