import json
import math
import operator
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from arrays import HostArrays
from checking import Reference
from contenders import InterpolatingRaysum, Raysum
from limits import Rates
from reconstructing import Reconstructed, measure_reconstruction
from report import ReconstructionRow, Report, Row
from timing import Result, Timing, faults_of, measure
from worker import Worker, WorkerError
from workloads import DIRECTIONS, SELECTIONS

SMALL = replace(SELECTIONS["parallel-64"][0].shrunk(4), device="cpu")
SMALL_FOOTPRINT = SELECTIONS["cone-rolled"][0].shrunk(64).on_cpu().with_model("footprint")


def compared(folder, *arguments):
    """Raysum's results by workload, from a small run of compare.py."""
    options = ["--on-cpu", "--shrink", "32", "--no-peers", "--budget", "0", "--output", folder]
    subprocess.run([sys.executable, Path(__file__).with_name("compare.py"), *arguments, *options], check=True)
    results = json.loads((folder / "compare.json").read_text())
    rows = results["rows"] + results["reconstructions"]
    return {(row.get("job") or row["workload"])["name"]: row["ours"] for row in rows}


def test_every_workload_runs_and_agrees_with_the_reference(tmp_path):
    rows = compared(tmp_path, "all", "sweep", "--precision", "exact")
    statuses = {name: ours["status"] for name, ours in rows.items()}
    assert statuses == {each.name: "ok" for each in SELECTIONS["all"] + SELECTIONS["sweep"]}
    assert (tmp_path / "compare.md").read_text().count("| exact |") == len(rows)
    assert (tmp_path / "compare.md").read_text().count("% of float32 |") == 2  # the rows of one thread


def test_the_footprint_model_agrees_with_its_reference_where_it_is_taken(tmp_path):
    rows = compared(tmp_path, "footprint", "axis-x", "fbp-512", "batch-fan", "sirt-512", "--model", "footprint")
    expected = dict.fromkeys([each.name for each in SELECTIONS["footprint"]] + ["axis-x", "fbp-512"], "footprint")
    assert {name: ours["model"] for name, ours in rows.items()} == expected | {
        "batch-fan": "joseph",
        "sirt-512": "joseph",
    }
    assert (tmp_path / "compare.md").read_text().count("| footprint |") == len(expected)


@pytest.mark.parametrize("which", ["forward", "adjoint", "interpolating"])
@pytest.mark.parametrize("name", ["cone-curved", "tilted"])
def test_the_footprint_reference_is_the_same_in_pytorch(name, which):
    tensors = HostArrays()
    tensors.xp = torch = pytest.importorskip("torch")
    tensors.put = lambda array: torch.from_numpy(array.copy())
    workload = SELECTIONS[name][0].shrunk(64)
    source = HostArrays().noise(workload.volume)
    results = [
        np.asarray(Reference(arrays, workload, "footprint", which, arrays.put(source), 50)._expected)
        for arrays in (HostArrays(), tensors)
    ]
    assert abs(results[0] - results[1]).max() < 1e-12 * abs(results[0]).max()


def test_a_coarse_pixel_has_one_ray():
    workload = replace(SMALL, pixel_size=8).with_model("joseph")
    assert Raysum(workload, "fast").projector.supersampling == 1


def test_a_long_call_is_not_repeated(monkeypatch):
    monkeypatch.setattr("timing.LONG_CALL", 0)
    back = measure(Raysum, (SMALL, "exact"), budget=1).timings["back"]
    assert back.repeats == [back.warm_up_seconds]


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


class SlightlyOffBack(Raysum):
    def back(self, projections, volume):
        super().back(projections, volume)
        volume *= 1.0001


class JosephBack(Raysum):
    def back(self, projections, volume):
        Raysum(self.workload.with_model("joseph"), "exact").back(projections, volume)


@pytest.mark.parametrize(
    ("kind", "workload", "precision", "direction"),
    [
        (SlightlyOff, SMALL, "exact", "forward"),
        (WritesOnlyOnce, SMALL, "exact", "back"),
        (SlightlyOff, SMALL_FOOTPRINT, "fast", "forward"),
        (SlightlyOffBack, SMALL_FOOTPRINT, "fast", "back"),
        (JosephBack, SMALL_FOOTPRINT, "fast", "back"),
    ],
)
def test_a_wrong_result_is_noticed(kind, workload, precision, direction):
    result = measure(kind, (workload, precision), budget=0)
    assert result.status == "wrong"
    assert result.note.startswith(f"{direction} error")


def test_an_error_that_is_no_number_is_a_fault():
    assert faults_of({"back": Timing(1, [1], 1, math.nan, 1)}).startswith("back error nan")


class InOrder(InterpolatingRaysum):
    """It sorts the views, as the peers do."""

    def __init__(self, workload, precision):
        super().__init__(workload.in_order(), precision)


