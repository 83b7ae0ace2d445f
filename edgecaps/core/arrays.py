"""Names for the arrays that pass between stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs return a union of dtypes, so pixel arrays cannot be typed as uint8 without a cast at every call.
Pixels = NDArray[Any]
UINT8 = np.dtype(np.uint8)
"""Comparing with this skips the conversion that comparing with `np.uint8` makes on each call."""
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Marks = NDArray[np.bool_]
Box = tuple[int, int, int, int]
"""x1, y1, x2, y2 in pixels; x2 and y2 lie just outside, as in a Python slice."""
