"""A pair of geometries with its options: Raysum's projector, on arrays in ASTRA's layout."""

from dataclasses import dataclass, replace
from typing import Any

import raysum as rs

from . import _gpus, _projector_cache
from ._config import Config, integer
from ._geometry import ProjectionGeometry, VolumeGeometry, read_projections, read_volume
from ._linking import Array, DeviceArray
from ._messages import as_astra_error


@dataclass(frozen=True)
class Operator:
    """What ASTRA calls a projector. The release's pickles of `OpTomo` hold its fields, and those of its geometries."""

    volume: VolumeGeometry
    projections: ProjectionGeometry
    #: ASTRA's GPU code has the interpolating back projection, and its CPU code the transpose.
    is_cuda: bool = True
    gpu_index: int = _gpus.CURRENT
    detector_supersampling: int = 1
    voxel_supersampling: int = 1
    #: Whether the kernel is ``2d_weighting``. The 3D arrays are then projected as a batch of one 2D image.
    is_one_slice: bool = False

    @property
    def ndim(self) -> int:
        return len(self.volume.shape)

    def __str__(self) -> str:
        return f"{'GPU' if self.is_cuda else 'CPU'} projector from {self.volume.shape} to {self.projections.shape}"

    def describe(self) -> dict[str, Any]:
        """Plain values for `from_description`, with ASTRA's dicts for the geometries."""
        options = {name: value for name, value in vars(self).items() if name not in ("volume", "projections")}
        return {"volume": self.volume.describe(), "projections": self.projections.as_given(), "options": options}

    @staticmethod
    def from_description(fields: dict[str, Any]) -> "Operator":
        volume, projections = read_volume(fields["volume"]), read_projections(fields["projections"])
        return Operator(volume, projections, **fields["options"])

    def with_options(self, config: Config) -> "Operator":
        """A copy with the GPU index and the supersampling of a configuration, where it gives them."""
        index = config.get("GPUindex", config.get("GPUIndex", self.gpu_index))
        per_voxel = config.count("VoxelSuperSampling", self.voxel_supersampling)
        return replace(
            self,
            gpu_index=integer("GPUindex", index, _gpus.CURRENT),
            detector_supersampling=config.count("DetectorSuperSampling", self.detector_supersampling),
            voxel_supersampling=config.count("PixelSuperSampling", per_voxel),
        )

    def projector(self, *arrays: Array) -> rs.Projector:
        """Raysum's projector for a call on these arrays. If one lies on a GPU, the call runs there."""
        choice = _gpus.chosen(self.gpu_index) if self.is_cuda else _gpus.GpuChoice()
        if any(isinstance(array, DeviceArray) for array in arrays):
            choice = replace(choice, indices=())
        return _projector_cache.get((self, choice), lambda: self._prepare(choice))

    def _prepare(self, choice: _gpus.GpuChoice) -> rs.Projector:
        devices = [f"cuda:{index}" for index in choice.indices] or ["auto" if self.is_cuda else "cpu"]
        with as_astra_error("this geometry"):
            grid = self.volume.grid()
            grid, scan = self.projections.in_slice(grid) if self.is_one_slice else (grid, self.projections.scan())
            return rs.Projector(
                grid,
                scan,
                device=devices if len(devices) > 1 else devices[0],
                model="joseph",
                supersampling=self.detector_supersampling,
                voxel_supersampling=self.voxel_supersampling,
                memory_limit=choice.memory_limit,
            )

    def views_first(self, projections: Any) -> Any:
        """The same memory with Raysum's order of axes."""
        return projections if self.ndim == 2 or self.is_one_slice else projections.swapaxes(0, 1)

    def forward(self, volume: Array, projections: Array, *, add: bool = False) -> None:
        self.projector(volume, projections).forward_project(volume, out=self.views_first(projections), accumulate=add)

    def back(self, volume: Array, projections: Array, *, add: bool = False) -> None:
        projector = self.projector(volume, projections)
        projector.back_project(self.views_first(projections), interpolate=self.is_cuda, out=volume, accumulate=add)

    def fbp(self, volume: Array, projections: Array, **options: Any) -> None:
        """There is no padding, since ASTRA takes everything beyond the detector for air."""
        rs.fbp(self.projector(volume, projections), self.views_first(projections), padding=0, out=volume, **options)

    def solve(self, method: Any, volume: Array, projections: Array, **options: Any) -> None:
        projector = self.projector(volume, projections)
        method(
            projector, self.views_first(projections), interpolate=self.is_cuda, progress=False, out=volume, **options
        )
