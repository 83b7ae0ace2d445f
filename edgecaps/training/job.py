"""What one training run is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from edgecaps.core.architecture import Architecture
from edgecaps.core.cards import Card
from edgecaps.core.folder import ModelFolder
from edgecaps.data.scenes import Scene
from edgecaps.training.class_matching import ClassesChoice
from edgecaps.training.materials import Materials
from edgecaps.training.recipe import Recipe


@dataclass(frozen=True)
class Job:
    data: Path | None
    """A detector may be fine-tuned on its scenes alone."""
    output: Path
    recipe: Recipe
    scenes: tuple[Scene, ...] = ()
    start_from: ModelFolder[Card] | None = None
    reports_per_epoch: int = 1
    all_signs: bool = False
    """Whether the classifier learns the whole catalogue, and not only the classes of the data."""
    materials: Materials = field(default_factory=Materials)
    partner: Path | None = None
    """The detector whose false alarms a classifier learns from, or the classifier with which a detector's threshold
    is chosen. None is the built-in one."""
    names: Path | None = None
    classes: ClassesChoice = "auto"
    architecture: Architecture | None = None
    """A user's own network, in place of the one that the recipe names."""
