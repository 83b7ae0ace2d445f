"""Precision, recall and AP on labelled road scenes, at IoU 0.5."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.boxes import iou
from edgecaps.core.cards import ClassifierCard, DetectorCard
from edgecaps.core.images import read_image
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.evaluation.crops import CLASSIFIER_THRESHOLDS
from edgecaps.runtime import Recogniser, Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recogniser import confidence, settle

_IOU = 0.5
_LOWEST_SCORE = 0.1
"""Candidates are taken down to this. What lies below a threshold never changes what is reported above it."""
_THRESHOLDS = tuple(step / 20 for step in range(2, 13))
_VIEWS = 24
"""A held-out scene is shown in this many views, since the scenes alone give too few false alarms to count."""


class Mistake(NamedTuple):
    rank: float
    """The size of a sign that was missed, or the confidence of a false alarm."""
    path: Path
    box_xyxy: Box
    class_id: int


@dataclass(frozen=True)
class SceneResult:
    scenes: int
    signs: int
    precision_at_iou50: float
    recall: float
    ap50: float
    false_alarms_per_frame: float
    ignored: int
    misses: list[Mistake]
    false_alarms: list[Mistake]
    by_threshold: dict[float, tuple[float, float]]
    """Precision and recall at other thresholds of the classifier."""

    def summary(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}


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


def _detector_card(recogniser: Recogniser, threshold: float | None = None) -> DetectorCard:
    assert recogniser.detector is not None
    card = recogniser.detector.card
    return card if threshold is None else card.model_copy(update={"threshold": threshold})


def _candidates(recogniser: Recogniser, frame_bgr: Pixels) -> list[Sign]:
    return recogniser.candidates(frame_bgr, min(_LOWEST_SCORE, _detector_card(recogniser).threshold))


def _reported(candidates: Sequence[Sign], card: DetectorCard) -> list[tuple[Box, int]]:
    signs = settle(candidates, card)
    return [(sign.box_xyxy, sign.prediction.class_id) for sign in signs if sign.prediction.class_id is not None]


def _counted(candidates: Sequence[Sign], scene: Scene) -> list[Sign]:
    """Leave out the boxes that lie on something to be ignored, and on no sign."""
    boxes, ignored, signs = (
        np.array(some, float).reshape(-1, 4)
        for some in ([c.box_xyxy for c in candidates], scene.ignored, list(scene.signs))
    )
    counts = (iou(boxes, ignored).max(1, initial=0) < _IOU) | (iou(boxes, signs).max(1, initial=0) >= _IOU)
    return list(itertools.compress(candidates, counts))


def _read_again(sign: Sign, card: ClassifierCard) -> Sign:
    return dataclasses.replace(sign, prediction=predictions_from_scores(sign.prediction.scores[None], card)[0])


def outcomes(recogniser: Recogniser, scene: Scene) -> tuple[list[bool], int]:
    """Return whether each of the scene's signs is found, and the number of false alarms."""
    reported = _reported(_counted(_candidates(recogniser, read_image(scene.path)), scene), _detector_card(recogniser))
    return _found(reported, scene), hits(reported, scene).count(False)


def _found(reported: Sequence[tuple[Box, int]], scene: Scene) -> list[bool]:
    return [any(hits(reported, Scene(scene.path, {box: class_id}))) for box, class_id in scene.signs.items()]


def evaluate_scenes(recogniser: Recogniser, scenes: Iterable[Scene]) -> SceneResult:
    """A report is right if its class is. Precision and recall are at the models' thresholds; AP looks below them."""
    card, detector = recogniser.classifier.card, _detector_card(recogniser)
    accepting_all = _detector_card(recogniser, threshold=0)
    cards = {t: card.model_copy(update={"threshold": t}) for t in sorted({*CLASSIFIER_THRESHOLDS, card.threshold})}
    reported_hits: dict[float, list[bool]] = {t: [] for t in cards}
    scores: list[float] = []
    ranked_hits: list[bool] = []
    misses, false_alarms = list[Mistake](), list[Mistake]()
    count = signs = ignored = 0
    for scene in scenes:
        candidates = _counted(_candidates(recogniser, read_image(scene.path)), scene)
        for t, other in cards.items():
            reported_hits[t] += hits(_reported([_read_again(sign, other) for sign in candidates], detector), scene)
        reported = _reported(candidates, detector)
        confidences = {sign.box_xyxy: confidence(sign, detector) for sign in candidates}
        for (box, class_id), is_right in zip(reported, hits(reported, scene), strict=True):
            false_alarms += [] if is_right else [Mistake(confidences[box], scene.path, box, class_id)]
        for (box, class_id), is_found in zip(scene.signs.items(), _found(reported, scene), strict=True):
            misses += [] if is_found else [Mistake(box[2] - box[0], scene.path, box, class_id)]
        ranked = settle(candidates, accepting_all)
        ranked_hits += hits([(sign.box_xyxy, sign.prediction.top[0].class_id) for sign in ranked], scene)
        scores += [confidences[sign.box_xyxy] for sign in ranked]
        count, signs, ignored = count + 1, signs + len(scene.signs), ignored + len(scene.ignored)
    by_threshold = {
        t: (sum(right) / max(len(right), 1), sum(right) / max(signs, 1)) for t, right in reported_hits.items()
    }
    return SceneResult(
        scenes=count,
        signs=signs,
        precision_at_iou50=by_threshold[card.threshold][0],
        recall=by_threshold[card.threshold][1],
        ap50=average_precision(np.array(scores), np.array(ranked_hits, bool), signs),
        false_alarms_per_frame=len(false_alarms) / count,
        ignored=ignored,
        misses=sorted(misses, reverse=True),
        false_alarms=sorted(false_alarms, reverse=True),
        by_threshold=by_threshold,
    )


def best_threshold(recogniser: Recogniser, training: Sequence[Scene], held_out: Sequence[Scene]) -> float:
    """Return the detector's threshold at which the two models together have the best F1.

    Training has taught both to refuse what its scenes show, so false alarms are counted on views of the held-out
    scenes. Those have too few signs to tell two thresholds apart, so signs are counted on all.
    """
    scenes, rng = [*training, *held_out], np.random.default_rng(0)
    right, false_alarms = np.zeros(len(_THRESHOLDS)), np.zeros(len(_THRESHOLDS))
    cards = [_detector_card(recogniser, threshold) for threshold in _THRESHOLDS]
    for scene in scenes:
        candidates = _candidates(recogniser, read_image(scene.path))
        right += [sum(hits(_reported(candidates, card), scene)) for card in cards]
    for view in (view for scene in held_out for view in views_of(scene, _VIEWS, rng)):
        candidates = _candidates(recogniser, view.image_bgr)
        false_alarms += [sum(view.is_no_sign(box) for box, _ in _reported(candidates, card)) for card in cards]
    reported = right + false_alarms * len(scenes) / (_VIEWS * len(held_out))
    return _THRESHOLDS[int(np.argmax(right / (reported + sum(len(scene.signs) for scene in scenes) + 1)))]
