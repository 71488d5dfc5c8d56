"""Reconstructing all slices at once, with a solver that couples them."""

import warnings

import numpy as np

from ..._arrays import Floats
from ..._distributed.ranks import Ranks
from ..._errors import ReconstructionWarning
from ..._operator.projector import Projector
from ..._reconstruct.fbp import fbp
from .. import memory, slabs
from ..file_run import FileRun
from ..output import Output
from ..tasks import task_slices
from ..whole_object import WholeObject
from ..whole_object.rays import Rays
from .fbp_limits import fbp_takes
from .problem import Problem


def reconstruct_at_once(run: FileRun, problem: Problem, output: Output) -> str:
    """Every rank calls this, and holds a share of the slices and of the rows. Returns the device."""
    whole_object, method, wanted = problem.whole_object, problem.method, problem.solved_slices
    grid, scan = whole_object.grid, problem.scan
    if output.needs_samples:  # No slice is known before all are.
        output.try_start()
    else:
        output.start()
    slices, rows = range(grid.shape[0]), range(scan.shape[1])
    if problem.slices_match_rows:  # No ray leaves its slice, so those that were not asked for are left out.
        grid, scan, slices, rows = slabs.slab_of(grid, wanted), slabs.band_of(scan, wanted), wanted, wanted
    if run.ranks.comm is None:
        projector = Projector(grid, scan, model=problem.model, **run.projector_options)
    else:
        from ..._distributed.shared_projector import Projector as SharedProjector

        if run.ranks.size > min(len(slices), len(rows)):
            raise ValueError(
                f"{run.ranks.size} ranks cannot share {len(slices)} slices and {len(rows)} rows. Start fewer."
            )
        projector = shared = SharedProjector(
            grid, scan, comm=run.ranks.comm, model=problem.model, **run.projector_options
        )
        slices, rows = slices[shared.volume_index[1]], rows[shared.projections_index[2]]

    shape = len(slices), *grid.shape[1:]
    # Larger arrays lie in files, since a solver holds up to about six more of them.
    most_bytes = run.budget // 4
    with run.ranks.together():
        data = problem.read_band(run, rows, most_bytes)
        volume = memory.allocate(shape, most_bytes, run.scratch)
        starts_from_fbp = whole_object.is_long and fbp_takes(grid, scan)
        spare = memory.allocate(shape, most_bytes, run.scratch) if starts_from_fbp else None
        start = whole_object.start(slices, volume)
        run.wait_for_device()

    scratch = run.scratch if max(data.nbytes, volume.nbytes) > most_bytes else None
    with run.log.timing("computing"), run.log.progress(method.name, method.options["iterations"], "iterations"):
        if spare is not None:
            _add_smooth_fbp(whole_object, projector, run.ranks, slices, data, volume, spare)
            del spare
        whole_object.solve(
            method, projector, data, volume, start=start, scratch=scratch, callback=lambda _: run.log.advance(1)
        )

    own = range(max(slices.start, wanted.start), min(slices.stop, wanted.stop))
    result = problem.cropped(volume[own.start - slices.start :][: len(own)])
    parts = task_slices(len(own), volume[0].nbytes)
    if output.needs_samples:
        with run.ranks.together(), run.log.timing("measuring the range"):
            for part in parts:
                output.measure(result[part])
        output.start(is_computed=True)
    with run.ranks.together(), run.log.timing("waiting for writing"):
        for part in parts:
            output.store(own[part].start - wanted.start, result[part])
    return projector.describe()


def _add_smooth_fbp(
    whole_object: WholeObject,
    projector: Projector,
    ranks: Ranks,
    slices: range,
    data: Floats,
    start: Floats,
    spare: Floats,
) -> None:
    """start += fbp(data - A start), smoothed, within the field of view.

    Few views see the ends of a cone, so a solver keeps there much of what it starts from. Beyond the volume, the object
    is taken to go on as it is in the volume's end slices. Every rank calls this: its `start` and its work array `spare`
    hold these `slices` of the whole object's grid.
    """
    np.negative(start, out=spare)
    projector.forward_project(spare, out=data, accumulate=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReconstructionWarning)
        # With few views, finer details would come with streaks.
        fbp(projector, data, filter="hann", cutoff=min(len(data) / max(start.shape[1:]), 1), out=spare)
    projector.forward_project(start, out=data, accumulate=True)  # This restores the data.
    first, last = whole_object.first_slice, whole_object.first_slice + whole_object.volume.shape[0] - 1
    for end, beyond in [(first, slice(max(first - slices.start, 0))), (last, slice(max(last - slices.start, 0), None))]:
        owned = ranks.gather(np.array(spare[end - slices.start]) if end in slices else None)
        spare[beyond] = next(each for each in owned if each is not None)
    np.add(start, spare, out=start, where=Rays(projector.scan).field_of_view(whole_object.grid))
