"""Fine-tuning a classifier that keeps its classes."""

import math
from typing import Any

from rich.console import Console
from rich.progress import Progress

from edgecaps.core.errors import TrainingError
from edgecaps.core.model.cards import Card, ClassifierCard
from edgecaps.core.model.catalogue import BY_LABEL
from edgecaps.core.model.folder import BUILT_IN, COMPANIONS, ModelFolder, open_folder
from edgecaps.core.model.folder_writing import write_folder
from edgecaps.export.samples import Samples
from edgecaps.models.network import Network
from edgecaps.models.weights import network_from_folder
from edgecaps.training.fine_tuning.before_after import compare_classifiers, report_and_gate
from edgecaps.training.fine_tuning.job import FineTuningJob
from edgecaps.training.fine_tuning.task import KeepingTask, widened
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import Plan, first_export, run_job


def fine_tune(job: FineTuningJob, progress: Progress, deadline: float = math.inf) -> ModelFolder[Card] | None:
    _announce_classes(job, progress.console)

    def make_plan(group: ProcessGroup) -> Plan:
        network = widened(network_from_folder(job.start_from), len(job.classes.labels)).to(group.device)
        task = KeepingTask(job, group, progress)
        task.fit_new_classes(network)
        return Plan(network, task, lambda record: _write(job, network, task, record, progress.console))

    return run_job(job, job.crops.description, make_plan, progress, deadline, is_gentle=True)


def _announce_classes(job: FineTuningJob, console: Console) -> None:
    """Raises TrainingError if a class would be forgotten."""
    old = job.start_from.card.labels
    brought = set(job.classes.targets)
    new = job.classes.labels[len(old) :]
    added = f", and adds: {', '.join(map(repr, new))}" if new else ""
    named = sum(at < len(old) for at in brought)
    console.print(
        f"The data names {named} of the model's {len(old)} classes. The model keeps all{added}.", markup=False
    )
    if lacking := [label for at, label in enumerate(old) if label not in BY_LABEL and at not in brought]:
        raise TrainingError(
            f"The model's class {lacking[0]!r} is not in the catalogue, so it cannot be drawn and would be forgotten. "
            "Add a few crops of each such class, or give --classes replace."
        )


def _write(
    job: FineTuningJob, network: Network, task: KeepingTask, record: dict[str, Any], console: Console
) -> ModelFolder[ClassifierCard]:
    """The thresholds stay the source's, and so do the networks that are stored with it."""
    source, classes = job.start_from, job.classes
    fields = {"class_ids": classes.class_ids, "labels": classes.labels, "meanings": classes.meanings}
    card = source.card.model_copy(update=fields | {"architecture": network.architecture, "accuracy": {}, "frames": ()})
    table = report_and_gate(compare_classifiers(task, source.card, network, card), console)
    card = card.model_copy(update={"training": record | {"before_and_after": table}})
    export = first_export(network, card, Samples("held-out and drawn crops", task.validation, task.validation_targets))
    export.calibrate(Samples(f"{len(task.sample):,} training and drawn crops", task.sample))
    for name in COMPANIONS:
        if (source.path / name).exists() and source.path != BUILT_IN:
            companion = open_folder(source.path / name)
            files = {file: companion.read(file) for file in companion.card.files}
            write_folder(job.output / name, companion.card, files)
    return export.write(job.output)
