"""Germany's official sign artwork: a folder of SVG files named by sign number, such as 274-30.svg."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError, require
from edgecaps.core.model.catalogue import CATALOGUE

_RENDER_PX = 192
_PLATE_PREFIX = "Zusatzzeichen"
_BORDER_BOARD = "393"
_SYMBOL_PREFIX = "Sinnbild_"
_HOLDS_ONE_OF_OURS = ("274.", "311-", "101-11", "101-21", "105-", "133-", "136-", "138-", "142-", "121-")
"""Zones show a limit, and the others differ from a class only in which way they face. They are no fair negatives."""


class Picture(NamedTuple):
    image_bgra: Pixels
    """Stretched to a square, with the colours multiplied by alpha."""
    aspect: float = 1.0
    """Its true width over its height."""


class Artwork:
    """Holds nothing without a folder."""

    def __init__(self, folder: Path | None, size: int) -> None:
        paths = {path.stem: path for path in sorted(folder.rglob("*.svg"))} if folder else {}
        ours = {sign.number: sign.class_id for sign in CATALOGUE}
        if folder and not paths.keys() & ours.keys():
            raise InputError(f"{folder} has no SVG file named by a sign number, such as 274-30.svg. Give one that has.")
        self.signs = {ours[name]: render_svg(path, size) for name, path in paths.items() if name in ours}
        """By class id."""
        self.border_board = render_svg(paths[_BORDER_BOARD], 2 * size) if _BORDER_BOARD in paths else None
        self.plates = {
            name.split()[-1]: render_svg(path, size) for name, path in paths.items() if name.startswith(_PLATE_PREFIX)
        }
        """By their number."""
        self.symbols = {
            name.removeprefix(_SYMBOL_PREFIX): render_svg(path, size)
            for name, path in paths.items()
            if name.startswith(_SYMBOL_PREFIX)
        }
        """The bare pictograms, by their German names."""
        self.others = [
            render_svg(path, size)
            for name, path in paths.items()
            if name[0].isdigit() and name not in ours and not name.startswith(_HOLDS_ONE_OF_OURS)
        ]
        """Signs that are not in the catalogue."""


def render_svg(path: Path, size: int) -> Picture:
    resvg = require("resvg_py", "train", "Reading SVG artwork")
    try:
        png = resvg.svg_to_bytes(svg_path=str(path), width=_RENDER_PX, dpi=96, skip_system_fonts=True)
    except ValueError as error:
        raise InputError(f"{path} is not a readable SVG file ({error}). Copy it again, or remove it.") from error
    image = np.array(cv2.imdecode(np.frombuffer(bytes(png), np.uint8), cv2.IMREAD_UNCHANGED))
    image[..., :3] = image[..., :3] * (image[..., 3:] / 255)
    return Picture(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), image.shape[1] / image.shape[0])
