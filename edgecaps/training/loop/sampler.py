"""Which crops make a batch. A crop that is learnt teaches nothing, so those with a recent loss come more often."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgecaps.core.arrays import Floats

_EASIEST, _HARDEST = 0.01, 0.2
"""Losses count within these bounds, so that no crop is dropped and no mislabelled one takes over."""
_UNSEEN = 0.05


class Sampler:
    """Crops are numbered through the groups in turn. Each group keeps the total of its chances, however hard it is."""

    def __init__(self, chances_by_group: Sequence[Floats], device: torch.device) -> None:
        self._chances = torch.tensor(np.concatenate(chances_by_group), dtype=torch.float64, device=device)
        self._sizes = [len(chances) for chances in chances_by_group]
        self._shares = [float(chances.sum()) for chances in chances_by_group]
        self.losses = torch.full_like(self._chances, _UNSEEN)
        """A running mean for each crop."""
        self._cumulative: Tensor | None = None

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        if self._cumulative is None:
            groups = zip(torch.split(self._chances * self.losses, self._sizes), self._shares, strict=True)
            chances = torch.cat([group * (share / group.sum()) for group, share in groups])
            # In whole numbers, since a GPU's running sum of floats differs from run to run.
            self._cumulative = (chances * 2**40).long().cumsum(0)
        draws = torch.rand(count, generator=generator, device=generator.device, dtype=torch.float64)
        return torch.searchsorted(self._cumulative[:-1], (draws * self._cumulative[-1]).long(), right=True)

    def note(self, chosen: Tensor, losses: Tensor) -> None:
        """Of a crop that came twice, the higher loss counts."""
        latest = losses.double().nan_to_num(_HARDEST).clamp(_EASIEST, _HARDEST)
        self.losses.scatter_reduce_(0, chosen, (self.losses[chosen] + latest) / 2, "amax", include_self=False)
        self._cumulative = None
