"""The detector's boxes and the classifier's answers, judged together."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from edgecaps.core.boxes import areas, intersections
from edgecaps.core.labels import UNKNOWN
from edgecaps.runtime.detector import Detection
from edgecaps.runtime.predictions import Prediction

_NESTED = 0.6


def confidence(detection: Detection, prediction: Prediction) -> float:
    """Either may be fooled by a tail light or a gable, but seldom are both sure of one."""
    return detection.score * prediction.score**2


def review(
    detections: Sequence[Detection], predictions: Sequence[Prediction], threshold: float
) -> list[tuple[Detection, Prediction]]:
    """Surest first. Those whose confidence is below the detector's threshold become unknown.

    A box that mostly overlaps a surer, accepted one is dropped: only the classifier can tell whether the outer or
    the inner of two nested boxes is the sign.
    """
    pairs = sorted(zip(detections, predictions, strict=True), key=lambda pair: -confidence(*pair))
    corners = np.array([detection.box_xyxy for detection, _ in pairs], float).reshape(-1, 4)
    sizes = areas(corners)
    nested = intersections(corners, corners) > _NESTED * np.minimum(sizes[:, None], sizes)
    kept: list[tuple[Detection, Prediction]] = []
    accepted: list[int] = []
    for at, (detection, prediction) in enumerate(pairs):
        if nested[at, accepted].any():
            continue
        if prediction.class_id is not None and confidence(detection, prediction) >= threshold:
            accepted.append(at)
            kept.append((detection, prediction))
        else:
            kept.append((detection, dataclasses.replace(prediction, class_id=None, label=UNKNOWN)))
    return kept
