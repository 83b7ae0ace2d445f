"""Training a classifier."""

import math
from typing import Any, Protocol

import numpy as np
from rich.progress import Progress

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.errors import TrainingError
from edgecaps.core.model.cards import Card, ClassifierCard, Meaning
from edgecaps.core.model.folder import ModelFolder
from edgecaps.export.samples import Samples
from edgecaps.models import variants
from edgecaps.models.network import Network
from edgecaps.synthetic.subjects.places import TOWN_BOARDS
from edgecaps.training.classifier.job import ClassifierJob
from edgecaps.training.classifier.task import ClassifierTask, class_table
from edgecaps.training.loop.job import Job
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import Plan, first_export, first_network, run_job, scores_of

_KEPT_SHARE = 0.995
"""The threshold accepts this share of the validation crops."""
_HIGHEST_THRESHOLD = 0.6
"""A few easy validation tracks must not set a bar that other real signs then miss."""
_RIVAL_THRESHOLD = 0.45
"""The margin loss holds absent classes near 0.1, so one that scores this much has real evidence for it."""
_SMALLEST_SIGN_PX = 16
"""Training shows no smaller sign. The detector finds one only now and then, and its digits are a guess."""
_PROOF_CROPS = 1024


class Validated(Protocol):
    validation: Pixels
    validation_targets: Ints
    sample: Pixels
    """Training crops without augmentation, on which INT8 is calibrated."""


def train_classifier(job: ClassifierJob, progress: Progress, deadline: float = math.inf) -> ModelFolder[Card] | None:
    class_ids, labels = class_table(job)
    recipe = job.recipe

    def make_plan(group: ProcessGroup) -> Plan:
        network = first_network(
            job, lambda: job.architecture or variants.classifier(recipe.arch, len(labels), width=recipe.width), labels
        ).to(group.device)
        progress.console.print(f"Mixture: {recipe.mixture}. Augmentation: {recipe.augmentation}.")
        task = ClassifierTask(job, network.architecture, group, progress)
        towns = {"town_boards": TOWN_BOARDS} if recipe.mixture == "catalogue" else {}
        return Plan(
            network,
            task,
            lambda record: write_classifier(job, network, task, class_ids, labels, record, job.threshold, **towns),
        )

    return run_job(job, job.crops.description, make_plan, progress, deadline)


def write_classifier(
    job: Job,
    network: Network,
    task: Validated,
    class_ids: tuple[int, ...],
    labels: tuple[str, ...],
    record: dict[str, Any],
    threshold: float | None = None,
    **more_fields: Any,
) -> ModelFolder[ClassifierCard]:
    """Write the folder, with the threshold, the FP32 graph and the INT8 ranges."""
    best = scores_of(network, task.validation).max(1)
    if not np.isfinite(best).all():
        raise TrainingError(
            "The trained network's scores are not finite, so no model was written. Start again in an empty folder with "
            "a lower learning_rate (--learning-rate)."
        )
    if threshold is None:
        lowest_kept = float(np.quantile(best, 1 - _KEPT_SHARE, method="lower"))
        threshold = int(min(lowest_kept, _HIGHEST_THRESHOLD) * 1e4) / 1e4
    card = ClassifierCard(
        architecture=network.architecture,
        class_ids=class_ids,
        labels=labels,
        meanings=tuple(map(Meaning.of_label, labels)),
        rival_threshold=_RIVAL_THRESHOLD,
        smallest_sign_px=_SMALLEST_SIGN_PX,
        threshold=threshold,
        training=record,
        **more_fields,
    )
    step = -(-len(best) // _PROOF_CROPS)
    inputs = task.validation[::step]
    held_out = Samples(f"{len(inputs):,} held-out crops", inputs, task.validation_targets[::step])
    export = first_export(network, card, held_out)
    export.calibrate(Samples(f"{len(task.sample):,} training crops", task.sample))
    return export.write(job.output)
