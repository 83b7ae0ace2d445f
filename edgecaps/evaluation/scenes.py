"""Precision, recall and AP on labelled road scenes, at IoU 0.5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgecaps.core.arrays import Box, Floats
from edgecaps.core.boxes import iou
from edgecaps.core.crops import cut_box
from edgecaps.core.images import read_image
from edgecaps.data.scenes import Scene
from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector, one_per_sign

_IOU = 0.5
_LOWEST_SCORE = 0.05
_RECALL_WEIGHT = 4
"""A sign that the detector misses is lost, while the classifier refuses most false boxes."""


@dataclass(frozen=True)
class SceneResult:
    scenes: int
    signs: int
    precision_at_iou50: float
    recall: float
    ap50: float
    false_alarms_per_frame: float


def hits(found: Sequence[tuple[Box, int | None]], scene: Scene) -> list[bool]:
    """Whether each (box, class) finds a sign that no earlier one has. A class of None matches any."""
    unclaimed, result = dict(scene.signs), []
    for box, class_id in found:
        fitting = [truth for truth, true_class in unclaimed.items() if class_id in (None, true_class)]
        overlaps = iou(np.array([box], float), np.array(fitting, float).reshape(-1, 4))[0]
        result.append(bool(overlaps.max(initial=0) >= _IOU))
        if result[-1]:
            del unclaimed[fitting[int(overlaps.argmax())]]
    return result


def average_precision(scores: Floats, right: np.typing.NDArray[np.bool_], signs: int) -> float:
    """The area under the upper envelope of the precision-recall curve, with all classes pooled."""
    right = right[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][right].sum() / max(signs, 1))


def evaluate_scenes(detector: Detector, classifier: Classifier, scenes: Iterable[Scene]) -> SceneResult:
    """A report is right if its class is. Precision and recall are at the models' thresholds; AP looks below them."""
    scores: list[float] = []
    ranked_hits: list[bool] = []
    reported_hits: list[bool] = []
    count = signs = 0
    for scene in scenes:
        frame = read_image(scene.path)
        detections = detector.detect(frame, min(_LOWEST_SCORE, detector.card.threshold))
        predictions = classifier.classify([cut_box(frame, d.box_xyxy, classifier.card.crop_margin) for d in detections])
        pairs = [
            (detections[at], predictions[at]) for at in one_per_sign([d.box_xyxy for d in detections], predictions)
        ]
        reported = [
            (d.box_xyxy, p.class_id) for d, p in pairs if d.score >= detector.card.threshold and p.class_id is not None
        ]
        reported_hits += hits(reported, scene)
        pairs.sort(key=lambda pair: -pair[0].score * pair[1].score)
        ranked_hits += hits([(d.box_xyxy, p.top[0].class_id) for d, p in pairs], scene)
        scores += [d.score * p.score for d, p in pairs]
        count, signs = count + 1, signs + len(scene.signs)
    right = sum(reported_hits)
    ap50 = average_precision(np.array(scores), np.array(ranked_hits, bool), signs)
    return SceneResult(
        count,
        signs,
        right / max(len(reported_hits), 1),
        right / max(signs, 1),
        ap50,
        (len(reported_hits) - right) / count,
    )


def best_threshold(detector: Detector, scenes: Sequence[Scene]) -> float:
    """The detector's threshold with the best recall-weighted F score."""
    scores, right = [], []
    for scene in scenes:
        detections = detector.detect(read_image(scene.path), _LOWEST_SCORE)
        scores += [detection.score for detection in detections]
        right += hits([(detection.box_xyxy, None) for detection in detections], scene)
    signs, weight = sum(len(scene.signs) for scene in scenes), _RECALL_WEIGHT**2

    def f_score(threshold: float) -> float:
        kept = [hit for hit, score in zip(right, scores, strict=True) if score >= threshold]
        return (1 + weight) * sum(kept) / max(weight * signs + len(kept), 1)

    return max((step / 20 for step in range(2, 17)), key=f_score)
