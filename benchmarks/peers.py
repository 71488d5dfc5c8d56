"""ASTRA and LEAP, each in its fastest form: its own layout, sorted views, and its quickest back projector."""

import ctypes
import functools
import importlib
import os
import sys
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from arrays import Array
from contenders import Contender, UnsupportedError
from workloads import Floats, Method, Operator, Workload

#: Where fetch_peers.sh puts them. Without it, installed copies are used.
FOLDER = Path(__file__).resolve().parent.parent / ".peers"


def environment() -> dict[str, str]:
    """The variables that a process needs from its start to load the peers."""
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(FOLDER / "lib"), os.environ.get("LD_LIBRARY_PATH")]))}


@functools.cache
def load(module: str) -> Any:
    if FOLDER.exists():
        sys.path.append(str(FOLDER))
        try:
            ctypes.CDLL("libcufft.so.11")
        except OSError:
            ctypes.CDLL(str(FOLDER / "fallback" / "libcufft.so.11"))
    return importlib.import_module(module)


class Peer(Contender):
    back_operator: Operator = "interpolating"
    # Loose, since the peers' models differ from ours. On noise, a wrong geometry gives about 1.4.
    tolerance = 0.35
    samples = 1000
    blank = 0.0

    def __init__(self, workload: Workload) -> None:
        self.workload = workload.in_order()

    @classmethod
    @abstractmethod
    def forms(cls, workload: Workload) -> list[str]:
        """The ways to run the workload that may be the fastest. Each is a second argument for the constructor."""

    def _require_one_row_per_slice(self) -> None:
        workload = self.workload
        if workload.tilt != 0 or workload.roll != 0 or workload.rotation_axis != "z":
            raise UnsupportedError("its parallel rays must lie in the z slices")
        if workload.pixel_size != 1 or workload.axis_shift[0] != 0:
            raise UnsupportedError("its detector rows must coincide with the slices")


class Astra(Peer):
    name = "ASTRA"
    takes_sinograms = True
    _one_long_row = False

    @classmethod
    def forms(cls, workload: Workload) -> list[str]:
        if workload.device == "cpu":
            return ["2D"]
        if not workload.planar:
            return ["3D"]
        return ["2D", "3D", "3D by image"] if workload.cone else ["2D", "3D"]

    def __init__(self, workload: Workload, form: str) -> None:
        super().__init__(workload)
        self._astra = load("astra")
        self._module = self._astra.projector if form == "2D" else self._astra.projector3d
        # A direction has a projector, and the indices of the parts of the arrays that it is called on.
        self._forward: tuple[int, list[Any]]
        self._back: tuple[int, list[Any]]
        if form == "2D":
            self._forward = self._back = self._projector_2d(), list(range(self.workload.volume[0]))
        elif workload.cone and workload.planar:
            self._prepare_fans(stacked=form == "3D")
        else:
            vectors = np.hstack(self.workload.vectors())
            if workload.radius is not None:
                vectors = np.column_stack([vectors, np.full(workload.views, workload.radius)])
            kind = "cyl_cone_vec" if workload.curved else "cone_vec" if workload.cone else "parallel3d_vec"
            nz = workload.volume[0]
            self._forward = self._back = self._projector_3d(kind, vectors, slices=nz, rows=nz), [...]

    def _projector_2d(self) -> int:
        workload = self.workload
        nz, ny, nx = workload.volume
        if workload.cone and not workload.planar:
            raise UnsupportedError("it has no cone beam on the CPU")
        if not workload.cone:
            self._require_one_row_per_slice()
        self.workload = replace(workload, mirrored=True)  # its y points down in 2D
        model = "cuda"
        if workload.device == "cpu":  # one slice of the loop is timed
            self.workload = replace(self.workload, volume=(1, ny, nx))
            self.time_factor = nz
            self.back_operator = "adjoint"
            model = "strip_fanflat" if workload.cone else "linear"
        angles, astra = workload.angles(), self._astra
        if workload.cone:
            scan = astra.create_proj_geom("fanflat", workload.pixel_size, nx, angles, *2 * [workload.source_distance])
        else:
            scan = astra.create_proj_geom("parallel_vec", nx, np.hstack([v[:, :2] for v in workload.vectors()[:3]]))
        return int(astra.create_projector(model, scan, astra.create_vol_geom(ny, nx)))

    def _projector_3d(self, kind: str, vectors: Floats, slices: int, rows: int, **settings: str) -> int:
        _, ny, nx = self.workload.volume
        scan, grid = self._astra.create_proj_geom(kind, rows, nx, vectors), self._astra.create_vol_geom(ny, nx, slices)
        return int(
            self._module.create({"type": "cuda3d", "ProjectionGeometry": scan, "VolumeGeometry": grid} | settings)
        )

    def _prepare_fans(self, stacked: bool) -> None:
        """A fan is a cone with one row.

        Forward, the views of all images can be one scan of the stack. Back, each image would then visit every other's
        views, so that is always a call per image.
        """
        images = self.workload.volume[0]
        vectors = np.hstack(self.workload.vectors())
        one_image = self._projector_3d("cone_vec", vectors, slices=1, rows=1, ProjectionKernel="2d_weighting")
        self._forward = self._back = one_image, [slice(image, image + 1) for image in range(images)]
        if stacked:
            lifted = np.tile(vectors, (images, 1, 1))
            lifted[:, :, [2, 5]] = (np.arange(images) - (images - 1) / 2)[:, None, None]  # z of source and detector
            self._forward = self._projector_3d("cone_vec", lifted.reshape(-1, 12), slices=images, rows=1), [...]
            self._one_long_row = True

    @classmethod
    def version(cls) -> str:
        return str(load("astra").__version__)

    def forward(self, volume: Array, projections: Array) -> None:
        projector, parts = self._forward
        sinograms = self._as_stored(projections)
        if self._one_long_row:
            sinograms = sinograms.reshape(1, -1, sinograms.shape[-1])
        for part in parts:
            self._module.direct_FP(projector, volume[part], out=sinograms[part])

    def back(self, projections: Array, volume: Array) -> None:
        projector, parts = self._back
        sinograms = self._as_stored(projections)
        for part in parts:
            self._module.direct_BP(projector, sinograms[part], out=volume[part])

    def reconstruct(self, method: Method, iterations: int, projections: Array, volume: Array) -> None:
        workload, astra = self.workload, self._astra
        if workload.device == "cpu":
            raise UnsupportedError("it has no 3D algorithm on the CPU")
        nz, ny, nx = workload.volume
        if workload.cone and not workload.roll and not any(workload.axis_shift):
            pitch, distance = workload.pixel_size, workload.source_distance
            scan = astra.create_proj_geom("cone", pitch, pitch, nz, nx, workload.angles(), distance, distance)
        else:
            beam = "cone_vec" if workload.cone else "parallel3d_vec"
            scan = astra.create_proj_geom(beam, nz, nx, np.hstack(workload.vectors()))
        linked = {
            "ProjectionDataId": astra.data3d.link("-sino", scan, self._as_stored(projections)),
            "ReconstructionDataId": astra.data3d.link("-vol", astra.create_vol_geom(ny, nx, nz), volume),
        }
        kind = {"sirt": "SIRT3D_CUDA", "cgls": "CGLS3D_CUDA", "fbp": "FDK_CUDA"}[method]
        algorithm = astra.algorithm.create({"type": kind} | linked)
        astra.algorithm.run(algorithm, iterations)
        astra.algorithm.delete(algorithm)
        astra.data3d.delete(list(linked.values()))

    def finish(self) -> dict[str, Any]:
        self._module.delete(list({self._forward[0], self._back[0]}))
        return {}


