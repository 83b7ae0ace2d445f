"""Weights as 8-bit integers."""

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Floats

CPU_WEIGHT_LIMIT = 64
"""Without VNNI, x86 adds two uint8 x int8 products in 16 bits. 2 x 255 x 64 is the most that cannot saturate."""
_SMALLEST_WEIGHT = 1e-6


def weight_scales(weight: Floats, limit: int) -> Floats:
    """Return a scale for each output channel, which is the first axis. Even a dead channel's is positive."""
    scales: Floats = np.maximum(np.abs(weight).reshape(len(weight), -1).max(1), _SMALLEST_WEIGHT) / limit
    return scales.astype(np.float32)


def integer_matrix(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return a matrix in integers for the CPU, and the scale of each row."""
    scales = weight_scales(weight, CPU_WEIGHT_LIMIT)
    return np.round(weight.T / scales).T.astype(np.int8), scales


def integer_kernel(
    weight: Floats, least_scales: Floats, limit: int = CPU_WEIGHT_LIMIT
) -> tuple[NDArray[np.int8], Floats]:
    """Return a kernel in integers up to `limit`, and the scale of each output channel. It uses error diffusion.

    Neighbouring pixels are alike, so the rounding errors of a window's taps would add up. The taps that come closest
    to a tie are rounded the other way, until each window's sum is right.
    """
    scales = np.maximum(weight_scales(weight, limit), least_scales).astype(np.float32)
    taps = weight.reshape(*weight.shape[:2], -1) / scales[:, None, None]
    rounded = np.round(taps)
    lacking = np.round((taps - rounded).sum(-1, keepdims=True))
    ranks = np.argsort((rounded - taps) * np.sign(lacking), kind="stable").argsort()
    rounded += np.sign(lacking) * (ranks < np.abs(lacking))
    return rounded.reshape(weight.shape).astype(np.int8), scales


def rows_that_undo(matrices: NDArray[np.int8]) -> NDArray[np.int8]:
    """Return further rows for each matrix, with which all of its columns add up to zero.

    If the inputs for those rows are the zero point, a product is the same as with the zero point taken off first.
    """
    lacking = -matrices.sum(axis=1, keepdims=True, dtype=np.int32)
    rows: list[NDArray[np.int32]] = []
    while not rows or lacking.any():
        rows.append(lacking.clip(-CPU_WEIGHT_LIMIT, CPU_WEIGHT_LIMIT))
        lacking = lacking - rows[-1]
    return np.concatenate(rows, axis=1).astype(np.int8)
