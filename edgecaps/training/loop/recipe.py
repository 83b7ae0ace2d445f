"""Everything that decides what a training run produces."""

import math
from typing import Literal

from pydantic import Field

from edgecaps.core.model.architecture import Record
from edgecaps.models.variants import PAPER


class Recipe(Record):
    """The settings that all networks have. Each network's `job.py` adds its own. The model's card stores them."""

    arch: str = "edge"
    routing: int = Field(default=3, ge=1)
    width: float = Field(default=1.0, gt=0)
    epochs: int = Field(default=30, ge=1)
    batch_size: int = Field(default=64, ge=2)
    learning_rate: float | None = Field(default=None, gt=0)
    """None is `default_rate`."""
    optimiser: Literal["adamw", "muon"] = "adamw"
    """Muon takes a network that is too small for its data much further. On a small set, it only overfits sooner."""
    weight_decay: float = 0.05
    seed: int = Field(default=0, ge=0)


def default_rate(arch: str, width: float, is_gentle: bool = False) -> float:
    """The paper's networks have no BatchNorm and bear less, the wider they are. Gentle runs keep what was learnt."""
    if is_gentle:
        return 2e-4
    return round(1e-3 / math.sqrt(width), 5) if arch in PAPER else 4e-3
