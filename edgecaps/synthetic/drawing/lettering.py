"""A stroke font for road signs. Each digit has the forms that different countries give it."""

import numpy as np

from edgecaps.synthetic.drawing.canvas import Canvas, Colour, arc

Stroke = list[tuple[float, float]]

_SIX = [
    [[(0.72, 0), (0.08, 0.6)], arc(0.5, 0.7, 0.5, 0.3, 0, 360)],
    [arc(0.85, 0.62, 0.85, 0.62, 265, 180), arc(0.5, 0.7, 0.5, 0.3, 0, 360)],
    [[*arc(0.5, 0.27, 0.5, 0.27, 325, 180), (0, 0.7)], arc(0.5, 0.7, 0.5, 0.3, 0, 360)],
]

# A glyph is strokes in a unit square. The first form is the German one.
_GLYPHS: dict[str, list[list[Stroke]]] = {
    "0": [
        [[*arc(0.5, 0.27, 0.5, 0.27, 180, 360), *arc(0.5, 0.73, 0.5, 0.27, 0, 180), (0, 0.27)]],
        [arc(0.5, 0.5, 0.53, 0.5, 0, 180), arc(0.5, 0.5, 0.53, 0.5, 180, 360)],
    ],
    "1": [
        [[(0, 0.2), (1, 0), (1, 1)]],
        [[(0.6, 0), (0.6, 1)]],
        [[(0, 0.1), (0.7, 0), (0.7, 1)], [(-0.1, 1), (1.4, 1)]],
    ],
    "2": [
        [[*arc(0.5, 0.25, 0.48, 0.25, 190, 385), (0, 1), (1, 1)]],
        [[*arc(0.5, 0.26, 0.5, 0.26, 190, 410), *arc(0.9, 1, 0.9, 0.5, 245, 180), (1, 1)]],
    ],
    "3": [
        [arc(0.47, 0.235, 0.47, 0.235, 200, 450), arc(0.47, 0.735, 0.53, 0.265, 265, 520)],
        [[(0.05, 0), (0.95, 0), (0.35, 0.41), *arc(0.46, 0.7, 0.54, 0.3, 268, 515)]],
    ],
    "4": [
        [[(0.55, 0), (0, 0.78), (1.08, 0.78)], [(0.8, 0.48), (0.8, 1)]],
        [[(0.78, 1), (0.78, 0), (-0.05, 0.72), (1.08, 0.72)]],
    ],
    "5": [
        [[(0.92, 0), (0.08, 0), (0.04, 0.46), *arc(0.48, 0.68, 0.52, 0.32, 230, 520)]],
        [[(0.9, 0), (0.18, 0), (0.08, 0.42), *arc(0.4, 0.69, 0.6, 0.31, 250, 495)]],
    ],
    "6": _SIX,
    "7": [[[(0, 0.14), (0, 0), (1, 0), (0.3, 1)]], [[(0, 0), (1, 0), (0.35, 1)]]],
    "8": [[arc(0.5, 0.235, 0.45, 0.235, 0, 360), arc(0.5, 0.735, 0.52, 0.265, 0, 360)]],
    "9": [[[(1 - x, 1 - y) for x, y in stroke] for stroke in form] for form in _SIX],
    "S": [[[*arc(0.5, 0.25, 0.5, 0.25, 330, 90), *arc(0.5, 0.75, 0.5, 0.25, 270, 510)]]],
    "T": [[[(-0.05, 0), (1.05, 0)], [(0.5, 0), (0.5, 1)]]],
    "P": [[[(0, 1), (0, 0), *arc(0.5, 0.28, 0.5, 0.28, 270, 450), (0, 0.56)]]],
    "H": [[[(0, 0), (0, 1)], [(1, 0), (1, 1)], [(0, 0.5), (1, 0.5)]]],
    "U": [[[(1, 0), *arc(0.5, 0.72, 0.5, 0.28, 0, 180), (0, 0)]]],
    "Z": [[[(0, 0), (1, 0), (0, 1), (1, 1)]]],
    "N": [[[(0, 1), (0, 0), (1, 1), (1, 0)]]],
    "E": [[[(1, 0), (0, 0), (0, 1), (1, 1)], [(0, 0.5), (0.8, 0.5)]]],
    "t": [[[(0.3, 0.3), (0.3, 0.95), (1, 1)], [(-0.2, 0.5), (1, 0.5)]]],
    "m": [[[(0, 1), (0, 0.6), (1, 0.6), (1, 1)], [(0.5, 0.6), (0.5, 1)]]],
    ",": [[[(0.6, 0.95), (0.3, 1.12)]]],
}
_GLYPHS["O"] = _GLYPHS["0"]
_NARROW = {"1": 0.45, "t": 0.5, ",": 0.1}
CHARACTERS = "".join(_GLYPHS)


def write(canvas: Canvas, text: str, width: float, height: float, colour: Colour, rng: np.random.Generator) -> None:
    """Centre the text in a box of that size, in a randomly chosen hand."""
    thickness = height * rng.uniform(0.13, 0.23) * (0.88 if len(text) > 2 else 1)
    german = rng.random() < 0.4
    forms = {char: 0 if german else rng.integers(len(_GLYPHS[char])) for char in sorted(set(text))}
    gap = thickness * rng.uniform(1.3, 1.8)
    shares = [_NARROW.get(char, 1.0) * rng.uniform(0.92, 1.08) for char in text]
    if "1" in forms and forms["1"] == 2:
        gap *= 1.1
    unit = max(width - thickness - gap * (len(text) - 1), 0.2 * width) / sum(shares)
    x = -(unit * sum(shares) + gap * (len(text) - 1)) / 2
    for char, share in zip(text, shares, strict=True):
        scale = np.array([unit * share, height - thickness])
        for stroke in _GLYPHS[char][forms[char]]:
            canvas.stroke(np.array(stroke) * scale + np.array([x, -scale[1] / 2]), thickness, colour)
        x += unit * share + gap


def write_limit(canvas: Canvas, limit: int, colour: Colour, rng: np.random.Generator) -> None:
    """Write a speed limit's number, sized for a round sign that fills the canvas."""
    text = str(limit)
    width = {1: 0.52, 2: 1.04, 3: 1.24}[len(text)] * rng.uniform(0.9, 1.1) * (0.86 if limit in (10, 15, 110) else 1)
    write(canvas, text, width, (0.72 if len(text) == 3 else 0.78) * rng.uniform(0.88, 1.12), colour, rng)
