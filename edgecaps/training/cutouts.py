"""Signs, and things like signs, cut out to be pasted into the detector's training scenes."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from rich.progress import Progress

from edgecaps.core.arrays import Pixels
from edgecaps.core.crops import resize_crop
from edgecaps.core.errors import TrainingError
from edgecaps.core.files import sha256
from edgecaps.core.images import read_image
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.drawn import foreign
from edgecaps.data.drawn.canvas import Canvas
from edgecaps.data.drawn.photograph import weather
from edgecaps.data.drawn.signs import LIMITS, draw_sign
from edgecaps.data.sampling import balanced
from edgecaps.training.extras import gtsrb_border

_STORED_PX = 48
_FAINTEST = 7
_PHOTOS_PER_SCENE = 30
_DRAWINGS_PER_SCENE = 5
_ONE_OF_A_KIND = (12, 13, 14, 17)
"""Classes whose look no other class shares, so a balance by class would leave that look rare."""


def _drawing(draw: Callable[[Canvas], None]) -> Pixels:
    canvas = Canvas(2 * _STORED_PX)
    draw(canvas)
    return resize_crop(canvas.image, _STORED_PX)


class Cutouts:
    """BGRA pictures with alpha multiplied in. The non-signs keep the network from learning to find pasting itself."""

    def __init__(self, crops: CropSet, scenes: int, progress: Progress) -> None:
        if not crops.is_gtsrb:
            raise TrainingError(
                f"{crops.folder} is not GTSRB. The detector cuts signs out by their class's outline, so give GTSRB "
                "as --data; your own signs enter through the boxes in --scenes."
            )
        rng, classes = np.random.default_rng(0), np.array(crops.classes)

        def sign(class_id: int) -> Pixels:
            return _drawing(lambda canvas: draw_sign(canvas, class_id, rng))

        outlines = [sign(class_id)[..., 3:] for class_id in range(43)]
        self._photos = []
        chosen = balanced(classes, scenes * _PHOTOS_PER_SCENE)
        chosen = np.concatenate([chosen, *[chosen[np.isin(classes[chosen], _ONE_OF_A_KIND)]] * 2])
        for at in progress.track(chosen, description="Cutting out signs"):
            image, outline = read_image(crops.paths[at]), outlines[classes[at]]
            dy, dx = (gtsrb_border(side) for side in image.shape[:2])
            sign_bgr = resize_crop(image[dy : -dy or None, dx : -dx or None], _STORED_PX)
            # Without its own surroundings, a sign with hardly any contrast is just a patch to imagine signs in.
            if sign_bgr[outline[..., 0] == 255].std() > _FAINTEST:
                self._photos.append(np.dstack([(sign_bgr * (outline / 255)).astype(np.uint8), outline]))
        count = scenes * _DRAWINGS_PER_SCENE
        self._drawn_signs = [
            sign(int(class_id)) for class_id in rng.choice([*range(43), *_ONE_OF_A_KIND * 2, *LIMITS], count)
        ]
        kinds = (foreign.draw_non_sign, foreign.draw_other_shape)
        self._non_signs = [_drawing(lambda canvas: kinds[rng.integers(2)](canvas, rng)) for _ in range(count)]
        self.fingerprint = sha256(b"".join(art.tobytes() for art in (self._photos + self._non_signs)[::16]))

    def pick(self, rng: np.random.Generator, light: float) -> tuple[Pixels, bool]:
        """A cutout of random size and slant, lit for a scene of that mean brightness, and whether it is a sign."""
        kind = rng.random()
        pool = self._photos if kind < 0.62 else self._drawn_signs if kind < 0.78 else self._non_signs
        art = pool[rng.integers(len(pool))]
        turn = cv2.getRotationMatrix2D((_STORED_PX / 2 - 0.5,) * 2, rng.normal(0, 4.5), 1)
        height = math.exp(rng.uniform(*np.log((7, 31) if rng.random() < 0.93 else (48, 90))))
        size = (max(5, round(height * min(1.12, rng.normal(0.98, 0.11)))), round(height))
        art = cv2.resize(cv2.warpAffine(art, turn, art.shape[:2]), size, interpolation=cv2.INTER_AREA)
        if pool is not self._photos:
            return weather(art, rng), pool is self._drawn_signs
        art = art.astype(np.float32)
        own_light = art[..., :3].sum() / 3 / (art[..., 3].sum() / 255) + 1
        art[..., :3] *= min(3, (light / own_light) ** rng.uniform(0, 0.7)) * rng.uniform(0.7, 1.4)
        return np.minimum(art, art[..., 3:]), True
