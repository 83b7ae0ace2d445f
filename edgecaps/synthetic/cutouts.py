"""Signs, and things like signs, cut out to be pasted into the detector's training scenes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from rich.progress import Progress

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import TrainingError
from edgecaps.core.files.whole import sha256
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, ENDS, GTSRB, LIMITS, SignType
from edgecaps.core.model.cells import sign_size
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.sampling import balanced
from edgecaps.data.scene_crops import crops_of
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.drawing.canvas import Canvas, paste
from edgecaps.synthetic.drawing.design import SURROUND
from edgecaps.synthetic.materials import Materials
from edgecaps.synthetic.photograph import weather
from edgecaps.synthetic.retouching import inside_border
from edgecaps.synthetic.subjects import boards, look_alikes
from edgecaps.synthetic.subjects.designs import Design, Rng
from edgecaps.synthetic.subjects.non_signs import draw_non_sign
from edgecaps.synthetic.subjects.signs import Drawing, draw_sign

_STORED_PX = 48
_FAINTEST = 10
"""Without its own surroundings, a sign with less contrast than this is just a patch to imagine signs in."""
_PHOTOS_PER_SCENE, _MOST_PHOTOS = 40, 20000
_DRAWINGS_PER_SCENE, _MOST_DRAWINGS = 20, 10000
_ONE_OF_A_KIND = [sign for sign in GTSRB if sign.label in ("priority road", "give way", "stop", "no entry")]
"""Classes whose look no other class shares, so a balance by class would leave that look rare."""
_SLANTED_SHARE, _SLANTS = 0.28, (0.5, 1.35)
"""Some signs are seen from the side, or in a picture that was stretched. These are their widths over their heights."""
_POST_SHARE = 0.4
_SKEWED_SHARE, _MOST_SKEW_RAD = 0.18, 0.74
"""Of the round signs: those that hang crooked, or are seen from close beside them through a wide lens."""
_DISC_COVER = (0.72, 0.84)
"""A disc or an octagon covers this much of its box."""
_PHOTO_SHARE, _DRAWN_SHARE, _BORDER_BOARD_SHARE = 0.52, 0.38, 0.012
"""Of the cutouts. The rest are small things that are no signs."""


class Cutout(NamedTuple):
    art_bgra: Pixels
    is_sign: bool
    backing_bgr: Pixels | None = None
    span: int = 1
    """How many times as wide and high as the sign the art is, which has the sign in its middle."""

    @property
    def size(self) -> tuple[int, int]:
        """The sign's width and height."""
        return self.art_bgra.shape[1] // self.span, self.art_bgra.shape[0] // self.span

    def paste_into(self, patch_bgr: Pixels, x: int, y: int, rng: Rng) -> None:
        width, height = self.size
        if rng.random() < _POST_SHARE:
            thickness = max(width / 11, 0.6)
            post = np.full((int(rng.integers(height, 4 * height)), math.ceil(thickness), 4), 255, np.float32)
            post[..., :3] = rng.uniform(30, 200)
            paste(patch_bgr, post * thickness / post.shape[1], x + (width - post.shape[1]) // 2, y + height // 2)
        if self.backing_bgr is not None:
            side, below = (round(share * height) for share in (rng.uniform(0.05, 0.35), rng.uniform(0.05, 0.6)))
            board = np.full((height + side + below, width + 2 * side, 4), (*self.backing_bgr, 255), np.float32)
            paste(patch_bgr, board, x - side, y - side)
        paste(patch_bgr, self.art_bgra, x - width * (self.span - 1) // 2, y - height * (self.span - 1) // 2)


def _drawing(draw: Drawing, rng: Rng) -> Design:
    canvas = Canvas(2 * _STORED_PX)
    draw(canvas, rng)
    return Design(resize_crop(canvas.image, _STORED_PX))


class Cutouts:
    """The non-signs keep the network from learning to find pasting itself."""

    def __init__(
        self, crops: CropSet | None, scenes: Sequence[Scene], materials: Materials, progress: Progress
    ) -> None:
        """The photographs are GTSRB's or, without it, the scenes' own signs."""
        if crops is not None and not crops.is_gtsrb:
            raise TrainingError(
                f"{crops.folder} is not GTSRB. The detector cuts signs out by their class's outline, so give GTSRB "
                "as --data, or fine-tune on your --scenes alone with --from."
            )
        rng, designer, count = (
            np.random.default_rng(0),
            materials.designer(),
            min(len(scenes) * _DRAWINGS_PER_SCENE, _MOST_DRAWINGS),
        )
        if crops is None:
            photos = [(crop, CATALOGUE[n]) for _, _, crop, n in crops_of(scenes) if n < len(CATALOGUE)]
        else:
            photos = _gtsrb_photos(crops, min(len(scenes) * _PHOTOS_PER_SCENE, _MOST_PHOTOS), progress)
        self._photos = _cut_out([*photos, *materials.photograph_crops()], rng)
        places = [sign for sign in CATALOGUE if sign.is_board]
        towns = [BY_LABEL["town"], BY_LABEL["end of town"]]
        blank = [BY_LABEL["no vehicles"], BY_LABEL["end of all restrictions"]]  # these have the least to be found by
        orders = [sign for sign in GTSRB if sign.shape == "blue_disc"]
        signs = [*GTSRB, *_ONE_OF_A_KIND * 3, *LIMITS * 3, *ENDS * 2, *orders * 2, *blank * 8, *places * 3, *towns * 7]
        drawn = [designer.sign(signs[at], rng) for at in rng.integers(len(signs), size=count).tolist()]
        drawn += [
            boards.zone(designer, int(rng.choice(boards.ZONE_KMH)), at % 2 == 0, rng) for at in range(count // 14)
        ]
        self._drawn = [_stored(design) for design in drawn]
        self._non_signs = [_drawing(draw_non_sign, rng) for _ in range(count // 3)]
        for design in (look_alikes.number_without_a_ring, look_alikes.name_board, look_alikes.word_on_red):
            self._non_signs += [_stored(design(designer, rng)) for _ in range(count // 40)]
        self._behind = [_stored(look_alikes.direction_board(designer, rng)) for _ in range(1 + count // 30)]
        self._border_boards = [boards.border_board(designer, rng) for _ in range(1 + count // 100)]
        if (official := designer.artwork.border_board) is not None:
            self._border_boards += [Design(*official)] * (1 + count // 300)
        pool = (self._photos + self._drawn + self._non_signs)[::16]
        self.fingerprint = sha256(b"".join(design.image_bgra.tobytes() for design in pool))

    def paste_behind(self, patch_bgr: Pixels, box_xyxy: Floats, rng: Rng) -> None:
        """Put a direction board behind a sign's place. In towns, few signs stand against a calm ground."""
        design = self._behind[rng.integers(len(self._behind))]
        size = np.ceil((box_xyxy[2:] - box_xyxy[:2]) * rng.uniform(1.5, 3.5) * (design.aspect, 1)).astype(int)
        x, y = ((box_xyxy[:2] + box_xyxy[2:]) / 2 - size * rng.uniform(-0.1, 1.1, 2)).astype(int).tolist()
        paste(patch_bgr, weather(cv2.resize(design.image_bgra, size.tolist()), rng), x, y)

    def pick(self, rng: Rng, light: float) -> Cutout:
        """Return a cutout of random size and slant, lit for a scene of that mean brightness."""
        kind = rng.random()
        if kind > 1 - _BORDER_BOARD_SHARE:
            design = self._border_boards[rng.integers(len(self._border_boards))]
            height = round(rng.uniform(40, 130))
            art = cv2.resize(design.image_bgra, (round(height * design.aspect), height), interpolation=cv2.INTER_AREA)
            return Cutout(weather(art, rng), is_sign=False)
        pool = self._photos if kind < _PHOTO_SHARE and self._photos else self._drawn
        pool = pool if kind < _PHOTO_SHARE + _DRAWN_SHARE else self._non_signs
        design = pool[rng.integers(len(pool))]
        size = math.exp(rng.uniform(*np.log((8, 31) if rng.random() < 0.93 else (48, 90))))
        aspect = design.aspect * (rng.uniform(*_SLANTS) if rng.random() < _SLANTED_SHARE else rng.normal(1, 0.08))
        unit = size / sign_size(aspect, 1)
        width, height = max(5, round(unit * aspect)), max(5, round(unit))
        art, span = (design.image_bgra, 1) if design.surround_bgra is None else (design.surround_bgra, SURROUND)
        art = cv2.resize(_turned(art, rng), (span * width, span * height), interpolation=cv2.INTER_AREA)
        if pool is not self._photos:
            backing = None if design.backing is None else np.array(design.backing) * rng.uniform(0.5, 1.05)
            return Cutout(weather(art, rng, may_be_backlit=True), pool is self._drawn, backing, span)
        art = art.astype(np.float32)
        own_light = art[..., :3].sum() / 3 / (art[..., 3].sum() / 255) + 1
        art[..., :3] *= min(3, (light / own_light) ** rng.uniform(0, 0.7)) * rng.uniform(0.7, 1.4)
        board = np.full(3, light * rng.uniform(0.7, 1.5)).clip(0, 255) if rng.random() < 0.06 else None
        return Cutout(np.minimum(art, art[..., 3:]), True, board)


def _stored(design: Design) -> Design:
    surround = None if design.surround_bgra is None else resize_crop(design.surround_bgra, SURROUND * _STORED_PX // 2)
    return design._replace(image_bgra=resize_crop(design.image_bgra, _STORED_PX), surround_bgra=surround)


def _turned(art_bgra: Pixels, rng: Rng) -> Pixels:
    """Each axis of a disc may turn far, and on its own. Its tight box stays the same."""
    across = down = rng.normal(0, 0.08)
    if rng.random() < _SKEWED_SHARE and _DISC_COVER[0] < art_bgra[..., 3].mean() / 255 < _DISC_COVER[1]:
        across = rng.uniform(-_MOST_SKEW_RAD, _MOST_SKEW_RAD)
        down = rng.uniform(-0.3, 0.3) + across * rng.uniform(-0.1, 0.6)
    turn = np.array([[math.cos(across), math.sin(across)], [-math.sin(down), math.cos(down)]])
    centre = np.full(2, len(art_bgra) / 2 - 0.5)
    return cv2.warpAffine(art_bgra, np.column_stack([turn, centre - turn @ centre]), art_bgra.shape[:2])


def _gtsrb_photos(crops: CropSet, count: int, progress: Progress) -> list[tuple[Pixels, SignType]]:
    classes = np.array(crops.classes)
    chosen = balanced(classes, count)
    rare = chosen[np.isin(classes[chosen], [sign.class_id for sign in _ONE_OF_A_KIND])]
    return [
        (read_image(crops.paths[at]), CATALOGUE[classes[at]])
        for at in progress.track(np.concatenate([chosen, rare, rare]), description="Cutting out signs")
    ]


def _cut_out(photos: Sequence[tuple[Pixels, SignType]], rng: Rng) -> list[Design]:
    """Cut each photograph along the outline of its class's drawing."""
    outlines = [
        _drawing(lambda canvas, rng, sign=sign: draw_sign(canvas, sign, rng), rng).image_bgra[..., 3:]  # type: ignore[misc]
        for sign in CATALOGUE
    ]
    cutouts = []
    for image, sign in photos:
        sign_bgr, outline = resize_crop(inside_border(image), _STORED_PX), outlines[sign.class_id]
        if sign_bgr[outline[..., 0] == 255].std() > _FAINTEST:
            cutouts.append(Design(np.dstack([(sign_bgr * (outline / 255)).astype(np.uint8), outline])))
    return cutouts
