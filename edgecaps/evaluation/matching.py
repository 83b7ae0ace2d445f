"""What a recogniser reports in a labelled scene, and which of that is right."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.image.boxes import iou
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.cards import ClassifierCard, DetectorCard
from edgecaps.data.scenes import Scene
from edgecaps.runtime import Recogniser, Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recognition.recogniser import settle

IOU = 0.5
_LOWEST_SCORE = 0.1
"""Candidates are taken down to this. What lies below a threshold never changes what is reported above it."""


def overlaps(box: Box, others: Sequence[Box]) -> Floats:
    return np.asarray(iou(np.array([box], float), np.array(others, float).reshape(-1, 4))[0])


def claims(found: Sequence[tuple[Box, int]], scene: Scene, least_iou: float = IOU) -> list[Box | None]:
    """Return for each (box, class) the labelled sign that it finds and no earlier one has, if there is one."""
    unclaimed = dict(scene.signs)
    result: list[Box | None] = []
    for box, class_id in found:
        fitting = [truth for truth, true_class in unclaimed.items() if class_id == true_class]
        shares = overlaps(box, fitting)
        claimed = fitting[int(shares.argmax())] if shares.max(initial=0) >= least_iou else None
        if claimed is not None:
            del unclaimed[claimed]
        result.append(claimed)
    return result


def hits(found: Sequence[tuple[Box, int]], scene: Scene, least_iou: float = IOU) -> list[bool]:
    return [claimed is not None for claimed in claims(found, scene, least_iou)]


def detector_card(recogniser: Recogniser, threshold: float | None = None) -> DetectorCard:
    assert recogniser.detector is not None
    card = recogniser.detector.card
    return card if threshold is None else card.model_copy(update={"threshold": threshold})


def candidates_in(recogniser: Recogniser, frame_bgr: Pixels) -> list[Sign]:
    return recogniser.candidates(frame_bgr, min(_LOWEST_SCORE, detector_card(recogniser).threshold))


def reported(candidates: Sequence[Sign], card: DetectorCard) -> list[Sign]:
    """Return what `run` would report with that detector."""
    found = [sign for sign in candidates if (sign.detector_score or 1) >= card.threshold]
    return [sign for sign in settle(found, card) if not sign.is_rejected]


def as_pairs(signs: Sequence[Sign]) -> list[tuple[Box, int]]:
    return [(sign.box_xyxy, sign.prediction.top[0].class_id) for sign in signs]


def is_ignored(box: Box, scene: Scene, least_iou: float = IOU) -> bool:
    """Whether the box lies on something that counts neither way, and on no sign."""
    if not scene.ignored or overlaps(box, scene.ignored).max() < least_iou:
        return False
    return bool(overlaps(box, list(scene.signs)).max(initial=0) < least_iou)


def counted(signs: Sequence[Sign], scene: Scene) -> list[Sign]:
    return [sign for sign in signs if not is_ignored(sign.box_xyxy, scene)]


def read_again(sign: Sign, card: ClassifierCard) -> Sign:
    return dataclasses.replace(sign, prediction=predictions_from_scores(sign.prediction.scores[None], card)[0])


def outcomes(recogniser: Recogniser, scene: Scene) -> tuple[list[bool], int]:
    """Return whether each of the scene's signs is found, and the number of false alarms."""
    claimed = claims(as_pairs(counted(recogniser.recognise(read_image(scene.path)), scene)), scene)
    return [box in claimed for box in scene.signs], claimed.count(None)
