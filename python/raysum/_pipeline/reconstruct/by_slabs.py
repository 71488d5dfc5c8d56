"""Reconstructing slab by slab, where the slices do not depend on each other.

Each slab needs a band of detector rows. The bands come straight from the file, unless that would decode its rows too
often or take too much memory. Then the scan is prepared once, and the bands come from that copy.
"""

import contextlib
import functools
import math
import warnings
from typing import Any

from ..._arrays import Floats
from ..._operator.projector import Projector
from ..._reconstruct.solver_state import SolverState
from .. import slabs
from ..buffering import INPUT_BUFFERS, OUTPUT_BUFFERS, BufferRing, Load, Piece, WriteSlices, process_pieces
from ..file_run import FileRun
from ..prepare.pipeline import Pipeline
from ..tasks import Tasks, split
from .problem import Problem

#: The usual thickness of a slab, since the kernels take this many slices at a time.
_SLAB_SLICES = 64
#: If the bands would decode each row more often than this, they come from a prepared copy.
_MOST_DECODINGS = 3
#: A solver holds about this many arrays of a slab's size.
_SOLVER_VOLUMES = 3


def reconstruct_by_slabs(run: FileRun, problem: Problem, store: WriteSlices) -> str:
    """Reconstructs this rank's share of the slices. Returns the device, or "" if the share is empty."""
    own = run.ranks.share_of(problem.solved_slices)
    if not own:
        return ""
    pieces, from_file = _plan_pieces(problem, own, run.budget)
    solver, iterations = _SlabSolver(problem, run.projector_options), problem.method.options.get("iterations")
    # Overlapping bands share one copy, which is reduced once. Every other band has a buffer of its own.
    shares_a_copy = not (from_file or problem.slices_match_rows)

    def compute(piece: Piece, band: Floats, out: Floats) -> None:
        def show_progress(state: SolverState) -> None:
            run.log.advance(0, len(out) * state.iteration / (iterations or 1))

        if not shares_a_copy:
            problem.whole_object.reduce(band, piece.rows)
        solver(piece, band, out, **({"callback": show_progress} if iterations else {}))

    with contextlib.ExitStack() as resources:
        rows, pipeline = _all_rows(pieces), problem.pipeline
        if shares_a_copy:
            load = _copy_loader(problem.read_band(run, rows, run.budget // 2), rows)
        else:
            if not from_file:
                copying, pipeline = resources.enter_context(pipeline.through_a_copy(rows, room=run.budget))
                run.wait_for_views(copying, problem.scan.views)
            load = _band_loader(pipeline, pieces, run.budget - _buffer_bytes(problem, pieces))
        with run.log.progress(problem.method.name, len(own), "slices"):
            process_pieces(
                pieces,
                problem.output_grid.shape[1:],
                run,
                load=load,
                compute=compute,
                store=lambda first, slab: store(first - problem.solved_slices.start, slab),
            )
    return solver.device


def _plan_pieces(problem: Problem, slices: range, budget: int) -> tuple[list[Piece], bool]:
    """Cuts `slices` into slabs whose buffers fit `budget` bytes. Also tells whether their bands come from the file."""
    grid, pipeline = problem.whole_object.grid, problem.pipeline

    def rows_for(slab: range) -> range:
        if problem.slices_match_rows:
            return slab
        return slabs.rows_for(slabs.slab_of(grid, slab), problem.scan, problem.model)

    def pieces_of(thickness: int) -> list[Piece]:
        return [Piece(slab, rows_for(slab)) for slab in split(slices, thickness)]

    def decodes_seldom(pieces: list[Piece]) -> bool:
        decoded = sum(len(pipeline.decoded_rows(piece.rows)) for piece in pieces)
        return decoded <= _MOST_DECODINGS * len(pipeline.decoded_rows(_all_rows(pieces)))

    thinner = [_SLAB_SLICES >> halvings for halvings in range(1, _SLAB_SLICES.bit_length())]
    if problem.slices_match_rows:
        for thickness in [_SLAB_SLICES, *thinner]:
            pieces = pieces_of(thickness)
            if _buffer_bytes(problem, pieces) <= budget:
                break
        return pieces, decodes_seldom(pieces)
    # The bands of thicker slabs overlap less.
    for thickness in [_SLAB_SLICES, 2 * _SLAB_SLICES, 4 * _SLAB_SLICES, *thinner]:
        pieces = pieces_of(thickness)
        if decodes_seldom(pieces) and _buffer_bytes(problem, pieces) <= budget:
            return pieces, True
    # Each slab filters all its rows again, so the slabs are as thick as half of the budget allows.
    fitting = budget // (2 * OUTPUT_BUFFERS * 4 * math.prod(grid.shape[1:]))
    thickness = min(fitting // _SLAB_SLICES, 4) * _SLAB_SLICES if fitting >= _SLAB_SLICES else max(fitting, 1)
    return pieces_of(thickness), False


def _buffer_bytes(problem: Problem, pieces: list[Piece]) -> int:
    """The memory for the bands and the slabs that are under way at one time."""
    (views, _, cols), volume, grid = problem.scan.shape, problem.whole_object.volume, problem.whole_object.grid
    band = 4 * views * cols * max(len(piece.rows) for piece in pieces)
    slab, uncropped_slab = (4 * math.prod(each.shape[1:]) * len(pieces[0].layers) for each in (volume, grid))
    work = 0 if grid == volume else _SOLVER_VOLUMES * uncropped_slab
    return min(INPUT_BUFFERS, len(pieces)) * band + min(OUTPUT_BUFFERS, len(pieces)) * slab + work


def _all_rows(pieces: list[Piece]) -> range:
    return range(min(piece.rows.start for piece in pieces), max(piece.rows.stop for piece in pieces))


def _band_loader(pipeline: Pipeline, pieces: list[Piece], room: int) -> Load:
    """Fills a buffer for each band. The pipeline may take `room` bytes besides."""
    (views, _, cols), buffers = pipeline.shape, BufferRing(INPUT_BUFFERS)
    capacity = views * cols * max(len(piece.rows) for piece in pieces)

    def load(piece: Piece) -> tuple[Floats, Tasks]:
        band = buffers.take((views, len(piece.rows), cols), capacity)
        return band, pipeline.start(piece.rows, band, room=room // INPUT_BUFFERS)

    return load


def _copy_loader(copy: Floats, rows: range) -> Load:
    """Gives each band as a part of `copy`, which holds these rows."""
    return lambda piece: (copy[:, piece.rows.start - rows.start : piece.rows.stop - rows.start], [])


class _SlabSolver:
    """Runs the method on one slab after another. Where slices match rows, the slabs share one projector."""

    def __init__(self, problem: Problem, projector_options: dict[str, Any]) -> None:
        self._problem = problem
        grid, scan = problem.whole_object.grid, problem.scan
        if problem.method.name != "fbp":  # A solver takes a batch of 2D problems, so that no slice depends on its slab.
            grid, scan = slabs.one_slice(grid, scan)
        self._whole = Projector(grid, scan, model=problem.model, **projector_options)
        # A bound method in the cache would make a cycle, which keeps the device's memory after the run.
        self._part = functools.lru_cache(1)(functools.partial(slabs.projector_of, self._whole))
        self._uncropped = BufferRing(1)
        self._warned: set[str] = set()
        #: Describes the device, once a slab is done.
        self.device = ""

    def __call__(self, piece: Piece, band: Floats, out: Floats, **more: Any) -> None:
        whole_object, method = self._problem.whole_object, self._problem.method
        grid = whole_object.grid
        work = out if grid == whole_object.volume else self._uncropped.take((len(out), *grid.shape[1:]))
        if method.name != "fbp":
            projector, band = self._whole, band.swapaxes(0, 1)
        elif self._problem.slices_match_rows:
            projector = self._part(range(len(out)), range(len(out)))
        else:
            projector = self._part(piece.layers, piece.rows)
        if (start := whole_object.start(piece.layers, work)) is not None:
            more["start"] = start
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            whole_object.solve(method, projector, band, work, **more)
        if work is not out:
            out[...] = whole_object.cropped(work)
        for warning in caught:  # Every slab gives the same warnings, which are passed on once.
            if str(warning.message) not in self._warned:
                self._warned.add(str(warning.message))
                warnings.warn(warning.message, stacklevel=1)
        self.device = self.device or projector.describe()
