"""Fine-tuning as a user would do it: the classifier on 8 Belgian crops a sign, and the detector on half of Sicily.

    python benchmarks/accuracy/fine_tuning.py --data DIR [--only classifier|detector]

DIR holds GTSRB, GTSDB, BelgiumTSC and Sicily. Every step is an `edgecaps` command with its default settings.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edgecaps.core.image.reading import list_images

BELGIAN_CLASSES = {
    0: "uneven road", 2: "slippery road", 3: "bend to the left", 4: "bend to the right", 5: "double bend",
    7: "children", 8: "cyclists", 10: "road works", 11: "traffic signals", 13: "danger",
    16: "road narrows on the right", 17: "priority at next junction", 19: "give way", 21: "stop", 22: "no entry",
    25: "no trucks", 28: "no vehicles", 31: "no overtaking", 34: "ahead only", 36: "ahead or right", 37: "roundabout",
    51: "play street", 52: "end of play street", 61: "priority road", 41: "no stopping",
}  # fmt: skip
"""Model-labelled. The last is the new sign. Its folder 32 mixes all speed limits, and is left out."""
CROPS_A_CLASS = 8
SICILY_NAMES = Path(__file__).resolve().parents[2] / "recipes/sicily-names.csv"


def edgecaps(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, "-m", "edgecaps", *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def train(model: Path, *options: object) -> float:
    """Train and export, and return the seconds that training took."""
    started = time.monotonic()
    edgecaps("train", "--from", "builtin", *options, "-o", model)
    seconds = time.monotonic() - started
    edgecaps("export", "--model", model, "--int8", "--no-engines")
    return round(seconds)


def figures(*options: object) -> dict:
    return json.loads(edgecaps("eval", *options, "--json"))


def classifier(data: Path, scratch: Path) -> dict:
    rng, model = np.random.default_rng(0), scratch / "classifier"
    for number, label in BELGIAN_CLASSES.items():
        training, testing = (data / "BelgiumTSC" / part / f"{number:05d}" for part in ("Training", "Testing"))
        (scratch / "crops/train" / label).mkdir(parents=True)
        for path in rng.permutation(list_images(training))[:CROPS_A_CLASS]:
            shutil.copy(path, scratch / "crops/train" / label)
        if testing.exists():
            shutil.copytree(testing, scratch / "crops/test" / label)
    seconds, scenes = train(model, "--data", scratch / "crops"), ("--data", data / "GTSDB", "--scene-range", "0-599")
    own = figures("--model", model, "--data", scratch / "crops")
    return {
        "training seconds": seconds,
        "Belgian test crops": own["images"],
        "right and accepted": own["accepted"] - own["wrong_and_accepted"] / own["images"],
        "GTSRB top-1": figures("--model", model, "--data", data / "GTSRB")["top1"],
        "false alarms a scene": [figures(*scenes, *its)["false_alarms_per_frame"] for its in ((), ("--model", model))],
    }


def detector(data: Path, scratch: Path) -> dict:
    """Neighbouring files are frames of one drive, so each half is a run of names."""
    images, model, halves = list_images(data / "Sicily"), scratch / "detector", scratch / "scenes"
    for at, image in enumerate(images):
        for path in (image, next((data / "Sicily").rglob(f"{image.stem}.txt"))):
            (folder := halves / ("train" if at < len(images) // 2 else "test")).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    shutil.copy(data / "Sicily/data.yaml", halves)
    options = ("--data", halves, "--names", SICILY_NAMES)
    seconds = train(model, "--arch", "detector", *options)
    before, after = figures(*options), figures(*options, "--detector", model)
    return {"training seconds": seconds} | {key: [before[key], after[key]] for key in ("recall", "precision_at_iou50")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=["classifier", "detector"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts = [part for part in (classifier, detector) if args.only in (None, part.__name__)]
        print(json.dumps({part.__name__: part(args.data, Path(scratch)) for part in parts}, indent=1))


if __name__ == "__main__":
    main()
