"""Data to reconstruct, and float64 checks of the results. No code is shared with Raysum."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arrays import Array, HostArrays, arrays_on
from checking import Reference, SliceMatrix
from workloads import Model, Reconstruction, Shape, Workload

_SAMPLES = 10_000
#: Rounding makes conjugate gradients repeat a direction now and then. They may lag float64 by this many iterations.
_CGLS_DELAY = 2
#: Of the methods that are checked by how well their result explains the data.
_MOST_MISFIT = 0.1


@dataclass
class Problem:
    #: Contiguous (views, rows, cols), on the workload's device.
    projections: Array
    #: Of a volume on that device.
    error: Callable[[Array], float]
    #: The error that the method itself leaves room for, whatever the precision.
    least_tolerance: float = 0


def problem_of(job: Reconstruction, model: Model) -> Problem:
    arrays = arrays_on(job.workload.device)
    if job.method == "fbp":
        return _filtered_problem(arrays, job.workload, model)
    if model != "joseph":
        raise ValueError("the solvers are checked under Joseph's model only")
    return _iterative_problem(arrays, job)


def _filtered_problem(arrays: HostArrays, workload: Workload, model: Model) -> Problem:
    """Noise that ends before the detector's edges, so that the padding is zero in any library."""
    views, rows, cols = workload.projections
    projections = arrays.noise(workload.projections)
    margin = max(1, cols // 16)
    projections[..., :margin] = projections[..., -margin:] = 0
    if workload.cone:
        projections[:, 0] = projections[:, -1] = 0

    lags = np.subtract.outer(np.arange(cols), np.arange(cols))
    before, ramp, after = (
        np.where(lag % 2 == 1, -1 / (np.pi * np.maximum(abs(lag), 1)) ** 2, 0.25 * (lag == 0))
        for lag in (lags - 1, lags, lags + 1)
    )
    if model == "footprint":  # Its filter undoes the blur of a pixel's width.
        ramp += (2 * ramp - before - after) / 24
    # The interpolating back projection brings magnification^2 / pitch^2. FDK needs half that magnification^2.
    # A rolled detector is filtered along its rows, whose pixels lie closer across the axis by the cosine of the roll.
    weights = np.full((rows, cols), np.pi / views * workload.pixel_size / np.cos(np.radians(workload.roll)))
    if workload.cone:
        axis_row, axis_column = workload.axis_position
        v, u = (
            workload.pixel_size * each for each in np.ix_(np.arange(rows) - axis_row, np.arange(cols) - axis_column)
        )
        distance = 2 * workload.source_distance
        weights *= distance / np.sqrt(distance**2 + u**2 + v**2) / 2
    ramp, weights = arrays.put(ramp), arrays.put(weights)
    filtered = arrays.empty(workload.projections)
    step = max(1, arrays.chunk // (rows * cols))
    for first in range(0, views, step):
        filtered[first : first + step] = (projections[first : first + step] * weights) @ ramp
    return Problem(projections, Reference(arrays, workload, model, "interpolating", filtered, _SAMPLES).error)


def _iterative_problem(arrays: HostArrays, job: Reconstruction) -> Problem:
    """Every slice is a multiple of one random image, so SIRT and CGLS give multiples of their 2D result."""
    workload = job.workload
    nz, ny, nx = workload.volume
    sinogram, images = _solved_slice(workload.device, workload.volume, workload.views, job.iterations)
    scales = arrays.put(np.random.default_rng(0).uniform(0.5, 1.5, (nz, 1)))
    projections = arrays.empty(workload.projections)
    projections[...] = sinogram.reshape(workload.views, 1, nx) * scales

    def difference(volume: Array) -> float:
        return _distance(volume.reshape(nz, ny * nx), scales * images[job.method][-1])

    def misfit(volume: Array) -> float:
        if not math.isfinite(float(volume.sum())) or not volume.any():
            return math.inf
        return Reference(arrays, workload, "joseph", "forward", volume, _SAMPLES).error(projections)

    if job.method == "sirt":
        return Problem(projections, difference)
    if job.method == "cgls":
        return Problem(projections, difference, _distance(images["cgls"][-1 - _CGLS_DELAY], images["cgls"][-1]))
    return Problem(projections, misfit, _MOST_MISFIT)


def _distance(result: Array, expected: Array) -> float:
    ratio = float(((result - expected) ** 2).sum() / (expected**2).sum())
    return math.sqrt(ratio) if math.isfinite(ratio) else math.inf


@functools.cache
def _solved_slice(device: str, volume: Shape, views: int, iterations: int) -> tuple[Array, dict[str, list[Array]]]:
    """The sinogram of a disc of random blocks, and the iterates of SIRT and CGLS. All are flat."""
    arrays = arrays_on(device)
    matrix = SliceMatrix(arrays, Workload("", volume, views))
    _, ny, nx = volume
    i, j = np.indices((ny, nx))
    disc = np.hypot((2 * i + 1) / ny - 1, (2 * j + 1) / nx - 1) < 0.9
    image = arrays.put((disc * np.random.default_rng(0).uniform(0, 1, (16, 16))[16 * i // ny, 16 * j // nx]).ravel())
    sinogram = matrix.forward(image)

    by_sirt = [0 * image]
    rows, columns = matrix.forward(0 * image + 1), matrix.adjoint(0 * sinogram + 1)
    for _ in range(iterations):
        by_sirt.append(by_sirt[-1] + matrix.adjoint((sinogram - matrix.forward(by_sirt[-1])) / rows) / columns)

    by_cgls, direction, residual, last = [0 * image], 0 * image, sinogram, 1.0
    for _ in range(iterations):
        gradient = matrix.adjoint(residual)
        slope = (gradient**2).sum()
        direction, last = gradient + slope / last * direction, slope
        projected = matrix.forward(direction)
        step = slope / (projected**2).sum()
        by_cgls.append(by_cgls[-1] + step * direction)
        residual = residual - step * projected
    return sinogram, {"sirt": by_sirt, "cgls": by_cgls}
