"""What a detector takes for signs where there are none, which is what a classifier must refuse on a road."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from rich.progress import Progress

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.crops import CROP_MARGIN, cut_box, resize_crop
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.runtime.detector import Detector

_LOWEST_SCORE = 0.1
_KEPT_PER_VIEW = 4
"""On average. The sampler later finds out which of them are hard for the classifier."""


def false_alarm_crops(
    detector_folder: Path | None,
    scenes: Sequence[Scene],
    views: int,
    size: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Pixels]:
    """Return the detector's surest false alarms in that many views of each scene. None is the built-in detector."""
    with Detector.load(detector_folder, backend="onnxruntime", threads=1) as detector:

        def scored() -> Iterator[tuple[float, Pixels]]:
            for scene in progress.track(scenes, description="Finding false alarms"):
                for view in views_of(scene, views, rng):
                    for box, score in detector.detect(view.image_bgr, _LOWEST_SCORE):
                        if view.is_no_sign(box):
                            yield score, resize_crop(cut_box(view.image_bgr, box, CROP_MARGIN), size)

        best = heapq.nlargest(_KEPT_PER_VIEW * views * len(scenes), scored(), key=lambda pair: pair[0])
    return [crop for _, crop in best]
