"""Arrays of any library, on the host, on a device or in a file, and how the core gets at their memory.

The names below are the types of NumPy arrays that the whole package uses.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Reals = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
