"""The results as a Markdown table and as JSON."""

import json
import math
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from limits import Rates, limit_of
from reconstructing import Reconstructed
from timing import Result
from workloads import DIRECTIONS, Direction, Precision, Reconstruction, Workload


@dataclass
class Row:
    workload: Workload
    precision: Precision
    ours: Result
    #: By library, then by form.
    peers: dict[str, dict[str, Result]]
    #: Of the workload's device.
    rates: Rates | None = None

    def ratios(self) -> dict[Direction, float]:
        """The faster peer's time over ours. Only results that passed their check count."""
        peers = [peer for peer in map(_fastest, self.peers.values()) if peer.status == "ok"]
        if self.ours.status != "ok" or not peers:
            return {}
        return {
            direction: min(peer.timings[direction].seconds for peer in peers) / self.ours.timings[direction].seconds
            for direction in DIRECTIONS
        }

    def gups(self) -> dict[Direction, float]:
        return {way: self.workload.updates / timing.seconds / 1e9 for way, timing in self.ours.timings.items()}

    def share_of_limit(self) -> str:
        if self.rates is None or self.ours.status != "ok":
            return "-"
        seconds, unit = limit_of(self.workload, self.ours.model, self.precision, self.rates)
        return _pair([f"{seconds / timing.seconds:.0%}" for timing in self.ours.timings.values()]) + f" of {unit}"

    def workspace_share(self) -> float | None:
        held = self.ours.workspace_bytes
        return None if held is None or self.workload.device == "cpu" else held / self.workload.array_bytes

    def faults(self) -> list[str]:
        """What is wrong with Raysum's result. A missed goal is not a fault."""
        faults = [] if self.ours.status == "ok" else [f"{self.ours.status}: {self.ours.note}"]
        share, limit = self.workspace_share(), self.workload.with_goals_of(self.ours.model).max_workspace
        if share is not None and limit is not None and share > limit:
            faults.append(f"the workspace is {share:.1%} of input plus output, over {limit:.0%}")
        return faults


@dataclass
class ReconstructionRow:
    job: Reconstruction
    precision: Precision
    ours: Reconstructed
    #: ASTRA's result, where the job is beside it and peers are measured.
    peer: Reconstructed | None

    def beside_seconds(self) -> float | None:
        if self.job.beside == "projections":
            return sum(timing.seconds for timing in self.ours.projections) or None
        return self.peer.timing.seconds if self.peer and self.peer.timing else None

    def ratio(self) -> float | None:
        """As `Reconstruction.beside` defines it. Only results that passed their check count."""
        beside = self.beside_seconds()
        if not (beside and self.ours.timing and all(each.status == "ok" for each in (self.ours, self.peer) if each)):
            return None
        return beside / self.ours.timing.seconds if self.job.beside == "peer" else self.ours.timing.seconds / beside

    def faults(self) -> list[str]:
        return [] if self.ours.status == "ok" else [f"{self.ours.status}: {self.ours.note}"]

    @staticmethod
    def heading() -> str:
        legend = (
            "Beside ASTRA, a time is that of a whole call with NumPy in and out, and the ratio is ASTRA's time over "
            "Raysum's. Beside projections, it is that of `fbp` or of one iteration on the device, and the ratio is "
            "that time over theirs. The error is relative L2 against float64; for `sart`, `osem` and `tv` it is the "
            "misfit of the data."
        )
        titles = ["Workload", "Model", "Precision", "Raysum, ms", "Error", "Beside", "Its time, ms", "Ratio", "Goal"]
        return _heading(legend, titles)

    def line(self) -> str:
        job, timing, ratio, beside = self.job, self.ours.timing, self.ratio(), self.beside_seconds()
        if job.beside == "peer":
            label, unit, bound = "ASTRA", "x", "at least"
        else:
            label, unit, bound = "its back projection" if job.method == "fbp" else "its two projections", "", "at most"
        goal = job.footprint_goal if self.ours.model == "footprint" else job.goal
        missed = ratio and goal and (ratio < goal if job.beside == "peer" else ratio > goal)
        cells = [
            f"`{job.name}`",
            self.ours.model or "-",
            self.precision,
            _milliseconds(timing.seconds if timing else None, self.ours.status),
            f"{timing.error:.1e}" if timing else "-",
            label,
            _milliseconds(beside, self.peer.status if self.peer else "ok"),
            f"{_rounded(ratio)}{unit}" if ratio else "-",
            f"{bound} {goal:g}{unit}{' (missed)' if missed else ''}" if goal else "-",
        ]
        return _table_line(cells)


