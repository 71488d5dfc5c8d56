"""``raysum demo``: projects a 3D phantom and reconstructs it, on the GPU if there is one, and saves a picture."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import raysum as rs

from ..io.writers.drafts import check_target, write_whole

Array = NDArray[np.float32]


def timed(name: str, operation: Callable[[], Array]) -> Array:
    operation()  # The first call also prepares the device.
    start = time.perf_counter()
    result = operation()
    print(f"{name:<26}{1e3 * (time.perf_counter() - start):8.1f} ms")
    return result


def picture(volume: Array, projections: Array, reconstruction: Array) -> bytes:
    from matplotlib.figure import Figure

    middle = len(volume) // 2
    panels = [
        ("Phantom, z = 0", volume[middle], 1),
        ("Projection at 0°", projections[0], None),
        ("Reconstruction, z = 0", reconstruction[middle], 1),
        ("Phantom, x = 0", volume[:, :, middle], 1),
        ("Sinogram, z = 0", projections[:, middle], None),
        ("Reconstruction, x = 0", reconstruction[:, :, middle], 1),
    ]
    figure = Figure(figsize=(10, 7), layout="constrained")
    for number, (title, image, white) in enumerate(panels, start=1):
        axes = figure.add_subplot(2, 3, number, title=title, xticks=[], yticks=[])
        axes.imshow(image, cmap="gray", vmin=0, vmax=white, origin="lower", extent=(0, 1, 0, 1))
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def run(size: int = 256, out: str = "demo.png", force: bool = False) -> None:
    if not 8 <= size <= 2048:
        raise ValueError(f"size= is {size}, but must be at least 8 and at most 2048.")
    if Path(out).suffix.lower() != ".png":
        raise ValueError(f"out= is {out}, but must end in .png.")
    check_target(Path(out), force)
    views = 3 * size // 2

    # The detector is wide enough to see the corners of the volume in every view.
    scan = rs.parallel_beam(np.linspace(0, np.pi, views, endpoint=False), (size, 3 * size // 2))
    A = rs.Projector(rs.Grid((size, size, size)), scan)
    print(f"{size}^3 voxels, {views} views, NumPy arrays in and out; {A.describe()}")

    volume = rs.phantoms.sample(rs.phantoms.shepp_logan(A.grid), A.grid, supersampling=2)
    projections = timed("Forward projection", lambda: A(volume))
    reconstruction = timed("Filtered back projection", lambda: rs.fbp(A, projections))
    error = np.sqrt(np.sum((reconstruction - volume) ** 2) / np.sum(volume**2))
    print(f"{'Relative L2 error':<26}{100 * error:8.1f} %")
    try:
        content = picture(volume, projections, reconstruction)
    except ImportError:
        print("The picture needs matplotlib: pip install matplotlib")
    else:
        write_whole(Path(out), content, force)
        print(f"Saved {out}")
