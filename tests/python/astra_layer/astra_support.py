"""What the tests of raysum.astra share."""

import numpy as np

import raysum.astra as astra
from support import full_turn, half_turn, noise

IMAGE = astra.create_vol_geom(12, 14)
PARALLEL = astra.create_proj_geom("parallel", 0.9, 23, half_turn(10) + 0.1)
FAN = astra.create_proj_geom("fanflat", 1.4, 27, full_turn(18) + 0.1, 60, 30)
VOLUME = astra.create_vol_geom(12, 14, 6)
PARALLEL3D = astra.create_proj_geom("parallel3d", 0.9, 1.1, 7, 23, half_turn(10) + 0.1)
CONE = astra.create_proj_geom("cone", 1.4, 1.6, 9, 27, full_turn(18) + 0.1, 60, 30)


def values(geometry, seed=0):
    """Positive noise."""
    return 1 + abs(noise(astra.geom_size(geometry), seed))


def data_module(geometry):
    return astra.data3d if len(astra.geom_size(geometry)) == 3 else astra.data2d


class Run:
    """An algorithm with its data objects. Arrays among the options become data objects too."""

    def __init__(self, kind, pg, vg, sinogram=None, volume=None, projector=None, **options):
        self.data = data_module(vg)
        self.volume, self.sinogram = self.data.create("-vol", vg, volume), self.data.create("-sino", pg, sinogram)
        self.output = self.sinogram if kind.startswith("FP") else self.volume
        for key, value in options.items():
            if key == "FilterSinogramId":
                geometry = astra.create_proj_geom("parallel", 1, value.shape[1], np.zeros(len(value)))
                options[key] = astra.data2d.create("-sino", geometry, value)
            elif key.endswith("Id"):
                options[key] = self.data.create(*(("-sino", pg) if "Sinogram" in key else ("-vol", vg)), value)
        config = astra.astra_dict(kind) | {"ProjectionDataId": self.sinogram, "option": options}
        config["VolumeDataId" if kind.startswith("FP") else "ReconstructionDataId"] = self.volume
        if projector or "CUDA" not in kind:
            config["ProjectorId"] = projector or cpu_projector(pg, vg)
        self.id = astra.algorithm.create(config)

    def __call__(self, iterations=1):
        astra.algorithm.run(self.id, iterations)
        return self.data.get(self.output)


def cpu_projector(pg, vg):
    return astra.create_projector("linear" if pg["type"].startswith("parallel") else "line_fanflat", pg, vg)


def forward(pg, vg, volume):
    return Run("FP3D_CUDA" if data_module(vg) is astra.data3d else "FP_CUDA", pg, vg, volume=volume)()
