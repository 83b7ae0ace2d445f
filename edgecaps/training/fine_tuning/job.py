"""What the fine-tuning of a classifier is asked to do."""

from dataclasses import dataclass, field

from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import ModelFolder
from edgecaps.data.crop_sets import CropSet
from edgecaps.training.fine_tuning.class_matching import KeptClasses
from edgecaps.training.loop.job import Job


@dataclass(frozen=True, kw_only=True)
class FineTuningJob(Job):
    """A few crops teach a classifier more, and it keeps all its classes."""

    start_from: ModelFolder[ClassifierCard] = field()
    crops: CropSet
    classes: KeptClasses
