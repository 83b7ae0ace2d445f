"""Crops that a data set lacks: drawn signs, real signs with a new number, and things that are no sign of it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.crops import LEAST_BORDER_PX, resize_crop
from edgecaps.core.images import read_image
from edgecaps.data.drawn import foreign
from edgecaps.data.drawn.canvas import WHITE, Canvas
from edgecaps.data.drawn.lettering import write_limit
from edgecaps.data.drawn.photograph import CANVAS_PX, backdrop, photograph
from edgecaps.data.drawn.signs import LIMITS, draw_sign, place_symbol
from edgecaps.training.losses import NO_CLASS

Maker = Callable[[np.random.Generator], tuple[Pixels, int]]

MIRRORED = {19: 20, 20: 19, 33: 34, 34: 33, 36: 37, 37: 36, 38: 39, 39: 38} | {
    class_id: class_id for class_id in (11, 12, 13, 15, 17, 18, 22, 26, 30, 35)
}
"""The GTSRB class that each class becomes in a mirror, where there is one."""
NO_VEHICLES = 15
_REPAINT_PX = 96


@dataclass(frozen=True)
class Extra:
    name: str
    share: float
    """Of each batch."""
    most: int
    """How many different ones to make."""
    make: Maker


def gtsrb_border(side_px: int) -> int:
    """GTSRB's crops have a border of a tenth of the sign, and at least 5 px."""
    return min(max(LEAST_BORDER_PX, round(side_px / 12)), side_px // 4)


def repaint(crop_bgr: Pixels, limit: int, rng: np.random.Generator) -> Pixels:
    """A photograph of a red-ringed sign with another number on it.

    Known limits are repainted too, so the traces of repainting say nothing about whether a limit is known.
    """
    height, width = crop_bgr.shape[:2]
    dy, dx = gtsrb_border(height), gtsrb_border(width)
    result = crop_bgr.copy()
    inside = result[dy:-dy, dx:-dx]
    size = (inside.shape[1], inside.shape[0])
    sign = cv2.resize(inside, (_REPAINT_PX, _REPAINT_PX))
    face, digits = Canvas(_REPAINT_PX), Canvas(_REPAINT_PX)
    face.disc(0, 0, 0.7, WHITE)
    place_symbol(digits, rng, 0, 0.97)
    write_limit(digits, limit, WHITE, rng)
    pixels = sign[face.image[..., 3] > 0][::7]
    paper = pixels[np.argsort(pixels.sum(1))[int(0.65 * len(pixels)) : int(0.9 * len(pixels))]].mean(0)

    def coverage(canvas: Canvas, blur_px: float) -> Pixels:
        alpha = cv2.resize(canvas.image[..., 3], size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        return cv2.GaussianBlur(alpha, (0, 0), blur_px)[..., None]

    blank = inside + (paper - inside) * coverage(face, 0.6)
    inked = blank * (1 - coverage(digits, rng.uniform(0.5, 0.95)) * rng.uniform(0.4, 0.85))
    inside[:] = (inked + rng.normal(0, 0.012 * paper.mean(), inked.shape)).clip(0, 255)
    return result


def compressed(crop_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Far away and through a lossy codec, as a stream gives it. WebP is a video codec's key frame."""
    side = min(len(crop_bgr), int(rng.integers(25, 50)))
    suffix, option = ((".jpg", cv2.IMWRITE_JPEG_QUALITY), (".webp", cv2.IMWRITE_WEBP_QUALITY))[rng.integers(2)]
    packed = cv2.imencode(suffix, resize_crop(crop_bgr, side), [option, int(rng.integers(60, 92))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def extras(
    gtsrb: tuple[Sequence[Path], Sequence[int]] | None, backgrounds: Sequence[Pixels], false_alarms: Sequence[Pixels]
) -> list[Extra]:
    """What to add to a data set; `gtsrb` is its training images and their classes, if it is GTSRB.

    Another set gets only things that are no sign at all, since any drawn sign might be one of its classes.
    """

    def background(rng: np.random.Generator) -> Pixels:
        if backgrounds and rng.random() < 0.9:
            return backgrounds[int(rng.integers(len(backgrounds)))]
        return backdrop(32, rng)

    def drawn(draw: foreign.Drawing, rng: np.random.Generator, smallest_px: int = 26) -> Pixels:
        canvas = Canvas(CANVAS_PX)
        draw(canvas, rng)
        return photograph(canvas.image, background(rng), rng, (smallest_px, 80))

    def unknown(draw: foreign.Drawing, smallest_px: int = 26) -> Maker:
        return lambda rng: (drawn(draw, rng, smallest_px), NO_CLASS)

    def known(class_ids: Sequence[int]) -> Maker:
        def make(rng: np.random.Generator) -> tuple[Pixels, int]:
            class_id = int(rng.choice(class_ids))
            return drawn(lambda canvas, rng: draw_sign(canvas, class_id, rng), rng), class_id

        return make

    anywhere = [
        Extra("non-signs", 0.03, 8000, unknown(foreign.draw_non_sign)),
        Extra(
            "backgrounds",
            0.04 if false_alarms else 0.08,
            max(2000, len(backgrounds)),
            lambda rng: (background(rng), NO_CLASS),
        ),
    ]
    if false_alarms:
        turns = itertools.cycle(false_alarms)
        anywhere.append(Extra("false alarms", 0.09, len(false_alarms), lambda rng: (next(turns), NO_CLASS)))
    if gtsrb is None:
        return anywhere
    paths, classes = gtsrb
    mirrorable = [at for at, class_id in enumerate(classes) if class_id in MIRRORED]
    rarity = 1 / np.bincount(classes)[np.asarray(classes)[mirrorable]] ** 0.75
    cumulative = np.cumsum(rarity / rarity.sum())
    members = [np.flatnonzero(np.equal(classes, class_id)) for class_id in np.unique(classes)]
    ringed = [at for at, class_id in enumerate(classes) if class_id in LIMITS or class_id == NO_VEHICLES]

    def mirrored(rng: np.random.Generator) -> tuple[Pixels, int]:
        at = mirrorable[np.searchsorted(cumulative[:-1], rng.random())]
        return cv2.flip(read_image(paths[at]), 1), MIRRORED[classes[at]]

    def streamed(rng: np.random.Generator) -> tuple[Pixels, int]:
        at = rng.choice(members[rng.integers(len(members))])
        return compressed(read_image(paths[at]), rng), classes[at]

    def repainted(rng: np.random.Generator, limit: int) -> Pixels:
        candidates = [read_image(paths[at]) for at in rng.choice(ringed, 2)]
        return repaint(max(candidates, key=len), limit, rng)

    def repainted_known(rng: np.random.Generator) -> tuple[Pixels, int]:
        class_id = int(rng.choice([*LIMITS, 7, 8]))
        return repainted(rng, LIMITS[class_id]), class_id

    def missing_limit(canvas: Canvas, rng: np.random.Generator) -> None:
        foreign.draw_limit(canvas, foreign.missing_limit(rng), rng)

    return [
        *anywhere,
        Extra("mirrored signs", 0.07, 9000, mirrored),
        Extra("compressed signs", 0.04, 9000, streamed),
        Extra("drawn signs", 0.07, 9000, known(range(43))),
        Extra("drawn limits", 0.03, 6000, known([*LIMITS, 7, 8, 6])),
        Extra("repainted limits", 0.025, 6000, repainted_known),
        Extra("drawn missing limits", 0.04, 8000, unknown(missing_limit, 30)),
        Extra(
            "repainted missing limits", 0.03, 7000, lambda rng: (repainted(rng, foreign.missing_limit(rng)), NO_CLASS)
        ),
        Extra("other signs", 0.045, 7000, unknown(foreign.draw_other_sign, 34)),
        Extra("other shapes", 0.012, 2000, unknown(foreign.draw_other_shape)),
    ]
