"""Top-1 on poor boxes and poor pictures.

    python benchmarks/accuracy/robustness.py --data DIR [--model DIR]

DIR holds GTSRB and GTSDB. Loose boxes need a scene around the sign, so they come from GTSDB's scenes 500-599. Many of
those signs are also in GTSRB's training set; the other rows use its test set.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.crops import cut_box
from edgecaps.core.image.reading import read_image
from edgecaps.data.crop_sets import find_crops
from edgecaps.data.scenes import find_scenes
from edgecaps.runtime import Classifier


def trimmed(crop: Pixels, before: float, after: float) -> Pixels:
    height, width = crop.shape[:2]
    return crop[
        round(height * before) : height - round(height * after), round(width * before) : width - round(width * after)
    ]


def washed_out(crop: Pixels) -> Pixels:
    return (0.2 * crop + 0.4 * crop.mean(2, keepdims=True) + 0.5 * crop.mean()).clip(0, 255).astype(np.uint8)


CHANGES = {
    "tight: 13% off every side": lambda crop: trimmed(crop, 0.13, 0.13),
    "off-centre: 18% off the top and left": lambda crop: trimmed(crop, 0.18, 0),
    "motion blur over a tenth of the width": lambda crop: cv2.blur(crop, (round(crop.shape[1] / 10), 1)),
    "a third of the colour, and haze": washed_out,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    test_set = find_crops(args.data / "GTSRB", "test")
    crops = [read_image(path) for path in test_set.paths[::3]]
    cases = {name: (map(change, crops), test_set.classes[::3]) for name, change in CHANGES.items()}
    loose = [
        (cut_box(read_image(scene.path), box, 0.35).copy(), class_id)
        for scene in find_scenes(args.data / "GTSDB", "500-599")
        for box, class_id in scene.signs.items()
    ]
    cases["loose: 35% more on every side"] = tuple(zip(*loose, strict=True))
    with Classifier.load(args.model, threads=1) as classifier:
        for name, (images, truths) in cases.items():
            answers = np.array([prediction.top[0].class_id for prediction in classifier.classify(list(images))])
            print(
                json.dumps(
                    {
                        "case": name,
                        "crops": len(answers),
                        "top1": np.mean(answers == truths),
                        "backend": str(classifier.backend),
                    }
                )
            )


if __name__ == "__main__":
    main()
