"""What a user's network takes, and how our crops become that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import InputError

CHANNELS = (3, 1)
"""Colour, or grey."""
_SIDES_PX = (8, 512)
_LUMA_OF_BGR = (0.114, 0.587, 0.299)


class InputForm(NamedTuple):
    copies: int
    """The size of its batch. It is 1 unless the network takes only another."""
    channels: int
    hw: tuple[int, int]
    has_channels_last: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        if self.has_channels_last:
            return self.copies, *self.hw, self.channels
        return self.copies, self.channels, *self.hw


class Scaling(NamedTuple):
    """The user's input is BGR pixels times `matrix`, plus `offset`."""

    matrix: Floats
    offset: Floats

    @classmethod
    def of(cls, mean: float | Sequence[float], std: float | Sequence[float], channels: int) -> "Scaling":
        means = np.atleast_1d(np.asarray(mean, np.float64))
        deviations = np.atleast_1d(np.asarray(std, np.float64))
        are_shares = (np.abs(means) <= 1).all() and (deviations > 0).all() and np.isfinite(deviations).all()
        if {len(means), len(deviations)} - {1, channels} or not are_shares:
            raise InputError(
                f"The mean is {mean} and the std {std}. Give one number or {channels} for each, as in "
                "(pixel / 255 - mean) / std, so with a mean from 0 to 1."
            )
        mixing = np.eye(3)[::-1] if channels == 3 else np.array([_LUMA_OF_BGR]).T
        return cls((mixing / 255 / deviations).astype(np.float32), (-means / deviations).astype(np.float32))

    def apply(self, crops_bgr: Pixels, form: InputForm) -> Floats:
        scaled = crops_bgr.astype(np.float32) @ self.matrix + self.offset
        return np.ascontiguousarray(scaled if form.has_channels_last else scaled.transpose(0, 3, 1, 2))


def checked_size(input_hw: tuple[int, int] | None) -> tuple[int, int]:
    if input_hw is None:
        raise InputError("The network does not say the size of its input. Give input_hw, or --size.")
    smallest, largest = _SIDES_PX
    if min(input_hw) < smallest or max(input_hw) > largest:
        raise InputError(
            f"The network takes {input_hw[1]}x{input_hw[0]} pixels. Give one whose sides are {smallest} to {largest}."
        )
    return input_hw
