"""The catalogue's signs as different countries make them, and the signs that are most easily taken for them."""

from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.catalogue import LIMITS, SignType
from edgecaps.data.artwork import Artwork
from edgecaps.data.drawn import signs
from edgecaps.data.drawn.canvas import BLACK, BLUE, GREEN, RED, WHITE, YELLOW, Canvas, Colour, any_colour, grey
from edgecaps.data.drawn.photograph import CANVAS_PX
from edgecaps.data.drawn.typefaces import Typefaces

Rng = np.random.Generator

OTHER_NUMBERS = (0, 2, 3, 4, 6, 7, 8, 9, 12, 35, 35, 45, 45, 55, 55, 65, 75, 85, 95, 105, 115, 125, 150, 160, 180, 200)
"""Numbers that are no limit of the catalogue. Those that real signs show come twice."""
_TONNES = ("2", "3", "5", "6", "8", "3,5", "5,5", "7,5", "12", "13", "16", "18", "24", "35", "49", "55")
_ROUND_TONNES = ("5", "10", "15", "20", "25", "30", "40", "50", "60")
"""Only their unit tells these from a speed limit, so they come as often as all the others."""
_METRES = ("2", "3", "3", "4", "4", "4", "5", "5", "2,2", "2.5", "3,5", "3,8", "4.0", "4.2", "4.5", "5.0", "10")
_ZONE_KMH = (10, 20, 30, 40)
_PANEL: Colour = (14, 14, 14)
_WIDE_BOARD_ASPECT = 1.5


class Design(NamedTuple):
    image_bgra: Pixels
    """The sign alone, stretched to a square, with the colours multiplied by alpha."""
    aspect: float = 1.0
    backing: Colour | None = None
    """The colour of the board or panel that lies close around it, if it is on one."""


