"""Do capsules help? Accuracy on damaged test crops, and the share of unknowns refused."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import Floats, Ints, Pixels
from edgecaps.core.model.catalogue import GTSRB, LIMITS
from edgecaps.data.backgrounds import background_crops
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.drawing.canvas import Canvas
from edgecaps.synthetic.photograph import CANVAS_PX, backdrop, photograph
from edgecaps.synthetic.subjects import foreign
from edgecaps.synthetic.subjects.signs import Drawing, draw_sign

Scorer = Callable[[Sequence[Pixels]], Floats]

_UNKNOWNS = 600
_KEPT = 0.99


def _rotated(crop: Pixels, rng: np.random.Generator) -> Pixels:
    height, width = crop.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), float(rng.choice([-25, 25])), 1)
    return cv2.warpAffine(crop, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _blurred(crop: Pixels, rng: np.random.Generator) -> Pixels:
    return cv2.GaussianBlur(crop, (0, 0), len(crop) / 25)


def _darkened(crop: Pixels, rng: np.random.Generator) -> Pixels:
    dark: Pixels = (crop * 0.15 + rng.normal(0, 1, crop.shape)).round().clip(0, 255)
    return dark.astype(np.uint8)


def _occluded(crop: Pixels, rng: np.random.Generator) -> Pixels:
    height, width = crop.shape[:2]
    y, x = (int(rng.uniform(0.15, 0.55) * side) for side in (height, width))
    result = crop.copy()
    result[y : y + round(0.3 * height), x : x + round(0.3 * width)] = crop.mean()
    return result


DAMAGE = {"rotation": _rotated, "blur": _blurred, "darkness": _darkened, "occlusion": _occluded}


def stress(score: Scorer, crops: Sequence[Pixels], targets: Ints, scenes: Sequence[Scene]) -> dict[str, float]:
    """Unknowns are judged at the score that keeps 99% of these crops, so that heads with other scales compare."""
    rng = np.random.default_rng(0)
    results = {
        name: float((score([damage(crop, rng) for crop in crops]).argmax(1) == targets).mean())
        for name, damage in DAMAGE.items()
    }
    threshold = np.quantile(score(crops).max(1), 1 - _KEPT)

    def drawn(draw: Drawing) -> Pixels:
        canvas = Canvas(CANVAS_PX)
        draw(canvas, rng)
        return photograph(canvas.image, backdrop(32, rng), rng, (32, 80))

    missing = [sign for sign in LIMITS if sign not in GTSRB]
    unknowns = {
        "missing_limits": [
            drawn(lambda canvas, rng: draw_sign(canvas, missing[rng.integers(len(missing))], rng))
            for _ in range(_UNKNOWNS)
        ],
        "other_signs": [drawn(foreign.draw_other_sign) for _ in range(_UNKNOWNS)],
        "backgrounds": [crop for scene in scenes for crop in background_crops(scene, 24, 48, rng)],
    }
    return results | {
        name: float((score(items).max(1) < threshold).mean()) for name, items in unknowns.items() if items
    }
