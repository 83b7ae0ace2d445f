"""From a trained network to a model folder: the threshold, the FP32 graph and the INT8 ranges."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgecaps.core.folder import WEIGHTS, Card, ModelFolder, graph_name
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.scenes import best_threshold
from edgecaps.export.evidence import Evidence, scene_evidence
from edgecaps.export.exporter import Export
from edgecaps.models.network import Network
from edgecaps.models.weights import weights_from_network
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector
from edgecaps.training.classifier_task import ClassifierTask, scores_of

KEPT_SHARE = 0.995
"""The threshold accepts this share of the validation crops."""
_HIGHEST_THRESHOLD = 0.6
"""A few easy validation tracks must not set a bar that other real signs then miss."""
_PROOF_CROPS = 1024


def finish_classifier(
    network: Network,
    task: ClassifierTask,
    class_ids: tuple[int, ...],
    labels: tuple[str, ...],
    record: dict[str, Any],
    output: Path,
) -> ModelFolder:
    best = scores_of(network, task.validation).max(1)
    threshold = min(float(np.quantile(best, 1 - KEPT_SHARE, method="lower")), _HIGHEST_THRESHOLD)
    card = Card(
        architecture=network.architecture,
        class_ids=class_ids,
        labels=labels,
        threshold=int(threshold * 1e4) / 1e4,
        training=record,
    )
    step = -(-len(best) // _PROOF_CROPS)
    inputs = task.validation[::step]
    export = _first_export(
        network, card, Evidence(f"{len(inputs):,} real held-out crops", inputs, task.validation_targets[::step])
    )
    export.calibrate(Evidence(f"{len(task.sample):,} real training crops", task.sample))
    return export.write(output)


def finish_detector(
    network: Network, scenes: tuple[Sequence[Scene], Sequence[Scene]], record: dict[str, Any], output: Path
) -> ModelFolder:
    training, validation = ([scene.path for scene in part] for part in scenes)
    card = Card(architecture=network.architecture, threshold=0.5, training=record)
    export = _first_export(network, card, scene_evidence(validation, card, "held-out"))
    backend = OnnxRuntimeBackend(card.architecture, "fp32", export.files[graph_name("fp32")])
    with Classifier.load(backend="onnxruntime", precision="int8") as classifier:
        threshold = best_threshold(Detector(ModelFolder(output, card), backend), classifier, *scenes)
    export.card = card.model_copy(update={"threshold": threshold})
    export.calibrate(scene_evidence(training, card, "training"))
    return export.write(output)


def _first_export(network: Network, card: Card, held_out: Evidence) -> Export:
    export = Export(card, {WEIGHTS: weights_from_network(network.cpu())}, [held_out])
    export.add_fp32(lambda inputs: scores_of(network, inputs))
    return export