class Designer:
    """Each method draws one random design."""

    def __init__(self, typefaces: Typefaces, artwork: Artwork) -> None:
        self.typefaces, self.artwork = typefaces, artwork

    def sign(self, sign: SignType, rng: Rng) -> Design:
        canvas, official = Canvas(CANVAS_PX), self.artwork.signs.get(sign.class_id)
        aspect = _WIDE_BOARD_ASPECT if sign.shape == "wide_board" else 1.0
        if sign.kind in ("town", "town_end"):
            self._town(canvas, sign.kind == "town_end", rng)
        elif sign.kind == "limit" and sign.kmh is not None and (official is None or rng.random() < 0.93):
            return self.limit(sign.kmh, rng)
        elif sign.kind == "end" and (official is None or rng.random() < 0.88):
            return self.end(sign.kmh, rng)
        elif official is not None and rng.random() < (0.85 if sign.is_board else 0.5):
            canvas.image = official.image_bgra.copy()
        else:
            signs.draw_sign(canvas, sign, rng)
        if sign.shape in ("ring", "triangle", "yield_triangle") and sign.label != "no entry" and rng.random() < 0.12:
            _repaint_white(canvas.image, YELLOW)  # as in Poland, Sweden and Finland, and at road works
        elif sign.shape == "square_board" and rng.random() < 0.25:
            canvas.image[..., :2] = canvas.image[..., 1::-1].copy()  # motorway signs are green in many countries
        elif sign.shape in ("ring", "blue_disc") and rng.random() < 0.2:  # on a board, or on a painted wall
            return Design(canvas.image, backing=(WHITE, YELLOW, any_colour(rng))[rng.integers(3)])
        return Design(canvas.image, aspect * (rng.uniform(0.65, 1) if sign.shape == "square_board" else 1))

    def limit(self, kmh: int, rng: Rng) -> Design:
        """Draw a number in a red ring: on white or yellow, in LEDs, or on a zone's board."""
        canvas, style = Canvas(CANVAS_PX), rng.random()
        if style < 0.15:
            canvas.disc(0, 0, 0.99, _PANEL)
            canvas.disc(0, 0, 0.97, (rng.uniform(20, 90), rng.uniform(20, 110), 255))
            canvas.disc(0, 0, rng.uniform(0.76, 0.9), _PANEL)
            self.number(canvas, str(kmh), (rng.uniform(90, 255), rng.uniform(215, 255), 255), rng)
            return Design(_as_leds(canvas.image, rng), backing=_PANEL)
        _ring(canvas, rng, YELLOW if style < 0.26 else WHITE)
        if rng.random() < 0.05:  # the unit under the number, as in Ireland and on older Austrian signs
            self.number(canvas, str(kmh), BLACK, rng, y=-0.12, zoom=0.85)
            canvas.place(0, 0.44)
            self.typefaces.write(canvas, str(rng.choice(["km", "km/h"])), rng.uniform(0.4, 0.6), 0.22, BLACK, rng)
        else:
            self.number(canvas, str(kmh), BLACK, rng)
        on_board = rng.random() < (0.15 if kmh in _ZONE_KMH else 0.05)
        return Design(canvas.image, backing=(WHITE, WHITE, WHITE, YELLOW)[rng.integers(4)] if on_board else None)

    def end(self, kmh: int | None, rng: Rng, on_zone_board: bool = False) -> Design:
        """Draw a struck-through disc: with a thin rim or a broad ring, and with several lines or one bar."""
        canvas, ink = Canvas(CANVAS_PX), grey(rng.choice([rng.uniform(20, 50), rng.uniform(60, 175)]))
        on_zone_board |= kmh in _ZONE_KMH and rng.random() < 0.2
        is_lit = not on_zone_board and rng.random() < 0.05
        has_ring = on_zone_board or (kmh is not None and rng.random() < 0.25)
        face = _PANEL if is_lit else YELLOW if rng.random() < 0.05 else WHITE
        ink, stripe = (WHITE, WHITE) if is_lit else (ink, grey(rng.uniform(20, 70)))
        canvas.disc(0, 0, 0.99, face)
        is_bar = rng.random() < (0.1 if has_ring else 0.45)
        has_rim = has_ring or rng.random() < (0.4 if is_bar else 0.75)
        canvas.disc(0, 0, rng.uniform(0.95, 0.99), ink if has_rim else face)
        canvas.disc(0, 0, rng.uniform(0.73, 0.84) if has_ring else rng.uniform(0.9, 0.96), face)
        if kmh is not None:
            self.number(canvas, str(kmh), ink, rng, zoom=rng.uniform(0.95, 1.12 if has_ring else 1.25))
        strike(canvas, stripe, rng, is_bar)
        if is_lit:
            return Design(_as_leds(canvas.image, rng), backing=_PANEL)
        return Design(canvas.image, backing=WHITE if on_zone_board else None)

    def black_ringed_end(self, kmh: int, rng: Rng) -> Design:
        """Draw a limit all in black and strike it through with hairlines, as some countries do."""
        canvas, ink = Canvas(CANVAS_PX), grey(rng.uniform(15, 70))
        for radius, colour in ((0.99, WHITE), (rng.uniform(0.92, 0.99), ink), (rng.uniform(0.72, 0.85), WHITE)):
            canvas.disc(0, 0, radius, colour)
        self.number(canvas, str(kmh), ink, rng, zoom=rng.uniform(0.95, 1.12))
        strike(canvas, ink, rng, has_hairlines=True)
        return Design(canvas.image)

    def number(self, canvas: Canvas, text: str, colour: Colour, rng: Rng, y: float = 0, zoom: float = 1) -> None:
        """Write a number at the size that it has inside a ring."""
        width = {1: 0.52, 2: 1.02, 3: 1.27}[len(text)] * (1 - 0.1 * text.count("1") + 0.1 * (len(text) == 3))
        height = (0.68 if len(text) == 3 else 0.76) * rng.uniform(0.85, 1.2)
        signs.place_symbol(canvas, rng, y, zoom)
        stretch = rng.uniform(0.86, 1.45 if len(text) == 1 else 1.08)  # one digit has room to be broad
        self.typefaces.write(canvas, text, width * stretch, height * (1.1 if len(text) == 1 else 1), colour, rng)

    def measure(self, canvas: Canvas, colour: Colour, rng: Rng) -> None:
        """Write what a limit on weight, axle load, height or width shows inside its ring."""
        kind = rng.choice(["weight", "axle", "height", "width"], p=[0.58, 0.08, 0.26, 0.08])
        is_mass = kind in ("weight", "axle")
        text = str(rng.choice((_TONNES, _ROUND_TONNES)[rng.integers(2)] if is_mass else _METRES))
        zoom, y = (1, 0) if kind == "weight" else (0.72, -0.3) if kind == "axle" else (rng.uniform(0.72, 1.05), 0)
        width = {1: 0.48, 2: 0.88, 3: 0.92}[len(text)] * rng.uniform(0.85, 1.15) * zoom
        height, gap = rng.uniform(0.55, 0.82) * zoom, rng.uniform(0.03, 0.13)
        unit_height = height * (rng.uniform(0.36, 0.8) if is_mass else rng.uniform(0.35, 0.7))
        unit_width = unit_height * rng.uniform(0.38, 0.6) if is_mass else rng.uniform(0.25, 0.52)
        left = -(width + gap + unit_width) / 2 + rng.uniform(-0.02, 0.06)
        canvas.place(left + width / 2, y)
        self.typefaces.write(canvas, text, width, height, colour, rng)
        canvas.place(left + width + gap + unit_width / 2, y + (height - unit_height) / 2)
        self.typefaces.write(
            canvas, str(rng.choice(list("tttT"))) if is_mass else "m", unit_width, unit_height, colour, rng
        )
        canvas.place()
        for side in (1, -1):
            tip = np.array([(-0.24, 0.72), (0.24, 0.72), (0, rng.uniform(0.38, 0.55))]) * side
            if kind == "axle":
                canvas.box(0.32 * side, 0.12, 0.47 * side, 0.55, colour)
                canvas.box(0, 0.29, 0.4 * side, 0.38, colour)
            elif not is_mass:
                canvas.fill(tip if kind == "height" else tip[:, ::-1] * (1.1, 0.8), colour)

    def measure_sign(self, rng: Rng) -> Design:
        canvas = Canvas(CANVAS_PX)
        _ring(canvas, rng, YELLOW if rng.random() < 0.08 else WHITE)
        self.measure(canvas, BLACK, rng)
        return Design(canvas.image)

    def other_number(self, rng: Rng) -> Design:
        """Draw a number that is no limit: one outside the catalogue, a minimum or advised speed, or a road's number."""
        canvas, kind, number = Canvas(CANVAS_PX), rng.random(), str(LIMITS[rng.integers(len(LIMITS))].kmh)
        if kind < 0.5:
            return self.limit(int(rng.choice(OTHER_NUMBERS)), rng)
        if kind < 0.85:
            signs.blue_disc(canvas, rng)
            self.number(canvas, number, WHITE, rng, zoom=rng.uniform(0.95, 1.2))
            canvas.place()
            if rng.random() < 0.4:
                canvas.box(-0.65, 0.5, 0.65, rng.uniform(0.58, 0.78), WHITE)
            elif rng.random() < 0.3:
                canvas.stroke([(-0.62, 0.62), (0.62, -0.62)], 0.16, RED)
            return Design(canvas.image)
        face, ink = ((BLUE, WHITE), (YELLOW, BLACK), (WHITE, BLACK), (RED, WHITE))[rng.integers(4)]
        signs.board(canvas, face, ink)
        self.number(canvas, number, ink, rng, zoom=rng.uniform(1, 1.4))
        return Design(canvas.image, rng.uniform(1, 1.6))

    def logo(self, rng: Rng) -> Design:
        """Draw a word in a ring or on a disc, as shops, filling stations and customs posts show."""
        canvas, ring = Canvas(CANVAS_PX), (RED, BLUE, BLACK, any_colour(rng))[rng.integers(4)]
        canvas.disc(0, 0, 0.99, ring)
        canvas.disc(0, 0, rng.uniform(0.72, 0.92), WHITE if rng.random() < 0.75 else any_colour(rng))
        ink = (RED, BLUE, BLACK, any_colour(rng))[rng.integers(4)]
        self.typefaces.write_name(canvas, rng.uniform(1.1, 1.45), rng.uniform(0.35, 0.65), ink, rng)
        return Design(canvas.image, backing=WHITE if rng.random() < 0.3 else None)

    def notice(self, rng: Rng) -> Design:
        """Draw lines of small text, all of one size, or a part of a larger board. A town's sign has one large name."""
        canvas = Canvas(CANVAS_PX)
        face, ink = ((YELLOW, BLACK), (WHITE, BLACK), ((20, 140, 245), BLACK), (BLUE, WHITE))[
            rng.choice([0, 0, 1, 1, 2, 3])
        ]
        signs.board(canvas, face, ink if face == WHITE or rng.random() < 0.3 else face)
        is_part = rng.random() < 0.5
        rows, x = int(rng.integers(2, 5) if is_part else rng.integers(3, 7)), rng.choice([-0.5, 0.5]) * is_part
        for y in (np.arange(rows) + 0.5) / rows * 1.8 - 0.9 + rng.uniform(-0.3, 0.3) * is_part:
            canvas.place(x * rng.uniform(0.7, 1.3), y)
            self.typefaces.write_name(canvas, rng.uniform(0.9, 1.6) + 0.6 * is_part, 0.85 / rows, ink, rng)
        return Design(canvas.image, rng.uniform(0.7, 1.6))

    def direction_board(self, rng: Rng) -> Design:
        """Draw place names with arrows, distances or road numbers, which a town's sign never has."""
        canvas = Canvas(CANVAS_PX)
        face, ink = ((YELLOW, BLACK), (BLUE, WHITE), (WHITE, BLACK), (GREEN, WHITE))[rng.choice([0, 0, 0, 1, 2, 3])]
        signs.board(canvas, face, ink)
        rows = int(rng.integers(1, 6))
        for y in (np.arange(rows) + 0.5) / rows * 1.7 - 0.85:
            side, height, row_ink = float(rng.choice([-1, 1])), min(0.42, 1.0 / rows), ink
            canvas.place(0, y)
            if rows > 1 and rng.random() < 0.25:
                inset, row_ink = ((WHITE, BLACK), (BLUE, WHITE))[rng.integers(2)]
                canvas.box(-0.85, -0.75 * height, 0.85, 0.75 * height, inset)
            canvas.place(0.66 * side, y, min(height, 0.28), mirror=side < 0)
            canvas.arrow([(0, 0.9), (0, -0.3)] if rng.random() < 0.5 else [(-0.9, 0), (0.2, 0)], 0.36, row_ink)
            canvas.place(-0.2 * side, y)
            self.typefaces.write_name(canvas, rng.uniform(0.7, 1.2), height, row_ink, rng)
        return Design(canvas.image, rng.uniform(0.9, 2.2))

    def _town(self, canvas: Canvas, ends: bool, rng: Rng) -> None:
        signs.board(canvas, YELLOW, BLACK)
        if ends:
            canvas.stroke([(-0.93, 0), (0.93, 0)], 0.05, BLACK)
            lines = [(0.45, 0.42)]
            if rng.random() < 0.85:  # the next town, and how far it is
                if rng.random() < 0.25:
                    canvas.box(-0.9, -0.9, 0.9, -0.04, WHITE)
                canvas.arrow([(0.72, -0.2), (0.72, -0.62)], 0.06, BLACK)
                lines += [(-0.58, 0.32), (-0.2, 0.15)]
        else:
            lines = (
                [(0.0, 0.5)],
                [(-0.28, 0.45), (0.42, 0.24)],
                [(-0.4, 0.42), (0.2, 0.22), (0.55, 0.22)],
                [(-0.58, 0.22), (-0.08, 0.42), (0.52, 0.22)],
                [(-0.5, 0.36), (0.02, 0.3), (0.55, 0.3)],
            )[rng.integers(5)]
        for y, height in lines:
            narrow = ends and y < 0
            canvas.place(-0.12 * narrow, y + rng.uniform(-0.03, 0.03))
            width = rng.uniform(0.8, 1.25 if narrow else 1.7) * (0.4 if height < 0.2 else 1)
            self.typefaces.write_name(canvas, width, height * rng.uniform(0.85, 1.15), BLACK, rng)
        if ends:
            signs.strike_through(canvas, top=0.06)


