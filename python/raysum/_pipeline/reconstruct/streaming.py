"""The ways through a scan: band by band from the file, slab by slab from a prepared copy, or all at once."""

import contextlib
import functools
import math
from collections.abc import Callable

from ..._geometry.scan import Scan
from ..._operator.projector import Projector
from ..._reconstruct.solver_state import SolverState
from .. import memory, slabs
from ..conveyor import INPUTS, OUTPUTS, Array, Buffers, Load, Piece, Tasks, convey, finish, parts, tasks_of
from ..job import Job
from ..methods import Method
from ..model.model import Model
from ..read.source import Source
from . import solving

Store = Callable[[int, Array], None]

#: The kernels take this many slices at a time.
_RUN = 64
#: Past this, a scan is prepared once and kept.
_MOST_READS = 3
#: A solver holds about this many slabs.
_SOLVER_VOLUMES = 3


class Stream:
    """Reconstructs `slices` of the model's volume, and hands them to `store`, counted from the first of them."""

    def __init__(self, job: Job, source: Source, method: Method, model: Model, scan: Scan, slices: range) -> None:
        self._job, self._source, self._method = job, source, method
        self._model, self._grid, self._scan = model, model.grid, scan
        self._slices = range(slices.start + model.first_slice, slices.stop + model.first_slice)
        self._is_stack = slabs.is_stack(model.grid, scan)

    def run(self, store: Store) -> str:
        """Collective. Returns the device."""
        if self._method.name == "fbp" or (self._is_stack and self._method.name != "tv"):
            with self._job.ranks.together():
                return self._by_slabs(lambda first, slab: store(first - self._slices.start, slab))
        return self._at_once(store)

    def _pieces(self, own: range, thickness: int) -> list[Piece]:
        def rows(slices: range) -> range:
            return slices if self._is_stack else slabs.rows_for(slabs.slab_of(self._grid, slices), self._scan)

        return [Piece(slices, rows(slices)) for slices in parts(own, thickness)]

    def _bytes(self, pieces: list[Piece]) -> tuple[int, int]:
        """Of the buffers for input, and for output."""
        (views, _, cols), volume = self._scan.shape, self._model.volume
        band = 4 * views * cols * max(len(piece.rows) for piece in pieces)
        slab, whole = (4 * math.prod(each.shape[1:]) * len(pieces[0].layers) for each in (volume, self._grid))
        uncropped = _SOLVER_VOLUMES * whole * (self._grid != volume)
        return min(INPUTS, len(pieces)) * band, min(OUTPUTS, len(pieces)) * slab + uncropped

    def _plan(self, own: range) -> tuple[list[Piece], bool]:
        """The pieces, and whether each reads its rows from the file."""
        thinner = [_RUN >> halvings for halvings in range(_RUN.bit_length())]
        for thickness in thinner if self._is_stack else [_RUN, 2 * _RUN, 4 * _RUN, *thinner[1:]]:
            pieces = self._pieces(own, thickness)
            reads = sum(len(piece.rows) for piece in pieces) / len(_hull(pieces))
            if self._source.reads_whole_frames:
                reads = len(pieces)
            if reads <= _MOST_READS and sum(self._bytes(pieces)) <= self._job.budget:
                return pieces, True
            if self._is_stack and (thickness == 1 or sum(self._bytes(pieces)) <= self._job.budget):
                return pieces, reads <= _MOST_READS
        # Each slab filters all its rows again, so they are as thick as half of the memory allows.
        fitting = self._job.budget // (2 * OUTPUTS * 4 * math.prod(self._grid.shape[1:]))
        return self._pieces(own, max(min(fitting // _RUN, 4) * _RUN, min(fitting, _RUN), 1)), False

    def _by_slabs(self, store: Store) -> str:
        job, own = self._job, self._job.ranks.share_of(self._slices)
        if not own:
            return ""
        pieces, from_file = self._plan(own)
        solver = solving.SlabSolver(self._method, self._model, self._scan, job.options)
        iterations = self._method.options.get("iterations")

        def compute(piece: Piece, data: Array, out: Array) -> None:
            def tell(state: SolverState) -> None:
                job.watch.advance(0, len(out) * state.iteration / (iterations or 1))

            if from_file or self._is_stack:  # A prepared copy is reduced already.
                self._model.reduce(data, piece.rows)
            solver(piece, data, out, **({"callback": tell} if iterations else {}))

        rows, (views, _, cols) = _hull(pieces), self._scan.shape
        with contextlib.ExitStack() as stack:
            if from_file:
                load = self._band_loader(pieces, self._source.start)
            elif self._is_stack:
                spool = stack.enter_context(memory.scratch_file(4 * views * len(rows) * cols, job.scratch))
                stack.callback(self._source.stop)  # before the spool is closed
                self._await_views(self._source.start_spooling(rows, spool))
                load = self._band_loader(pieces, functools.partial(self._source.start_from_spool, spool, rows))
            else:
                load = functools.partial(_band_in, self._prepared(rows, job.budget // 2), rows)
            with job.watch.progress(self._method.name, len(own), "slices"):
                convey(pieces, self._model.volume.shape[1:], job, load=load, compute=compute, store=store)
        return solver.device

    def _band_loader(self, pieces: list[Piece], start: Callable[[range, Array], Tasks]) -> Load:
        (views, _, cols), buffers = self._scan.shape, Buffers(INPUTS)
        most = views * cols * max(len(piece.rows) for piece in pieces)

        def load(piece: Piece) -> tuple[Array, Tasks]:
            band = buffers.take((views, len(piece.rows), cols), most)
            return band, start(piece.rows, band)

        return load

    def _await_views(self, tasks: Tasks) -> None:
        watch = self._job.watch
        with watch.timing("waiting for reading"), watch.progress("reading", self._scan.views, "views"):
            for task in tasks:
                watch.advance(task.result())

    def _prepared(self, rows: range, most_bytes: int) -> Array:
        """These rows of all views, with each frame read once."""
        copy = memory.allocate((self._scan.views, len(rows), self._scan.shape[2]), most_bytes, self._job.scratch)
        self._await_views(self._source.start_frames(rows, copy))
        with self._job.watch.timing("waiting for reading"):
            finish(self._source.start_rings(copy, []))
        self._model.reduce(copy, rows)
        return copy

    def _at_once(self, store: Store) -> str:
        """A solver that couples the slices. Those of a stack that were not asked for are left out."""
        job, model, grid, scan, kept = self._job, self._model, self._grid, self._scan, self._slices
        slices, rows = range(grid.shape[0]), range(scan.shape[1])
        if self._is_stack:
            grid, scan, slices, rows = slabs.slab_of(grid, kept), slabs.band_of(scan, kept), kept, kept
        if job.ranks.comm is None:
            projector = Projector(grid, scan, **job.options)
        else:
            from ..._distributed.shared_projector import Projector as SharedProjector

            if job.ranks.size > min(len(slices), len(rows)):
                raise ValueError(
                    f"{job.ranks.size} ranks cannot share {len(slices)} slices and {len(rows)} rows. Start fewer."
                )
            projector = shared = SharedProjector(grid, scan, comm=job.ranks.comm, **job.options)
            slices, rows = slices[shared.volume_index[1]], rows[shared.projections_index[2]]
        shape = len(slices), *grid.shape[1:]
        # A solver holds up to about six more arrays.
        most_bytes = job.budget // 4
        with job.ranks.together():
            data, volume = self._prepared(rows, most_bytes), memory.allocate(shape, most_bytes, job.scratch)
            has_fbp = model.is_long and not solving.objection_of_fbp(grid, scan)
            spare = memory.allocate(shape, most_bytes, job.scratch) if has_fbp else None
            start = model.start(slices, volume)
            job.wait_for_device()
        scratch = job.scratch if max(data.nbytes, volume.nbytes) > most_bytes else None
        progress = job.watch.progress(self._method.name, self._method.options["iterations"], "iterations")
        with job.watch.timing("computing"), progress:
            if spare is not None:
                solving.add_fbp(model, projector, job.ranks, slices, data, volume, spare)
                del spare
            more = {"start": start, "scratch": scratch, "callback": lambda _: job.watch.advance(1)}
            solving.solve(self._method, model, projector, data, volume, **more)
        with job.ranks.together(), job.watch.timing("waiting for writing"):
            own = range(max(slices.start, kept.start), min(slices.stop, kept.stop))
            for run in tasks_of(len(own), volume[0].nbytes):
                first = own[run.start]
                store(first - kept.start, model.cropped(volume[first - slices.start :][: len(own[run])]))
        return projector.describe()


def _band_in(copy: Array, rows: range, piece: Piece) -> tuple[Array, Tasks]:
    return copy[:, piece.rows.start - rows.start : piece.rows.stop - rows.start], []


def _hull(pieces: list[Piece]) -> range:
    return range(min(piece.rows.start for piece in pieces), max(piece.rows.stop for piece in pieces))
