"""Projections and reconstructions on data objects."""

import contextlib
from typing import NoReturn

from ._algorithm import Algorithm
from ._config import Config, integer
from ._data import DATA, Data
from ._direct import Back, Filtered, Forward
from ._geometry import Description
from ._iterative import Cgls, Em, Iterative, Sart, Sirt
from ._messages import AstraError, choice
from ._registry import Registry

__all__ = ["clear", "create", "delete", "get_plugin_object", "get_res_norm", "info", "run"]

_CLASSES: dict[str, type[Algorithm]] = {
    **dict.fromkeys(["FP", "FP_CUDA", "FP3D_CUDA"], Forward),
    **dict.fromkeys(["BP", "BP_CUDA", "BP3D_CUDA"], Back),
    **dict.fromkeys(["FBP", "FBP_CUDA", "FDK_CUDA"], Filtered),
    **dict.fromkeys(["SIRT", "SIRT_CUDA", "SIRT3D_CUDA"], Sirt),
    **dict.fromkeys(["CGLS", "CGLS_CUDA", "CGLS3D_CUDA"], Cgls),
    **dict.fromkeys(["SART", "SART_CUDA"], Sart),
    "EM_CUDA": Em,
}
_objects = Registry[Algorithm]("algorithm")

delete, clear, info = _objects.delete, _objects.clear, _objects.info


def create(config: Description) -> int:
    """The id of the algorithm that a dict from `astra_dict` describes."""
    keys = Config("an algorithm", config)
    name = choice("The algorithm type", keys["type"], _CLASSES)
    algorithm = _CLASSES[name](name, keys)
    keys.warn_of_unused(name)
    return _objects.add(algorithm)


def run(i: int, iterations: int = 1) -> None:
    """Returns when the result is in its data object. FP, BP, FBP and FDK ignore ``iterations``."""
    algorithm = _objects.find("i", i)
    if not isinstance(algorithm, Iterative):
        algorithm.run(1)
    elif count := integer("iterations", iterations, 0):
        algorithm.run(count)


def run_once(config: Description, objects: dict[str, Data], iterations: int) -> None:
    """Creates, runs and deletes an algorithm. `objects` adds keys to `config`, for data objects that have no id."""
    with contextlib.ExitStack() as temporary:
        ids = {}
        for key, data in objects.items():
            registry = DATA[len(data.geometry.shape)]
            ids[key] = registry.add(data)
            temporary.callback(registry.delete, ids[key])
        algorithm_id = create(config | ids)
        temporary.callback(delete, algorithm_id)
        run(algorithm_id, iterations)


def get_res_norm(i: int) -> float:
    """The norm of b - A x for an iterative algorithm. It costs a forward projection."""
    algorithm = _objects.find("i", i)
    if not isinstance(algorithm, Iterative):
        raise AstraError(f"get_res_norm needs an iterative algorithm, but {i} is {algorithm}.")
    return algorithm.residual_norm()


def get_plugin_object(i: int) -> NoReturn:
    """Refuses, as ASTRA does for its own algorithms: Raysum has no plugins."""
    raise AstraError(f"get_plugin_object needs a plugin, but {i} is {_objects.find('i', i)}. Raysum has no plugins.")
