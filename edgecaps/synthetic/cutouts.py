"""Signs, and things like signs, cut out to be pasted into the detector's training scenes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import TrainingError
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, ENDS, GTSRB, LIMITS, UNREADABLE_LIMIT, SignType
from edgecaps.core.model.cells import sign_size
from edgecaps.core.parallel import Workers
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.sampling import balanced
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.drawing.canvas import Canvas, paste
from edgecaps.synthetic.drawing.design import SURROUND
from edgecaps.synthetic.materials import Materials, sign_crops
from edgecaps.synthetic.photograph import in_the_light_of, weather
from edgecaps.synthetic.retouching import inside_border
from edgecaps.synthetic.studio import pick
from edgecaps.synthetic.subjects import boards, look_alikes
from edgecaps.synthetic.subjects.designs import Design, Designer, Rng
from edgecaps.synthetic.subjects.lights import draw_light
from edgecaps.synthetic.subjects.non_signs import draw_non_sign
from edgecaps.synthetic.subjects.signs import Drawing, draw_sign

_STORED_PX = 48
_FAINTEST = 8
"""Without its own surroundings, a sign with less contrast than this is just a patch to imagine signs in."""
_PHOTOS_PER_SCENE, _MOST_PHOTOS = 40, 20000
_DRAWINGS_PER_SCENE, _MOST_DRAWINGS = 30, 24000
_ONE_OF_A_KIND = [sign for sign in GTSRB if sign.label in ("priority road", "give way", "stop", "no entry")]
"""Classes whose look no other class shares, so a balance by class would leave that look rare."""
_SIGNS_BY_NEED = (
    *GTSRB,
    *_ONE_OF_A_KIND * 3,
    *LIMITS * 4,
    *[UNREADABLE_LIMIT] * 12,
    *ENDS * 2,
    *[sign for sign in GTSRB if sign.shape == "blue_disc"] * 4,
    *[BY_LABEL["no vehicles"]] * 8,
    *[BY_LABEL["end of all restrictions"]] * 14,
    *[sign for sign in CATALOGUE if sign.is_board] * 3,
    *[BY_LABEL["town"], BY_LABEL["end of town"]] * 7,
)
"""Drawn signs come from this. Those that GTSRB lacks, or that have little to be found by, come more often."""
_LOOK_ALIKES = (
    look_alikes.number_without_a_disc,
    look_alikes.name_board,
    look_alikes.word_on_red,
    look_alikes.pedestrian_crossing,
)
_SIZES_PX, _TOO_LARGE_PX, _TOO_LARGE_SHARE = (8, 31), (48, 90), 0.07
"""A few signs belong to a smaller level of the pyramid, so that the network learns not to box their parts."""
_LIT_SHARE = 0.75
"""Of the drawings, those that take the scene's light. The others stand out, as in a car's own lamps."""
_SLANTED_SHARE, _SLANTS = 0.28, (0.45, 1.6)
"""Some signs are seen from the side, or in a picture that was stretched. These are their widths over their heights."""
_POST_SHARE = 0.4
_SKEWED_SHARE, _MOST_SKEW_RAD = 0.18, 0.74
"""Of the round signs: those that hang crooked, or are seen from close beside them through a wide lens."""
_DISC_COVER = (0.72, 0.84)
"""A disc or an octagon covers this much of its box."""
_PHOTO_SHARE, _DRAWN_SHARE, _BORDER_BOARD_SHARE = 0.46, 0.41, 0.012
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

    def __init__(self, crops: CropSet | None, scenes: Sequence[Scene], materials: Materials, workers: Workers) -> None:
        """The photographs are the scenes' own signs, and GTSRB's if `crops` is given."""
        if crops is not None and not crops.is_gtsrb:
            raise TrainingError(
                f"{crops.folder} is not GTSRB. The detector cuts signs out by their class's outline, so give GTSRB "
                "as --data, or fine-tune on your --scenes alone with --from."
            )
        designer = materials.designer()
        count = min(len(scenes) * _DRAWINGS_PER_SCENE, _MOST_DRAWINGS)
        photos = sign_crops(scenes) + materials.photograph_crops()
        if crops is not None:
            photos += _gtsrb_photos(crops, min(len(scenes) * _PHOTOS_PER_SCENE, _MOST_PHOTOS), workers)
        self._photos = _cut_out(photos)
        self._drawn = workers.make("Drawing signs", count, lambda _, rng: _stored(_any_sign(designer, rng)))
        self._non_signs = workers.make("Drawing non-signs", count // 2, lambda _, rng: _any_non_sign(designer, rng))
        rng = np.random.default_rng(0)
        self._behind = [_stored(look_alikes.direction_board(designer, rng)) for _ in range(1 + count // 60)]
        self._border_boards = [boards.border_board(designer, rng) for _ in range(1 + count // 200)]
        if (official := designer.artwork.border_board) is not None:
            self._border_boards += [Design(*official)] * (1 + count // 600)

    def paste_behind(self, patch_bgr: Pixels, box_xyxy: Floats, rng: Rng) -> None:
        """Put a direction board behind a sign's place. In towns, few signs stand against a calm ground."""
        design = self._behind[rng.integers(len(self._behind))]
        size = np.ceil((box_xyxy[2:] - box_xyxy[:2]) * rng.uniform(1.5, 3.5) * (design.aspect, 1)).astype(int)
        x, y = ((box_xyxy[:2] + box_xyxy[2:]) / 2 - size * rng.uniform(-0.1, 1.1, 2)).astype(int).tolist()
        paste(patch_bgr, weather(cv2.resize(design.image_bgra, size.tolist()), rng), x, y)

    def pick(self, rng: Rng, patch_bgr: Pixels) -> Cutout:
        """Return a cutout of random size and slant, lit for that patch."""
        kind = rng.random()
        if kind > 1 - _BORDER_BOARD_SHARE:
            design = pick(self._border_boards, rng)
            height = round(rng.uniform(40, 130))
            art = cv2.resize(design.image_bgra, (round(height * design.aspect), height), interpolation=cv2.INTER_AREA)
            return Cutout(weather(art, rng), is_sign=False)
        is_sign = kind < _PHOTO_SHARE + _DRAWN_SHARE
        if kind < _PHOTO_SHARE and self._photos:
            art, _ = _at_any_size(pick(self._photos, rng), rng)
            board = patch_bgr[::8, ::8].mean((0, 1)) * rng.uniform(0.7, 1.8) if rng.random() < 0.06 else None
            return Cutout(in_the_light_of(art.astype(np.float32), patch_bgr, rng), is_sign, board)
        design = pick(self._drawn if is_sign else self._non_signs, rng)
        art, span = _at_any_size(design, rng)
        art = weather(art, rng, may_be_backlit=True)
        if design.backing is not None:
            return Cutout(art, is_sign, np.array(design.backing) * rng.uniform(0.5, 1.05), span)
        if rng.random() < _LIT_SHARE:
            art = in_the_light_of(art, patch_bgr, rng)
        return Cutout(art, is_sign, None, span)


