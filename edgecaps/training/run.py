"""One training run, from data on disk to a model folder."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import Progress

from edgecaps.core.architecture import Architecture
from edgecaps.core.cards import Card, ClassifierCard
from edgecaps.core.catalogue import BY_LABEL
from edgecaps.core.cells import CELL_VALUES
from edgecaps.core.errors import GateError, TrainingError
from edgecaps.core.folder import CARD, ModelFolder
from edgecaps.core.folder_writing import refuse_stray_files
from edgecaps.core.mountings import MOUNTING_LABELS
from edgecaps.data.class_names import ClassNames
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scene_crops import labelled_crops, with_new_classes
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.models import variants
from edgecaps.models.network import Network
from edgecaps.models.weights import network_from_folder
from edgecaps.training.class_matching import KeptClasses, match_classes
from edgecaps.training.classifier_task import ClassifierTask, class_table
from edgecaps.training.detector_task import DetectorTask
from edgecaps.training.finish import finish_classifier, finish_detector, finish_keeping
from edgecaps.training.job import Job
from edgecaps.training.journal import journal
from edgecaps.training.keeping_task import KeepingTask, widened
from edgecaps.training.loop import CHECKPOINT, fit
from edgecaps.training.mounting_task import MountingTask
from edgecaps.training.process_group import ProcessGroup, join_process_group
from edgecaps.training.recipe import default_rate

_EMPTY_CELL_LOGIT = -4.5
_ON_SCENES = {"detector": variants.detector, "mounting": variants.mounting}
_MOUNTING_CLASSES = (tuple(range(len(MOUNTING_LABELS))), MOUNTING_LABELS)

_Scenes = tuple[list[Scene], list[Scene]]
"""Those to train on, and those that are held out."""


class _Keeping(NamedTuple):
    source: ModelFolder[ClassifierCard]
    crops: CropSet
    classes: KeptClasses


class _Plan(NamedTuple):
    network: Network
    task: ClassifierTask | DetectorTask | MountingTask | KeepingTask
    finish: Callable[[dict[str, Any]], ModelFolder[Card]]
    """Takes the record of the training, and writes the model folder."""


def train(job: Job, progress: Progress, deadline: float = math.inf) -> ModelFolder[Card] | None:
    """Run or resume a job. Under `torchrun`, only the first process gets the folder."""
    crops = _crops(job)
    if job.recipe.arch in _ON_SCENES and not job.scenes:
        raise TrainingError(f"The {job.recipe.arch} network trains on road scenes. Add --scenes with a folder of them.")
    scenes = hold_out(list(job.scenes)) if job.scenes else ([], [])
    keeping = _keeping(job, crops, progress.console)
    is_gentle = keeping is not None or crops is None
    rate = job.recipe.learning_rate or default_rate(job.recipe.arch, job.recipe.width, is_gentle)
    recipe = job.recipe.model_copy(update={"learning_rate": rate})
    with join_process_group() as group, _claim(job.output, group):
        data = f"{len(job.scenes)} scenes" if crops is None else crops.description
        progress.console.print(f"Training {recipe.arch} on {group}, with {data}.", markup=False)
        torch.manual_seed(recipe.seed)
        if keeping is not None:
            network, task, finish = _plan_keeping(job, keeping, scenes, group, progress)
        elif recipe.arch == "detector" or crops is None:
            network, task, finish = _plan_detector(job, crops, scenes, group, progress)
        else:
            network, task, finish = _plan_classifier(job, crops, scenes, group, progress)
        task.fingerprint += str(job.start_from.card.files) if job.start_from else ""
        task.fingerprint += job.architecture.model_dump_json() if job.architecture else ""
        with journal(job.output, progress.console, enabled=group.leads) as report:
            checkpoint = job.output / CHECKPOINT
            history = fit(network, task, recipe, group, checkpoint, progress, report, deadline, job.reports_per_epoch)
        if not group.leads:
            return None
        record = {"recipe": recipe.model_dump(), **task.record, "fine_tuned": bool(job.start_from), "history": history}
        try:
            folder = finish(record | {"trained_on": str(group)})
        except GateError:
            if is_gentle:
                checkpoint.unlink()  # the next try has other data or settings, and the run was short
            raise
        checkpoint.unlink()
        return folder


def _plan_keeping(job: Job, keeping: _Keeping, scenes: _Scenes, group: ProcessGroup, progress: Progress) -> _Plan:
    source, crops, classes = keeping
    network = widened(network_from_folder(source), len(classes.labels)).to(group.device)
    task = KeepingTask(crops, classes, scenes, source, job, group, progress)
    task.fit_new_classes(network)
    return _Plan(
        network,
        task,
        lambda record: finish_keeping(network, task, classes, source, record, job.output, progress.console),
    )


def _plan_detector(job: Job, crops: CropSet | None, scenes: _Scenes, group: ProcessGroup, progress: Progress) -> _Plan:
    network = _first_network(job, ()).to(group.device)
    task = DetectorTask(crops, scenes, network.architecture, job, group.device, progress)
    return _Plan(network, task, lambda record: finish_detector(network, scenes, record, job, progress.console))


def _plan_classifier(job: Job, crops: CropSet, scenes: _Scenes, group: ProcessGroup, progress: Progress) -> _Plan:
    """It serves the network for zones and plates too, which is a classifier of a limit's surroundings."""
    had_all_signs = job.start_from is not None and getattr(job.start_from.card, "labels", None) == tuple(BY_LABEL)
    if had_all_signs and crops.is_whole_gtsrb and job.classes != "replace":
        job = replace(job, all_signs=True)
    class_ids, labels = _MOUNTING_CLASSES if job.recipe.arch == "mounting" else class_table(crops, job)
    network = _first_network(job, labels).to(group.device)
    task: ClassifierTask | MountingTask
    if job.recipe.arch == "mounting":
        task = MountingTask(scenes, network.architecture, job, group.device, progress)
    else:
        task = ClassifierTask(crops, scenes[0], network.architecture, job, group, progress)
    return _Plan(network, task, lambda record: finish_classifier(network, task, class_ids, labels, record, job.output))


