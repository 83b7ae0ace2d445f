"""The plates that hang under a limit, by kind: official artwork, and drawings that vary it."""

import contextlib
from collections.abc import Iterator

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.model.mountings import PlateKind
from edgecaps.synthetic.drawing import pictograms
from edgecaps.synthetic.drawing.artwork import Picture
from edgecaps.synthetic.drawing.canvas import BLACK, BLUE, RED, WHITE, YELLOW, Canvas, any_colour, arc
from edgecaps.synthetic.subjects import signs
from edgecaps.synthetic.subjects.designs import Designer, Rng

_ART_PX = 96
_AMBER = (25, 165, 245)
_ARTWORK_SHARE, _BLUE_SHARE = 0.25, 0.05
_LORRY_SYMBOL = "LKW"
_OFFICIAL_KINDS: dict[PlateKind, tuple[str, ...]] = {
    "lorries": ("1048-14", "1048-15", "1048-20", "1049-13", "1053-33", "1053-37"),
    "arrow": ("1000-10", "1000-11", "1000-20", "1000-21"),
    "wet": ("1053-35",),
    "hours": ("1040-30", "1040-31", "1040-35", "1040-36", "1042-31", "1042-32", "1042-33", "1042-34", "1042-53"),
}
"""By number in Germany's catalogue. Every plate that is not listed is of the kind "other"."""
_WORDS = ("RAPPEL", "ECOLE", "Schule", "Kindergarten", "Baustelle", "RADAR", "RECUERDE", "Spurrinnen", "Tunnel")
_DAYS = ("Mo-Fr", "Mo-Sa", "werktags", "Lu-Ve", "Mon-Fri")


def blank_board(rng: Rng) -> Canvas:
    canvas = Canvas(_ART_PX)
    face = (YELLOW, _AMBER)[rng.integers(2)] if rng.random() < 0.25 else WHITE
    edge = RED if face != WHITE and rng.random() < 0.4 else BLACK if rng.random() < 0.8 else face
    signs.board(canvas, face, edge)
    if edge == RED:  # as in Sweden and Finland
        canvas.box(-1, -1, 1, 1, RED)
        canvas.box(-0.9, -0.82, 0.9, 0.82, face)
    return canvas


def plate_art(designer: Designer, kind: PlateKind, rng: Rng) -> Picture:
    official = [picture for number, picture in designer.artwork.plates.items() if _kind_of(number) == kind]
    if official and rng.random() < _ARTWORK_SHARE:
        return official[rng.integers(len(official))]
    canvas = blank_board(rng)
    draw = {"lorries": _lorries, "arrow": _arrow, "wet": _wet, "hours": _hours, "other": _other}[kind]
    aspect = draw(canvas, designer, rng)
    if rng.random() < _BLUE_SHARE:  # white on blue, as under Sweden's and Finland's blue signs
        whiteness = canvas.image[..., 1:2] / 255
        canvas.image[..., :3] = np.array(WHITE) + (np.array(BLUE) - WHITE) * whiteness
    return Picture(canvas.image, aspect)


def _kind_of(number: str) -> PlateKind:
    return next((kind for kind, numbers in _OFFICIAL_KINDS.items() if number in numbers), "other")


@contextlib.contextmanager
def _in_proportion(board: Canvas, aspect: float) -> Iterator[Canvas]:
    """Yield a canvas whose drawing keeps its shape on a board of that aspect. Its y reaches only to 1 / aspect."""
    canvas = Canvas(2 * _ART_PX)
    yield canvas
    half = min(round(_ART_PX / aspect), _ART_PX)
    board.place()
    board.show(canvas.image[_ART_PX - half : _ART_PX + half], -1, -1, 1, 1)


def _block_arrow(canvas: Canvas, tail: Floats, tip: Floats, width: float, rng: Rng) -> None:
    """Its head is a triangle or an open chevron, of any country's proportions."""
    ahead = (tip - tail) / np.linalg.norm(tip - tail)
    side = np.array([-ahead[1], ahead[0]]) * width / 2
    wing = side * rng.uniform(2, 3.2)
    base = tip - ahead * np.linalg.norm(wing) * rng.uniform(1, 1.9)
    neck = base + (tip - base) * rng.choice([0, rng.uniform(0.1, 0.45)])
    canvas.fill(np.array([tail + side, neck + side, base + wing, tip, base - wing, neck - side, tail - side]), BLACK)


# Each of these draws on a square board, and returns the width over the height at which the plate is to hang.


