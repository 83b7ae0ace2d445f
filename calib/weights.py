"""Weights as 8-bit integers."""

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Floats

CPU_WEIGHT_LIMIT = 64
"""Without VNNI, x86 adds two uint8 x int8 products in 16 bits. 2 x 255 x 64 is the most that cannot saturate."""
_SMALLEST_WEIGHT = 1e-6


def weight_scales(weight: Floats, limit: int) -> Floats:
    """One for each output channel, which is the first axis, and positive even for a dead one."""
    scales: Floats = np.maximum(np.abs(weight).reshape(len(weight), -1).max(1), _SMALLEST_WEIGHT) / limit
    return scales.astype(np.float32)


def integer_weights(weight: Floats, least_scales: Floats | float = 0) -> tuple[NDArray[np.int8], Floats]:
    """For the CPU, with their scales."""
    scales = np.maximum(weight_scales(weight, CPU_WEIGHT_LIMIT), least_scales).astype(np.float32)
    return np.round(weight.T / scales).T.astype(np.int8), scales
