"""Geometry dicts, projectors, and projections or reconstructions in one call."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import _copies, _gpus, algorithm
from ._config import flag, integer
from ._data import DATA, Data
from ._geometry import KEYS, Description, Geometry, read_projections, read_volume
from ._messages import AstraError, choice
from ._operator import Operator
from ._projectors import PROJECTORS

__all__ = [
    "astra_dict",
    "create_backprojection",
    "create_backprojection3d_gpu",
    "create_proj_geom",
    "create_projector",
    "create_reconstruction",
    "create_sino",
    "create_sino3d_gpu",
    "create_vol_geom",
]


def astra_dict(intype: str) -> Description:
    """The start of a configuration."""
    return {"type": intype}


def create_vol_geom(*varargin: Any) -> Description:
    """Takes n, or rows and cols, or rows, cols and slices; then optionally minX, maxX, minY, maxY and minZ, maxZ.

    The counts may also be one sequence. The window is the outer edges, by default those of centred voxels of size 1.
    """
    values = list(varargin[0]) if len(varargin) == 1 and np.iterable(varargin[0]) else list(varargin)
    if len(values) not in (1, 2, 3, 6, 9):
        raise AstraError(f"create_vol_geom got {len(values)} numbers, but takes 1, 2 or 6 in 2D, and 3 or 9 in 3D.")
    ndim = 3 if len(values) in (3, 9) else 2
    keys = ["GridRowCount", "GridColCount", "GridSliceCount"][:ndim]
    counts = {key: integer(key, count) for key, count in zip(keys, values * 2, strict=False)}
    rows, cols, *slices = counts.values()
    edges = values[ndim:] or [side * count / 2 for count in (cols, rows, *slices) for side in (-1, 1)]
    names = [f"Window{end}{axis}" for axis in "XYZ"[:ndim] for end in ("Min", "Max")]
    return {"option": dict(zip(names, edges, strict=True)), **counts}


def create_proj_geom(intype: str, *args: Any) -> Description:
    """A projection geometry. The arguments after the type are:

    parallel: width, count, angles
    fanflat: width, count, angles, source distance, detector distance
    parallel3d: column spacing, row spacing, rows, cols, angles
    cone: column spacing, row spacing, rows, cols, angles, source distance, detector distance
    parallel_vec, fanflat_vec: count, vectors (views, 6)
    parallel3d_vec, cone_vec: rows, cols, vectors (views, 12)
    cyl_cone_vec: rows, cols, vectors (views, 13)
    """
    keys = KEYS[choice("The type of the projection geometry", intype, KEYS)]
    if len(args) < len(keys):  # Old scripts pass more, which ASTRA ignores.
        raise AstraError(f"A {intype} geometry got {len(args)} values, but needs {', '.join(keys)}.")
    return {"type": intype, **dict(zip(keys, args, strict=False))}


def create_projector(
    proj_type: str, proj_geom: Description, vol_geom: Description, options: Description | None = None
) -> int:
    """The id of a new projector: in `projector3d` for ``cuda3d``, and else in `projector`."""
    config = {"type": proj_type, "ProjectionGeometry": proj_geom, "VolumeGeometry": vol_geom, "options": options}
    return PROJECTORS[3 if proj_type == "cuda3d" else 2].create(config)


def _is_id(data: object) -> bool:
    return isinstance(data, int | np.integer)


def _input(name: str, data: Any, geometry: Geometry) -> Data:
    if _is_id(data):
        return DATA[len(geometry.shape)].find_like(name, data, geometry.shape)
    return Data(geometry, _copies.as_input(name, data, geometry.shape))


def _with_own_geometry(operator: Operator, key: str, data: Data) -> Operator:
    """As in `algorithm`, GPU code follows the geometry of a data object."""
    if type(data.geometry) is not type(getattr(operator, key)):
        raise AstraError(f"data is the id of {data}, but must be that of the {key}.")
    return replace(operator, **{key: data.geometry}) if operator.is_cuda else operator  # type: ignore[arg-type]


def _forward(operator: Operator, data: Any, with_copy: bool, gpu_index: int | None) -> Any:
    if gpu_index is not None:
        operator = replace(operator, gpu_index=integer("gpuIndex", gpu_index, _gpus.CURRENT))
    volume, projections = _input("data", data, operator.volume), Data(operator.projections)
    _with_own_geometry(operator, "volume", volume).forward(volume.array(), projections.array())
    return DATA[operator.ndim].add_result(projections, with_copy)


def _back(operator: Operator, data: Any, with_copy: bool) -> Any:
    volume, projections = Data(operator.volume), _input("data", data, operator.projections)
    _with_own_geometry(operator, "projections", projections).back(volume.array(), projections.array())
    return DATA[operator.ndim].add_result(volume, with_copy)


def create_sino(data: Any, proj_id: int, returnData: bool = True, gpuIndex: int | None = None) -> Any:
    """Projects an image or its id. Returns the id of a new sinogram, and with ``returnData`` a copy too."""
    return _forward(PROJECTORS[2].find("proj_id", proj_id), data, returnData, gpuIndex)


def create_backprojection(data: Any, proj_id: int, returnData: bool = True) -> Any:
    """Projects a sinogram or its id back. Returns the id of a new image, and with ``returnData`` a copy too."""
    return _back(PROJECTORS[2].find("proj_id", proj_id), data, returnData)


def create_sino3d_gpu(
    data: Any, proj_geom: Description, vol_geom: Description, returnData: bool = True, gpuIndex: int | None = None
) -> Any:
    """`create_sino` in 3D."""
    return _forward(Operator(read_volume(vol_geom, 3), read_projections(proj_geom, 3)), data, returnData, gpuIndex)


def create_backprojection3d_gpu(
    data: Any, proj_geom: Description, vol_geom: Description, returnData: bool = True
) -> Any:
    """`create_backprojection` in 3D."""
    return _back(Operator(read_volume(vol_geom, 3), read_projections(proj_geom, 3)), data, returnData)


def create_reconstruction(
    rec_type: str,
    proj_id: int,
    sinogram: Any,
    iterations: int = 1,
    use_mask: str = "no",
    mask: Any = None,
    use_minc: str = "no",
    minc: float = 0,
    use_maxc: str = "no",
    maxc: float = 255,
    returnData: bool = True,
    filterType: str | None = None,
    filterData: Any = None,
) -> Any:
    """Runs a 2D algorithm from 0, or EM from 1. Returns the id of a new image, and with ``returnData`` a copy too.

    ``sinogram``, ``mask`` and ``filterData`` are arrays or ids. SART takes its views in random order.
    """
    operator = PROJECTORS[2].find("proj_id", proj_id)
    volume = Data(operator.volume)
    if rec_type == "EM_CUDA":
        volume.write(1)
    config = astra_dict(rec_type) | {"ProjectorId": proj_id}
    objects = {"ReconstructionDataId": volume, "ProjectionDataId": _input("sinogram", sinogram, operator.projections)}
    if flag("use_mask", use_mask):
        objects["ReconstructionMaskId"] = _input("mask", mask, operator.volume)
    if flag("use_minc", use_minc):
        config["MinConstraint"] = minc
    if flag("use_maxc", use_maxc):
        config["MaxConstraint"] = maxc
    if rec_type in ("SART", "SART_CUDA"):
        config["ProjectionOrder"] = "random"
    if filterType is not None:
        config["FilterType"] = filterType
    if _is_id(filterData):
        config["FilterSinogramId"] = filterData
    elif filterData is not None:
        rows = np.atleast_2d(filterData)
        objects["FilterSinogramId"] = _input("filterData", rows, read_volume(create_vol_geom(rows.shape)))
    algorithm.run_once(config, objects, iterations)
    return DATA[2].add_result(volume, returnData)
