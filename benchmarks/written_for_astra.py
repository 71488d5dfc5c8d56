"""A 3D script that knows only ASTRA. Usage: written_for_astra.py SIZE ITERATIONS RESULTS.npz"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import astra
import numpy as np

size, iterations = int(sys.argv[1]), int(sys.argv[2])
seconds: dict[str, float] = {}


@contextmanager
def timed(part: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[part] = time.perf_counter() - start


# A cylinder of random blocks.
blocks = np.arange(size) * 16 // size
y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
layers = np.random.default_rng(0).random((16, 16, 16), np.float32)[:, blocks][:, :, blocks] * (np.hypot(x, y) < 0.9)
phantom = np.ascontiguousarray(layers)[blocks]

with timed("Start of CUDA, in a tiny projection"):
    tiny = astra.create_proj_geom("parallel3d", 1.0, 1.0, 8, 8, np.zeros(1))
    astra.data3d.delete(astra.create_sino3d_gpu(np.ones((8, 8, 8)), tiny, astra.create_vol_geom(8, 8, 8))[0])

with timed("Geometry"):
    vol_geom = astra.create_vol_geom(size, size, size)
    proj_geom = astra.create_proj_geom("parallel3d", 1.0, 1.0, size, size, np.linspace(0, np.pi, size, endpoint=False))

with timed("create_sino3d_gpu"):
    sinogram_id, sinogram = astra.create_sino3d_gpu(phantom, proj_geom, vol_geom)

with timed("data3d.create, from an array and empty"):
    data_id = astra.data3d.create("-sino", proj_geom, sinogram)
    back_id = astra.data3d.create("-vol", vol_geom)
    volume_id = astra.data3d.create("-vol", vol_geom)

for kind, output_id, count in [("BP3D_CUDA", back_id, 1), ("SIRT3D_CUDA", volume_id, iterations)]:
    with timed(f"{kind} x {count}"):
        config = astra.astra_dict(kind)
        config["ProjectionDataId"] = data_id
        config["ReconstructionDataId"] = output_id
        algorithm_id = astra.algorithm.create(config)
        astra.algorithm.run(algorithm_id, count)
        astra.algorithm.delete(algorithm_id)

with timed("data3d.get, twice"):
    back, volume = astra.data3d.get(back_id), astra.data3d.get(volume_id)

with timed("data3d.delete"):
    astra.data3d.delete([sinogram_id, data_id, back_id, volume_id])

np.savez(
    sys.argv[3],
    parts=list(seconds),
    seconds=list(seconds.values()),
    FP=sinogram.ravel()[::7],
    BP=back.ravel()[::7],
    SIRT=volume.ravel()[::7],
    error=np.linalg.norm((volume.ravel()[::7] - phantom.ravel()[::7]).astype(np.float64))
    / np.linalg.norm(phantom.ravel()[::7].astype(np.float64)),
)
