import json
import operator
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from contenders import Raysum
from limits import Rates
from reconstructing import Reconstructed, measure_reconstruction
from report import ReconstructionRow, Report, Row
from timing import Result, Timing, measure
from worker import Worker, WorkerError
from workloads import DIRECTIONS, SELECTIONS

SMALL = replace(SELECTIONS["parallel-64"][0].shrunk(4), device="cpu")


def test_every_workload_runs_and_agrees_with_the_reference(tmp_path):
    options = ["--on-cpu", "--shrink", "32", "--no-peers", "--budget", "0", "--precision", "exact"]
    command = [sys.executable, Path(__file__).with_name("compare.py"), "all", "sweep", *options, "--output", tmp_path]
    subprocess.run(command, check=True)
    results = json.loads((tmp_path / "compare.json").read_text())
    rows = results["rows"] + results["reconstructions"]
    statuses = {(row.get("job") or row["workload"])["name"]: row["ours"]["status"] for row in rows}
    assert statuses == {each.name: "ok" for each in SELECTIONS["all"] + SELECTIONS["sweep"]}
    assert (tmp_path / "compare.md").read_text().count("| exact |") == len(rows)
    assert (tmp_path / "compare.md").read_text().count("% of float32 |") == 2  # the rows of one thread


class SlightlyOff(Raysum):
    def forward(self, volume, projections):
        super().forward(volume, projections)
        projections *= 1.0001


class WritesOnlyOnce(Raysum):
    written = False

    def back(self, projections, volume):
        if not self.written:
            super().back(projections, volume)
        self.written = True


@pytest.mark.parametrize(("kind", "direction"), [(SlightlyOff, "forward"), (WritesOnlyOnce, "back")])
def test_a_wrong_result_is_noticed(kind, direction):
    result = measure(kind, (SMALL, "exact"), budget=0)
    assert result.status == "wrong"
    assert result.note.startswith(f"{direction} error")


class StopsEarly(Raysum):
    def reconstruct(self, method, iterations, projections, volume, **options):
        super().reconstruct(method, -(-iterations // 2), projections, volume, **options)


class TooBright(Raysum):
    def reconstruct(self, method, iterations, projections, volume, **options):
        super().reconstruct(method, iterations, projections, volume, **options)
        volume *= 1.0001 if method == "fbp" else 1.2


@pytest.mark.parametrize(
    ("kind", "name"),
    [(StopsEarly, "sirt-512"), (StopsEarly, "cgls-512"), (TooBright, "tv-iteration"), (TooBright, "fbp-512")],
)
def test_a_wrong_reconstruction_is_noticed(kind, name):
    job = SELECTIONS[name][0].shrunk(32).on_cpu()
    result = measure_reconstruction(kind, job, "exact", budget=0)
    assert result.status == "wrong"
    assert result.note.startswith(f"{job.method} error")


@pytest.mark.parametrize(
    ("name", "ours", "peer", "cells"),
    [
        ("sirt-512", 0.25, "ok", "| 4000 | 16x | at least 14x |"),
        ("sirt-512", 0.8, "ok", "| 4000 | 5x | at least 14x (missed) |"),
        ("sirt-512", 0.4, "wrong", "| 4000 (wrong) | - | at least 14x |"),
        ("tv-iteration", 0.33, None, "| 300 | 1.1 | at most 1.2 |"),
        ("tv-iteration", 0.39, None, "| 300 | 1.3 | at most 1.2 (missed) |"),
    ],
)
def test_a_reconstruction_is_held_to_its_goal(name, ours, peer, cells):
    def timing(seconds):
        return Timing(seconds, [seconds], seconds, 0, 1)

    mine = Reconstructed("ok", "", timing(ours), [timing(0.1), timing(0.2)])
    row = ReconstructionRow(SELECTIONS[name][0], "fast", mine, peer and Reconstructed(peer, "", timing(4)))
    assert row.line().endswith(cells)


def timed(forward, back, status="ok", **fields):
    timings = [Timing(seconds, [seconds], seconds, 0, 1) for seconds in (forward, back)]
    return Result(status, "", dict(zip(DIRECTIONS, timings, strict=True)), **fields)


def test_a_ratio_takes_the_faster_peer_that_was_right():
    peers = {
        "a": {"2D": timed(1, 1, "wrong"), "3D": timed(10, 60)},
        "b": {"2D": timed(20, 90), "3D": timed(30, 40)},
        "c": {"3D": timed(1, 1, "wrong")},
        "d": {"3D": Result("missing")},
    }
    assert Row(SMALL, "fast", timed(1, 2), peers).ratios() == {"forward": 10, "back": 20}
    assert Row(SMALL, "fast", timed(1, 2, "wrong"), peers).ratios() == {}


def test_a_faster_peer_is_listed(tmp_path):
    report = Report(tmp_path, {}, ["a"], [Row(SMALL, "fast", timed(1, 2), {"a": {"3D": timed(1.5, 1.5)}})])
    assert report.notes() == "- A peer is faster, back (`parallel-64`)"


@pytest.mark.parametrize(
    ("name", "precision", "seconds", "unit"),
    [
        ("parallel-1024", "fast", 2**40 * 16 / 4e14, "tensor"),
        ("parallel-1024", "exact", 2**40 * 2 / 3e13, "float32"),
        ("host-1024", "fast", 2**32 / 5e10, "link"),
        ("cone", "fast", 2**36 * 4 / 8e12, "loads"),
        ("roll-0.01", "fast", 2**32 * 4 / 8e12, "loads"),
        ("one-slice", "fast", 2048**2 * 1800 * 2 / 8e12, "loads"),
        ("views-1", "fast", 4 * (256**3 + 256**2) / 4e12, "memory"),
    ],
)
def test_the_limit_is_that_of_the_busiest_unit(name, precision, seconds, unit):
    rates = Rates(float32=3e13, tensor=4e14, loads=8e12, memory=4e12, link=5e10)
    row = Row(SELECTIONS[name][0], precision, timed(2 * seconds, 4 * seconds), {}, rates)
    assert row.share_of_limit() == f"50% / 25% of {unit}"


@pytest.mark.parametrize(("workspace", "faults"), [(2**31, 0), (2**31 + 1, 1)])
def test_the_workspace_may_be_a_quarter_of_the_arrays(workspace, faults):
    row = Row(SELECTIONS["parallel-1024"][0], "fast", timed(1, 1, workspace_bytes=workspace), {})
    assert len(row.faults()) == faults


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((os._exit, 3), "ended with status 3"),
        ((signal.raise_signal, signal.SIGKILL), "ended with status -9"),
        ((int, "x"), "ValueError"),
    ],
)
def test_a_worker_outlives_a_failure(call, message):
    with closing(Worker({}, timeout=60)) as worker:
        worker.submit(*call)
        with pytest.raises(WorkerError, match=message):
            worker.result()
        worker.submit(operator.add, 1, 2)
        assert worker.result() == 3


def test_a_hung_worker_is_given_up():
    with closing(Worker({}, timeout=0.2)) as worker:
        worker.submit(time.sleep, 60)
        with pytest.raises(WorkerError, match="no answer"):
            worker.result()
