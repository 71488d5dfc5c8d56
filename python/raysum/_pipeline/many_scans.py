"""Many scans in one call. While one is reconstructed, the next is opened and screened, and its axis is found."""

import contextlib
import functools
import traceback
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from .._distributed.ranks import Ranks
from .._errors import ArgumentError, option
from ..io import _inputs, _slice_folder, open_scan
from ..io.writers.formats import output_of
from . import stages
from .file_run import FileRun
from .options import RUNNING, Options
from .read import check_output_name
from .repeating import Request, is_version_1, read_record
from .report import ScanOutcome
from .scan_names import Job, jobs_of
from .settings import given_in, stamp_of
from .stored_options import STORED, StoredOptions
from .tasks import thread_pool


def _record_or_none(path: str | Path) -> dict[str, Any] | None:
    try:
        return read_record(Path(path))
    except (ValueError, OSError):
        return None


def _without_outputs(jobs: list[Job]) -> list[Job]:
    """A pattern such as *.h5 may also match the volumes of the same call's earlier start."""
    outputs = {job.target: job for job in jobs}
    kept = []
    for job in jobs:
        if (writer := outputs.get(job.path.resolve())) is None:
            kept.append(job)
        elif writer is job or _record_or_none(job.path) is None:
            raise ArgumentError(
                "out", f"gives {writer.out} for {writer.path}, but that is a scan. Choose another name."
            )
    return kept


def _why_unfinished(run: FileRun, options: Options) -> str | None:
    """None if the output that exists is the one that this run would make."""
    record = _record_or_none(run.out)
    if record is None:
        return "is no whole volume that Raysum has reconstructed"
    if is_version_1(record):
        return "has settings of version 1, which do not tell all that it was made with"
    if Path(str(record.get("input"))).resolve() != run.path.resolve():
        return f"was made from {record.get('input')}"
    names = output_of(run.out_name).slice_names or _slice_folder.usual_names(record["shape"][0])
    if record.get("slice_names", str(names)) != str(names):
        return f"has slices named {record['slice_names']}"
    with _inputs.recorded() as inputs, open_scan(run.path, **options.reading):
        wanted = StoredOptions(options, run.out.parent).values
    given = given_in(record)
    # A value that is given now may be the one that was found then, as the range is that stored settings carry over.
    others = [name for name in STORED if wanted.get(name) != (record if name in wanted else given).get(name)]
    if others:
        return f"was made with another {' and '.join(option(name) for name in others)}"
    return None if record.get("input_stamp") == stamp_of(inputs) else "was made before the scan's files last changed"


@contextlib.contextmanager
def _naming_in_warnings(scan: Path) -> Iterator[None]:
    with warnings.catch_warnings():  # It also forgets which warnings the earlier scans have shown.
        show = warnings.showwarning

        def show_with_name(message: Warning | str, category: type[Warning], *place: Any) -> None:
            show(category(f"{scan}: {message}"), category, *place)

        warnings.showwarning = show_with_name  # type: ignore[assignment]
        yield


class _Scan:
    """One scan on its way."""

    def __init__(self, job: Job, request: Request, running: dict[str, Any]) -> None:
        self.job, self._request = job, request
        self.run = FileRun(job.path, job.out, **running)
        self._resources = contextlib.ExitStack()
        self._started: Future[stages.Calibrated | None] | None = None

    def start_ahead(self, thread: ThreadPoolExecutor) -> None:
        self.run.log.hold()
        self._started = thread.submit(self._start)

    def abandon(self) -> None:
        self.run.log.cancel()
        if self._started is not None and not self._started.cancel():
            wait([self._started])
        self._resources.close()

    def _start(self) -> stages.Calibrated | None:
        """None if the scan was finished earlier."""
        run = self.run
        with contextlib.ExitStack() as resources:
            options = resources.enter_context(self._request.options_for(run))
            if run.on_first_rank("looking at the output", lambda: self._is_finished(options)):
                return None
            calibrated = stages.read_and_calibrate(run, options, resources)
            self._resources = resources.pop_all()
        return calibrated

    def _is_finished(self, options: Options) -> bool:
        run = self.run
        run.out.parent.mkdir(parents=True, exist_ok=True)
        if not run.out.exists() or options.sweep is not None or (run.out.is_dir() and not any(run.out.iterdir())):
            return False
        if (reason := _why_unfinished(run, options)) is not None and not run.force:
            raise FileExistsError(f"{self.job.out} exists, but {reason}. {option('force', True)} replaces it.")
        return reason is None

    def finish(self) -> ScanOutcome:
        with _naming_in_warnings(self.job.path):
            return self._outcome()

    def _outcome(self) -> ScanOutcome:
        outcome = functools.partial(ScanOutcome, self.job.path, self.run.out)
        try:
            calibrated = self._start() if self._started is None else self._started.result()
            if calibrated is None:
                return outcome("skipped")
            with self._resources:
                self.run.log.release()
                return outcome("made", report=stages.reconstruct_and_write(self.run, calibrated))
        except BrokenPipeError:
            raise
        except Exception as error:
            self.run.ranks.gather(None, "a scan has failed")  # This raises unless it has failed on all ranks.
            self.run.log.release()
            _free_frames(error)
            return outcome("failed", error=error)


def _free_frames(error: BaseException | None) -> None:
    """An error that is kept would keep the buffers of its run."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def outcomes(paths: object, out: object, keywords: dict[str, Any]) -> Generator[ScanOutcome, None, None]:
    """Reconstructs the scans in turn. `keywords` are those of `reconstruct_file`. All ranks share each scan."""
    running = {name: keywords.get(name, default) for name, default in RUNNING.items()}
    ranks = Ranks(running["comm"])
    with ranks.together():
        jobs = _without_outputs(jobs_of(paths, out))
        request = Request({name: value for name, value in keywords.items() if name not in RUNNING})
        check_output_name(jobs[0].out, request.check())
    ranks.require_same({"The list of scans": jobs})
    prints = running["verbose"] and ranks.rank == 0
    waiting: list[_Scan] = []  # The scan whose turn it is, and the next.
    with thread_pool(1) as thread:
        try:
            for index, job in enumerate(jobs):
                for later in jobs[index + len(waiting) : index + 2]:
                    waiting.append(_Scan(later, request, running))
                    if ranks.size == 1:  # Among ranks, the collective calls of two scans would mix.
                        waiting[-1].start_ahead(thread)
                if prints:
                    print("\n" * (index > 0) + f"[{index + 1}/{len(jobs)}] {job.path} -> {job.out}", flush=True)
                outcome = waiting[0].finish()
                del waiting[0]
                if prints and outcome.status == "skipped":
                    print("Skipped: it was finished earlier, from these files and with these settings", flush=True)
                yield outcome
        finally:
            for scan in reversed(waiting):
                scan.abandon()


def summary(done: list[ScanOutcome]) -> str:
    made, skipped, failed = ([each for each in done if each.status == s] for s in ("made", "skipped", "failed"))
    names = ": " + ", ".join(str(each.path) for each in failed) if failed else ""
    return f"Scans: {len(made)} made, {len(skipped)} skipped as finished, {len(failed)} failed{names}"
