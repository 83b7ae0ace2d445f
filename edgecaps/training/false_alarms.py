"""What the built-in models take for signs where there are none, which is what a classifier must refuse on a road."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np
from rich.progress import Progress

from edgecaps.core.arrays import Pixels
from edgecaps.core.crops import cut_box, resize_crop
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector

_LOWEST_SCORE = 0.15
_KEPT_PER_VIEW = 3


def false_alarm_crops(
    scenes: Sequence[Scene], views: int, size: int, rng: np.random.Generator, progress: Progress
) -> list[Pixels]:
    """The most convincing ones, from that many views of each scene."""
    with (
        Detector.load(backend="onnxruntime", precision="int8", threads=1) as detector,
        Classifier.load(backend="onnxruntime", precision="int8", threads=1) as classifier,
    ):

        def scored() -> Iterator[tuple[float, Pixels]]:
            for scene in progress.track(scenes, description="Finding false alarms"):
                for view in views_of(scene, views, rng):
                    found = detector.detect(view.image_bgr, _LOWEST_SCORE)
                    wrong = [detection for detection in found if view.is_no_sign(detection.box_xyxy)]
                    crops = [cut_box(view.image_bgr, d.box_xyxy, classifier.card.crop_margin) for d in wrong]
                    for detection, crop, prediction in zip(wrong, crops, classifier.classify(crops), strict=True):
                        yield detection.score * prediction.score, resize_crop(crop, size)

        best = heapq.nlargest(_KEPT_PER_VIEW * views * len(scenes), scored(), key=lambda pair: pair[0])
    return [crop for _, crop in best]
