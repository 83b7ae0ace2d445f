"""What a detector's training is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from edgecaps.core.model.cards import DetectorCard
from edgecaps.core.model.folder import ModelFolder
from edgecaps.data.crop_sets import CropSet
from edgecaps.training.loop.job import Job
from edgecaps.training.loop.recipe import Recipe


class DetectorRecipe(Recipe):
    arch: str = "detector"
    is_gentle: bool = False
    """Whether it fine-tunes on a user's few scenes, and is held close to the original.

    Such a run does not dwell on its false alarms, which would lower every score and so the recall.
    """

    @classmethod
    def suited_to(cls, crops: CropSet | None, basics: Recipe) -> "DetectorRecipe":
        """Without GTSRB to paste into the scenes, a detector can only be fine-tuned gently."""
        switches = {"is_gentle": True} if crops is None else {"optimiser": "muon"}
        return cls.model_validate(basics.model_dump() | switches)


@dataclass(frozen=True, kw_only=True)
class DetectorJob(Job):
    recipe: DetectorRecipe = field()
    start_from: ModelFolder[DetectorCard] | None = None
    crops: CropSet | None = None
    """GTSRB, to paste into the scenes."""
    classifier: Path | None = None
    """The one with which it is scored. None is the built-in one."""
    threshold: float | None = None
    """Without it, a new detector gets the one that scores best, and a fine-tuned one keeps its own."""