def test_a_library_that_sorts_the_views_gets_its_data_in_that_order():
    job = SELECTIONS["fdk-odd-shuffled"][0].shrunk(32).on_cpu()
    assert measure_reconstruction(InOrder, job, "exact", budget=0).status == "ok"


class StopsEarly(Raysum):
    def reconstruct(self, method, iterations, projections, volume, **options):
        super().reconstruct(method, -(-iterations // 2), projections, volume, **options)


class TooBright(Raysum):
    def reconstruct(self, method, iterations, projections, volume, **options):
        super().reconstruct(method, iterations, projections, volume, **options)
        volume *= 1.0001 if method == "fbp" else 1.2


@pytest.mark.parametrize(
    ("kind", "name", "model"),
    [
        (StopsEarly, "sirt-512", None),
        (StopsEarly, "cgls-512", None),
        (TooBright, "tv-iteration", None),
        (TooBright, "fbp-512", None),
        (TooBright, "fdk-512-rolled", "footprint"),
    ],
)
def test_a_wrong_reconstruction_is_noticed(kind, name, model):
    job = SELECTIONS[name][0].shrunk(32).on_cpu().with_model(model)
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


@pytest.mark.parametrize(
    ("name", "model", "precision", "goal"),
    [
        ("cone", "joseph", "fast", "2.5x / 1.5x"),
        ("cone", "footprint", "fast", "5x / 5x (missed)"),
        ("cone", "footprint", "exact", "-"),
        ("cone-flat", "joseph", "fast", "-"),
        ("cone-flat", "footprint", "fast", "3.75x / 3.75x"),
        ("cpu-cone", "joseph", "fast", "0.5 GUPS"),
        ("cpu-cone", "footprint", "fast", "4 GUPS (missed)"),
    ],
)
def test_the_goal_is_that_of_the_model_that_ran(tmp_path, name, model, precision, goal):
    row = Row(SELECTIONS[name][0], precision, timed(1, 1, model=model), {"a": {"3D": timed(4, 4)}})
    assert Report(tmp_path, {}, ["a"]).line(row).endswith(f"| 4x / 4x | {goal} |")


@pytest.mark.parametrize(("model", "goal"), [("joseph", "2x"), ("footprint", "6x (missed)")])
def test_the_goal_of_fdk_is_that_of_the_model_that_ran(model, goal):
    ours, peer = (Reconstructed("ok", "", Timing(each, [each], each, 0, 1), model=model) for each in (1, 4))
    assert ReconstructionRow(SELECTIONS["fdk-512"][0], "fast", ours, peer).line().endswith(f"| at least {goal} |")


def test_a_faster_peer_is_listed(tmp_path):
    report = Report(tmp_path, {}, ["a"], [Row(SMALL, "fast", timed(1, 2), {"a": {"3D": timed(1.5, 1.5)}})])
    assert report.notes() == "- A peer is faster, back (`parallel-64`)"


@pytest.mark.parametrize(
    ("name", "model", "precision", "seconds", "unit"),
    [
        ("cone", "footprint", "fast", 2**36 * 45 / 4e14, "tensor"),
        ("tilted", "footprint", "exact", 2**36 * 5 / 3e13, "float32"),
        ("parallel-rolled", "footprint", "fast", 2**36 * 16 / 4e14, "tensor"),
        ("parallel-1024", "joseph", "fast", 2**40 * 16 / 4e14, "tensor"),
        ("parallel-1024", "joseph", "exact", 2**40 * 2 / 3e13, "float32"),
        ("host-1024", "joseph", "fast", 2**32 / 5e10, "link"),
        ("cone", "joseph", "fast", 2**36 * 4 / 8e12, "loads"),
        ("roll-0.01", "joseph", "fast", 2**32 * 4 / 8e12, "loads"),
        ("one-slice", "joseph", "fast", 2048**2 * 1800 * 2 / 8e12, "loads"),
        ("views-1", "joseph", "fast", 4 * (256**3 + 256**2) / 4e12, "memory"),
    ],
)
def test_the_limit_is_that_of_the_busiest_unit(name, model, precision, seconds, unit):
    rates = Rates(float32=3e13, tensor=4e14, loads=8e12, memory=4e12, link=5e10)
    row = Row(SELECTIONS[name][0], precision, timed(2 * seconds, 4 * seconds, model=model), {}, rates)
    assert row.share_of_limit() == f"50% / 25% of {unit}"


@pytest.mark.parametrize(("excess", "faults"), [(0, 0), (1, 1)])
@pytest.mark.parametrize(
    ("name", "model", "most"), [("parallel-1024", "joseph", 2**31), ("laboratory", "footprint", 52_800_000_000)]
)
def test_the_workspace_is_held_to_its_share_of_the_arrays(name, model, most, excess, faults):
    row = Row(SELECTIONS[name][0], "fast", timed(1, 1, workspace_bytes=most + excess, model=model), {})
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