def _crops(job: Job) -> CropSet | None:
    if job.data is None:
        if job.recipe.arch != "detector" or job.start_from is None:
            raise TrainingError("Give --data. Only fine-tuning the detector, with --from, needs --scenes alone.")
        return None
    card = job.start_from.card if job.start_from and isinstance(job.start_from.card, ClassifierCard) else None
    names = with_new_classes(ClassNames.of(card, job.names), job.data, card is None or job.classes == "replace")
    crops = labelled_crops(job.data, "train", names)
    if crops.folder.name.casefold() == "test" or crops.folder.parent.name.casefold() == "final_test":
        raise TrainingError(f"{crops.folder} is a test set. Give --data the folder above it, or the training set.")
    return crops


def _keeping(job: Job, crops: CropSet | None, console: Console) -> _Keeping | None:
    """Return what to keep, if a small set is to fine-tune a classifier and leave its classes as they are."""
    start = job.start_from
    if start is None or crops is None or not isinstance(start.card, ClassifierCard) or job.recipe.arch in _ON_SCENES:
        return None
    source = ModelFolder(start.path, start.card)
    if crops.is_whole_gtsrb:
        return None
    if (kept := match_classes(crops, source, job.classes)) is None:
        console.print(f"The data has its own numbering, so its {len(set(crops.classes))} classes replace the model's.")
        return None
    old, brought = len(source.card.labels), set(kept.targets)
    added = f", and adds: {', '.join(map(repr, kept.labels[old:]))}" if kept.labels[old:] else ""
    console.print(
        f"The data names {sum(at < old for at in brought)} of the model's {old} classes. The model keeps all{added}.",
        markup=False,
    )
    if lacking := [label for at, label in enumerate(source.card.labels) if label not in BY_LABEL and at not in brought]:
        raise TrainingError(
            f"The model's class {lacking[0]!r} is not in the catalogue, so it cannot be drawn and would be forgotten. "
            "Add a few crops of each such class, or give --classes replace."
        )
    return _Keeping(source, crops, kept)


def _architecture(job: Job, classes: int) -> Architecture:
    recipe = job.recipe
    source = job.start_from.card.architecture if job.start_from else job.architecture
    if source is None:
        if recipe.arch in _ON_SCENES:
            return _ON_SCENES[recipe.arch](recipe.width)
        return variants.classifier(recipe.arch, classes, recipe.routing, recipe.width)
    changes = {
        key: value for key, value in (("classes", classes), ("rounds", recipe.routing)) if hasattr(source.head, key)
    }
    return source.model_copy(update={"head": source.head.model_copy(update=changes)})


def _first_network(job: Job, labels: tuple[str, ...]) -> Network:
    """Fine-tuning keeps the trunk, and the head too if the classes are the same."""
    network = Network(_architecture(job, len(labels)))
    if job.start_from is not None:
        source = network_from_folder(job.start_from)
        network.layers.load_state_dict(source.layers.state_dict())
        if getattr(job.start_from.card, "labels", None) == labels:
            network.head.load_state_dict(source.head.state_dict())
    elif job.recipe.arch == "detector":
        # Nearly every cell is empty. Starting from that keeps the empty ones from swamping the first steps.
        network.get_parameter("layers.boxes.conv.bias").data[::CELL_VALUES] = _EMPTY_CELL_LOGIT
    return network


@contextmanager
def _claim(output: Path, group: ProcessGroup) -> Iterator[None]:
    """Keep a finished model from being overwritten, and two runs from sharing a folder."""
    if not group.leads:
        yield
        return
    if (output / CARD).exists() and not (output / CHECKPOINT).exists():
        raise TrainingError(f"{output} already holds a model. Choose another -o folder, or delete that one first.")
    refuse_stray_files(output)
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / ".training.lock").acquire(timeout=0)
    except Timeout as error:
        raise TrainingError(
            f"Another run is training in {output}. Wait for it, or choose another -o folder."
        ) from error
    with lock:
        yield
