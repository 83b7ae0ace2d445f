"""How well the classifier refuses what is none of its signs, while it keeps what is.

    python benchmarks/accuracy/unknowns.py --data DIR [--model DIR]

DIR holds GTSRB and GTSDB. The limits here share no code with those of training: Pillow draws them in a TrueType
font, and they are seen in perspective and saved as JPEG.
"""

import argparse
import json
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.catalogue import LIMITS
from edgecaps.data.backgrounds import background_crops
from edgecaps.data.crop_sets import find_crops
from edgecaps.data.sampling import validation_mask
from edgecaps.data.scenes import find_scenes, hold_out
from edgecaps.runtime import Classifier

NUMBERS = (*(sign.kmh for sign in LIMITS), 35, 45, 55, 65, 150, 160)
"""Those that the model has no class for are to be unknown."""
DEJAVU = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans-Bold.ttf"


def typeset_limit(limit: int, font: Path, background: Pixels, rng: np.random.Generator) -> Pixels:
    sign = Image.new("RGBA", (240, 240))
    ImageDraw.Draw(sign).ellipse((2, 2, 237, 237), fill="#f0f0ee", outline="#c8202a", width=int(rng.integers(24, 34)))
    number = Image.new("L", (600, 300))
    ImageDraw.Draw(number).text((20, 20), str(limit), fill=255, font=ImageFont.truetype(font, 200))
    number = number.crop(number.getbbox())
    height = int(rng.integers(82, 98))
    number = number.resize((min(number.width * height // number.height, 146 if limit > 99 else 128), height))
    sign.paste("#181818", (120 - number.width // 2, 120 - height // 2), number)
    square = np.array([(0, 0), (240, 0), (240, 240), (0, 240)], np.float32)
    view = cv2.getPerspectiveTransform(square, square + 24 + rng.uniform(-12, 12, (4, 2)).astype(np.float32))
    seen = cv2.warpPerspective(np.array(sign)[..., [2, 1, 0, 3]], view, (288, 288)).astype(np.float32)
    alpha = seen[..., 3:] / 255
    picture = seen[..., :3] * rng.uniform(0.35, 1) * alpha + cv2.resize(background, (288, 288)) * (1 - alpha)
    side = int(rng.integers(32, 100))
    picture = cv2.resize(
        cv2.GaussianBlur(picture, (0, 0), rng.uniform(1, 4)), (side, side), interpolation=cv2.INTER_AREA
    )
    picture = (picture + rng.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(
        cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))])[1], cv2.IMREAD_COLOR
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--precision", default="int8")
    parser.add_argument(
        "--validation", type=Path, metavar="FONT", help="use validation data and this font, for making choices"
    )
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    signs = find_crops(args.data / "GTSRB", "train" if args.validation else "test")
    chosen = np.flatnonzero(validation_mask(signs)) if args.validation else range(len(signs.paths))
    scenes = (
        hold_out(find_scenes(args.data / "GTSDB", "0-499"))[1]
        if args.validation
        else find_scenes(args.data / "GTSDB", "500-599")
    )
    foreign = [crop for scene in scenes for crop in background_crops(scene, 48, 80, rng)]

    def limits(limit: int) -> list[Pixels]:
        return [
            typeset_limit(limit, args.validation or DEJAVU, foreign[rng.integers(len(foreign))], rng)
            for _ in range(100)
        ]

    with Classifier.load(args.model, precision=args.precision, threads=1) as classifier:

        def share(crops: list[Pixels], class_id: int | None) -> float:
            return float(np.mean([prediction.class_id == class_id for prediction in classifier.classify(crops)]))

        real = classifier.classify([read_image(signs.paths[at]) for at in chosen])
        known = {sign.kmh: sign.class_id for sign in LIMITS if sign.class_id in classifier.card.class_ids}
        missing = {limit: share(limits(limit), None) for limit in NUMBERS if limit not in known}
        result = {
            "backend": str(classifier.backend),
            "threshold": classifier.card.threshold,
            "signs": len(real),
            "top1": np.mean([p.top[0].class_id == signs.classes[at] for p, at in zip(real, chosen, strict=True)]),
            "signs_accepted": np.mean([p.class_id is not None for p in real]),
            "foreign_crops": len(foreign),
            "foreign_unknown": share(foreign, None),
            "missing_limits_unknown": np.mean(list(missing.values())),
            "by_missing_limit": missing,
            "known_limits_right": np.mean([share(limits(limit), class_id) for limit, class_id in known.items()]),
        }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
