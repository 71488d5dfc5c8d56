"""The iterative solvers. Each function is a signature and its documentation, and hands all arguments to `solve`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from .. import _core
from .._operator.projector import Projector
from .solving import Callback, Folder, solve


def sirt(
    projector: Projector,
    projections: Any,
    *,
    iterations: int = 100,
    start: Any = None,
    relaxation: float | None = None,
    min: Any = None,
    max: Any = None,
    volume_mask: Any = None,
    data_weights: Any = None,
    tolerance: float | None = None,
    interpolate: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    scratch: Folder | None = None,
    out: Any = None,
) -> Any:
    """The simultaneous iterative reconstruction technique: ``x += C A' R (y - A x)``.

    R and C are the inverse row and column sums. ``start``, ``min``, ``max`` and ``volume_mask`` are numbers or arrays
    that broadcast to the volume, and ``data_weights`` to the projections. The arrays may be boolean, of any library,
    and on the host or the device. The call returns when the run has ended; Ctrl-C interrupts it.

    Args:
        projector: The geometry, the device and the precision.
        projections: Line integrals of shape ``(..., *projector.scan.shape)``. The members of a batch are independent.
        iterations: The most to do.
        start: The first volume, 0 by default. It may be ``out`` itself.
        relaxation: A factor on each step, between 0 and 2. By default 1.
        min: The least value of a voxel. By default there is none.
        max: The greatest value of a voxel. By default there is none.
        volume_mask: From 0 to 1: a factor on each voxel's steps. Where it is 0, the voxel keeps its start value.
        data_weights: The weight of each measurement. Where it is 0, the measurement is ignored and may be a NaN.
        tolerance: A member of the batch stops once its residual is at most this share of that of an empty volume.
        interpolate: Whether to take the interpolating back projection in place of the adjoint, as ASTRA does.
        callback: Gets a `SolverState` after each iteration, and may return True to end the run.
        progress: Whether to show a progress bar. By default only for a long run in a terminal or a notebook.
        scratch: A folder for the work arrays that would else lie in the host's memory. No file is left there.
        out: A float32 array of shape ``(..., *projector.grid.shape)`` to write.

    Returns:
        Attenuation per unit length: ``out``, or a new array of the same kind as ``projections``.
    """
    return solve("sirt", **locals())


def sart(
    projector: Projector,
    projections: Any,
    *,
    iterations: int = 10,
    subsets: int | None = None,
    order: ArrayLike | None = None,
    start: Any = None,
    relaxation: float | None = None,
    min: Any = None,
    max: Any = None,
    volume_mask: Any = None,
    data_weights: Any = None,
    tolerance: float | None = None,
    interpolate: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    scratch: Folder | None = None,
    out: Any = None,
) -> Any:
    """The update of `sirt`, for one subset of the views after another. An iteration visits every subset.

    The result and the other arguments are those of `sirt`.

    Args:
        subsets: Subset s has views s, s + subsets, and so on. By default 10, or one for each view if there are fewer.
        order: The subsets that an iteration visits, in turn. It may repeat or omit some.
    """
    return solve("sart", **locals())


def cgls(
    projector: Projector,
    projections: Any,
    *,
    iterations: int = 20,
    start: Any = None,
    volume_mask: Any = None,
    data_weights: Any = None,
    tolerance: float | None = None,
    interpolate: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    scratch: Folder | None = None,
    out: Any = None,
) -> Any:
    """Conjugate gradients for the least squares: minimises the sum of ``data_weights * (A(x) - y)**2``.

    It converges much faster than `sirt`, and fits the noise sooner. It has no bounds and finds its own steps. The
    result and the arguments are those of `sirt`.
    """
    return solve("cgls", **locals())


def resume_cgls(projector: Projector, projections: Any, *, state: _core.CglsState, **options: Any) -> Any:
    """`cgls`, which goes on from `state` unless that is new, and leaves there what the next call needs.

    Calls that pass the last result as ``start``, and otherwise the same problem, give the bits of one long run.
    """
    return solve("cgls", projector, projections, resume=state, callback=None, scratch=None, **options)


def osem(
    projector: Projector,
    projections: Any,
    *,
    iterations: int = 10,
    subsets: int | None = None,
    order: ArrayLike | None = None,
    start: Any = None,
    relaxation: float | None = None,
    min: Any = None,
    max: Any = None,
    volume_mask: Any = None,
    data_weights: Any = None,
    tolerance: float | None = None,
    interpolate: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    scratch: Folder | None = None,
    out: Any = None,
) -> Any:
    """Expectation maximisation with ordered subsets: ``x *= C A' (y / A x)``. An iteration visits every subset.

    The result has no negative value. Nor may the data, beyond the dips that the footprint model itself projects.
    With one subset this is MLEM. The result and the other arguments are those of `sirt`.

    Args:
        subsets: Subset s has views s, s + subsets, and so on. By default 10, or one for each view if there are fewer.
        order: The subsets that an iteration visits, in turn. It may repeat or omit some.
        start: The first volume; a voxel that is 0 stays 0. By default, or for the number 0, a constant that matches
            the data.
        relaxation: A factor on each step, above 0 and at most 1. By default 1.
    """
    return solve("osem", **locals())


def tv(
    projector: Projector,
    projections: Any,
    *,
    weight: float,
    iterations: int = 200,
    start: Any = None,
    min: Any = None,
    max: Any = None,
    volume_mask: Any = None,
    data_weights: Any = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    scratch: Folder | None = None,
    out: Any = None,
) -> Any:
    """Total-variation regularisation: minimises ``|A(x) - y|**2 / 2 + weight * sum(|gradient(x)|)``.

    The gradient takes forward differences per unit length, and ``data_weights`` multiply the squares. The step sizes
    are found automatically. The result and the other arguments are those of `sirt`.

    Args:
        weight: Not negative. A larger one gives a flatter volume.
        tolerance: A member of the batch stops once an iteration changes it by at most this share of its norm.
    """
    return solve("tv", **locals())


class Solver(NamedTuple):
    """A solver, and what `reconstruct_file` must know of it."""

    function: Callable[..., Any]
    #: Whether it compares neighbouring voxels, as a prior does. Its slices can then not be solved one by one.
    smooths: bool
    #: Whether the data and the volume must have no negative value.
    needs_nonnegative: bool = False


#: `reconstruct_file` and the command take their methods from here.
SOLVERS = {
    "sirt": Solver(sirt, smooths=False),
    "sart": Solver(sart, smooths=False),
    "cgls": Solver(cgls, smooths=False),
    "osem": Solver(osem, smooths=False, needs_nonnegative=True),
    "tv": Solver(tv, smooths=True),
}
