"""Rendering a page."""

import base64
from pathlib import Path
from typing import Any

import cv2
import jinja2

from edgecaps.core.arrays import Pixels
from edgecaps.core.files.whole import write_whole

_JPEG_QUALITY = 70


def data_url(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def jpeg_url(image_bgr: Pixels) -> str:
    return data_url(cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes(), "jpeg")


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    write_whole(path, environment.get_template(template).render(**values).encode(errors="backslashreplace"))
