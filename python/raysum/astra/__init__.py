"""The Python interface of the ASTRA Toolbox 2.5, computed by Raysum.

import raysum.astra as astra  # in your own script
raysum.astra.install()  # before importing a library that has `import astra` in it
"""

from typing import Any

from .. import _pickling
from . import _messages, algorithm, astra, data2d, data3d, experimental, log, matrix, projector, projector3d
from . import creators as creators
from . import functions as functions
from . import pythonutils as pythonutils
from ._install import VERSION as _VERSION
from ._install import install
from .astra import get_gpu_info, has_feature, set_gpu_index, use_cuda
from .creators import (
    astra_dict,
    create_backprojection,
    create_backprojection3d_gpu,
    create_proj_geom,
    create_projector,
    create_reconstruction,
    create_sino,
    create_sino3d_gpu,
    create_vol_geom,
)
from .functions import add_noise_to_sino, clear, geom_2vec, geom_postalignment, geom_size
from .tests import test, test_CUDA, test_noCUDA

#: The version of ASTRA's interface, by which libraries choose their scaling. Raysum's own is ``raysum.__version__``.
__version__ = _VERSION

__all__ = [
    "OpTomo",
    "add_noise_to_sino",
    "algorithm",
    "astra",
    "astra_dict",
    "clear",
    "create_backprojection",
    "create_backprojection3d_gpu",
    "create_proj_geom",
    "create_projector",
    "create_reconstruction",
    "create_sino",
    "create_sino3d_gpu",
    "create_vol_geom",
    "data2d",
    "data3d",
    "experimental",
    "geom_2vec",
    "geom_postalignment",
    "geom_size",
    "get_gpu_info",
    "has_feature",
    "install",
    "log",
    "matrix",
    "projector",
    "projector3d",
    "set_gpu_index",
    "test",
    "test_CUDA",
    "test_noCUDA",
    "use_cuda",
]

_pickling.publish(globals())


def __getattr__(name: str) -> Any:
    if name not in ("OpTomo", "optomo"):
        raise _messages.missing(__name__, name)
    import raysum.astra.optomo as optomo  # This module alone needs SciPy to be imported.

    return optomo if name == "optomo" else optomo.OpTomo