def _lorries(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    choice = rng.random()
    if choice < 0.3:
        weight = str(rng.choice(["7,5t", "7,5t", "3,5t", "3,5t", "12t", "7.5t", "5,5t"]))
        designer.typefaces.write(canvas, weight, rng.uniform(0.9, 1.6), rng.uniform(0.8, 1.15), BLACK, rng)
        return rng.uniform(1.6, 2.5)
    if choice < 0.42:
        for y in (-0.42, 0.42):
            _lorry(canvas, designer, y, rng.uniform(0.25, 0.34), rng)
        return rng.uniform(1.2, 1.6)
    half_height = rng.uniform(0.25, 0.7)
    _lorry(canvas, designer, 0, half_height, rng)
    return rng.uniform(2.2, 3.6) * half_height


def _lorry(canvas: Canvas, designer: Designer, y: float, half_height: float, rng: Rng) -> None:
    """Draw a lorry from the side: the official symbol, or a cab with a box, and perhaps a trailer."""
    official = [picture for name, picture in designer.artwork.symbols.items() if name.startswith(_LORRY_SYMBOL)]
    lorry = Canvas(_ART_PX)
    if official and rng.random() < 0.3:
        lorry.image = official[rng.integers(len(official))].image_bgra
    else:
        cab, floor = rng.uniform(-0.55, -0.3), rng.uniform(0.25, 0.5)
        roof = rng.uniform(-0.65, -0.25)
        lorry.fill([(-1, 0.65), (-1, 0.05), (-0.85, roof), (cab, roof), (cab, 0.65)], BLACK)
        lorry.fill([(-0.88, 0.05), (-0.8, roof + 0.15), (cab - 0.1, roof + 0.15), (cab - 0.1, 0.05)], WHITE)
        lorry.box(-1, 0.5, 0.95, 0.68, BLACK)
        boxes = ((cab + 0.07, 1),) if rng.random() < 0.7 else ((cab + 0.05, 0.2), (0.32, 1))
        for start, stop in boxes:
            lorry.box(start, -1, stop, floor, BLACK)
        for x in (-0.65, *(stop - 0.35 for _, stop in boxes)):
            lorry.fill(arc(x, 0.7, 0.17, 0.3, 0, 360), BLACK)
        if rng.random() < 0.2:  # the weight from which it counts
            lorry.fill(arc(0.3, -0.3, 0.3, 0.55, 0, 360), WHITE)
            lorry.place(0.3, -0.3)
            designer.typefaces.write(lorry, "3,5t", 0.45, 0.5, BLACK, rng)
    half_width = rng.uniform(0.48, 0.85)
    canvas.place()
    canvas.show(
        lorry.image[:, :: rng.choice([1, 1, 1, -1])].copy(), -half_width, y - half_height, half_width, y + half_height
    )


def _arrow(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    """It points to one side: level, slanted or bent. One that points straight up or down says where a limit extends."""
    is_mirrored = bool(rng.random() < 0.4)
    if rng.random() < 0.3:
        return _exit_arrow(canvas, rng)
    if rng.random() < 0.2:
        canvas.place(zoom=rng.uniform(0.75, 1.05), mirror=is_mirrored)
        bend = rng.uniform(0.02, 0.5)
        path = [(-0.5, 0.7), *arc(bend - 0.5, bend - 0.3, bend, bend, 180, 270), (0.2, -0.3)]
        canvas.arrow(path, rng.uniform(0.11, 0.26), BLACK)
        return rng.uniform(1, 1.6)
    angle = np.radians(rng.choice([0, 0, -1, 1, 1]) * rng.uniform(25, 50))
    aspect = rng.uniform(1, 2.3) if angle else rng.uniform(1.4, 2.8)
    reach = min(0.85, 0.8 / aspect / max(abs(np.sin(angle)), 0.01)) * rng.uniform(0.72, 1)
    tip = reach * np.array([np.cos(angle), np.sin(angle)])
    with _in_proportion(canvas, aspect) as symbol:
        symbol.place(mirror=is_mirrored)
        _block_arrow(symbol, -tip, tip, min(rng.uniform(0.2, 0.55) * reach, 0.55 / aspect), rng)
    return aspect


def _exit_arrow(canvas: Canvas, rng: Rng) -> float:
    """One short, thick arrow that points up and towards the exit, as in Spain."""
    aspect = rng.uniform(1.5, 2.6)
    angle = np.radians(rng.uniform(25, 60))
    reach = rng.uniform(0.6, 0.85) / aspect / max(np.sin(angle), 0.6)
    tip = reach * np.array([np.cos(angle), -np.sin(angle)])
    with _in_proportion(canvas, aspect) as symbol:
        symbol.place(mirror=bool(rng.random() < 0.15))
        _block_arrow(symbol, -tip, tip, rng.uniform(0.35, 0.75) * reach, rng)
    return aspect


def _wet(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    """Germany shows a car in water, and most other countries rain from a cloud."""
    if rng.random() < 0.2:
        canvas.place(0, -0.6)
        designer.typefaces.write(canvas, "Nasse", 1.1, 0.35, BLACK, rng)
        canvas.place(0, 0.15, zoom=1.3)
        pictograms.car(canvas, 0, BLACK)
        canvas.stroke([(x / 10, 0.45 + 0.04 * (-1) ** x) for x in range(-6, 7)], 0.05, BLACK)
        return rng.uniform(0.95, 1.15)
    half, slant = rng.uniform(0.3, 0.9), rng.uniform(-0.5, 0.1)
    level, ink = rng.uniform(-0.75, -0.2), rng.uniform(0.03, 0.1)
    canvas.place(rng.uniform(-0.15, 0.15))
    count = int(rng.integers(2, 6))
    puffs = [
        arc(x, level + rng.uniform(-0.12, 0.08), half * 1.4 / count, rng.uniform(0.22, 0.38), 0, 360)
        for x in np.linspace(-half, half, count) * (1 - 1.2 / count)
    ]
    for puff in puffs:
        canvas.stroke(puff, ink, BLACK)
    inside = BLACK if rng.random() < 0.35 else tuple(canvas.image[_ART_PX * 7 // 8, _ART_PX // 8, :3].tolist())
    for puff in puffs:
        canvas.fill(puff, inside)
    rows = int(rng.integers(1, 5))
    pitch, drop = (0.4 - level) * rng.uniform(0.7, 1) / rows, rng.uniform(0.3, 0.95)
    for x in np.linspace(-half, half, rng.integers(4, 14)) * 0.85:
        for top in level + 0.35 + pitch * np.arange(rows):
            start = np.array([x + slant * (top - 0.2), top + rng.uniform(0, 0.3) * pitch])
            canvas.stroke(np.array([start, start + np.array([slant, 1]) * drop * pitch]), 0.6 * ink, BLACK)
    return rng.uniform(1.3, 2.3)


def _hours(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    start, end = rng.choice([(22, 6), (20, 6), (6, 22), (7, 17), (7, 18), (8, 16), (6, 19), (16, 18), (19, 7), (8, 20)])
    lines = [str(rng.choice([f"{start}-{end}h", f"{start}-{end}h", f"{start}-{end}", f"{start}.00-{end}.00"]))]
    if rng.random() < 0.35:
        lines.insert(0, str(rng.choice(_DAYS)))
    elif rng.random() < 0.25:  # a symbol for the days, above the hours or before them
        above = (arc(0, -0.42, 0.16, 0.35, 0, 360), (0.0, 0.45, 1.6, 0.55))
        before = (arc(-0.62, 0, 0.2, 0.5, 0, 360), (0.22, 0.0, 1.1, 0.8))
        symbol, text = (above, before)[rng.integers(2)]
        canvas.fill(symbol, any_colour(rng))
        canvas.place(*text[:2])
        designer.typefaces.write(canvas, lines[0], *text[2:], BLACK, rng)
        return rng.uniform(1.8, 2.8)
    return _write_lines(canvas, designer, lines, rng)


def _arrows_both_ways(canvas: Canvas, rng: Rng) -> float:
    aspect = rng.uniform(1.2, 2.5)
    height = 0.72 / aspect
    forked = [((0, height), (0, -height)), ((0, height), (0.6 * rng.choice([-1, 1]), -0.3 * height))]
    back_to_back = [((0, 0), (0.8, 0)), ((0, 0), (-0.8, 0))]
    side_by_side = [((-0.3, -height), (-0.3, height)), ((0.3, height), (0.3, -height))]
    one_above_the_other = [((0.7, -height / 2), (-0.7, -height / 2)), ((-0.7, height / 2), (0.7, height / 2))]
    with _in_proportion(canvas, aspect) as symbol:
        width = rng.uniform(0.25, 0.5) * height
        for tail, tip in (forked, back_to_back, side_by_side, one_above_the_other)[rng.integers(4)]:
            _block_arrow(symbol, np.array(tail, float), np.array(tip, float), width, rng)
    return aspect


def _row_of_symbols(canvas: Canvas, rng: Rng) -> float:
    """Cars, people, bicycles, snow, or the lines of a junction."""
    count = int(rng.integers(1, 4))
    aspect = rng.uniform(0.7, 1.1) * max(count, rng.uniform(1.3, 2))
    drawings = (pictograms.snowflake, pictograms.bicycle, pictograms.person, pictograms.skid, pictograms.double_bend)
    kind = rng.integers(len(drawings) + 3)
    with _in_proportion(canvas, aspect) as symbol:
        size = 0.8 * min(1 / aspect, 1 / count)
        for x in (np.arange(count) - (count - 1) / 2) * 1.7 / count:
            symbol.place(x, 0, size, weight=rng.uniform(0.8, 1.6))
            if kind < len(drawings):
                drawings[kind](symbol)
            elif kind == len(drawings):
                symbol.stroke(rng.uniform(-1, 1, (3, 2)), 0.3, BLACK)
                symbol.stroke(rng.uniform(-1, 1, (2, 2)), 0.1, BLACK)
            else:
                symbol.place(x, 0, 2.2 * size)
                pictograms.car(symbol, 0, BLACK)
    return float(aspect)


def _other_symbol(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    """Another vehicle, snow, arrows both ways, or a vehicle that is excepted, be it a lorry."""
    others = [picture for name, picture in designer.artwork.symbols.items() if not name.startswith(_LORRY_SYMBOL)]
    choice = rng.random()
    if choice < 0.2:
        _lorry(canvas, designer, -0.33, 0.4, rng)
        canvas.place(0, 0.52)
        designer.typefaces.write_name(canvas, rng.uniform(0.6, 1.5), rng.uniform(0.35, 0.5), BLACK, rng)
        return rng.uniform(1.2, 1.9)
    if choice < 0.38:
        return _arrows_both_ways(canvas, rng)
    if choice < 0.68 or not others:
        return _row_of_symbols(canvas, rng)
    art, aspect = others[rng.integers(len(others))]
    half_width, half_height = rng.uniform(0.5, 0.85), rng.uniform(0.5, 0.75)
    canvas.show(art, -half_width, -half_height, half_width, half_height)
    return float(np.clip(aspect * half_height / half_width, 1, 3))


def _other(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    """A reason, a distance or a length. They look like hours and weights, so the network must learn to read them."""
    if rng.random() < 0.45:
        return _other_symbol(canvas, designer, rng)
    metres = int(rng.choice([50, 80, 100, 150, 200, 250, 300, 400, 500, 600, 800, 1000, 1200, 1500]))
    distance = f"{metres}m" if rng.random() < 0.7 else f"{rng.choice(['1', '2', '3', '1,5', '2,5', '7,5', '12'])}km"
    choice = rng.random()
    if choice < 0.3:
        return _write_lines(canvas, designer, [distance], rng)
    if choice < 0.5:
        return _write_lines(canvas, designer, [str(rng.choice(_WORDS))], rng)
    if choice < 0.62:
        has_length = rng.random() < 0.6
        for x in (-0.75, 0.75) if has_length else (0,):
            canvas.place(x, zoom=rng.uniform(0.8, 1))
            tip = -0.3 if has_length else rng.choice([-0.3, 0.3])
            canvas.arrow([(0, -2 * tip), (0, tip)], 0.09 if has_length else 0.18, BLACK)
        if has_length:
            canvas.place()
            designer.typefaces.write(canvas, distance, 1.05, 0.8, BLACK, rng)
        return rng.uniform(1.7, 2.8) if has_length else rng.uniform(0.9, 1.5)
    lines = int(rng.integers(1, 4))
    for line in range(lines):
        canvas.place(0, (line + 0.5) / lines * 1.6 - 0.8)
        designer.typefaces.write_name(canvas, rng.uniform(0.9, 1.6), 0.9 / lines, BLACK, rng)
    return rng.uniform(1, 3)


def _write_lines(canvas: Canvas, designer: Designer, lines: list[str], rng: Rng) -> float:
    for at, text in enumerate(lines):
        canvas.place(0, (at + 0.5) / len(lines) * 1.6 - 0.8)
        width = min(len(text) * rng.uniform(0.2, 0.3), 1.7)
        designer.typefaces.write(canvas, text, width, rng.uniform(0.7, 1.1) / len(lines), BLACK, rng)
    return rng.uniform(1.6, 2.6) if len(lines) == 1 else rng.uniform(1.4, 1.9)
