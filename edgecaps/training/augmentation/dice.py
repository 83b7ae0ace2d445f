"""Random numbers for a batch."""

import math

import torch
from torch import Tensor


class Dice:
    """One random value for each image of a batch, shaped to broadcast over (batch, channel, height, width)."""

    def __init__(self, count: int, generator: torch.Generator) -> None:
        self.count, self.generator = count, generator

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        values = torch.empty(self.count, channels, 1, 1, device=self.generator.device)
        return values.uniform_(low, high, generator=self.generator)

    def factor(self, most: float, channels: int = 1) -> Tensor:
        """From 1 / most to most."""
        return self.uniform(-math.log(most), math.log(most), channels).exp()

    def chance(self, probability: float) -> Tensor:
        """1 with that probability, and else 0."""
        return self.uniform(0, 1).lt_(probability)

    def normal(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, device=like.device)
