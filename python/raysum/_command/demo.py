"""``raysum demo``: projects a 3D phantom and reconstructs it, on the GPU if there is one, and saves a picture."""

import time
from collections.abc import Callable

import numpy as np

import raysum as rs

from .._arrays import Floats
from .._errors import ArgumentError
from ..prepare import _pictures

#: The height and width of each of the six panels, in pixels.
_PANEL = 512


def _timed(name: str, operation: Callable[[], Floats]) -> Floats:
    operation()  # The first call also prepares the device.
    start = time.perf_counter()
    result = operation()
    print(f"{name:<26}{1e3 * (time.perf_counter() - start):8.1f} ms")
    return result


def _save_picture(path: str, volume: Floats, projections: Floats, reconstruction: Floats, *, force: bool) -> None:
    middle = len(volume) // 2
    densities, line_integrals = 1.0, float(projections.max())  # These values are drawn white.
    panels = [
        ("Phantom, z = 0", volume[middle], densities),
        ("Projection at 0 degrees", projections[0], line_integrals),
        ("Reconstruction, z = 0", reconstruction[middle], densities),
        ("Phantom, x = 0", volume[:, :, middle], densities),
        ("Sinogram, z = 0", projections[:, middle], line_integrals),
        ("Reconstruction, x = 0", reconstruction[:, :, middle], densities),
    ]
    pictures = []
    for _, image, white in panels:
        square = _pictures.resampled(_pictures.resampled(image, _PANEL, 0), _PANEL, 1)
        pictures.append(_pictures.in_grey(square[::-1], 0, white))  # Indices grow upwards.
    _pictures.save_sheet(path, pictures, [label for label, _, _ in panels], across=3, force=force)


def run(size: int = 256, out: str = "demo.png", force: bool = False) -> None:
    if not 8 <= size <= 2048:
        raise ArgumentError("size", f"is {size}, but must be at least 8 and at most 2048.")
    _pictures.check_target(out, force)
    views = 3 * size // 2

    # The detector is wide enough to see the corners of the volume in every view.
    scan = rs.parallel_beam(np.linspace(0, np.pi, views, endpoint=False), (size, 3 * size // 2))
    A = rs.Projector(rs.Grid((size, size, size)), scan)
    print(f"{size}^3 voxels, {views} views, NumPy arrays in and out; {A.describe()}")

    volume = rs.phantoms.sample(rs.phantoms.shepp_logan(A.grid), A.grid, supersampling=2)
    projections = _timed("Forward projection", lambda: A(volume))
    reconstruction = _timed("Filtered back projection", lambda: rs.fbp(A, projections))
    error = np.sqrt(np.sum((reconstruction - volume) ** 2) / np.sum(volume**2))
    print(f"{'Relative L2 error':<26}{100 * error:8.1f} %")
    _save_picture(out, volume, projections, reconstruction, force=force)
    print(f"Saved {out}")
