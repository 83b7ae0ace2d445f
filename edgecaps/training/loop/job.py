"""What every training run is given. Each network's own `job.py` adds to it."""

from dataclasses import dataclass, field
from pathlib import Path

from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import ModelFolder
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.materials import Materials
from edgecaps.training.loop.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Job:
    output: Path
    recipe: Recipe
    scenes: tuple[Scene, ...] = ()
    materials: Materials = field(default_factory=Materials)
    start_from: ModelFolder[Card] | None = None
    note: str = ""
    """It goes into the model's card."""
    reports_per_epoch: int = 1
