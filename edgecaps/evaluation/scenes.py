"""Precision, recall and AP on labelled road scenes, at IoU 0.5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.boxes import iou
from edgecaps.core.crops import cut_box
from edgecaps.core.images import read_image
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detection, Detector
from edgecaps.runtime.predictions import Prediction
from edgecaps.runtime.review import confidence, review

_IOU = 0.5
_LOWEST_SCORE = 0.15
_THRESHOLDS = tuple(step / 20 for step in range(3, 13))
_VIEWS = 24


@dataclass(frozen=True)
class SceneResult:
    scenes: int
    signs: int
    precision_at_iou50: float
    recall: float
    ap50: float
    false_alarms_per_frame: float


def hits(found: Sequence[tuple[Box, int]], scene: Scene) -> list[bool]:
    """Whether each (box, class) finds a sign that no earlier one has."""
    unclaimed, result = dict(scene.signs), []
    for box, class_id in found:
        fitting = [truth for truth, true_class in unclaimed.items() if class_id == true_class]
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


def _look(detector: Detector, classifier: Classifier, frame_bgr: Pixels) -> tuple[list[Detection], list[Prediction]]:
    """Far below the threshold. What lies below it can never change what is reported above it."""
    detections = detector.detect(frame_bgr, min(_LOWEST_SCORE, detector.card.threshold))
    return detections, classifier.classify(
        [cut_box(frame_bgr, d.box_xyxy, classifier.card.crop_margin) for d in detections]
    )


def _reported(looked: tuple[list[Detection], list[Prediction]], threshold: float) -> list[tuple[Box, int]]:
    return [(d.box_xyxy, p.class_id) for d, p in review(*looked, threshold) if p.class_id is not None]


def evaluate_scenes(detector: Detector, classifier: Classifier, scenes: Iterable[Scene]) -> SceneResult:
    """A report is right if its class is. Precision and recall are at the models' thresholds; AP looks below them."""
    scores: list[float] = []
    ranked_hits: list[bool] = []
    reported_hits: list[bool] = []
    count = signs = 0
    for scene in scenes:
        looked = _look(detector, classifier, read_image(scene.path))
        reported_hits += hits(_reported(looked, detector.card.threshold), scene)
        pairs = review(*looked, threshold=0)
        ranked_hits += hits([(d.box_xyxy, p.top[0].class_id) for d, p in pairs], scene)
        scores += [confidence(*pair) for pair in pairs]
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


def best_threshold(
    detector: Detector, classifier: Classifier, training: Sequence[Scene], held_out: Sequence[Scene]
) -> float:
    """The detector's threshold at which the two together have the best F1.

    Training has taught both to refuse what its scenes show, so false alarms are counted on views of the held-out
    scenes. Those have too few signs to tell two thresholds apart, so signs are counted on all.
    """
    scenes, rng = [*training, *held_out], np.random.default_rng(0)
    right, false_alarms = np.zeros(len(_THRESHOLDS)), np.zeros(len(_THRESHOLDS))
    for scene in scenes:
        looked = _look(detector, classifier, read_image(scene.path))
        right += [sum(hits(_reported(looked, threshold), scene)) for threshold in _THRESHOLDS]
    for view in (view for scene in held_out for view in views_of(scene, _VIEWS, rng)):
        looked = _look(detector, classifier, view.image_bgr)
        false_alarms += [sum(view.is_no_sign(box) for box, _ in _reported(looked, t)) for t in _THRESHOLDS]
    reported = right + false_alarms * len(scenes) / (_VIEWS * len(held_out))
    return _THRESHOLDS[int(np.argmax(right / (reported + sum(len(scene.signs) for scene in scenes) + 1)))]
