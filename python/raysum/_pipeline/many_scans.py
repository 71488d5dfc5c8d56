"""Many scans in one call. While one is reconstructed, the next is opened and screened, and its axis is found."""

import contextlib
import functools
import traceback
from collections.abc import Generator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from .._distributed.ranks import Ranks
from .._errors import ArgumentError, option
from ..io import _inputs, open_scan
from . import stages
from .file_run import FileRun
from .options import RUNNING, Options
from .read import check_output_name
from .repeating import Request, is_version_1, read_record
from .report import ScanOutcome
from .scan_names import Job, filled, jobs_of
from .settings import given_in, stamp_of
from .stored_options import FILE_OPTIONS, STORED, StoredOptions, map_paths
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
    with _inputs.recorded() as inputs, open_scan(run.path, **options.reading):
        wanted = StoredOptions(options, run.out.parent).values
    given = given_in(record)
    # A value that is given now may be the one that was found then, as the range is that stored settings carry over.
    others = [name for name in STORED if wanted.get(name) != (record if name in wanted else given).get(name)]
    if others:
        return f"was made with another {' and '.join(option(name) for name in others)}"
    return None if record.get("input_stamp") == stamp_of(inputs) else "was made before the scan's files last changed"


class _Scan:
    """One scan on its way. `start` may run on another thread, and prints nothing."""

    def __init__(self, job: Job, request: Request, running: dict[str, Any]) -> None:
        self.job, self._request = job, request
        self.run = FileRun(job.path, job.out, **running)
        self.run.log.hold(subject=str(job.path))
        self.resources = contextlib.ExitStack()

    def start(self) -> stages.Calibrated | None:
        """None if the scan was finished earlier."""
        run, given = self.run, self._request.given
        fill = functools.partial(filled, scan=run.path)
        files = {name: map_paths(name, given[name], fill) for name in FILE_OPTIONS if name in given}
        options = self.resources.enter_context(self._request.options_for(run, files))
        if run.on_first_rank("looking at the output", lambda: self._is_finished(options)):
            return None
        return stages.read_and_calibrate(run, options, self.resources)

    def _is_finished(self, options: Options) -> bool:
        run = self.run
        run.out.parent.mkdir(parents=True, exist_ok=True)
        if not run.out.exists() or options.sweep is not None or (run.out.is_dir() and not any(run.out.iterdir())):
            return False
        if (reason := _why_unfinished(run, options)) is not None and not run.force:
            raise FileExistsError(f"{self.job.out} exists, but {reason}. {option('force', True)} replaces it.")
        return reason is None

    def finish(self, started: Future[stages.Calibrated | None] | None) -> ScanOutcome:
        """Without `started`, it starts the scan too."""
        outcome = functools.partial(ScanOutcome, self.job.path, self.run.out)
        try:
            with self.resources:
                if started is None:
                    self.run.log.release()
                calibrated = self.start() if started is None else started.result()
                if calibrated is None:
                    return outcome("skipped")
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
    waiting: list[tuple[_Scan, Future[stages.Calibrated | None] | None]] = []
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(lambda: [scan.resources.close() for scan, _ in waiting])
        ahead = cleanup.enter_context(thread_pool(1))
        cleanup.callback(lambda: [scan.run.log.cancel() for scan, _ in waiting])
        for number, job in enumerate(jobs, 1):
            for each in jobs[number - 1 + len(waiting) : number + 1]:
                scan = _Scan(each, request, running)
                # The collective calls of two scans must not mix, so ranks start none ahead.
                waiting.append((scan, ahead.submit(scan.start) if ranks.size == 1 else None))
            prints = running["verbose"] and ranks.rank == 0
            if prints:
                print("\n" * (number > 1) + f"[{number}/{len(jobs)}] {job.path} -> {job.out}", flush=True)
            outcome = waiting[0][0].finish(waiting[0][1])
            del waiting[0]
            if prints and outcome.status == "skipped":
                print(f"Skipped: {job.out} was finished earlier, from this scan and with these settings", flush=True)
            yield outcome


def summary(done: list[ScanOutcome]) -> str:
    made, skipped, failed = ([each for each in done if each.status == s] for s in ("made", "skipped", "failed"))
    names = ": " + ", ".join(str(each.path) for each in failed) if failed else ""
    return f"Scans: {len(made)} made, {len(skipped)} skipped as finished, {len(failed)} failed{names}"
