"""Reconstructions of an analytic phantom are at most 10% further from it than those by Joseph's model."""

import functools

import numpy as np
import pytest

import raysum as rs
from support import cone, distance, full_turn

GRID = rs.Grid((12, 24, 24))
PHANTOM = [
    rs.phantoms.Ellipsoid((10, 8.3, 4.9)),
    rs.phantoms.Ellipsoid((3, 2.3, 2.3), (3, 1.5, 0.8)),
    rs.phantoms.Ellipsoid((1.5, 1.5, 1.5), (-4.5, -2.2, -0.8), density=-0.5),
]
TRUTH = rs.phantoms.sample(PHANTOM, GRID, supersampling=4)

#: Where the footprint model misses that, with data that are means over the pixels.
MISSES = {
    ("fdk", "cone", 0.7): "The mean over a voxel blurs more than interpolation between finer pixels.",
    ("fdk", "cone", 1): "With rows that lie on the slices, Joseph's model hardly blurs along z.",
    ("cgls", "cone", 1): "With rows that lie on the slices, Joseph's model hardly blurs along z.",
}


@functools.cache
def measured(kind, pixel, rays):
    angles, detector = full_turn(44) + 0.1, (2 * round(10 / pixel), 2 * round(14 / pixel))
    if kind == "cone":
        scan = cone(angles, detector, 1.5 * pixel, (72, 36))
    else:
        scan = rs.parallel_beam(angles, detector, pixel, tilt=0.3)
    return scan, rs.phantoms.project(PHANTOM, scan, supersampling=rays)


def least_error(method, A, y):
    if method == "fdk":
        return distance(rs.fbp(A, y), TRUTH)
    errors = []

    def has_passed_the_best(state):
        errors.append(distance(state.volume(), TRUTH))
        return bool(errors[-1] > 1.05 * np.min(errors))

    rs.cgls(A, y, iterations=12, callback=has_passed_the_best)
    return min(errors)


@pytest.mark.parametrize("rays", [1, 3], ids=["lines", "means"])
@pytest.mark.parametrize("pixel", [0.7, 1, 1.6])
@pytest.mark.parametrize("kind", ["cone", "tilted"])
@pytest.mark.parametrize("method", ["fdk", "cgls"])
def test_errors_are_near_josephs(request, device, method, kind, pixel, rays):
    if rays > 1 and (reason := MISSES.get((method, kind, pixel))):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError))
    scan, y = measured(kind, pixel, rays)
    error = least_error(method, rs.Projector(GRID, scan, device=device, model="footprint"), y)
    ratio = error / least_error(method, rs.Projector(GRID, scan, device="cpu", model="joseph"), y)
    print(f"{ratio:.3f} times Joseph's error")
    assert ratio <= 1.1
