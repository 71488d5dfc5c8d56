"""Libraries that were written for ASTRA, against analytic projections. conftest.py has called `install`."""

import importlib

import numpy as np
import pytest

import raysum as rs
from support import distance, half_turn, noise

pytestmark = pytest.mark.filterwarnings("ignore:Raysum computes the projector types")


def odl_problem(odl, beam, ndim):
    """A Gaussian off the centre, in a box off the origin, and its line integrals along ODL's own rays."""
    tomo = odl.applications.tomo
    low = np.array([-7.0, -9.0, -4.0])[:ndim]
    shape = np.array([32, 36, 16])[:ndim]
    space = odl.uniform_discr(low, low + shape / 2, shape, dtype="float32")
    angles = odl.uniform_partition(0, np.pi if beam == "parallel" else 2 * np.pi, 60 if beam == "parallel" else 90)
    detector = odl.uniform_partition([-18, -7][: ndim - 1], [18, 7][: ndim - 1], [90, 28][: ndim - 1])
    if beam == "parallel":
        geometry = (tomo.Parallel2dGeometry if ndim == 2 else tomo.Parallel3dAxisGeometry)(angles, detector)
    else:
        geometry = (tomo.FanBeamGeometry if ndim == 2 else tomo.ConeBeamGeometry)(angles, detector, 60, 20)
    center, sigma = np.array([2.0, -1.5, 0.3])[:ndim], 1.3
    blob = np.exp(-((space.points() - center) ** 2).sum(axis=1) / (2 * sigma**2)).reshape(space.shape)
    angle, *position = geometry.grid.meshgrid
    position = position[0] if ndim == 2 else position
    offset = geometry.det_point_position(angle, position) - center
    squared = (offset**2).sum(axis=-1) - (offset * geometry.det_to_src(angle, position)).sum(axis=-1) ** 2
    return space, geometry, blob, sigma * np.sqrt(2 * np.pi) * np.exp(-squared / (2 * sigma**2))


@pytest.mark.parametrize("beam", ["parallel", "cone"])
@pytest.mark.parametrize(("impl", "ndim"), [("astra_cpu", 2), ("astra_cuda", 2), ("astra_cuda", 3)])
def test_odl(impl, ndim, beam):
    odl = pytest.importorskip("odl")
    tomo = importlib.import_module("odl.applications.tomo")
    space, geometry, blob, exact = odl_problem(odl, beam, ndim)
    transform = tomo.RayTransform(space, geometry, impl=impl)
    x = space.element(blob)
    y = transform(x)
    assert distance(y.data, exact) < 0.03
    mismatch = abs(x.inner(transform.adjoint(y)) / y.inner(y) - 1)
    assert mismatch < (1e-4 if impl == "astra_cpu" else 0.02)
    assert distance(tomo.fbp_op(transform)(transform.range.element(exact)).data, blob) < 0.05


@pytest.mark.parametrize(
    ("method", "iterations"), [("FBP", 1), ("FBP_CUDA", 1), ("SIRT", 100), ("SART", 600), ("CGLS_CUDA", 15)]
)
def test_algotom(method, iterations, monkeypatch):
    reconstruction = pytest.importorskip("algotom.rec.reconstruction")
    monkeypatch.setattr(reconstruction.cuda, "is_available", lambda: True)  # It asks Numba, and else drops "_CUDA".
    body = [rs.phantoms.Ellipsoid((17, 13), (2, -3), rotation=0.4), rs.phantoms.Ellipsoid((5, 5), (6, 1))]
    sinogram = rs.phantoms.project(body, rs.parallel_beam(half_turn(60), 64, axis_column=33.2), supersampling=4)
    options = {"method": method, "num_iter": iterations, "apply_log": False}
    image = reconstruction.astra_reconstruction(sinogram, 33.2, half_turn(60), **options)
    assert distance(image, rs.phantoms.sample(body, rs.Grid((64, 64)), supersampling=4)[::-1]) < 0.12


@pytest.mark.filterwarnings("ignore:TomographyWithAstra only supports CUDA")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("beam", ["parallel", "fanbeam", "conebeam"])
def test_deepinverse(beam, device, monkeypatch):
    deepinv, torch = pytest.importorskip("deepinv"), pytest.importorskip("torch")
    if device == "cpu":  # It makes a GPULink of each tensor, and refuses those on the host.
        monkeypatch.setattr("deepinv.physics.functional.astra._create_astra_link", torch.Tensor.detach)
    shape, detector = ((16, 32, 32), (28, 64)) if beam == "conebeam" else ((32, 32), 64)
    degrees = np.linspace(0, 180 if beam == "parallel" else 360, 90, endpoint=False)
    physics = deepinv.physics.TomographyWithAstra(
        shape, torch.from_numpy(degrees), detector, geometry_type=beam, normalize=False, device=device
    )
    angles, grid = -np.radians(degrees), rs.Grid(shape)
    cone = rs.cone_beam(angles, detector, source_distance=80, detector_distance=20)
    scan = rs.parallel_beam(angles, detector) if beam == "parallel" else cone
    body = rs.phantoms.Ellipsoid((11, 8, 6)[: grid.ndim], (2, -3, 0)[: grid.ndim], rotation=0.4)
    volume, exact = rs.phantoms.sample(body, grid, supersampling=3), rs.phantoms.project(body, scan, supersampling=2)
    x = torch.from_numpy(volume)[None, None].to(device).requires_grad_()
    y = physics.A(x)
    assert distance(y[0, 0].detach().cpu(), exact.swapaxes(0, 1) if beam == "conebeam" else exact) < 0.05
    weights = torch.from_numpy(1 + abs(noise(y.shape))).to(device)
    product = (y * weights).sum()
    product.backward()
    assert (x * x.grad).sum().item() == pytest.approx(product.item(), rel=0.03)
    image = physics.fbp(y.detach())[0, 0].cpu().numpy()
    assert np.median(image[volume == 1]) == pytest.approx(1, rel=0.05)
    assert distance(image, volume) < 0.2
