"""Training or fine-tuning a detector."""

import math
from typing import Any

from rich.console import Console
from rich.progress import Progress

from edgecaps.core.model.cards import Card, DetectorCard
from edgecaps.core.model.cells import CELL_VALUES
from edgecaps.core.model.folder import ModelFolder, graph_name
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.evaluation.threshold import best_threshold
from edgecaps.export.samples import Samples, SceneSamples
from edgecaps.models import variants
from edgecaps.models.network import Network
from edgecaps.runtime import Classifier, Detector, Recogniser
from edgecaps.training.detector.job import DetectorJob
from edgecaps.training.detector.task import DetectorTask
from edgecaps.training.fine_tuning.before_after import compare_detectors, report_and_gate
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import Plan, first_export, first_network, run_job

_EMPTY_CELL_LOGIT = -4.5
"""Nearly every cell is empty. Starting from that keeps the empty ones from swamping the first steps."""
_UNCHOSEN_THRESHOLD = 0.5


def train_detector(job: DetectorJob, progress: Progress, deadline: float = math.inf) -> ModelFolder[Card] | None:
    scenes = hold_out(list(job.scenes))

    def make_plan(group: ProcessGroup) -> Plan:
        network = first_network(job, lambda: variants.detector(job.recipe.width))
        if job.start_from is None:
            network.get_parameter("layers.boxes.conv.bias").data[::CELL_VALUES] = _EMPTY_CELL_LOGIT
        task = DetectorTask(job, scenes, network.architecture, group, progress)

        def write(record: dict[str, Any]) -> ModelFolder[DetectorCard]:
            return _write(job, network, scenes, task.calibration(), record, progress.console)

        return Plan(network.to(group.device), task, write)

    data = f"{len(job.scenes)} scenes" + (f" and {job.crops.description}" if job.crops else "")
    return run_job(job, data, make_plan, progress, deadline, is_gentle=job.recipe.is_gentle)


def _write(
    job: DetectorJob,
    network: Network,
    scenes: tuple[list[Scene], list[Scene]],
    calibration: Samples,
    record: dict[str, Any],
    console: Console,
) -> ModelFolder[DetectorCard]:
    training, held_out = scenes
    original = job.start_from if job.recipe.is_gentle else None
    threshold = job.threshold
    if threshold is None and original is not None:  # a few scenes cannot choose a better one
        threshold = original.card.threshold
    card = DetectorCard(
        architecture=network.architecture, threshold=_UNCHOSEN_THRESHOLD if threshold is None else threshold
    )
    samples = SceneSamples(card)
    export = first_export(network, card, samples.of_scenes([scene.path for scene in held_out], "held-out"))
    detector = Detector(ModelFolder(job.output, card), export.backend(export.files[graph_name("fp32")]))
    if original is not None:
        with (
            Classifier.load(job.classifier, backend="onnxruntime") as classifier,
            Detector.load(original.path, backend="onnxruntime", precision="fp32") as before,
        ):
            rows = compare_detectors(Recogniser(classifier, before), Recogniser(classifier, detector), held_out)
        record = record | {"before_and_after": report_and_gate(rows, console)}
    elif threshold is None:
        with Classifier.load(job.classifier, backend="onnxruntime") as classifier:
            threshold = best_threshold(Recogniser(classifier, detector), training, held_out)
    export.card = card.model_copy(update={"threshold": threshold, "training": record})
    export.calibrate(calibration)
    return export.write(job.output)
