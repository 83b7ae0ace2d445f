"""From a trained network to a model folder: the threshold, the FP32 graph and the INT8 ranges."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from edgecaps.core.cards import CardT, ClassifierCard, DetectorCard, Meaning
from edgecaps.core.folder import BUILT_IN, COMPANIONS, WEIGHTS, ModelFolder, graph_name, open_folder
from edgecaps.core.folder_writing import write_folder
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.threshold import best_threshold
from edgecaps.export.exporter import Export
from edgecaps.export.samples import Samples, TileSamples
from edgecaps.models.network import Network
from edgecaps.models.weights import weights_from_network
from edgecaps.runtime import Classifier, Detector, Recogniser
from edgecaps.training.before_after import compare_classifiers, compare_detectors, report_and_gate
from edgecaps.training.class_matching import KeptClasses
from edgecaps.training.classifier_task import ClassifierTask, scores_of
from edgecaps.training.job import Job
from edgecaps.training.keeping_task import KeepingTask
from edgecaps.training.mounting_task import MountingTask

KEPT_SHARE = 0.995
"""The threshold accepts this share of the validation crops."""
_HIGHEST_THRESHOLD = 0.6
"""A few easy validation tracks must not set a bar that other real signs then miss."""
_RIVAL_THRESHOLD = 0.45
"""The margin loss holds absent classes near 0.1, so one that scores this much has real evidence for it."""
_SMALLEST_SIGN_PX = 16
"""Training shows no smaller sign. The detector finds one only now and then, and its digits are a guess."""
_CLASS_POWER = 4
"""The classifier is the better judge. On validation scenes this power gave more signs, and fewer false ones, than 2."""
_ECHO_LEAD = 1.2
"""Nested boxes whose scores are nearer than this are left for the classifier to choose between."""
_PROOF_CROPS = 1024


def finish_classifier(
    network: Network,
    task: ClassifierTask | MountingTask,
    class_ids: tuple[int, ...],
    labels: tuple[str, ...],
    record: dict[str, Any],
    output: Path,
) -> ModelFolder[ClassifierCard]:
    best = scores_of(network, task.validation).max(1)
    threshold = min(float(np.quantile(best, 1 - KEPT_SHARE, method="lower")), _HIGHEST_THRESHOLD)
    card = ClassifierCard(
        architecture=network.architecture,
        class_ids=class_ids,
        labels=labels,
        meanings=tuple(map(Meaning.of_label, labels)),
        rival_threshold=_RIVAL_THRESHOLD,
        smallest_sign_px=_SMALLEST_SIGN_PX,
        threshold=int(threshold * 1e4) / 1e4,
        training=record,
    )
    step = -(-len(best) // _PROOF_CROPS)
    inputs = task.validation[::step]
    export = _first_export(
        network, card, Samples(f"{len(inputs):,} held-out crops", inputs, task.validation_targets[::step])
    )
    export.calibrate(Samples(f"{len(task.sample):,} training crops", task.sample))
    return export.write(output)


def finish_keeping(
    network: Network,
    task: KeepingTask,
    classes: KeptClasses,
    source: ModelFolder[ClassifierCard],
    record: dict[str, Any],
    output: Path,
    console: Console,
) -> ModelFolder[ClassifierCard]:
    """The thresholds stay the source's, and so do the networks that are stored with it."""
    fields = {"class_ids": classes.class_ids, "labels": classes.labels, "meanings": classes.meanings}
    card = source.card.model_copy(update=fields | {"architecture": network.architecture, "accuracy": {}, "frames": {}})
    table = report_and_gate(compare_classifiers(task, source.card, network, card), console)
    card = card.model_copy(update={"training": record | {"before_and_after": table}})
    export = _first_export(network, card, Samples("held-out and drawn crops", task.validation, task.validation_targets))
    export.calibrate(Samples(f"{len(task.sample):,} training and drawn crops", task.sample))
    for name in COMPANIONS:
        if (source.path / name).exists() and source.path != BUILT_IN:
            companion = open_folder(source.path / name)
            write_folder(output / name, companion.card, {file: companion.read(file) for file in companion.card.files})
    return export.write(output)


def finish_detector(
    network: Network,
    scenes: tuple[Sequence[Scene], Sequence[Scene]],
    record: dict[str, Any],
    job: Job,
    console: Console,
) -> ModelFolder[DetectorCard]:
    training, validation = ([scene.path for scene in part] for part in scenes)
    card = DetectorCard(
        architecture=network.architecture,
        threshold=0.5,
        class_power=_CLASS_POWER,
        echo_lead=_ECHO_LEAD,
        training=record,
    )
    export = _first_export(network, card, TileSamples(card).of_scenes(validation, "held-out"))
    detector = Detector(ModelFolder(job.output, card), export.backend(export.files[graph_name("fp32")]))
    with Classifier.load(job.partner, backend="onnxruntime") as classifier:
        if job.data is None and job.start_from is not None:  # a few scenes cannot choose a better threshold
            threshold = job.start_from.card.threshold
            card = card.model_copy(update=job.start_from.card.model_dump(include={"class_power", "echo_lead"}))
            detector.card = card.model_copy(update={"threshold": threshold})
            with Detector.load(job.start_from.path, backend="onnxruntime", precision="fp32") as original:
                rows = compare_detectors(Recogniser(classifier, original), Recogniser(classifier, detector), scenes[1])
            card = card.model_copy(update={"training": record | {"before_and_after": report_and_gate(rows, console)}})
        else:
            threshold = best_threshold(Recogniser(classifier, detector), *scenes)
    export.card = card.model_copy(update={"threshold": threshold})
    export.calibrate(TileSamples(card).of_scenes(training, "training"))
    return export.write(job.output)


def _first_export(network: Network, card: CardT, held_out: Samples) -> Export[CardT]:
    export = Export(card, {WEIGHTS: weights_from_network(network.cpu())}, [held_out])
    export.add_fp32(lambda inputs: scores_of(network, inputs))
    return export