def strike(canvas: Canvas, colour: Colour, rng: Rng, is_bar: bool = False, has_hairlines: bool = False) -> None:
    """Draw what ends a limit. Italy's one bar is about upright. Elsewhere several lines rise at about 45 degrees."""
    canvas.place()
    angle = np.radians(rng.uniform(rng.choice([45, 70]), 94) if is_bar else rng.uniform(35, 58))
    along, across = np.array([np.cos(angle), -np.sin(angle)]), np.array([np.sin(angle), np.cos(angle)])
    lines, band = 1 if is_bar else int(rng.integers(3, 6)), rng.uniform(0.17, 0.4)
    ink_share = 1 if is_bar else rng.uniform(0.16, 0.38) if has_hairlines else rng.uniform(0.3, 0.7)
    for offset in (np.arange(lines) - (lines - 1) / 2) * band / lines:
        half = across * band / lines * ink_share / 2
        start, stop = across * offset - along * 0.96, across * offset + along * 0.96
        canvas.stamp(_strip([start - half, start + half, stop + half, stop - half]), 2, 2, colour)


def cross_out(canvas: Canvas, rng: Rng) -> None:
    """Draw the tape or the bars with which road workers put a sign out of force."""
    colour = (BLACK, BLACK, RED, (20, 110, 250), (20, 110, 250), YELLOW, grey(150))[rng.integers(7)]
    canvas.place(*rng.uniform(-0.06, 0.06, 2))
    width, reach = rng.uniform(0.11, 0.3), rng.uniform(0.8, 1.2)
    angle = np.radians(rng.uniform(30, 60)) * rng.choice([-1, 1])
    for turn in (angle, -angle)[: 1 if rng.random() < 0.3 else 2]:
        tip = reach * np.array([np.cos(turn), np.sin(turn)])
        canvas.stroke(np.array([-tip, tip]), width, colour)


