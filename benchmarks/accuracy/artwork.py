"""Other countries' plates and boards, as artwork that training never saw.

    npm pack @rapideditor/mapillary_sprite_source@1.8.0 && tar xzf rapideditor-mapillary_sprite_source-1.8.0.tgz
    python benchmarks/accuracy/artwork.py --data DIR --signs package/package_signs [--model DIR]

The artwork is Mapillary's, under the MIT licence. Each picture is put into GTSDB's scenes 500-599 many times, at sizes
from 24 px, and weathered. What each plate means is model-labelled, from its file's name and its picture.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from roads import share

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.mountings import Mounting
from edgecaps.data.scenes import find_scenes
from edgecaps.runtime import Recogniser
from edgecaps.synthetic.drawing.artwork import Picture, render_svg
from edgecaps.synthetic.drawing.canvas import paste
from edgecaps.synthetic.materials import Materials
from edgecaps.synthetic.photograph import CANVAS_PX, weather
from edgecaps.synthetic.subjects.poles import PICTURE_HW, SIGN_PX, compose

PLATES = {
    "lorries": r"trucks--|trucks-and-trailers|weight-limit",
    "arrow": r"(go|keep|pass|turn|one-direction)-(left|right)--",
    "wet": r"when-(rainy|wet)--",
    "hours": r"time-restrictions",
    "other": r"accident|bicycles--|both-dir|buses--|camera|carts|disabled|distance|except|go-straight|height"
    r"|motorcycles|playground|priority|railroad|snow--|soft|steep|tow-away|tractors|traffic-q|trains|trams"
    r"|trees|two-way|vehicles--|weekends|when-foggy|when-snowy--|width|working",
}
BOARDS = {
    "town": r"built-up-area",
    "end of town": r"end-of-built-up-area--g[124]",
    "motorway": r"motorway--",
    "end of motorway": r"end-of-motorway",
    "play street": r"living-street--g[12]",
    "end of play street": r"end-of-living-street",
}
"""The third end of a town is the German one, and the third living street shows a limit of 20."""
VIEWS = 40
_RENDER_PX = 3 * CANVAS_PX
SIGN_SIDES_PX = (24, 64)


def files(folder: Path, group: str, pattern: str) -> list[Path]:
    return [path for path in sorted(folder.glob("*.svg")) if re.match(f"{group}--({pattern})", path.name)]


def trimmed(path: Path) -> Picture:
    """Each file is a square, with a wide board in its middle and nothing around it."""
    art, aspect = render_svg(path, _RENDER_PX)
    x, y, width, height = cv2.boundingRect((art[..., 3] > 127).astype(np.uint8))
    return Picture(resize_crop(art[y : y + height, x : x + width], CANVAS_PX), aspect * width / height)


def grounds(scenes: list[Pixels], height: int, width: int, rng: np.random.Generator) -> Iterator[Pixels]:
    for at in rng.integers(len(scenes), size=VIEWS):
        y, x = (rng.integers(room) for room in (len(scenes[at]) * 3 // 4 - height, scenes[at].shape[1] - width))
        yield scenes[at][y : y + height, x : x + width].copy()


def plates(recogniser: Recogniser, folder: Path, scenes: list[Pixels]) -> dict[str, object]:
    rng = np.random.default_rng(0)
    designer = Materials().designer()
    read: dict[str, list[str | None]] = {kind: [] for kind in PLATES}
    for kind, pattern in PLATES.items():
        for plate in map(trimmed, files(folder, "complementary", pattern)):
            for ground in grounds(scenes, *PICTURE_HW, rng):
                picture, box = compose(designer, Mounting(plate_kind=kind), ground, rng, plate)
                scale = rng.uniform(SIGN_SIDES_PX[0], SIGN_PX) / SIGN_PX
                picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                [mounting] = recogniser.mounting_reader.read(picture, [tuple(round(edge * scale) for edge in box)])
                read[kind].append(mounting.plate_kind)
    sure_kinds = [kind for kind in PLATES if kind != "other"]
    return {
        **{kind: share([answer == kind for answer in answers]) for kind, answers in read.items()},
        "the four sure kinds together": share([answer == kind for kind in sure_kinds for answer in read[kind]]),
        "all plates": share([answer == kind for kind, answers in read.items() for answer in answers]),
        "other plates given another kind": share([answer in sure_kinds for answer in read["other"]]),
    }


def boards(recogniser: Recogniser, folder: Path, scenes: list[Pixels]) -> dict[str, object]:
    """A board's shorter side has the size of a sign. It must be found, and read rightly."""
    rng = np.random.default_rng(0)
    right: dict[str, list[bool]] = {label: [] for label in BOARDS}
    for label, pattern in BOARDS.items():
        for art, aspect in map(trimmed, files(folder, "information", pattern)):
            for ground in grounds(scenes, 240, 320, rng):
                side = rng.uniform(*SIGN_SIDES_PX)
                size = (round(side * max(aspect, 1)), round(side / min(aspect, 1)))
                board = weather(cv2.resize(art, size, interpolation=cv2.INTER_AREA), rng)
                paste(ground, board, int(rng.integers(20, 100)), int(rng.integers(20, 100)))
                signs = recogniser.recognise(cv2.GaussianBlur(ground, (0, 0), 0.6))
                right[label].append(label in [sign.prediction.label for sign in signs])
    towns = share(right["town"] + right["end of town"])
    return {**{label: share(outcomes) for label, outcomes in right.items()}, "all town boards": towns}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--signs", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--precision", default="int8")
    args = parser.parse_args()
    scenes = [read_image(scene.path) for scene in find_scenes(args.data / "GTSDB", "500-599")]
    with Recogniser.load(args.model, backend="onnxruntime", precision=args.precision, threads=1) as recogniser:
        result = {"plates": plates(recogniser, args.signs, scenes), "boards": boards(recogniser, args.signs, scenes)}
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
