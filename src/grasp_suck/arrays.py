"""Names for the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pose = NDArray[np.float64]  # A 4x4 rigid transform.


def read_only(values: Array) -> Array:
    """As one type of array, so that a kernel is compiled once."""
    view = np.ascontiguousarray(values, np.float32).view()
    view.flags.writeable = False
    return view
