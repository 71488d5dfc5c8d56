"""Preparing steps in any order give what they give on the whole scan, however it is cut into bands."""

import itertools

import numpy as np
import pytest

import raysum as rs
from command_support import h5py, names, save_line_integrals
from raysum._pipeline import memory, prepare, tasks
from raysum._pipeline.prepare import pipeline
from raysum._pipeline.prepare.pipeline import Pipeline
from raysum._pipeline.prepare.step import Needs, Step
from raysum._pipeline.prepare.steps import Bin
from raysum._pipeline.reconstruct import by_slabs
from raysum.io._images import InMemory
from support import cone, distance, full_turn, half_turn, noise

VIEWS, ROWS, COLS = 10, 24, 12


class MadeUp(Step):
    """Applies `whole` to what it is given, and keeps the wanted rows. It spoils its input, as a step may."""

    def __init__(self):
        self.pixels = []

    def for_rows(self, given, wanted):
        def apply(values, views, spare):
            self.pixels.append(values.size)
            result = self.whole(values, np.array(views))[:, [given.index(row) for row in wanted]]
            values[...] = 99
            return result

        return apply


class AddView(MadeUp):
    needs = Needs.PIXELS

    def whole(self, values, views):
        return values + views[:, None, None]


class AddRowAbove(MadeUp):
    needs = Needs.PIXELS

    def input_rows(self, rows, height):
        return range(max(rows[0] - 1, 0), rows[-1] + 1)

    def whole(self, values, views):
        return values + np.pad(values, [(0, 0), (1, 0), (0, 0)])[:, :-1]


class AddMirrorImage(MadeUp):
    needs = Needs.IMAGES

    def whole(self, values, views):
        return values + 2 * values[:, ::-1, ::-1]


class SubtractLeastView(MadeUp):
    needs = Needs.SINOGRAMS

    def whole(self, values, views):
        return values - values.min(axis=0)


class AddGreatestViewOfRowBelow(MadeUp):
    needs = Needs.SINOGRAMS

    def input_rows(self, rows, height):
        return range(rows[0], min(rows[-1] + 2, height))

    def whole(self, values, views):
        return values + np.pad(values.max(axis=0), [(0, 1), (0, 0)])[1:]


