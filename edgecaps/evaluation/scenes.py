"""Precision, recall and AP on labelled road scenes, at IoU 0.5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.boxes import iou
from edgecaps.core.images import read_image
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.runtime import Recogniser, Sign
from edgecaps.runtime.recogniser import settle

_IOU = 0.5
_LOWEST_SCORE = 0.15
"""Candidates are taken down to this. What lies below a threshold never changes what is reported above it."""
_THRESHOLDS = tuple(step / 20 for step in range(3, 13))
_VIEWS = 24
"""A held-out scene is shown in this many views, since the scenes alone give too few false alarms to count."""


@dataclass(frozen=True)
class SceneResult:
    scenes: int
    signs: int
    precision_at_iou50: float
    recall: float
    ap50: float
    false_alarms_per_frame: float


def hits(found: Sequence[tuple[Box, int]], scene: Scene, least_iou: float = _IOU) -> list[bool]:
    """Return whether each (box, class) finds a sign that no earlier one has."""
    unclaimed, result = dict(scene.signs), []
    for box, class_id in found:
        fitting = [truth for truth, true_class in unclaimed.items() if class_id == true_class]
        overlaps = iou(np.array([box], float), np.array(fitting, float).reshape(-1, 4))[0]
        result.append(bool(overlaps.max(initial=0) >= least_iou))
        if result[-1]:
            del unclaimed[fitting[int(overlaps.argmax())]]
    return result


def average_precision(scores: Floats, right: NDArray[np.bool_], signs: int) -> float:
    """Return the area under the upper envelope of the precision-recall curve, with all classes pooled."""
    right = right[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][right].sum() / max(signs, 1))


def _threshold(recogniser: Recogniser) -> float:
    assert recogniser.detector is not None
    return recogniser.detector.card.threshold


def _candidates(recogniser: Recogniser, frame_bgr: Pixels) -> list[Sign]:
    return recogniser.candidates(frame_bgr, min(_LOWEST_SCORE, _threshold(recogniser)))


def _reported(candidates: Sequence[Sign], threshold: float) -> list[tuple[Box, int]]:
    signs = settle(candidates, threshold)
    return [(sign.box_xyxy, sign.prediction.class_id) for sign in signs if sign.prediction.class_id is not None]


def evaluate_scenes(recogniser: Recogniser, scenes: Iterable[Scene]) -> SceneResult:
    """A report is right if its class is. Precision and recall are at the models' thresholds; AP looks below them."""
    scores: list[float] = []
    ranked_hits: list[bool] = []
    reported_hits: list[bool] = []
    count = signs = 0
    for scene in scenes:
        candidates = _candidates(recogniser, read_image(scene.path))
        reported_hits += hits(_reported(candidates, _threshold(recogniser)), scene)
        ranked = settle(candidates, threshold=0)
        ranked_hits += hits([(sign.box_xyxy, sign.prediction.top[0].class_id) for sign in ranked], scene)
        scores += [sign.confidence for sign in ranked]
        count, signs = count + 1, signs + len(scene.signs)
    right = sum(reported_hits)
    return SceneResult(
        scenes=count,
        signs=signs,
        precision_at_iou50=right / max(len(reported_hits), 1),
        recall=right / max(signs, 1),
        ap50=average_precision(np.array(scores), np.array(ranked_hits, bool), signs),
        false_alarms_per_frame=(len(reported_hits) - right) / count,
    )


def best_threshold(recogniser: Recogniser, training: Sequence[Scene], held_out: Sequence[Scene]) -> float:
    """Return the detector's threshold at which the two models together have the best F1.

    Training has taught both to refuse what its scenes show, so false alarms are counted on views of the held-out
    scenes. Those have too few signs to tell two thresholds apart, so signs are counted on all.
    """
    scenes, rng = [*training, *held_out], np.random.default_rng(0)
    right, false_alarms = np.zeros(len(_THRESHOLDS)), np.zeros(len(_THRESHOLDS))
    for scene in scenes:
        candidates = _candidates(recogniser, read_image(scene.path))
        right += [sum(hits(_reported(candidates, threshold), scene)) for threshold in _THRESHOLDS]
    for view in (view for scene in held_out for view in views_of(scene, _VIEWS, rng)):
        candidates = _candidates(recogniser, view.image_bgr)
        false_alarms += [sum(view.is_no_sign(box) for box, _ in _reported(candidates, t)) for t in _THRESHOLDS]
    reported = right + false_alarms * len(scenes) / (_VIEWS * len(held_out))
    return _THRESHOLDS[int(np.argmax(right / (reported + sum(len(scene.signs) for scene in scenes) + 1)))]
