"""Measured data: reconstruct it, project that again and compare. RAYSUM_PICTURES names a folder for pictures."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import raysum as rs
from support import CPU, distance, shared


@dataclass
class Measurement:
    line_integrals: np.ndarray
    degrees: np.ndarray
    axis_column: float
    credit: str
    most_residual: float

    def reconstruct(self, backend, axis_error=0):
        """The projector, the volume and its projections."""
        _, rows, cols = self.line_integrals.shape
        scan = rs.parallel_beam(np.radians(self.degrees), (rows, cols), axis_column=self.axis_column + axis_error)
        # Only voxels that every view sees can be reconstructed.
        radius = min(self.axis_column, cols - 1 - self.axis_column)
        width = 2 * int(radius) + 1
        projector = backend.projector(rs.Grid((rows, width, width)), scan)
        seen = np.hypot(*(np.indices((width, width)) - int(radius))) <= radius
        # The field of view alone is projected again, so nothing may be placed outside it.
        volume = rs.fbp(projector, self.line_integrals, padding=0) * seen
        return projector, volume, projector(volume)


def transmission(counts, flat, dark):
    """A dead pixel counts as not a number."""
    counts, flat, dark = (np.asarray(array, np.float64) for array in (counts, flat, dark))
    return (counts - dark) / np.where(flat > dark, flat - dark, np.nan)


def aps_tooth():
    path = shared("data", "aps_tooth", "tooth.h5")
    with pytest.importorskip("h5py").File(path) as file:
        data, flats, darks, degrees = (
            file["exchange"][key][()] for key in ("data", "data_white", "data_dark", "theta")
        )
    integrals = -np.log(transmission(data, flats.mean(axis=0), darks.mean(axis=0)))
    return Measurement(integrals, degrees, 295.9, "Advanced Photon Source", 0.014)


def dls_pin_tiffs():
    folder = shared("data", "dls_pin_tiffs")
    read = pytest.importorskip("tifffile").imread
    images = [read(path) for path in sorted(folder.glob("tiffs/*.tiff"))]
    through = transmission(images, read(folder / "flat_00001.tiff"), read(folder / "dark_00001.tiff"))
    air = np.nanmedian(through[:, :, :8])  # The flat field was taken in a brighter beam.
    integrals = -np.log(np.nan_to_num(through / air, nan=1))
    return Measurement(integrals, np.loadtxt(folder / "angles.txt")[10:101], 85.85, "Diamond Light Source", 0.031)


def neutron_360():
    counts = pytest.importorskip("tifffile").imread(shared("data", "neutron_360", "sinogram_360_neutron_image.tif"))
    columns = np.arange(counts.shape[1])
    alive = [np.interp(columns, columns[row > 0], row[row > 0]) for row in counts]
    integrals = -np.log(transmission(alive, counts[:, :30].mean(), 0))
    return Measurement(integrals[:, None], np.linspace(0, 360, 459), 244.8, "Nghia Vo, Diamond Light Source", 0.04)


def save_picture(path, title, measured, volume, again):
    row = measured.sum(axis=(0, 2)).argmax()
    panels = {
        f"slice {row}": volume[row],
        "measured": measured[:, row],
        "projected - measured": (again - measured)[:, row],
    }
    if len(volume) > 2:
        panels["vertical cut"] = volume[:, volume[row].sum(axis=1).argmax()]
    figure = pytest.importorskip("matplotlib.figure").Figure((4.6 * len(panels), 4.4), layout="constrained")
    figure.suptitle(title)
    for axes, (label, image) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        figure.colorbar(axes.imshow(image, "gray", aspect="auto"))
        axes.set_title(label)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


@pytest.fixture(scope="module", params=[aps_tooth, dls_pin_tiffs, neutron_360])
def real_scan(request):
    return request.param.__name__, request.param()


def test_the_reconstruction_explains_the_data(backend, real_scan):
    name, measurement = real_scan
    projector, volume, again = measurement.reconstruct(backend)
    residual = distance(again, measurement.line_integrals)
    summary = f"{name} ({backend.name}): residual {residual:.5f} on {projector.describe()}"
    print(summary)
    if folder := os.environ.get("RAYSUM_PICTURES"):
        title = f"{summary}\nData: {measurement.credit}"
        save_picture(Path(folder, f"{name}-{backend.name}.png"), title, measurement.line_integrals, volume, again)
    assert residual < measurement.most_residual
    if backend.device == "cuda" and len(volume) > 1:
        assert "slice-sharing" in projector.describe()


def test_a_wrong_axis_explains_it_less(real_scan):
    _, measurement = real_scan
    left, right, true = (distance(measurement.reconstruct(CPU, e)[2], measurement.line_integrals) for e in (-4, 4, 0))
    assert true < min(left, right)


def test_the_gpu_agrees_with_the_cpu(gpu_backend, real_scan):
    name, measurement = real_scan
    gpu, cpu = (measurement.reconstruct(backend)[1:] for backend in (gpu_backend, CPU))
    volumes, projections = map(distance, gpu, cpu)
    print(f"{name} ({gpu_backend.name}): {volumes:.1e} from the CPU's volume, {projections:.1e} from its projections")
    assert max(volumes, projections) <= 2 * gpu_backend.tolerance
