"""A script for the ASTRA Toolbox. Only its import has changed."""

import numpy as np

import raysum.astra as astra

vol_geom = astra.create_vol_geom(64, 64, 16)
proj_geom = astra.create_proj_geom("parallel3d", 1.0, 1.0, 16, 96, np.linspace(0, np.pi, 90, endpoint=False))
phantom_id, phantom = astra.data3d.shepp_logan(vol_geom)
sinogram_id, sinogram = astra.create_sino3d_gpu(phantom_id, proj_geom, vol_geom)

volume_id = astra.data3d.create("-vol", vol_geom)
config = astra.astra_dict("SIRT3D_CUDA")
config["ProjectionDataId"] = sinogram_id
config["ReconstructionDataId"] = volume_id
config["option"] = {"MinConstraint": 0}
algorithm_id = astra.algorithm.create(config)
astra.algorithm.run(algorithm_id, 300)
volume = astra.data3d.get(volume_id)

astra.algorithm.delete(algorithm_id)
astra.data3d.delete([phantom_id, sinogram_id, volume_id])

error = np.linalg.norm(volume - phantom) / np.linalg.norm(phantom)
print(f"{astra.get_gpu_info()}. The error is {error:.1%}.")
