"""What each kind of training run is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from edgecaps.core.model.architecture import Architecture
from edgecaps.core.model.cards import Card, ClassifierCard, DetectorCard
from edgecaps.core.model.folder import ModelFolder
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.materials import Materials
from edgecaps.training.fine_tuning.class_matching import KeptClasses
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


@dataclass(frozen=True, kw_only=True)
class ClassifierJob(Job):
    """A classifier of the classes of `crops`. If it starts from a model, it keeps that one's trunk."""

    crops: CropSet
    all_signs: bool = False
    """Whether it learns the whole catalogue, and not only the classes of the data."""
    detector: Path | None = None
    """The one whose false alarms in the scenes it learns to refuse. None is the built-in one."""
    architecture: Architecture | None = None
    """A user's own network, in place of the one that the recipe names."""


@dataclass(frozen=True, kw_only=True)
class FineTuningJob(Job):
    """A few crops teach a classifier more, and it keeps all its classes."""

    start_from: ModelFolder[ClassifierCard] = field()
    crops: CropSet
    classes: KeptClasses


@dataclass(frozen=True, kw_only=True)
class DetectorJob(Job):
    start_from: ModelFolder[DetectorCard] | None = None
    crops: CropSet | None = None
    """GTSRB, to paste into the scenes. Without it, `start_from` is fine-tuned gently on the scenes alone."""
    classifier: Path | None = None
    """The one with which it is scored. None is the built-in one."""
    threshold: float | None = None
    """Without it, a new detector gets the one that scores best, and a fine-tuned one keeps its own."""


@dataclass(frozen=True, kw_only=True)
class MountingJob(Job):
    """The network that tells zones and plates."""

    table: Path
    """It lists the scenes' zones and plates."""
