"""Choosing a detector's threshold."""

from collections.abc import Sequence

import numpy as np

from edgecaps.core.image.reading import read_image
from edgecaps.data.scenes import Scene
from edgecaps.data.views import views_of
from edgecaps.evaluation.matching import as_pairs, candidates_in, detector_card, hits, reported
from edgecaps.runtime import Recogniser

_THRESHOLDS = tuple(step / 100 for step in (*range(10, 30, 2), *range(30, 61, 5)))
_VIEWS = 24
"""A held-out scene is shown in this many views, since the scenes alone give too few false alarms to count."""


def best_threshold(recogniser: Recogniser, training: Sequence[Scene], held_out: Sequence[Scene]) -> float:
    """Return the detector's threshold at which the two models together have the best F1.

    Training has taught both to refuse what its scenes show, so false alarms are counted on views of the held-out
    scenes. Those have too few signs to tell two thresholds apart, so signs are counted on all.
    """
    scenes, rng = [*training, *held_out], np.random.default_rng(0)
    right, false_alarms = np.zeros(len(_THRESHOLDS)), np.zeros(len(_THRESHOLDS))
    cards = [detector_card(recogniser, threshold) for threshold in _THRESHOLDS]
    for scene in scenes:
        candidates = candidates_in(recogniser, read_image(scene.path))
        right += [sum(hits(as_pairs(reported(candidates, card)), scene)) for card in cards]
    for view in (view for scene in held_out for view in views_of(scene, _VIEWS, rng)):
        candidates = candidates_in(recogniser, view.image_bgr)
        false_alarms += [sum(view.is_no_sign(sign.box_xyxy) for sign in reported(candidates, card)) for card in cards]
    reports = right + false_alarms * len(scenes) / (_VIEWS * len(held_out))
    half_f1 = right / (reports + sum(len(scene.signs) for scene in scenes) + 1)
    return float(_THRESHOLDS[np.argmax(half_f1)])
