"""The figures in a page."""

import io
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