def _any_sign(designer: Designer, rng: Rng) -> Design:
    kind = rng.random()
    if kind < 0.06:
        return boards.zone(designer, int(rng.choice(boards.ZONE_KMH)), bool(rng.integers(2)), rng)
    if kind < 0.13:
        return boards.limit_on_a_board(designer, pick(LIMITS, rng).kmh or 0, rng)
    return designer.sign(pick(_SIGNS_BY_NEED, rng), rng)


def _any_non_sign(designer: Designer, rng: Rng) -> Design:
    kind = rng.random()
    if kind < 0.55:
        return _drawing(draw_non_sign, rng)
    if kind < 0.78:
        return _drawing(draw_light, rng)
    return _stored(pick(_LOOK_ALIKES, rng)(designer, rng))


def _at_any_size(design: Design, rng: Rng) -> tuple[Pixels, int]:
    """Return the art, turned and slanted, and how many times as large as its sign it is."""
    sizes_px = _SIZES_PX if rng.random() > _TOO_LARGE_SHARE else _TOO_LARGE_PX
    size = math.exp(rng.uniform(*np.log(sizes_px)))
    slant = rng.uniform(*_SLANTS) if rng.random() < _SLANTED_SHARE else rng.normal(1, 0.08)
    aspect = design.aspect * slant
    unit = size / sign_size(aspect, 1)
    width, height = max(5, round(unit * aspect)), max(5, round(unit))
    art, span = (design.image_bgra, 1) if design.surround_bgra is None else (design.surround_bgra, SURROUND)
    return cv2.resize(_turned(art, rng), (span * width, span * height), interpolation=cv2.INTER_AREA), span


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


def _gtsrb_photos(crops: CropSet, count: int, workers: Workers) -> list[tuple[Pixels, SignType]]:
    classes = np.array(crops.classes)
    chosen = balanced(classes, count)
    rare = chosen[np.isin(classes[chosen], [sign.class_id for sign in _ONE_OF_A_KIND])]
    chosen = np.concatenate([chosen, rare, rare])
    images = workers.make("Loading signs", len(chosen), lambda at, _: read_image(crops.paths[chosen[at]]))
    return [(image, CATALOGUE[class_id]) for image, class_id in zip(images, classes[chosen], strict=True)]


def _cut_out(photos: Sequence[tuple[Pixels, SignType]]) -> list[Design]:
    """Cut each photograph along the outline of its class's drawing."""
    outlines = []
    for sign in CATALOGUE:
        canvas = Canvas(2 * _STORED_PX)
        draw_sign(canvas, sign, np.random.default_rng(0))
        outlines.append(resize_crop(canvas.image, _STORED_PX)[..., 3])
    cutouts = []
    for image, sign in photos:
        sign_bgr = resize_crop(inside_border(image), _STORED_PX)
        outline = outlines[sign.class_id]
        if cv2.meanStdDev(sign_bgr, mask=outline)[1].mean() > _FAINTEST:
            cutouts.append(Design(cv2.cvtColor(np.dstack([sign_bgr, outline]), cv2.COLOR_RGBA2mRGBA)))
    return cutouts