class Leap(Peer):
    name = "LEAP"
    #: Over this many voxels times views, its forward projection takes minutes. So only some views are timed.
    _MOST_UPDATES, _VIEW_STEP = 1e13, 20

    @classmethod
    def forms(cls, workload: Workload) -> list[str]:
        if workload.cone and workload.tilt:
            return ["modular"]
        return ["3D", "modular"] if workload.cone and workload.roll else ["3D"]

    def __init__(self, workload: Workload, form: str) -> None:
        super().__init__(workload)
        if workload.threads is not None:
            raise UnsupportedError("it has no setting for the number of threads")
        if workload.device == "cpu" and (workload.tilt or workload.roll):
            raise UnsupportedError("it needs a GPU for a tilt or a roll")
        if not workload.cone:
            self._require_one_row_per_slice()
        nz, ny, nx = workload.volume
        if nz * ny * nx * workload.views > self._MOST_UPDATES:
            self.workload = replace(self.workload, views=workload.views // self._VIEW_STEP)
            self.time_factor = workload.views / self.workload.views
        self._model = model = load("leapctype").tomographicModels()
        model.set_gpu(0 if workload.device == "cuda" else -1)
        accepted = (
            self._set_scan(form)
            and model.set_volume(nx, ny, nz, 1.0, 1.0)
            and model.set_diameterFOV(2.0 * max(nx, ny))  # no circular mask
            and model.set_projector("VD")
        )
        if not accepted:
            raise RuntimeError("LEAP refused the geometry")

    def _set_scan(self, form: str) -> Any:
        workload, model = self.workload, self._model
        du = workload.pixel_size
        detector = (*workload.projections, 1.0 if workload.planar else du, du)
        if form == "modular":
            source, center, u, v = (each.astype(np.float32) for each in workload.vectors())
            return model.set_modularbeam(*detector, source, center, v / du, u / du)
        orbit = (*detector, *workload.axis_position, np.degrees(workload.angles()).astype(np.float32))
        if not workload.cone:
            return model.set_parallelbeam(*orbit)
        distances = workload.source_distance, 2 * workload.source_distance
        if workload.planar:
            return model.set_fanbeam(*orbit, *distances)
        rise_per_radian = workload.rise_per_turn / (2 * np.pi)
        return model.set_conebeam(*orbit, *distances, helicalPitch=rise_per_radian, tiltAngle=workload.roll) and (
            model.set_curvedDetector() if workload.curved else model.set_flatDetector()
        )

    @classmethod
    def version(cls) -> str:
        return str(load("leapctype").tomographicModels().version())

    def forward(self, volume: Array, projections: Array) -> None:
        self._model.project(projections, volume)

    def back(self, projections: Array, volume: Array) -> None:
        self._model.backproject(projections, volume)


PEERS = (Astra, Leap)
