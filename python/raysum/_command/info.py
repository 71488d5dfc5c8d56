"""``raysum info``."""

import importlib.metadata

from .. import _core, io
from .._geometry.beams import parallel_beam
from .._geometry.grid import Grid
from .._operator.devices import gpus
from .._operator.projector import Projector

_OPTIONAL = "h5py", "tifffile", "mrcfile", "imagecodecs", "matplotlib", "tqdm", "mpi4py"


def _version(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def _devices() -> str:
    def description(device: str) -> str:
        return Projector(Grid((2, 2)), parallel_beam([0.0], 2), device=device).describe()

    lines = [f"cuda:{gpu.index}: {gpu.name}, {gpu.memory_bytes / 2**30:.0f} GiB" for gpu in gpus()]
    lines = lines or [f"cuda: none. {description('auto').partition('No GPU is used: ')[2]}"]
    cpu = description("cpu").rpartition(",")[0]
    return "\n".join([f"Raysum {_core.version}", *lines, cpu, ", ".join(map(_version, _OPTIONAL))])


def describe(path: str | None = None, dataset: str | None = None) -> str:
    return _devices() if path is None else io.describe(path, dataset=dataset)
