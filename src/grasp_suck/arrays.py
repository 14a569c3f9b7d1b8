"""Names for the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pose = NDArray[np.float64]  # A 4x4 rigid transform.
