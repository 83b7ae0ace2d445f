"""The catalogue's signs as different countries make them, and the signs that are most easily taken for them."""

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.model.catalogue import LIMITS, UNREADABLE_LIMIT, SignType
from edgecaps.synthetic.drawing.artwork import Artwork
from edgecaps.synthetic.drawing.canvas import BLACK, BLUE, RED, WHITE, YELLOW, Canvas, Colour, any_colour, grey, paste
from edgecaps.synthetic.drawing.design import Design as Design
from edgecaps.synthetic.drawing.design import Rng as Rng
from edgecaps.synthetic.drawing.typefaces import Typefaces
from edgecaps.synthetic.photograph import CANVAS_PX
from edgecaps.synthetic.subjects import covers, places, signs

_PANEL: Colour = (14, 14, 14)
_WIDE_BOARD_ASPECT = 1.5
_FLUORESCENT: Colour = (60, 235, 205)
BOARD_COLOURS = (WHITE, WHITE, WHITE, YELLOW, YELLOW, _FLUORESCENT, BLUE)
"""Of the boards on which limits are printed. Each comes about as often as it does on roads."""
_BLEACHED_SHARE = 0.16
"""Of the limits, those whose red the sun has taken. Half of them have none left."""


class Designer:
    """Each method draws one random design."""

    def __init__(self, typefaces: Typefaces, artwork: Artwork) -> None:
        self.typefaces, self.artwork = typefaces, artwork

    def sign(self, sign: SignType, rng: Rng) -> Design:
        canvas, official = Canvas(CANVAS_PX), self.artwork.signs.get(sign.class_id)
        aspect = _WIDE_BOARD_ASPECT if sign.shape == "wide_board" else 1.0
        if sign == UNREADABLE_LIMIT:
            return self.unreadable_limit(rng)
        if sign.kind in ("town", "town_end"):
            return places.town(self.typefaces, sign.kind == "town_end", rng)
        if sign.is_board and rng.random() < 0.5:
            draw = places.motorway if sign.kind in ("motorway", "motorway_end") else places.play_street
            return draw(sign.kind in ("motorway_end", "play_street_end"), rng)
        if sign.kind == "limit" and sign.kmh is not None and (official is None or rng.random() < 0.93):
            return self.limit(sign.kmh, rng)
        if sign.kind == "end" and (official is None or rng.random() < 0.88):
            return self.end(sign.kmh, rng)
        if official is not None and rng.random() < (0.8 if sign.is_board else 0.5):
            canvas.image = official.image_bgra.copy()
        else:
            signs.draw_sign(canvas, sign, rng)
        if sign.shape == "blue_disc" and rng.random() < 0.45:
            _embolden_white(canvas.image, rng)
        if sign.shape == "yield_triangle" and rng.random() < 0.25:
            _broaden_border(canvas, rng)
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
        ring(canvas, rng, YELLOW if style < 0.27 else WHITE, may_be_bleached=True)
        if rng.random() < 0.05:  # the unit under the number, as in Ireland and on older Austrian signs
            self.number(canvas, str(kmh), BLACK, rng, y=-0.12, zoom=0.85)
            canvas.place(0, 0.44)
            self.typefaces.write(canvas, str(rng.choice(["km", "km/h"])), rng.uniform(0.4, 0.6), 0.22, BLACK, rng)
        else:
            self.number(canvas, str(kmh), BLACK, rng, zoom=1 if rng.random() < 0.68 else rng.uniform(0.64, 0.95))
        if rng.random() < 0.1:
            return Design(canvas.image, backing=BOARD_COLOURS[rng.integers(len(BOARD_COLOURS))])
        return Design(canvas.image)

    def unreadable_limit(self, rng: Rng) -> Design:
        design = self.limit(LIMITS[rng.integers(len(LIMITS))].kmh or 0, rng)
        cover = covers.over_the_number(len(design.image_bgra), rng)
        paste(design.image_bgra, cover * (design.image_bgra[..., 3:] / 255), 0, 0)
        return design

    def end(self, kmh: int | None, rng: Rng) -> Design:
        """Draw a struck-through disc: with a thin rim or a broad ring, and with several lines or one bar."""
        canvas, ink = Canvas(CANVAS_PX), grey(rng.choice([rng.uniform(20, 50), rng.uniform(60, 175)]))
        is_lit = rng.random() < 0.05
        has_ring = kmh is not None and rng.random() < 0.25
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
        return Design(canvas.image, backing=WHITE if rng.random() < 0.04 else None)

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
        stretch = rng.uniform(0.78, 1.45 if len(text) == 1 else 1.08)  # one digit has room to be broad
        self.typefaces.write(canvas, text, width * stretch, height * (1.1 if len(text) == 1 else 1), colour, rng)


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


def cross_out(canvas: Canvas, rng: Rng, is_board: bool = False) -> None:
    """Draw the tape with which road workers put a sign out of force. A board gets two strips, since one ends it."""
    colour = (BLACK, BLACK, RED, (20, 110, 250), (20, 110, 250), YELLOW, grey(150))[rng.integers(7)]
    canvas.place(*rng.uniform(-0.06, 0.06, 2))
    width, reach = rng.uniform(0.11, 0.3), rng.uniform(0.8, 1.2)
    angle = np.radians(rng.uniform(30, 60)) * rng.choice([-1, 1])
    has_one_strip = not is_board and rng.random() < 0.3
    for turn in (angle,) if has_one_strip else (angle, -angle):
        tip = reach * np.array([np.cos(turn), np.sin(turn)])
        canvas.stroke(np.array([-tip, tip]), width, colour)


def ring(canvas: Canvas, rng: Rng, face: Colour, may_be_bleached: bool = False) -> None:
    paint = np.array([rng.uniform(20, 80), rng.uniform(20, 70), rng.uniform(160, 240)])
    if may_be_bleached and rng.random() < _BLEACHED_SHARE:
        paint += (np.array(face) * rng.uniform(0.85, 1.03) - paint) * min(rng.uniform(0.5, 1.5), 1)
    canvas.disc(0, 0, 0.99, face if rng.random() < 0.8 else grey(rng.uniform(40, 200)))
    canvas.disc(0, 0, rng.uniform(0.91, 0.99), tuple(paint))
    canvas.disc(0, 0, rng.uniform(0.69, 0.83) if rng.random() < 0.85 else rng.uniform(0.82, 0.87), face)


def _embolden_white(image_bgra: Pixels, rng: Rng) -> None:
    """Make a blue disc's arrows larger and thicker, as most countries but Germany have them."""
    zoom = cv2.getRotationMatrix2D((CANVAS_PX / 2 - 0.5, CANVAS_PX / 2 - 0.5), rng.normal(0, 4), rng.uniform(1, 1.15))
    growth = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(rng.integers(1, 4)) + 1,) * 2)
    bolder = cv2.dilate(cv2.warpAffine(image_bgra, zoom, image_bgra.shape[:2]), growth)
    inside = Canvas(CANVAS_PX)
    inside.disc(0, 0, 0.88, WHITE)
    cv2.copyTo(bolder, (inside.image[..., 3] == 255).astype(np.uint8), image_bgra)


def _broaden_border(canvas: Canvas, rng: Rng) -> None:
    """Repaint a "give way" with little white left in its middle, as Romania has it."""
    corners = np.array([(0, 1.24), (0.97, -0.62), (-0.97, -0.62)])
    canvas.place(0, -0.3)
    canvas.fill(corners * 0.92, RED)
    canvas.fill(corners * rng.uniform(0.3, 0.6), WHITE)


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
