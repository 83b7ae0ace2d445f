"""How each kind of crop in `mixture.csv` is made: drawn, retouched from a photograph, or taken as it is."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, ENDS, LIMITS, UNREADABLE_LIMIT, SignType
from edgecaps.data.scenes import Scene
from edgecaps.synthetic import retouching
from edgecaps.synthetic.camera import smeared
from edgecaps.synthetic.drawing.canvas import WHITE, Canvas
from edgecaps.synthetic.drawing.design import Design, Rng
from edgecaps.synthetic.materials import Materials, sign_crops
from edgecaps.synthetic.studio import FAR_PX, READABLE_PX, Studio, pick
from edgecaps.synthetic.subjects import boards, foreign, look_alikes
from edgecaps.synthetic.subjects.designs import Designer
from edgecaps.synthetic.subjects.lights import draw_light, draw_tail_light
from edgecaps.synthetic.subjects.non_signs import draw_non_sign
from edgecaps.synthetic.subjects.signs import Drawing

Example = tuple[Pixels, SignType | None]
"""A crop and the sign that it shows, or None if it shows none of the catalogue."""
Maker = Callable[[Rng], Example] | Sequence[Example]
"""A function that makes any number of crops, or the crops themselves where there are only so many."""

_UNREADABLE_SMEAR = (0.36, 0.55)
"""As a share of the crop. A smear that is longer than a digit is wide leaves no number."""


def non_sign_makers(studio: Studio, false_alarms: Sequence[Pixels]) -> dict[str, Maker]:
    """Return the makers that suit any data set."""
    return {
        "non-signs": _drawn_non_sign(studio, draw_non_sign),
        "lights": _drawn_non_sign(studio, draw_light),
        "tail lights": _drawn_non_sign(studio, draw_tail_light),
        "backgrounds": lambda rng: (studio.background(rng), None),
        "false alarms": [(crop, None) for crop in false_alarms],
    }


def _drawn_non_sign(studio: Studio, draw: Drawing, smallest_px: int = FAR_PX) -> Maker:
    return lambda rng: (studio.shoot_drawing(draw, rng, smallest_px), None)


class SignMakers:
    """The makers that go with GTSRB, from its training images and the run's other materials."""

    def __init__(self, studio: Studio, paths: Sequence[Path], class_ids: Sequence[int], materials: Materials) -> None:
        self._studio = studio
        self._materials = materials
        self._designer = materials.designer()
        self._paths: dict[SignType, list[Path]] = {}
        for path, class_id in zip(paths, class_ids, strict=True):
            self._paths.setdefault(CATALOGUE[class_id], []).append(path)
        self._ringed = [path for sign in (*LIMITS, BY_LABEL["no vehicles"]) for path in self._paths.get(sign, ())]
        self._mirrorable = [sign for sign in self._paths if sign.mirror_id is not None]
        self._photographed_limits = [sign for sign in LIMITS if sign in self._paths]

    def by_name(self, scenes: Sequence[Scene]) -> dict[str, Maker]:
        # An empty ring is the sign that is most like nothing at all, so it needs the most examples.
        plain = [sign for sign in CATALOGUE if sign.kind == "other"] + [BY_LABEL["no vehicles"]] * 3
        plain += [sign for sign in CATALOGUE if sign.shape == "blue_disc"]  # their arrows differ most between countries
        plain += [BY_LABEL["stop"]] * 2  # any word on red is there to be refused, and looks much like it
        places = [sign for sign in CATALOGUE if sign.is_board] + [BY_LABEL["town"], BY_LABEL["end of town"]] * 2
        return {
            "mirrored signs": self._mirrored,
            "compressed signs": self._compressed,
            "photographs": self._materials.photograph_crops(),
            "signs of the scenes": sign_crops(scenes),
            "drawn signs": partial(self._drawn, plain),
            "drawn limits": partial(self._drawn, LIMITS),
            "drawn limits on boards": self._limit_on_a_board,
            "drawn ends": partial(self._drawn, ENDS),
            "drawn zones": self._zone,
            "drawn boards": partial(self._drawn, places),
            "repainted limits": self._repainted_limit,
            "bleached rings": self._bleached,
            "grey limits": self._grey_limit,
            "emptied rings": self._emptied_ring,
            "repainted ends": self._repainted_end,
            "black-ringed ends": self._black_ringed_end,
            "covered limits": self._covered_limit,
            "limits with other numbers": self._limit_with_another_number,
            "weights and heights": self._look_alike(look_alikes.measure_sign),
            "repainted weights": self._repainted_measure,
            "other numbers": self._look_alike(look_alikes.other_number, READABLE_PX),
            "bare numbers": self._look_alike(look_alikes.number_without_a_disc, READABLE_PX),
            "crossed-out limits": self._crossed_out,
            "taped boards": self._look_alike(look_alikes.taped_board, READABLE_PX),
            "limits without a digit": self._without_a_digit,
            "pedestrian crossings": self._look_alike(look_alikes.pedestrian_crossing),
            "photographs of other things": [(crop, None) for crop in self._materials.foreign_crops()],
            "direction boards": self._look_alike(look_alikes.direction_board),
            "notices": self._look_alike(look_alikes.notice),
            "name boards": self._look_alike(look_alikes.name_board),
            "whole zone boards": self._look_alike(boards.whole_zone_board),
            "rows of border boards": self._look_alike(boards.border_row),
            "logos": self._look_alike(look_alikes.logo, READABLE_PX),
            "words on red": self._look_alike(look_alikes.word_on_red, READABLE_PX),
            "other signs": _drawn_non_sign(self._studio, foreign.draw_other_sign, READABLE_PX),
            "other shapes": _drawn_non_sign(self._studio, foreign.draw_other_shape),
            "other official signs": self._other_official_sign if self._designer.artwork.others else [],
        }

    def _look_alike(self, design: Callable[[Designer, Rng], Design], smallest_px: int = FAR_PX) -> Maker:
        return lambda rng: (self._studio.shoot(design(self._designer, rng), rng, smallest_px), None)

    def _drawn(self, signs: Sequence[SignType], rng: Rng) -> Example:
        sign = pick(signs, rng)
        return self._studio.shoot(self._designer.sign(sign, rng), rng), sign

    def _limit_on_a_board(self, rng: Rng) -> Example:
        sign = pick(LIMITS, rng)
        return self._studio.shoot(boards.limit_on_a_board(self._designer, sign.kmh or 0, rng), rng), sign

    def _zone(self, rng: Rng) -> Example:
        kmh = int(rng.choice(boards.ZONE_KMH))
        ends = bool(rng.random() < 0.6)
        sign = BY_LABEL[f"end of speed limit {kmh}" if ends else f"speed limit {kmh}"]
        return self._studio.shoot(boards.zone(self._designer, kmh, ends, rng), rng), sign

    def _other_official_sign(self, rng: Rng) -> Example:
        design = Design(*pick(self._designer.artwork.others, rng))
        return self._studio.shoot(design, rng, READABLE_PX + 4), None

    def _real(self, sign: SignType, rng: Rng, largest_of: int = 1) -> Pixels:
        return max((read_image(pick(self._paths[sign], rng)) for _ in range(largest_of)), key=len)

    def _mirrored(self, rng: Rng) -> Example:
        sign = pick(self._mirrorable, rng)
        assert sign.mirror_id is not None
        return cv2.flip(self._real(sign, rng), 1), CATALOGUE[sign.mirror_id]

    def _compressed(self, rng: Rng) -> Example:
        sign = pick(list(self._paths), rng)
        return retouching.compressed(self._real(sign, rng), rng), sign

    def _repainted(self, draw: Callable[[Canvas], None], rng: Rng) -> Pixels:
        larger = max((read_image(pick(self._ringed, rng)) for _ in range(2)), key=len)
        return retouching.repaint(larger, draw, rng)

    def _number(self, number: int | None, rng: Rng, zoom: float = 0.97) -> Callable[[Canvas], None]:
        return lambda canvas: self._designer.number(canvas, str(number), WHITE, rng, zoom=zoom)

    def _repainted_limit(self, rng: Rng) -> Example:
        # The photographs already show what a real 50 looks like, so the numbers that they lack come more often.
        sign = pick([*LIMITS, *(sign for sign in LIMITS if sign not in self._paths)], rng)
        return self._repainted(self._number(sign.kmh, rng), rng), sign

    def _bleached(self, rng: Rng) -> Example:
        if rng.random() < 0.5:
            crop, sign = self._repainted_limit(rng)
            return retouching.bleached(crop, rng), sign
        other_rings = [BY_LABEL[label] for label in ("no overtaking", "no overtaking by trucks", "no trucks")]
        sign = pick(self._photographed_limits + other_rings, rng)
        return retouching.bleached(self._real(sign, rng, largest_of=2), rng), sign

    def _grey_limit(self, rng: Rng) -> Example:
        """In grey, only hairlines tell a limit from a black-ringed end, and a codec's noise can look like them."""
        crop, sign = self._any_limit([*LIMITS, *self._photographed_limits * 4], rng)
        if rng.random() < 0.6:
            crop = retouching.compressed(crop, rng)
        return cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), sign

    def _emptied_ring(self, rng: Rng) -> Example:
        """GTSRB shows only seven real "no vehicles" signs, and hundreds of rings with a number."""
        return self._repainted(lambda canvas: None, rng), BY_LABEL["no vehicles"]

    def _repainted_end(self, rng: Rng) -> Example:
        sign = pick([sign for sign in ENDS if sign.kmh is not None], rng)
        blank = self._real(BY_LABEL["end of all restrictions"], rng, largest_of=2)
        return retouching.repaint(blank, self._number(sign.kmh, rng, zoom=1.15), rng, erase=False), sign

    def _black_ringed_end(self, rng: Rng) -> Example:
        sign = pick([*LIMITS, *self._photographed_limits], rng)
        if rng.random() < 0.6:
            crop = self._studio.shoot(self._designer.black_ringed_end(sign.kmh or 0, rng), rng, READABLE_PX)
        elif sign in self._paths:
            crop = retouching.ended(self._real(sign, rng, largest_of=3), rng)
        else:
            crop = retouching.ended(self._repainted(self._number(sign.kmh, rng), rng), rng)
        return crop, BY_LABEL[f"end of {sign.label}"]

    def _covered_limit(self, rng: Rng) -> Example:
        kind = rng.random()
        if kind < 0.5:
            return self._studio.shoot(self._designer.unreadable_limit(rng), rng), UNREADABLE_LIMIT
        crop = self._real(pick(self._photographed_limits, rng), rng, largest_of=2)
        if kind < 0.88:
            return retouching.covered(crop, rng), UNREADABLE_LIMIT
        return smeared(crop, len(crop) * rng.uniform(*_UNREADABLE_SMEAR), rng.normal(0, 0.3)), UNREADABLE_LIMIT

    def _limit_with_another_number(self, rng: Rng) -> Example:
        number = int(rng.choice(look_alikes.OTHER_NUMBERS))
        if rng.random() < 0.3:
            return self._repainted(self._number(number, rng), rng), UNREADABLE_LIMIT
        return self._studio.shoot(self._designer.limit(number, rng), rng, READABLE_PX), UNREADABLE_LIMIT

    def _repainted_measure(self, rng: Rng) -> Example:
        return self._repainted(lambda canvas: look_alikes.measure(self._designer, canvas, WHITE, rng), rng), None

    def _any_limit(self, signs: Sequence[SignType], rng: Rng) -> tuple[Pixels, SignType]:
        sign = pick(signs, rng)
        if sign in self._paths and rng.random() < 0.7:
            return self._real(sign, rng), sign
        return self._studio.shoot(self._designer.sign(sign, rng), rng, READABLE_PX), sign

    def _crossed_out(self, rng: Rng) -> Example:
        crop, _ = self._any_limit([*LIMITS, *self._photographed_limits], rng)
        return retouching.crossed_out(crop, rng), None

    def _without_a_digit(self, rng: Rng) -> Example:
        """A limit of three digits comes twice as often, since what is left of it is another limit."""
        two_digits = [sign for sign in LIMITS if len(str(sign.kmh)) == 2]
        three_digits = [sign for sign in LIMITS if len(str(sign.kmh)) == 3]
        crop, sign = self._any_limit(two_digits + three_digits * 2, rng)
        return retouching.without_a_digit(crop, len(str(sign.kmh)), rng), None