def _ring(canvas: Canvas, rng: Rng, face: Colour) -> None:
    canvas.disc(0, 0, 0.99, face if rng.random() < 0.8 else grey(rng.uniform(40, 200)))
    canvas.disc(0, 0, rng.uniform(0.91, 0.99), (rng.uniform(20, 80), rng.uniform(20, 70), rng.uniform(160, 240)))
    canvas.disc(0, 0, rng.uniform(0.7, 0.83), face)


def _strip(corners: list[Pixels]) -> Pixels:
    """Return a mask of the whole canvas at twice its resolution, where a line thinner than a pixel keeps its weight."""
    mask = np.zeros((2 * CANVAS_PX, 2 * CANVAS_PX), np.uint8)
    return cv2.fillPoly(mask, [((np.array(corners) + 1) * CANVAS_PX).round().astype(np.int32)], (255,))


def _repaint_white(image_bgra: Pixels, colour: Colour) -> None:
    whiteness = image_bgra[..., :3].min(2, keepdims=True) / 255
    image_bgra[..., :3] = (image_bgra[..., :3] - whiteness * (255 - np.array(colour)) * 0.9).clip(0, 255)


def _as_leds(image_bgra: Pixels, rng: Rng) -> Pixels:
    """Break the picture into dots, or leave it whole as from afar, and add the glow that a camera sees."""
    lit = image_bgra[..., :3].astype(np.float32)
    if rng.random() < 0.5:
        wave = np.cos(np.arange(len(lit)) * np.pi / rng.uniform(4, 7)) ** 2
        lit *= (2.6 * np.outer(wave, wave))[..., None]
    glowing = lit + rng.uniform(0, 0.8) * cv2.GaussianBlur(lit, (0, 0), rng.uniform(1, 3.5))
    return np.dstack([np.minimum(glowing, image_bgra[..., 3:]).astype(np.uint8), image_bgra[..., 3]])
