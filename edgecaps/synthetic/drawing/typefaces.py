"""Text in real fonts. Each country has its own digits, and a network that has seen many shapes reads the next one."""

import re
import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.synthetic.drawing import lettering
from edgecaps.synthetic.drawing.canvas import Canvas, Colour

_EM_PX = 72
"""Large enough that a glyph is only ever scaled down."""
_UNLIKE_A_SIGN = re.compile("italic|oblique|thin|light|hairline|mono|serif", re.IGNORECASE)
_STROKE_FONT_SHARE = 0.2
"""The project's own stroke font has the German digits, and forms that few fonts have."""
_CAPITALS_SHARE = 0.35
_WORD = string.ascii_lowercase + "aeeinrsu"


class _Font:
    def __init__(self, path: Path) -> None:
        self._font = ImageFont.truetype(path, _EM_PX)
        self._glyphs: dict[str, Pixels] = {}

    def glyph(self, character: str) -> Pixels:
        """Return the character's mask, cut tight at its sides. All masks have one height and one baseline."""
        if character not in self._glyphs:
            image = Image.new("L", (2 * _EM_PX, 3 * _EM_PX // 2))
            ImageDraw.Draw(image).text((_EM_PX // 4, _EM_PX), character, 255, self._font, anchor="ls")
            left, _, right, _ = image.getbbox() or (0, 0, _EM_PX // 4, 0)
            self._glyphs[character] = np.asarray(image)[:, left:right]
        return self._glyphs[character]


class Typefaces:
    """The upright fonts in some folders. Each folder is one family, and families are chosen equally often."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._families = [_family(folder) for folder in folders]

    def __len__(self) -> int:
        return sum(map(len, self._families))

    def write(
        self, canvas: Canvas, text: str, width: float, height: float, colour: Colour, rng: np.random.Generator
    ) -> None:
        """Centre the text in a box of that size, in a randomly chosen font, weight and spacing."""
        if not self._families or (text.isdecimal() and rng.random() < _STROKE_FONT_SHARE):
            drawable = "".join(char if char in lettering.CHARACTERS else "H" for char in text)
            lettering.write(canvas, drawable, width, height, colour, rng)
            return
        family = self._families[rng.integers(len(self._families))]
        font = family[rng.integers(len(family))]
        glyphs = [font.glyph(character) for character in text]
        gap = np.zeros((len(glyphs[0]), rng.integers(4, 12)), np.uint8)
        mask: Pixels = np.hstack([gap, *(part for glyph in glyphs for part in (glyph, gap))])
        if (growth_px := int(rng.choice([1, 1, 2, 3]))) > 1:
            mask = cv2.dilate(mask, np.ones((growth_px, growth_px), np.uint8))
        x, y, wide, tall = cv2.boundingRect(mask)
        canvas.stamp(mask[y : y + tall, x : x + wide] if wide else mask, width, height, colour)

    def write_name(
        self, canvas: Canvas, width: float, height: float, colour: Colour, rng: np.random.Generator, aspect: float = 1
    ) -> None:
        """Write a made-up place name with as many letters as fit the box, once the canvas is shown at that aspect."""
        count = int(np.clip(aspect * width / height * rng.uniform(1.6, 2.8), 3, 16))
        name = "".join(rng.choice(list(_WORD), count))
        self.write(
            canvas, name.upper() if rng.random() < _CAPITALS_SHARE else name.capitalize(), width, height, colour, rng
        )


def _family(folder: Path) -> list[_Font]:
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in (".ttf", ".otf")]
    try:
        fonts = [_Font(path) for path in paths if not _UNLIKE_A_SIGN.search(path.stem)]
    except OSError as error:
        raise InputError(f"A font in {folder} cannot be read ({error}). Remove it, or install it again.") from error
    if not fonts:
        raise InputError(f"{folder} holds no upright .ttf or .otf font of normal or bold weight. Give another folder.")
    return fonts
