"""The plates that hang under a limit, by kind: official artwork, and drawings that vary it."""

from edgecaps.core.mountings import PlateKind
from edgecaps.data.artwork import Picture
from edgecaps.data.drawn import pictograms, signs
from edgecaps.data.drawn.canvas import BLACK, WHITE, YELLOW, Canvas
from edgecaps.data.drawn.designs import Designer, Rng

_ART_PX = 64
_ARTWORK_SHARE = 0.5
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
    face = YELLOW if rng.random() < 0.08 else WHITE
    signs.board(canvas, face, BLACK if rng.random() < 0.8 else face)
    return canvas


def plate_art(designer: Designer, kind: PlateKind, rng: Rng) -> Picture:
    official = [picture for number, picture in designer.artwork.plates.items() if _kind_of(number) == kind]
    if official and (kind == "wet" or rng.random() < _ARTWORK_SHARE):
        return official[rng.integers(len(official))]
    canvas = blank_board(rng)
    draw = {"lorries": _lorries, "arrow": _arrow, "wet": _wet, "hours": _hours, "other": _other}[kind]
    aspect = draw(canvas, designer, rng)
    return Picture(canvas.image, aspect)


def _kind_of(number: str) -> PlateKind:
    return next((kind for kind, numbers in _OFFICIAL_KINDS.items() if number in numbers), "other")


# Each of these draws on a square board, and returns the width over the height at which the plate is to hang.


def _lorries(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    if rng.random() < 0.5:
        weight = str(rng.choice(["7,5t", "7,5t", "3,5t", "12t", "7.5t", "5,5t"]))
        designer.typefaces.write(canvas, weight, rng.uniform(0.9, 1.6), rng.uniform(0.8, 1.15), BLACK, rng)
        return rng.uniform(1.6, 2.1)
    canvas.place(zoom=rng.uniform(0.75, 0.95), mirror=bool(rng.random() < 0.3))
    pictograms.lorry(canvas)
    return rng.uniform(1.1, 1.8)


def _arrow(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    """It points to the side, level or slanted. One that points straight up or down says where a limit extends."""
    slant = rng.choice([0, -0.4, 0.4, 0.4])
    canvas.place(zoom=rng.uniform(0.75, 1), mirror=bool(rng.random() < 0.3))
    canvas.arrow([(-0.6, -1.4 * slant), (0.15, 0.4 * slant)], rng.uniform(0.14, 0.3), BLACK)
    return rng.uniform(1, 1.5) if slant else rng.uniform(1.5, 2.4)


def _wet(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    canvas.place(0, -0.6)
    designer.typefaces.write(canvas, "Nasse", 1.1, 0.35, BLACK, rng)
    canvas.place(0, 0.15, zoom=1.3)
    pictograms.car(canvas, 0, BLACK)
    canvas.stroke([(x / 10, 0.45 + 0.04 * (-1) ** x) for x in range(-6, 7)], 0.05, BLACK)
    return rng.uniform(0.95, 1.15)


def _hours(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    start, end = rng.choice([(22, 6), (20, 6), (6, 22), (7, 17), (7, 18), (8, 16), (6, 19), (16, 18), (19, 7)])
    lines = [f"{start}-{end}h"]
    if rng.random() < 0.35:
        lines.insert(0, str(rng.choice(_DAYS)))
    return _write_lines(canvas, designer, lines, rng)


def _other(canvas: Canvas, designer: Designer, rng: Rng) -> float:
    """A reason, a distance or a length. They look like hours and weights, so the network must learn to read them."""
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
