"""Crops that a data set lacks: drawn signs, retouched photographs, and things that are no sign of the model."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, ENDS, LIMITS, SignType
from edgecaps.synthetic import retouching
from edgecaps.synthetic.drawing.canvas import WHITE, Canvas
from edgecaps.synthetic.materials import Materials
from edgecaps.synthetic.photograph import CANVAS_PX, backdrop, photograph
from edgecaps.synthetic.subjects import boards, foreign, look_alikes
from edgecaps.synthetic.subjects.designs import Design, Designer, Rng
from edgecaps.synthetic.subjects.non_signs import draw_non_sign
from edgecaps.synthetic.subjects.signs import Drawing

T = TypeVar("T")
Example = tuple[Pixels, SignType | None]
"""A crop and the sign that it shows, or None if it shows none of the catalogue."""

_FAR_PX, _READABLE_PX, _NEAR_PX = 26, 32, 90
"""Sides of crops. One that differs from a sign only in a detail must be large enough to show that detail."""


@dataclass(frozen=True)
class SyntheticCrops:
    name: str
    share: float
    """Their share of each batch."""
    most: int
    """How many different ones to make at most."""
    make: Callable[[Rng], Example]
    needs_colour: bool = False
    """Whether they could be taken for another class in grey."""
    are_other_prohibitions: bool = False
    """Whether they are red rings that forbid something other than a speed."""


def _pick(items: Sequence[T], rng: Rng) -> T:
    return items[int(rng.integers(len(items)))]


class Studio:
    """Photographs drawings in front of real backgrounds."""

    def __init__(self, backgrounds: Sequence[Pixels]) -> None:
        self.backgrounds = backgrounds

    def background(self, rng: Rng) -> Pixels:
        return _pick(self.backgrounds, rng) if self.backgrounds and rng.random() < 0.9 else backdrop(32, rng)

    def shoot(self, design: Design, rng: Rng, smallest_px: int = _FAR_PX) -> Pixels:
        sides_px = (smallest_px, _NEAR_PX)
        is_round = not design.image_bgra[CANVAS_PX // 16, CANVAS_PX // 16, 3]  # a board is known by its colours
        crop = photograph(
            design.image_bgra, self.background(rng), rng, sides_px, design.backing, design.surround_bgra, is_round
        )
        return retouching.compressed(crop, rng) if rng.random() < 0.1 and smallest_px == _FAR_PX else crop

    def unknown(self, draw: Drawing, rng: Rng, smallest_px: int = _FAR_PX) -> Example:
        canvas = Canvas(CANVAS_PX)
        draw(canvas, rng)
        return self.shoot(Design(canvas.image), rng, smallest_px), None


def non_signs(studio: Studio, false_alarms: Sequence[Pixels]) -> list[SyntheticCrops]:
    """Return the groups that suit any data set. They hold no sign at all, since any might be one of its classes."""
    turns = itertools.cycle(false_alarms)
    groups = [
        SyntheticCrops("non-signs", 0.04, 12000, partial(studio.unknown, draw_non_sign)),
        SyntheticCrops(
            "backgrounds",
            0.015 if false_alarms else 0.08,
            max(2000, len(studio.backgrounds)),
            lambda rng: (studio.background(rng), None),
        ),
        SyntheticCrops("false alarms", 0.085, len(false_alarms), lambda rng: (next(turns), None)),
    ]
    return [group for group in groups if group.most]


class SignMaker:
    """Makes the groups that go with GTSRB, from its training images and the run's other materials."""

    def __init__(self, studio: Studio, paths: Sequence[Path], class_ids: Sequence[int], materials: Materials) -> None:
        self._studio, self._designer, self._photographs = studio, materials.designer(), materials.photograph_crops()
        self._paths: dict[SignType, list[Path]] = {}
        for path, class_id in zip(paths, class_ids, strict=True):
            self._paths.setdefault(CATALOGUE[class_id], []).append(path)
        self._ringed = [path for sign in (*LIMITS, BY_LABEL["no vehicles"]) for path in self._paths.get(sign, ())]
        self._mirrorable = [sign for sign in self._paths if sign.mirror_id is not None]
        self._photographed_limits = [sign for sign in LIMITS if sign in self._paths]

    def groups(self, knows_all_signs: bool) -> list[SyntheticCrops]:
        """A model of GTSRB's classes alone needs the other signs only to refuse them, and gets fewer."""
        studio, designer = self._studio, self._designer
        # An empty ring is the sign that is most like nothing at all, so it needs the most examples.
        plain = [*(sign for sign in CATALOGUE if sign.kind == "other"), *[BY_LABEL["no vehicles"]] * 5]
        places = [*(sign for sign in CATALOGUE if sign.is_board), *[BY_LABEL["town"], BY_LABEL["end of town"]] * 2]
        scale = 1 if knows_all_signs else 0.5

        def unknown(design: Callable[[Designer, Rng], Design], smallest_px: int = _FAR_PX) -> Callable[[Rng], Example]:
            return lambda rng: (studio.shoot(design(designer, rng), rng, smallest_px), None)

        groups = [
            SyntheticCrops("mirrored signs", 0.018, 7000, self._mirrored),
            SyntheticCrops("compressed signs", 0.02, 7000, self._compressed),
            SyntheticCrops("drawn signs", 0.03, 10000, partial(self._drawn, plain)),
            SyntheticCrops("drawn limits", 0.09 * scale, 26000, partial(self._drawn, LIMITS)),
            SyntheticCrops("drawn ends", 0.035 * scale, 12000, partial(self._drawn, ENDS)),
            SyntheticCrops("drawn zones", 0.016 * scale, 5000, self._zone),
            SyntheticCrops("drawn boards", 0.03 * scale, 9000, partial(self._drawn, places)),
            SyntheticCrops("repainted limits", 0.035, 11000, self._repainted_limit),
            SyntheticCrops("grey limits", 0.022, 9000, self._grey_limit),
            SyntheticCrops("emptied rings", 0.01, 3500, self._emptied_ring),
            SyntheticCrops("repainted ends", 0.01 * scale, 3000, self._repainted_end),
            SyntheticCrops("black-ringed ends", 0.018 * scale, 8000, self._black_ringed_end, needs_colour=True),
            SyntheticCrops(
                "weights and heights",
                0.045 * scale,
                14000,
                unknown(look_alikes.measure_sign),
                are_other_prohibitions=True,
            ),
            SyntheticCrops("repainted weights", 0.01, 3000, self._repainted_measure, are_other_prohibitions=True),
            SyntheticCrops("repainted numbers", 0.005, 1500, self._repainted_number),
            SyntheticCrops("other numbers", 0.018 * scale, 6000, unknown(look_alikes.other_number, _READABLE_PX)),
            SyntheticCrops("bare numbers", 0.012, 4000, unknown(look_alikes.number_without_a_ring, _READABLE_PX)),
            SyntheticCrops("route markers", 0.012, 4000, unknown(look_alikes.route_marker), needs_colour=True),
            SyntheticCrops("crossed-out limits", 0.01 * scale, 3500, self._crossed_out),
            SyntheticCrops("limits without a digit", 0.007 * scale, 2500, self._without_a_digit),
            SyntheticCrops("direction boards", 0.007 * scale, 2500, unknown(look_alikes.direction_board)),
            SyntheticCrops("notices", 0.005 * scale, 2000, unknown(look_alikes.notice)),
            SyntheticCrops("name boards", 0.006 * scale, 2000, unknown(look_alikes.name_board)),
            SyntheticCrops("whole zone boards", 0.002 * scale, 700, unknown(boards.whole_zone_board)),
            SyntheticCrops("rows of border boards", 0.003 * scale, 1000, unknown(boards.border_row)),
            SyntheticCrops("logos", 0.005, 2000, unknown(look_alikes.logo, _READABLE_PX)),
            SyntheticCrops("words on red", 0.003, 1000, unknown(look_alikes.word_on_red, _READABLE_PX)),
            SyntheticCrops(
                "other signs", 0.018, 5000, partial(studio.unknown, foreign.draw_other_sign, smallest_px=_READABLE_PX)
            ),
            SyntheticCrops("other shapes", 0.006, 2000, partial(studio.unknown, foreign.draw_other_shape)),
        ]
        if designer.artwork.others:
            groups.append(SyntheticCrops("other official signs", 0.018, 6000, self._other_official_sign))
        if photographs := self._photographs:
            turns = itertools.cycle(photographs)
            groups.append(SyntheticCrops("photographs", 0.02, len(photographs), lambda rng: next(turns)))
        return groups

    def _drawn(self, signs: Sequence[SignType], rng: Rng) -> Example:
        sign = _pick(signs, rng)
        return self._studio.shoot(self._designer.sign(sign, rng), rng), sign

    def _zone(self, rng: Rng) -> Example:
        kmh = int(rng.choice(boards.ZONE_KMH))
        ends = bool(rng.random() < 0.6)
        sign = BY_LABEL[f"end of speed limit {kmh}" if ends else f"speed limit {kmh}"]
        return self._studio.shoot(boards.zone(self._designer, kmh, ends, rng), rng), sign

    def _other_official_sign(self, rng: Rng) -> Example:
        return self._studio.shoot(Design(*_pick(self._designer.artwork.others, rng)), rng, _READABLE_PX + 4), None

    def _real(self, sign: SignType, rng: Rng) -> Pixels:
        return read_image(_pick(self._paths[sign], rng))

    def _mirrored(self, rng: Rng) -> Example:
        sign = _pick(self._mirrorable, rng)
        assert sign.mirror_id is not None
        return cv2.flip(self._real(sign, rng), 1), CATALOGUE[sign.mirror_id]

    def _compressed(self, rng: Rng) -> Example:
        sign = _pick(list(self._paths), rng)
        return retouching.compressed(self._real(sign, rng), rng), sign

    def _repainted(self, draw: Callable[[Canvas], None], rng: Rng) -> Pixels:
        larger = max((read_image(_pick(self._ringed, rng)) for _ in range(2)), key=len)
        return retouching.repaint(larger, draw, rng)

    def _number(self, number: int | None, rng: Rng, zoom: float = 0.97) -> Callable[[Canvas], None]:
        return lambda canvas: self._designer.number(canvas, str(number), WHITE, rng, zoom=zoom)

    def _repainted_limit(self, rng: Rng) -> Example:
        # The photographs already show what a real 50 looks like, so the numbers that they lack come more often.
        sign = _pick([*LIMITS, *(sign for sign in LIMITS if sign not in self._paths)], rng)
        return self._repainted(self._number(sign.kmh, rng), rng), sign

    def _grey_limit(self, rng: Rng) -> Example:
        """In grey, only hairlines tell a limit from a black-ringed end, and a codec's noise can look like them."""
        crop, sign = self._any_limit([*LIMITS, *self._photographed_limits * 4], rng)
        crop = retouching.compressed(crop, rng) if rng.random() < 0.6 else crop
        return cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), sign

    def _emptied_ring(self, rng: Rng) -> Example:
        """GTSRB shows only seven real "no vehicles" signs, and hundreds of rings with a number."""
        return self._repainted(lambda canvas: None, rng), BY_LABEL["no vehicles"]

    def _repainted_end(self, rng: Rng) -> Example:
        sign = _pick([sign for sign in ENDS if sign.kmh is not None], rng)
        blank = max((self._real(BY_LABEL["end of all restrictions"], rng) for _ in range(2)), key=len)
        return retouching.repaint(blank, self._number(sign.kmh, rng, zoom=1.15), rng, erase=False), sign

    def _black_ringed_end(self, rng: Rng) -> Example:
        sign = _pick([*LIMITS, *self._photographed_limits], rng)
        if rng.random() < 0.6:
            crop = self._studio.shoot(self._designer.black_ringed_end(sign.kmh or 0, rng), rng, _READABLE_PX)
        elif sign in self._paths:
            crop = retouching.ended(max((self._real(sign, rng) for _ in range(3)), key=len), rng)
        else:
            crop = retouching.ended(self._repainted(self._number(sign.kmh, rng), rng), rng)
        return crop, BY_LABEL[f"end of {sign.label}"]

    def _repainted_number(self, rng: Rng) -> Example:
        return self._repainted(self._number(int(rng.choice(look_alikes.OTHER_NUMBERS)), rng), rng), None

    def _repainted_measure(self, rng: Rng) -> Example:
        return self._repainted(lambda canvas: look_alikes.measure(self._designer, canvas, WHITE, rng), rng), None

    def _any_limit(self, signs: Sequence[SignType], rng: Rng) -> tuple[Pixels, SignType]:
        sign = _pick(signs, rng)
        if sign in self._paths and rng.random() < 0.7:
            return self._real(sign, rng), sign
        return self._studio.shoot(self._designer.sign(sign, rng), rng, _READABLE_PX), sign

    def _crossed_out(self, rng: Rng) -> Example:
        return retouching.crossed_out(self._any_limit([*LIMITS, *self._photographed_limits], rng)[0], rng), None

    def _without_a_digit(self, rng: Rng) -> Example:
        crop, sign = self._any_limit([sign for sign in LIMITS for _ in str(sign.kmh)[1:] * 2], rng)
        return retouching.without_a_digit(crop, len(str(sign.kmh)), rng), None