class Halve(Bin):
    def __init__(self):
        super().__init__((2, 2))

    def whole(self, values, views):
        return values.reshape(len(values), values.shape[1] // 2, 2, -1, 2).mean(axis=(2, 4))


KINDS = [AddView, AddRowAbove, AddMirrorImage, SubtractLeastView, AddGreatestViewOfRowBelow, Halve]
#: Small whole numbers, so that every step is exact.
STORED = np.random.default_rng(0).integers(0, 50, (VIEWS, ROWS, COLS), np.int16)


def by_numpy(steps, values):
    for step in steps:
        values = step.whole(values, np.arange(len(values)))
    return values


def band(source, rows, room):
    out = np.full((VIEWS, len(rows), source.shape[2]), np.nan, np.float32)
    tasks.wait_for(source.start(rows, out, room=room))
    return out


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(pipeline, "task_slices", lambda count, size: tasks.task_slices(count, size, 2000))


@pytest.mark.parametrize("room", [0, 1 << 20], ids=["in files", "in memory"])
@pytest.mark.parametrize("first", KINDS)
def test_any_order_of_steps_gives_any_band(first, room, tmp_path):
    for others in itertools.permutations([kind for kind in KINDS if kind is not first], 2):
        steps = [kind() for kind in (first, *others)]
        expected = by_numpy(steps, STORED)
        with tasks.thread_pool(2) as threads:
            whole = Pipeline(InMemory("A scan", STORED), steps, threads, tmp_path)
            assert whole.shape == expected.shape
            for rows in (range(expected.shape[1]), range(1), range(4, 9)):
                np.testing.assert_array_equal(band(whole, rows, room), expected[:, rows], f"{steps}, {rows}")
            with whole.through_a_copy(range(3, 11), room=room) as (copying, from_copy):
                assert sum(task.result() for task in copying) == VIEWS
                for rows in (range(3, 5), range(5, 11)):
                    np.testing.assert_array_equal(band(from_copy, rows, room), expected[:, rows], f"{steps}, {rows}")


@pytest.mark.parametrize("kinds", list(itertools.permutations([AddView, AddRowAbove, AddMirrorImage, Halve], 2)))
def test_a_survey_takes_every_nth_view_and_row(kinds, tmp_path):
    steps = [kind() for kind in kinds]
    with tasks.thread_pool(2) as threads:
        values = Pipeline(InMemory("A scan", STORED), steps, threads, tmp_path).read(range(1, 9, 3), range(2, 12, 4))
    np.testing.assert_array_equal(values, by_numpy(steps, STORED)[1:9:3, 2:12:4])


@pytest.mark.parametrize(
    ("kinds", "decoded"),
    [
        ([AddView, SubtractLeastView], range(4, 6)),
        ([AddRowAbove, Halve, AddGreatestViewOfRowBelow], range(7, 14)),
        ([SubtractLeastView, AddMirrorImage], range(ROWS)),
    ],
)
def test_the_rows_to_decode_follow_from_the_steps(kinds, decoded, tmp_path):
    whole = Pipeline(InMemory("A scan", STORED), [kind() for kind in kinds], None, tmp_path)
    assert whole.decoded_rows(range(4, 6)) == decoded


def use_steps(monkeypatch, steps):
    monkeypatch.setattr(prepare, "steps_for", lambda *_, is_survey, **__: [] if is_survey else steps)
    monkeypatch.setattr(by_slabs, "_SLAB_SLICES", 4)


SCANS = {
    "stack": rs.parallel_beam(half_turn(VIEWS), (ROWS, COLS)),
    "cone": cone(full_turn(VIEWS), (ROWS, COLS), 1.3, (150, 50)),
}


@pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")
@pytest.mark.parametrize("budget", [4_000, 1 << 20])
@pytest.mark.parametrize("rows", [slice(None), slice(7, 13)], ids=["all", "some"])
@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize(
    "kinds",
    [
        [AddGreatestViewOfRowBelow, AddRowAbove],
        [SubtractLeastView, AddMirrorImage],
        [AddMirrorImage, AddGreatestViewOfRowBelow, AddView],
    ],
)
def test_a_volume_is_that_of_the_prepared_scan(kinds, name, rows, budget, monkeypatch, tmp_path):
    scan, steps = SCANS[name], [kind() for kind in kinds]
    values = noise(scan.shape)
    path = save_line_integrals(tmp_path / "scan.npy", values, scan)
    use_steps(monkeypatch, steps)
    monkeypatch.setattr(memory, "budget", lambda *_: budget)
    (tmp_path / "scratch").mkdir()
    options = {"padding": 3, "preview": False, "screening": False, "device": "cpu", "scratch": tmp_path / "scratch"}
    report = rs.reconstruct_file(path, tmp_path / "x.npy", rows=rows, **options)
    prepared = by_numpy(steps, values).astype(np.float32)
    expected = rs.fbp(rs.Projector(report.grid, scan, device="cpu"), prepared, padding=3)
    assert distance(np.load(tmp_path / "x.npy"), expected) < 2e-5
    assert names(tmp_path / "scratch") == []


@pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")
@pytest.mark.parametrize(
    ("kinds", "storage", "copies"),
    [
        ([AddView, SubtractLeastView], {}, 0),
        ([AddView, SubtractLeastView], {"chunks": (1, ROWS, COLS), "compression": "gzip"}, 1),
        ([SubtractLeastView, AddMirrorImage], {}, 1),
    ],
    ids=["bands", "compressed images", "a step on images"],
)
def test_each_pixel_passes_each_step_once(kinds, storage, copies, monkeypatch, tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset("exchange/data", data=STORED, **storage)
    steps, made, scratch_file = [kind() for kind in kinds], [], memory.scratch_file
    use_steps(monkeypatch, steps)
    monkeypatch.setattr(memory, "scratch_file", lambda *arguments: made.append(arguments) or scratch_file(*arguments))
    options = {"scan": SCANS["stack"], "quantity": "line integrals", "screening": False, "trust_geometry": True}
    rs.reconstruct_file(tmp_path / "scan.h5", tmp_path / "x.npy", padding=3, preview=False, device="cpu", **options)
    assert [sum(step.pixels) for step in steps] == [STORED.size] * len(steps)
    assert len(made) == copies
