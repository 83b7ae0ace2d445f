"""What a classifier's training is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from edgecaps.core.errors import TrainingError
from edgecaps.core.model.architecture import Architecture
from edgecaps.data.crop_sets import CropSet
from edgecaps.models.variants import PAPER
from edgecaps.synthetic.mixture import MixtureName
from edgecaps.training.loop.job import Job
from edgecaps.training.loop.recipe import Recipe


class ClassifierRecipe(Recipe):
    mixture: MixtureName = "own"
    """The column of `synthetic/mixture.csv`. With "catalogue", the model has all classes and not only the data's."""
    augmentation: Literal["gentle", "full"] = "full"
    balances_classes: bool = True
    """Whether a class's crops are drawn by one over the root of their count, and not all equally often."""
    repeats_hard_crops: bool = False
    """Whether crops with a recent loss come more often. That does not help a small set."""

    @classmethod
    def suited_to(cls, crops: CropSet, basics: Recipe, all_signs: bool = False) -> "ClassifierRecipe":
        """Return the switches that suit the data and the architecture. Nothing else asks what the data is."""
        is_gtsrb = crops.is_whole_gtsrb
        if all_signs and (basics.arch in PAPER or not is_gtsrb):
            raise TrainingError(
                "--all-signs adds drawn signs to GTSRB's 43, for the architectures edge and linear. Give GTSRB as "
                "--data with one of those, or leave it out."
            )
        settings = basics.model_dump() | {"repeats_hard_crops": is_gtsrb}
        if basics.arch in PAPER:
            settings |= {"mixture": "none", "augmentation": "gentle", "balances_classes": False}
        elif is_gtsrb:
            settings |= {"mixture": "catalogue" if all_signs else "gtsrb", "optimiser": "muon"}
        return cls.model_validate(settings)

    @property
    def draws_signs(self) -> bool:
        return self.mixture in ("gtsrb", "catalogue")


@dataclass(frozen=True, kw_only=True)
class ClassifierJob(Job):
    """A classifier of the classes of `crops`. If it starts from a model, it keeps that one's trunk."""

    recipe: ClassifierRecipe = field()
    crops: CropSet
    detector: Path | None = None
    """The one whose false alarms in the scenes it learns to refuse. None is the built-in one."""
    threshold: float | None = None
    """Without it, the validation crops set one."""
    architecture: Architecture | None = None
    """A user's own network, in place of the one that the recipe names."""
