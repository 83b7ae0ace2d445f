"""What is measured for each trained row."""

import json
from contextlib import ExitStack
from typing import Any

import numpy as np

from edgecaps.bench.timer import interleave
from edgecaps.bench.workloads import classify_call
from edgecaps.core.errors import GateError
from edgecaps.core.files.whole import write_whole
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import WEIGHTS, ModelFolder
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scenes import hold_out
from edgecaps.evaluation.crops import evaluate_crops
from edgecaps.export.planning import export_folder
from edgecaps.models.variants import PAPER
from edgecaps.paper.rows import Run, Study
from edgecaps.paper.stress import stress
from edgecaps.runtime import Classifier

CONVERGED_TOP1 = 0.99
INT8_ROW = "multiscale-r3"
"""The network that the paper proposes."""
_STRESS_CROPS = 3200


def measure_run(study: Study, run: Run, folder: ModelFolder[ClassifierCard], test_set: CropSet) -> dict[str, Any]:
    """Return the run's figures. They are kept beside the model, so that a resumed study does not measure it again."""
    stored, weights = folder.path / "measured.json", folder.card.files[WEIGHTS]
    if stored.exists() and (earlier := json.loads(stored.read_bytes()))["weights_sha256"] == weights:
        return dict(earlier)
    row = run.row
    record = folder.card.training
    with Classifier.load(folder.path, backend="torch", precision="fp32") as classifier:
        results = evaluate_crops(classifier, test_set)
        summary = results.as_json()
        result = {
            "key": row.key,
            "title": row.title,
            "rounds": row.rounds,
            "published_top1": row.published_top1,
            **{name: summary[name] for name in ("images", "top1", "top1_ci95")},
            "macs": folder.card.architecture.macs(),
            "steps_to_converge": next(
                (int(e["step"]) for e in record["history"] if e["training_top1"] >= CONVERGED_TOP1), None
            ),
            "training": record,
            "weights_sha256": weights,
        }
        if row.arch not in PAPER:
            step = -(-len(results.paths) // _STRESS_CROPS)
            result["stress"] = stress(
                lambda crops: np.stack([prediction.scores for prediction in classifier.classify(crops)]),
                [read_image(path) for path in results.paths[::step]],
                results.truths[::step],
                hold_out(list(study.scenes))[1] if study.scenes else (),
            )
    if run.folder_name == INT8_ROW:
        result["int8"] = _in_int8(folder, test_set)
    write_whole(stored, json.dumps(result).encode())
    return result


def _in_int8(folder: ModelFolder[ClassifierCard], test_set: CropSet) -> dict[str, Any]:
    """Export it as a user would. A failed gate is a result too, and must not cost the study its other rows."""
    try:
        export_folder(folder.path, folder.path, ["int8"])
    except GateError as error:
        return {"failure": str(error)}
    with Classifier.load(folder.path, backend="onnxruntime", precision="int8") as classifier:
        return {"top1": evaluate_crops(classifier, test_set).top1}


def latencies_ms(folders: dict[str, ModelFolder[ClassifierCard]]) -> dict[str, float]:
    """Return the time for one crop on one CPU thread in FP32, all rows in one run."""
    with ExitStack() as stack:
        calls = {
            key: classify_call(
                stack.enter_context(Classifier.load(folder.path, backend="onnxruntime", precision="fp32", threads=1)), 1
            )
            for key, folder in folders.items()
        }
        return {key: timing.summary()["p50_ms"] for key, timing in interleave(calls, 0.4).items()}
