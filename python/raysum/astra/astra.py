"""GPUs, features, and objects of any kind."""

from collections.abc import Iterable

import raysum as rs

from . import _gpus, _registry

__all__ = ["credits", "delete", "get_gpu_info", "has_feature", "info", "set_gpu_index", "use_cuda"]

_FEATURES = (
    "cuda",
    "projectors_scaled_as_line_integrals",
    "fan_cone_BP_density_weighting_by_default",
    "unpadded_GPULink",
)


def credits() -> None:
    """Prints what this is."""
    print(f"Raysum {rs.__version__}, with the interface of the ASTRA Toolbox. It has none of ASTRA's code.")


def use_cuda() -> bool:
    """True, since the ``_CUDA`` algorithms run on the CPU where there is no GPU. `raysum.gpus` lists the GPUs."""
    return True


def has_feature(feature: str) -> bool:
    """Whether a library may rely on the behaviour of that name."""
    return feature in _FEATURES


def set_gpu_index(idx: int | Iterable[int], memory: float = 0) -> None:
    """Chooses the GPU, or several to spread host arrays over. ``memory`` limits the bytes that a call holds on each."""
    _gpus.choose("idx", idx, memory)


def get_gpu_info(idx: int = -1) -> str:
    """A line about a GPU: by default the one that was chosen, or else the first."""
    gpus = {gpu.index: gpu for gpu in rs.gpus()}
    if not gpus:
        return "No GPU: Raysum runs the CUDA algorithms on the CPU"
    index = (*_gpus.chosen(idx).indices, min(gpus))[0]
    if index not in gpus:
        return f"GPU #{index}: Invalid device"
    return f"GPU #{index}: {gpus[index].name}, with {gpus[index].memory_bytes >> 20}MB"


def delete(ids: _registry.Ids) -> None:
    """Deletes objects of any kind. Unknown ids are ignored."""
    keys = _registry.listed(ids)
    for registry in _registry.REGISTRIES:
        registry.delete(keys)


def info(ids: _registry.Ids) -> None:
    """Prints a line for each of these objects."""
    for key in _registry.listed(ids):
        for registry in _registry.REGISTRIES:
            if key in registry.objects:
                print(f"{registry.module}\t{key}\tv     {registry.objects[key]}")
