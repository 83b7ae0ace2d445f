"""Whether a box that the classifier refused may still be a speed limit: one that is smeared, dirty or in glare.

Our own models have a class for that. Those of earlier releases and imported ones do not, so their ring is looked for.
"""

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.yuv import Image
from edgecaps.core.model.cells import joint_scores
from edgecaps.runtime.events import Sign

_SURE_UNREADABLE = 0.2
"""The joint score that an unreadable limit needs, which is about that of any report."""
_SURE_DETECTION = 0.6
_LIKELY_LIMIT_SCORE = 0.35
"""A sure box whose best class is a limit with this score lies between two numbers."""
_RING_REDNESS = 0.12
_RING_RADII, _FACE_RADIUS = (0.78, 0.9), 0.45
"""As shares of half the box: where a limit's ring lies, in a loose box and in a tight one, and where its face does."""
_RING_SHARE = 0.75
"""A sticker or a twig may hide the rest of the ring."""


def looks_like_a_limit(frame: Image, sign: Sign, smallest_px: int) -> bool:
    prediction = sign.prediction
    x1, y1, x2, y2 = sign.box_xyxy
    detector_score = sign.detector_score or 1
    if min(x2 - x1, y2 - y1) < smallest_px:
        return False
    if prediction.is_unreadable_limit:
        return joint_scores(detector_score, prediction.score) >= _SURE_UNREADABLE
    if detector_score < _SURE_DETECTION:
        return False
    if prediction.score >= _LIKELY_LIMIT_SCORE:
        return prediction.likeliest_kind in ("limit", "end")
    if prediction.card.knows_unreadable_limits:
        return False
    return prediction.likeliest_kind == "limit" and _has_red_ring(frame[y1:y2, x1:x2])


def _has_red_ring(crop_bgr: Pixels) -> bool:
    """Whether nearly all of a circle near the box's edge is redder than the middle."""
    height, width = crop_bgr.shape[:2]
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)

    def redness(radius: float) -> Pixels:
        rows = (height * (1 + radius * np.sin(angles)) / 2).astype(int)
        columns = (width * (1 + radius * np.cos(angles)) / 2).astype(int)
        blue, green, red = crop_bgr[rows, columns].T.astype(float)
        return np.asarray((red - green) / (red + green + blue + 30) * 3)

    ring = np.maximum(*map(redness, _RING_RADII))
    return bool(np.mean(ring > np.median(redness(_FACE_RADIUS)) + _RING_REDNESS) >= _RING_SHARE)
