"""Against results recorded from ASTRA 2.5.0, whose interpolation weights have 8 bits."""

import json

import numpy as np
import pytest

import oracle
import raysum as rs
from astra_cases import CASES
from support import cone, distance, shared


def grid_of(geometry):
    names = [("Col", "X"), ("Row", "Y"), ("Slice", "Z")][: 3 if "GridSliceCount" in geometry else 2]
    counts = np.array([geometry[f"Grid{name}Count"] for name, _ in names])
    low, high = (np.array([geometry["option"][f"Window{end}{axis}"] for _, axis in names]) for end in ("Min", "Max"))
    return rs.Grid(counts[::-1], ((high - low) / counts)[::-1], (low + high) / 2)


def scan_of(geometry):
    if "DetectorCount" in geometry:
        detector = geometry["DetectorCount"]
    else:
        detector = geometry["DetectorRowCount"], geometry["DetectorColCount"]
    if "Vectors" in geometry:
        first, center, u, v, radius = np.hsplit(np.array(geometry["Vectors"]), [3, 6, 9, 12])
        if geometry["type"] == "parallel3d_vec":
            return rs.parallel_vectors(detector, ray=first, center=center, u=u, v=v)
        radius = radius.ravel() if radius.size else None
        return rs.cone_vectors(detector, source=first, center=center, u=u, v=v, radius=radius)
    pixel_size = geometry.get("DetectorWidth") or (geometry["DetectorSpacingY"], geometry["DetectorSpacingX"])
    if geometry["type"].startswith("parallel"):
        return rs.parallel_beam(geometry["ProjectionAngles"], detector, pixel_size)
    distances = geometry["DistanceOriginSource"], geometry["DistanceOriginDetector"]
    return cone(geometry["ProjectionAngles"], detector, pixel_size, distances)


def load(backend, case, *names):
    """The projector and recorded arrays. ASTRA's 2D images are upside down and its 3D projections are sinograms."""
    with np.load(shared("astra", "recorded.npz")) as file:
        entry = json.loads(str(file["index"]))[case]
        arrays = {name: file[f"{case}/{name}"] for name in names}
    grid, scan = grid_of(entry["vol_geom"]), scan_of(entry["proj_geom"])
    if grid.ndim == 3:
        arrays["fp"] = arrays["fp"].swapaxes(0, 1)
    else:
        arrays = {name: array if name == "fp" else array[::-1] for name, array in arrays.items()}
    return backend.projector(grid, scan), *arrays.values()


def report(label, result, recorded):
    print(f"{label}: {distance(result, recorded):.1e} from ASTRA")
    return distance(result, recorded)


def along_the_central_axis(grid, scan):
    """ASTRA steps all rays of a view along the central ray's dominant axis. These have it as their own, untied."""
    directions = np.array([oracle.rays(scan, view)[1] for view in range(scan.views)]) / grid.voxel_size[::-1]
    central = abs((scan.center - scan.source) / grid.voxel_size[::-1])
    untied = (central > 0.9999 * central.max(axis=1, keepdims=True)).sum(axis=1) == 1
    same = abs(directions).argmax(axis=2) == central.argmax(axis=1)[:, None]
    return (same & untied[:, None]).reshape(scan.shape)


@pytest.mark.parametrize("case", CASES)
def test_forward_projection(backend, case):
    projector, volume, recorded = load(backend, case, "volume", "fp")
    grid, scan, result = projector.grid, projector.scan, projector(volume)
    if scan.beam == "cone":
        assert report(f"{case} fp, all rays", result, recorded) < 2.5e-3
    rays = along_the_central_axis(grid, scan) if scan.beam == "cone" else slice(None)
    if case == "parallel3d_vec_window":  # With non-cubic voxels, ASTRA's ray length is wrong in views along y.
        rays = abs(scan.ray / grid.voxel_size[::-1]).argmax(axis=1) != 1
    assert report(f"{case} fp", result[rays], recorded[rays]) < 1.2e-3


@pytest.mark.parametrize("case", CASES)
def test_interpolating_back_projection(backend, case):
    projector, projections, recorded = load(backend, case, "fp", "bp")
    assert report(f"{case} bp", projector.back_project(projections, interpolate=True), recorded) < 7e-4


def test_every_recording_is_compared():
    with np.load(shared("astra", "recorded.npz")) as file:
        assert sorted(json.loads(str(file["index"]))) == sorted(CASES)


@pytest.mark.parametrize(
    ("case", "algorithm"), [("parallel", "FBP"), ("fanflat", "FBP"), ("cone", "FDK"), ("cone_small_voxels", "FDK")]
)
def test_fbp(backend, case, algorithm):
    projector, projections, recorded = load(backend, case, "fp", f"{algorithm}_CUDAx1")
    assert report(f"{case} {algorithm}", rs.fbp(projector, projections), recorded) < 1e-3
