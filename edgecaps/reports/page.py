"""Rendering a page."""

import base64
from pathlib import Path
from typing import Any

import cv2
import jinja2

from edgecaps.core.arrays import Pixels
from edgecaps.core.files.whole import write_whole
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.runtime.predictions import Refusal

_JPEG_QUALITY = 70


def data_url(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def jpeg_url(image_bgr: Pixels) -> str:
    return data_url(cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes(), "jpeg")


def refusal_words(reason: Refusal, card: ClassifierCard) -> str:
    return {
        "threshold": f"under the threshold {card.threshold:.2f}",
        "rival": f"it has a number, and a second class scores {card.rival_threshold:.2f} or more",
        "unreadable": "it is taken for a limit whose number cannot be read",
    }[reason]


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    write_whole(path, environment.get_template(template).render(**values).encode(errors="backslashreplace"))
