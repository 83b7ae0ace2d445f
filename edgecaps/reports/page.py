"""Rendering a page, and the figures in it."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgecaps.core.files import write_whole

GALLERY_PICTURES = 36
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
    "figure.constrained_layout.use": True,
}


def chart_style() -> Any:
    """A context in which to draw and save figures."""
    return matplotlib.rc_context(_STYLE)


def half_width_axes() -> Axes:
    """Return axes in a figure of their own. Two fit side by side on a laptop, and one is readable on a phone."""
    return Figure((4.2, 3)).subplots()


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()


def data_url(png_bytes: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png_bytes).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    write_whole(path, environment.get_template(template).render(**values).encode(errors="backslashreplace"))
