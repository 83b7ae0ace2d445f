"""Which examples make a batch. One that is learnt teaches nothing, so those with a recent loss come more often."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgecaps.core.arrays import Floats

_EASIEST, _HARDEST = 0.01, 0.2
"""Losses count within these bounds, so that no example is dropped and no mislabelled one takes over."""
_UNSEEN = 0.05
_WHOLE = 2**44
"""Chances are summed as whole numbers of this many parts, since a GPU's running sum of floats differs between runs."""


class Sampler:
    """Examples are numbered through the groups in turn. Each group keeps its total chance, however hard it is."""

    def __init__(self, chances_by_group: Sequence[Floats], device: torch.device) -> None:
        self._weights = torch.tensor(np.concatenate(chances_by_group) * _WHOLE, dtype=torch.float32, device=device)
        shares = np.array([chances.sum() for chances in chances_by_group])
        self._group_bounds = torch.tensor(np.cumsum(shares / shares.sum())[:-1], device=device)
        self._group_ends = torch.tensor(np.cumsum([len(chances) for chances in chances_by_group]) - 1, device=device)
        self.losses = torch.full_like(self._weights, _UNSEEN)
        """A running mean for each example."""

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        cumulative = (self._weights * self.losses).long().cumsum(0)
        ends = cumulative[self._group_ends]
        starts = torch.nn.functional.pad(ends[:-1], (1, 0))
        for_group, within = torch.rand(2, count, generator=generator, device=generator.device, dtype=torch.float64)
        groups = torch.searchsorted(self._group_bounds, for_group)
        points = starts[groups] + (within * (ends - starts)[groups]).long()
        return torch.searchsorted(cumulative[:-1], points, right=True)

    def note(self, chosen: Tensor, losses: Tensor) -> None:
        """Of an example that came twice, the higher loss counts."""
        latest = losses.float().nan_to_num(_HARDEST).clamp(_EASIEST, _HARDEST)
        self.losses.scatter_reduce_(0, chosen, (self.losses[chosen] + latest) / 2, "amax", include_self=False)
