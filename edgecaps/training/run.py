"""One training run, from data on disk to a model folder."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from rich.progress import Progress

from edgecaps.core.architecture import Architecture
from edgecaps.core.cards import Card
from edgecaps.core.cells import CELL_VALUES
from edgecaps.core.errors import TrainingError
from edgecaps.core.folder import CARD, ModelFolder
from edgecaps.core.folder_writing import refuse_stray_files
from edgecaps.core.mountings import MOUNTING_LABELS
from edgecaps.data.crop_sets import CropSet, find_crops
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.models import variants
from edgecaps.models.network import Network
from edgecaps.models.weights import network_from_folder
from edgecaps.training.classifier_task import ClassifierTask, class_table
from edgecaps.training.detector_task import DetectorTask
from edgecaps.training.finish import finish_classifier, finish_detector
from edgecaps.training.job import Job
from edgecaps.training.journal import journal
from edgecaps.training.loop import CHECKPOINT, fit
from edgecaps.training.mounting_task import MountingTask
from edgecaps.training.process_group import ProcessGroup, join_process_group

_EMPTY_CELL_LOGIT = -4.5
_ON_SCENES = {"detector": variants.detector, "mounting": variants.mounting}
_MOUNTING_CLASSES = (tuple(range(len(MOUNTING_LABELS))), MOUNTING_LABELS)


def train(job: Job, progress: Progress, deadline: float = math.inf) -> ModelFolder[Card] | None:
    """Run or resume a job. Under `torchrun`, only the first process gets the folder."""
    recipe = job.recipe
    crops = find_crops(job.data, "train")
    if crops.folder.name.casefold() == "test" or crops.folder.parent.name.casefold() == "final_test":
        raise TrainingError(f"{crops.folder} is a test set. Give --data the folder above it, or the training set.")
    if recipe.arch in _ON_SCENES and not job.scenes:
        raise TrainingError(f"The {recipe.arch} network trains on road scenes. Add --scenes with a GTSDB-style folder.")
    scenes = hold_out(list(job.scenes)) if job.scenes else ([], [])
    class_ids, labels = _MOUNTING_CLASSES if recipe.arch == "mounting" else class_table(crops, job)
    with join_process_group() as group, _claim(job.output, group):
        progress.console.print(f"Training {recipe.arch} on {group.device}, with {crops.description}.", markup=False)
        torch.manual_seed(recipe.seed)
        network = _first_network(job, labels).to(group.device)
        task = _task(job, crops, scenes, network.architecture, group, progress)
        task.fingerprint += str(job.start_from.card.files) if job.start_from else ""
        with journal(job.output, progress.console, enabled=group.leads) as report:
            checkpoint = job.output / CHECKPOINT
            history = fit(network, task, recipe, group, checkpoint, progress, report, deadline, job.reports_per_epoch)
        if not group.leads:
            return None
        record = {
            "recipe": recipe.model_dump(),
            **task.record,
            "fine_tuned": job.start_from is not None,
            "history": history,
        }
        folder: ModelFolder[Card]
        if isinstance(task, DetectorTask):
            folder = finish_detector(network, scenes, record, job)
        else:
            folder = finish_classifier(network, task, class_ids, labels, record, job.output)
        checkpoint.unlink()
        return folder


def _task(
    job: Job,
    crops: CropSet,
    scenes: tuple[list[Scene], list[Scene]],
    architecture: Architecture,
    group: ProcessGroup,
    progress: Progress,
) -> ClassifierTask | DetectorTask | MountingTask:
    if job.recipe.arch == "detector":
        return DetectorTask(crops, scenes, architecture, job, group.device, progress)
    if job.recipe.arch == "mounting":
        return MountingTask(scenes, architecture, job, group.device, progress)
    return ClassifierTask(crops, scenes[0], architecture, job, group, progress)


def _architecture(job: Job, classes: int) -> Architecture:
    recipe = job.recipe
    if job.start_from is None:
        if recipe.arch in _ON_SCENES:
            return _ON_SCENES[recipe.arch](recipe.width)
        return variants.classifier(recipe.arch, classes, recipe.routing, recipe.width)
    source = job.start_from.card.architecture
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