@dataclass
class Report:
    folder: Path
    environment: dict[str, str]
    peers: list[str]
    rows: list[Row] = field(default_factory=list)
    reconstructions: list[ReconstructionRow] = field(default_factory=list)

    def introduction(self) -> str:
        return _wrapped(
            "Measured in one run of `benchmarks/compare.py`. "
            + "; ".join(f"{name}: {value}" for name, value in self.environment.items())
            + ". [Benchmarks](../benchmarks/README.md) has the workloads and the method."
        )

    def heading(self) -> str:
        legend = (
            "Pairs are forward / back. Raysum's back projection is the exact adjoint; the peers' on the GPU is "
            "not. The ratio is the faster peer's time over Raysum's, the error is relative L2 against float64, and "
            "the workspace is a share of input plus output. The limit is the share of its busiest unit's rate that "
            "the workload reaches. Rows named `cpu` use one thread."
        )
        titles = ["Workload", "Model", "Precision", "Volume x views"]
        titles += ["Raysum, ms", "GUPS", "Limit", "Error", "Workspace"]
        if self.peers:
            titles += [*(f"{name}, ms" for name in self.peers), "Ratio", "Goal"]
        return _heading(legend, titles)

    def line(self, row: Row) -> str:
        workload, share = row.workload, row.workspace_share()
        cells = [
            f"`{workload.name}`",
            row.ours.model or "-",
            row.precision,
            " x ".join(map(str, (*workload.volume, workload.views))),
            _times(row.ours),
            _pair([_rounded(gups) for gups in row.gups().values()]),
            row.share_of_limit(),
            _pair([f"{timing.error:.1e}" for timing in row.ours.timings.values()]),
            "-" if share is None else f"{share:.0%}",
        ]
        if self.peers:
            cells += [
                *(_times(_fastest(row.peers[name])) for name in self.peers),
                _pair([f"{_rounded(ratio)}x" for ratio in row.ratios().values()]),
                _goal(row),
            ]
        return _table_line(cells)

    def notes(self) -> str:
        workloads: dict[str, dict[str, None]] = {}  # for each note, in order and without repeats
        for row in self.rows:
            notes = [f"Raysum, {row.precision}: {fault}" for fault in row.faults()]
            notes += [f"A peer is faster, {way}" for way, ratio in row.ratios().items() if ratio < 1]
            for name, forms in row.peers.items():
                if len(forms) > 1:
                    notes.append(f"{name} by form, ms: " + "; ".join(f"{form} {_times(forms[form])}" for form in forms))
                notes += [f"{name} {each.status}: {each.note}" for each in forms.values() if each.status != "ok"]
            for note in notes:
                workloads.setdefault(note, {})[f"`{row.workload.name}`"] = None
        for each in self.reconstructions:
            notes = [f"Raysum, {each.precision}: {fault}" for fault in each.faults()]
            if each.peer and each.peer.status != "ok":
                notes.append(f"ASTRA {each.peer.status}: {each.peer.note}")
            for note in notes:
                workloads.setdefault(note, {})[f"`{each.job.name}`"] = None
        return "\n".join(_wrapped(f"- {note} ({', '.join(names)})", "  ") for note, names in workloads.items())

    def save(self) -> None:
        tables = [
            "\n".join([heading, *lines])
            for heading, lines in (
                (self.heading(), [self.line(row) for row in self.rows]),
                (ReconstructionRow.heading(), [row.line() for row in self.reconstructions]),
            )
            if lines
        ]
        rows = [
            asdict(row)
            | {"ratios": row.ratios(), "gups": row.gups(), "workspace_share": row.workspace_share()}
            | {"faults": row.faults()}
            for row in self.rows
        ]
        others = [asdict(row) | {"ratio": row.ratio(), "faults": row.faults()} for row in self.reconstructions]
        data = json.dumps(_finite({"environment": self.environment, "rows": rows, "reconstructions": others}), indent=1)
        page = "\n\n".join([self.introduction(), *tables, self.notes()]).rstrip()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, text in (("compare.md", page), ("compare.json", data)):
            unfinished = self.folder / f"{name}.part"
            unfinished.write_text(text + "\n")
            unfinished.replace(self.folder / name)


def _fastest(forms: dict[str, Result]) -> Result:
    """For each direction, the best of the forms that passed their check. Failing any, the first form."""
    passed = [form for form in forms.values() if form.status == "ok"]
    if not passed:
        return next(iter(forms.values()))
    best = {way: min((form.timings[way] for form in passed), key=lambda timing: timing.seconds) for way in DIRECTIONS}
    return Result("ok", timings=best)


def _goal(row: Row) -> str:
    workload = row.workload.with_goals_of(row.ours.model)
    if (gups := workload.gups_goal) is not None:
        text, missed = f"{gups:g} GUPS", any(reached < gups for reached in row.gups().values())
    else:
        goals = workload.goals.get(row.precision) or ()
        text = _pair([f"{goal:g}x" for goal in goals])
        missed = any(ratio < goal for ratio, goal in zip(row.ratios().values(), goals, strict=False))
    return f"{text} (missed)" if missed else text


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _finite(value: Any) -> Any:
    """JSON has no infinity; it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _pair(texts: list[str]) -> str:
    return " / ".join(texts) or "-"


def _times(result: Result) -> str:
    if not result.timings:
        return result.status
    times = _pair([_rounded(1e3 * timing.seconds) for timing in result.timings.values()])
    return times if result.status == "ok" else f"{times} ({result.status})"


def _milliseconds(seconds: float | None, status: str) -> str:
    if seconds is None:
        return "-" if status == "ok" else status
    return _rounded(1e3 * seconds) + ("" if status == "ok" else f" ({status})")


def _heading(legend: str, titles: list[str]) -> str:
    return f"{_wrapped(legend)}\n\n{_table_line(titles)}\n{_table_line(['---'] * len(titles))}"


def _table_line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"
