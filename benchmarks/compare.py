#!/usr/bin/env python3
"""Times Raysum beside ASTRA and LEAP, checks every result, and writes compare.md and compare.json.

The exit status is 1 if a result of Raysum's is missing or wrong, or its workspace is too large.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypeVar

import limits
import peers
from contenders import Contender, Raysum
from reconstructing import Reconstructed, measure_reconstruction
from report import ReconstructionRow, Report, Row
from timing import Result, describe, measure
from worker import Worker, WorkerError
from workloads import MODELS, SELECTIONS, Precision, Reconstruction, Workload

Answer = TypeVar("Answer", Result, Reconstructed)
Rivals = tuple[type[peers.Peer], ...]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", default=["all"], metavar="WORKLOAD", help=f"any of: {', '.join(SELECTIONS)}")
    add("--precision", choices=["fast", "exact", "both"], help="by default fast, and both on parallel-1024")
    add("--model", choices=MODELS, help="by default Raysum's own choice; 2D workloads and solvers keep Joseph's")
    add("--no-peers", action="store_true", help="time Raysum alone, without ratios")
    add("--quick", dest="shrink", action="store_const", const=4, default=1, help="the same as --shrink 4")
    add("--shrink", type=int, default=1, metavar="N", help="divide every size by N")
    add("--on-cpu", action="store_true", help="run the GPU workloads on the CPU; best with --shrink")
    add("--budget", type=float, default=2, metavar="S", help="repeat no call after S seconds of it (default 2)")
    add("--timeout", type=float, default=240, metavar="S", help="for one library on one workload (default 240)")
    add("--output", type=Path, default=Path("build/benchmarks"), metavar="FOLDER", help="default: %(default)s")
    arguments = parser.parse_args()
    for name in arguments.workloads:
        if name not in SELECTIONS:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(SELECTIONS)}")
    if arguments.shrink < 1:
        parser.error(f"--shrink is {arguments.shrink}, but must be at least 1")
    return arguments


def selected_workloads(arguments: argparse.Namespace) -> tuple[list[Workload], list[Reconstruction]]:
    chosen = list({each.name: each for name in arguments.workloads for each in SELECTIONS[name]}.values())
    chosen = [each.with_model(arguments.model) for each in chosen]
    if arguments.shrink > 1:
        chosen = [each.shrunk(arguments.shrink) for each in chosen]
    if arguments.on_cpu:
        chosen = [each.on_cpu() for each in chosen]
    return [w for w in chosen if isinstance(w, Workload)], [r for r in chosen if isinstance(r, Reconstruction)]


def precisions(workload: Workload, choice: Any) -> list[Precision]:
    if choice == "both":
        return ["fast", "exact"]
    return [choice] if choice else list(workload.goals)


class Session:
    """The libraries of one run, each loaded in its own process. One works at a time."""

    def __init__(self, workers: dict[type[Contender], Worker], device: str, budget: float) -> None:
        self._workers = workers
        self._budget = budget
        self.missing: dict[type[Contender], str] = {}
        self.environment: dict[str, str] = {}
        for kind, worker in workers.items():
            worker.submit(describe, kind, device)
        for kind, worker in workers.items():
            try:
                self.environment |= worker.result()
            except WorkerError as error:
                self.missing[kind] = str(error)

    def measure(self, kind: type[Contender], *arguments: Any) -> Result:
        return self._ask(Result, measure, kind, arguments)

    def reconstruct(self, kind: type[Contender], job: Reconstruction, variant: str) -> Reconstructed:
        return self._ask(Reconstructed, measure_reconstruction, kind, job, variant)

    def _ask(self, answer: type[Answer], function: Callable[..., Answer], kind: type[Contender], *rest: Any) -> Answer:
        if kind in self.missing:
            return answer("missing", self.missing[kind])
        try:
            self._workers[kind].submit(function, kind, *rest, self._budget)
            result: Answer = self._workers[kind].result()
        except WorkerError as error:
            return answer("failed", str(error))
        return result


def rates_of(device: str, timeout: float) -> limits.Rates | None:
    with closing(Worker(limits.ONE_THREAD, timeout)) as worker:
        worker.submit(limits.gpu_rates if device == "cuda" else limits.cpu_rates)
        try:
            rates: limits.Rates = worker.result()
        except WorkerError as error:
            print(f"The limits of {device} were not measured: {error}", file=sys.stderr)
            return None
    return rates


def add_projections(
    session: Session, report: Report, workloads: list[Workload], rivals: Rivals, arguments: argparse.Namespace
) -> None:
    # By device and threads. Those of a CPU are known for one thread only.
    units = {(each.device, each.threads) for each in workloads} & {("cuda", None), ("cpu", 1)}
    rates = {unit: rates_of(unit[0], arguments.timeout) for unit in units}
    print(f"\n{report.heading()}", flush=True)
    for workload in workloads:
        theirs = {
            kind.name: {form: session.measure(kind, workload, form) for form in kind.forms(workload)} for kind in rivals
        }
        for precision in precisions(workload, arguments.precision):
            ours = session.measure(Raysum, workload, precision)
            row = Row(workload, precision, ours, theirs, rates.get((workload.device, workload.threads)))
            report.rows.append(row)
            report.save()
            print(report.line(row), flush=True)


def add_reconstructions(
    session: Session, report: Report, jobs: list[Reconstruction], rivals: Rivals, choice: Any
) -> None:
    print(f"\n{ReconstructionRow.heading()}", flush=True)
    for job in jobs:
        theirs = session.reconstruct(peers.Astra, job, "3D") if job.beside == "peer" and rivals else None
        for precision in precisions(job.workload, choice):
            row = ReconstructionRow(job, precision, session.reconstruct(Raysum, job, precision), theirs)
            report.reconstructions.append(row)
            report.save()
            print(row.line(), flush=True)


def main() -> int:
    arguments = parse_arguments()
    workloads, jobs = selected_workloads(arguments)
    rivals: Rivals = () if arguments.no_peers else peers.PEERS if workloads else (peers.Astra,)
    device = "cuda" if any(each.device == "cuda" for each in (*workloads, *(job.workload for job in jobs))) else "cpu"
    with ExitStack() as stack:
        environments: dict[type[Contender], dict[str, str]] = {Raysum: {}, **dict.fromkeys(rivals, peers.environment())}
        workers = {
            kind: stack.enter_context(closing(Worker(environment, arguments.timeout)))
            for kind, environment in environments.items()
        }
        session = Session(workers, device, arguments.budget)
        if Raysum in session.missing:
            hint = " GPU workloads need PyTorch and a GPU; `cpu` and --on-cpu do not." if device == "cuda" else ""
            sys.exit(f"Raysum cannot be measured: {session.missing[Raysum]}.{hint}")
        report = Report(arguments.output, session.environment, [kind.name for kind in rivals])
        print(report.introduction(), flush=True)
        if workloads:
            add_projections(session, report, workloads, rivals, arguments)
        if jobs:
            add_reconstructions(session, report, jobs, rivals, arguments.precision)
    print(f"\n{report.notes()}".rstrip())
    return int(any(row.faults() for row in report.rows) or any(row.faults() for row in report.reconstructions))


if __name__ == "__main__":
    sys.exit(main())
