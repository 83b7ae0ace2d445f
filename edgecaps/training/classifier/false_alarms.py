"""What a detector takes for signs where there are none, which is what a classifier must refuse on a road."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.crops import CROP_MARGIN, cut_box, resize_crop
from edgecaps.core.parallel import Workers
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.runtime import Classifier, Detector
from edgecaps.training.classifier.job import ClassifierJob

_LOWEST_SCORE = 0.09
"""Well below any threshold that a detector runs with, so that other roads' false alarms are among them."""
_KEPT_PER_VIEW = 7
"""On average. The sampler later finds out which of them are hard."""
_VIEWS_PER_EPOCH = 1.3
"""A longer run can use more false alarms."""
_MOST_VIEWS = 16_000
"""Over all scenes, though each is seen once at least."""


def false_alarm_crops(job: ClassifierJob, scenes: Sequence[Scene], size: int, workers: Workers) -> list[Pixels]:
    """Return the false alarms of the job's detector in turned and recoloured views of the scenes.

    If the job goes on from a classifier, those that fool that one too are kept first.
    """
    views = 1 + min(int(job.recipe.epochs * _VIEWS_PER_EPOCH), _MOST_VIEWS // len(scenes))
    with ExitStack() as stack:
        detector = stack.enter_context(Detector.load(job.detector, backend="onnxruntime", threads=1))
        earlier = None
        if job.start_from is not None:
            earlier = stack.enter_context(Classifier.load(job.start_from.path, backend="onnxruntime", threads=1))

        def worst_of_scene(number: int, rng: np.random.Generator) -> list[Pixels]:
            crops, scores = [], []
            for view in views_of(scenes[number], views, rng):
                for box, score in detector.detect(view.image_bgr, _LOWEST_SCORE):
                    if view.is_no_sign(box):
                        crops.append(resize_crop(cut_box(view.image_bgr, box, CROP_MARGIN), size))
                        scores.append(score)
            if earlier is not None and crops:
                scores = [score + read.score for score, read in zip(scores, earlier.classify(crops), strict=True)]
            return [crops[at] for at in np.argsort(scores)[::-1][: _KEPT_PER_VIEW * views]]

        return [crop for crops in workers.make("Finding false alarms", len(scenes), worst_of_scene) for crop in crops]
