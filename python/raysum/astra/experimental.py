"""Projections straight between arrays, and sums over several data objects. The volume always comes first."""

from collections.abc import Iterable
from typing import Any, NoReturn

from . import _messages
from ._algorithm import operator_between
from ._data import DATA, Data
from ._geometry import ProjectionGeometry, VolumeGeometry
from ._projectors import PROJECTORS
from ._registry import listed

__all__ = [
    "accumulate_BP",
    "accumulate_FDK",
    "accumulate_FP",
    "direct_BP2D",
    "direct_BP3D",
    "direct_FP2D",
    "direct_FP3D",
    "direct_FPBP2D",
    "direct_FPBP3D",
    "do_composite",
    "do_composite_BP",
    "do_composite_FP",
]

_MODE_ADD, _MODE_SET = 0, 1


def _adds(mode: int) -> bool:
    if mode not in (_MODE_ADD, _MODE_SET):
        raise _messages.refusal("mode", mode, "0 to add or 1 to overwrite")
    return mode == _MODE_ADD


def _goes_back(t: str) -> bool:
    return _messages.choice("t", t, ["FP", "BP"]) == "BP"


def direct_FPBP3D(projector_id: int, vol: Any, proj: Any, mode: int, t: str) -> None:
    """Projects between linkable arrays. ``t`` is "FP" or "BP"; ``mode`` 0 adds to the output and 1 overwrites it."""
    PROJECTORS[3].project(projector_id, vol, proj, back=_goes_back(t), add=_adds(mode))


def direct_FP3D(projector_id: int, vol: Any, proj: Any) -> None:
    """Overwrites ``proj``."""
    direct_FPBP3D(projector_id, vol, proj, _MODE_SET, "FP")


def direct_BP3D(projector_id: int, vol: Any, proj: Any) -> None:
    """Overwrites ``vol``."""
    direct_FPBP3D(projector_id, vol, proj, _MODE_SET, "BP")


def direct_FPBP2D(projector_id: int, vol: Any, proj: Any, t: str) -> None:
    """Projects between linkable arrays, and overwrites the output. ``t`` is "FP" or "BP"."""
    PROJECTORS[2].project(projector_id, vol, proj, back=_goes_back(t))


def direct_FP2D(projector_id: int, vol: Any, proj: Any) -> None:
    """Overwrites ``proj``."""
    direct_FPBP2D(projector_id, vol, proj, "FP")


def direct_BP2D(projector_id: int, vol: Any, proj: Any) -> None:
    """Overwrites ``vol``."""
    direct_FPBP2D(projector_id, vol, proj, "BP")


def _data(name: str, ids: Any, kind: Any) -> list[Data]:
    if not (found := [DATA[3].find_kind(name, key, kind) for key in listed(ids)]):
        raise _messages.refusal(name, ids, "at least one id")
    return found


def do_composite(projector_id: int, vol_ids: Iterable[int], proj_ids: Iterable[int], mode: int, t: str) -> None:
    """Each output gets the sum over all inputs. The data objects give the geometries, and the projector the options."""
    options, back, add = PROJECTORS[3].find("projector_id", projector_id), _goes_back(t), _adds(mode)
    volumes, scans = _data("vol_ids", vol_ids, VolumeGeometry), _data("proj_ids", proj_ids, ProjectionGeometry)
    for i, volume in enumerate(volumes):
        for j, projections in enumerate(scans):
            operator = operator_between(volume, projections, options)
            project, earlier = (operator.back, j) if back else (operator.forward, i)
            project(volume.array(), projections.array(), add=add or earlier > 0)


def do_composite_FP(projector_id: int, vol_ids: Iterable[int], proj_ids: Iterable[int]) -> None:
    """Overwrites each set of projections with the sum of those of all volumes."""
    do_composite(projector_id, vol_ids, proj_ids, _MODE_SET, "FP")


def do_composite_BP(projector_id: int, vol_ids: Iterable[int], proj_ids: Iterable[int]) -> None:
    """Overwrites each volume with the sum of all back projections."""
    do_composite(projector_id, vol_ids, proj_ids, _MODE_SET, "BP")


def accumulate_FP(projector_id: int, vol_id: int, proj_id: int) -> None:
    """Adds to the projections."""
    do_composite(projector_id, [vol_id], [proj_id], _MODE_ADD, "FP")


def accumulate_BP(projector_id: int, vol_id: int, proj_id: int) -> None:
    """Adds to the volume."""
    do_composite(projector_id, [vol_id], [proj_id], _MODE_ADD, "BP")


def accumulate_FDK(projector_id: int, vol_id: int, proj_id: int) -> None:
    """Adds an FDK reconstruction with the filter ``ram-lak`` to the volume."""
    volume = DATA[3].find_kind("vol_id", vol_id, VolumeGeometry)
    projections = DATA[3].find_kind("proj_id", proj_id, ProjectionGeometry)
    operator = operator_between(volume, projections, PROJECTORS[3].find("projector_id", projector_id))
    with _messages.as_astra_error("the input of accumulate_FDK"):
        operator.fbp(volume.array(), projections.array(), weighting="uniform", accumulate=True)


def __getattr__(name: str) -> NoReturn:
    raise _messages.missing(__name__, name)
