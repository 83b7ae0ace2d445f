"""The models on real roads: other countries' limits and their look-alikes, cut boxes, grey cameras, zones and plates.

    python benchmarks/accuracy/roads.py --data DIR [--model DIR] [--validation]

DIR holds GTSRB, GTSDB, TT100K (one folder of crops a class), Sicily (YOLO), India and France (pictures with a
limits.csv) and Lettering (pictures without signs). TT100K, Sicily, India and France are validation data.
With --validation, GTSRB's validation tracks and GTSDB's held-out training scenes take the place of their test parts,
so that the figures may be used to choose a model.
"""

import argparse
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from validation_sets import (
    LABEL_COLUMNS,
    LOOSE_IOU,
    RECIPES,
    SICILY_COUNTED,
    SICILY_SMALLEST_PX,
    held_out_lettering,
    is_large_and_upright,
    sicilian_scenes,
)

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.files.tables import BOX_COLUMNS, parse_rows, read_lines
from edgecaps.core.image.boxes import iou
from edgecaps.core.image.reading import list_images, read_image
from edgecaps.core.model.catalogue import CATALOGUE, LIMITS
from edgecaps.data.crop_sets import find_crops
from edgecaps.data.mounting_labels import mounted_signs
from edgecaps.data.sampling import validation_mask
from edgecaps.data.scenes import Scene, find_scenes, hold_out
from edgecaps.evaluation.matching import hits
from edgecaps.runtime import Classifier, Prediction, Recogniser

ROI_COLUMNS = {name: (name,) for name in ("Filename", "Roi.X1", "Roi.Y1", "Roi.X2", "Roi.Y2")}


def share(outcomes: Sequence[bool]) -> dict[str, float]:
    return {"count": int(sum(outcomes)), "of": len(outcomes), "share": round(sum(outcomes) / max(len(outcomes), 1), 4)}


def china(classifier: Classifier, folder: Path) -> dict[str, object]:
    """`plN` is a limit, `prN` its end and `pm` a weight. The rest are heights, widths, loads and minimum speeds."""
    paths, numbers = list_images(folder), {f"pl{sign.kmh}": sign.kmh for sign in LIMITS}
    read = [(path.parent.name, classifier.classify([read_image(path)])[0]) for path in paths]
    limits = [(numbers[name], prediction) for name, prediction in read if name in numbers]
    others = [(name[:2], prediction) for name, prediction in read if name not in numbers]
    return {
        "limits right": share([p.kind == "limit" and p.kmh == kmh for kmh, p in limits]),
        "limits read as another number": share([p.kmh not in (None, kmh) for kmh, p in limits]),
        "weights read as a limit": share([p.kind == "limit" for kind, p in others if kind == "pm"]),
        "other look-alikes and ends read as a limit": share([p.kind == "limit" for kind, p in others if kind != "pm"]),
        "ends read as ends": share([p.kind == "end" for kind, p in others if kind == "pr"]),
    }


def found(recogniser: Recogniser, frame: Pixels, signs: dict[Box, int], least_iou: float = 0.5) -> list[bool]:
    reported = [(sign.box_xyxy, sign.prediction.class_id) for sign in recogniser.recognise(frame)]
    return [any(hits(reported, Scene(Path(), {box: class_id}), least_iou)) for box, class_id in signs.items()]


def sicily(recogniser: Recogniser, folder: Path) -> dict[str, object]:
    outcomes, ends = [], []
    for scene in sicilian_scenes(folder):
        frame = read_image(scene.path)
        counted = {
            box: class_id
            for box, class_id in scene.signs.items()
            if class_id in SICILY_COUNTED and box[2] - box[0] >= SICILY_SMALLEST_PX
        }
        outcomes += found(recogniser, frame, counted, LOOSE_IOU)
        boxes = [box for box, class_id in scene.signs.items() if CATALOGUE[class_id].kind == "end"]
        ends += [sign.prediction.kind == "end" for sign in recogniser.recognise(frame, boxes)]
    return {"signs found and right": share(outcomes), "ends read as ends, from their boxes": share(ends)}


def listed_limits(recogniser: Recogniser, folder: Path) -> dict[str, object]:
    """`limits.csv` has each limit and end in the folder's pictures. Their other signs have no box."""
    table = folder / "limits.csv"
    rows = list(parse_rows(read_lines(table), str(table), LABEL_COLUMNS))
    any_size, right, wrong, zone_ends, false_limits = [], [], [], [], []
    for path in list_images(folder):
        reported = [sign for sign in recogniser.recognise(path) if sign.prediction.kind in ("limit", "end")]
        listed = [row for row in rows if row.text("file") == path.name]
        boxes = np.array([[row.number(edge) for edge in BOX_COLUMNS] for row in listed]).reshape(-1, 4)
        matches = iou(boxes, np.array([sign.box_xyxy for sign in reported], float).reshape(-1, 4)) >= LOOSE_IOU
        false_limits += [path.name for is_listed in matches.any(0) if not is_listed]
        for row, (x1, y1, x2, y2), its_matches in zip(listed, boxes, matches, strict=True):
            label, width, height = row.text("label"), x2 - x1, y2 - y1
            signs = list(itertools.compress(reported, its_matches))
            if label == "unclear":
                continue
            any_size.append(any(sign.prediction.label == label for sign in signs))
            if not is_large_and_upright(width, height):
                continue
            right.append(any_size[-1])
            wrong.append(any(sign.prediction.label != label for sign in signs))
            if label.startswith("end"):
                zone_ends.append(right[-1] and all(sign.zone for sign in signs))
    return {
        "limits found and right": share(right),
        "the same, at any size and slant": share(any_size),
        "limits read as another": share(wrong),
        "ends right, and flagged as a zone's": share(zone_ends),
        "pictures with a limit that is not listed": false_limits,
    }


def lettering(recogniser: Recogniser, folder: Path) -> dict[str, object]:
    paths = held_out_lettering(folder)
    reports = [(path.name, sign.prediction) for path in paths for sign in recogniser.recognise(path)]
    return {
        "photographs": len(paths),
        "limits reported": [name for name, prediction in reports if prediction.kind == "limit"],
        "other signs reported": [f"{name}: {p.label}" for name, p in reports if p.kind != "limit"],
    }


def cut_boxes(classifier: Classifier, folder: Path, validation: bool) -> dict[str, object]:
    crops = find_crops(folder, "train" if validation else "test")
    chosen = np.flatnonzero(validation_mask(crops)) if validation else range(len(crops.paths))
    tables = {crops.table} if crops.table else set(crops.folder.rglob("*.csv"))
    rois = {
        (None if crops.table else table.parent, Path(row.text("Filename")).stem): row
        for table in tables
        for row in parse_rows(read_lines(table), str(table), ROI_COLUMNS)
    }
    outcomes: dict[float | None, list[bool]] = {None: [], 0.1: [], 0.15: []}
    for path, class_id in ((crops.paths[at], crops.classes[at]) for at in chosen):
        image, row = read_image(path), rois[None if crops.table else path.parent, path.stem]
        x1, y1, x2, y2 = (row.whole_number(f"Roi.{edge}") for edge in ("X1", "Y1", "X2", "Y2"))
        for cut, right in outcomes.items():
            dx, dy = (round((cut or 0) * side) for side in (x2 - x1, y2 - y1))
            crop = image if cut is None else image[y1 + dy : y2 - dy, x1 + dx : x2 - dx]
            right.append(classifier.classify([crop])[0].class_id == class_id)
    names = ("whole", "cut 10% inside the Roi", "cut 15% inside the Roi")
    return {f"{name}, right and accepted": share(right) for name, right in zip(names, outcomes.values(), strict=True)}


def scenes_in_colour_and_grey(recogniser: Recogniser, scenes: Sequence[Scene]) -> dict[str, object]:
    colour, grey, boards = [], [], []
    for scene in scenes:
        frame = read_image(scene.path)
        colour += found(recogniser, frame, scene.signs)
        grey += found(recogniser, cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), scene.signs)
        predictions: list[Prediction] = [sign.prediction for sign in recogniser.recognise(frame)]
        boards += [f"{scene.path.stem}: {p.label}" for p in predictions if CATALOGUE[p.class_id].is_board]
    return {"signs found": share(colour), "signs found in grey": share(grey), "boards reported": boards}


def mountings(recogniser: Recogniser, scenes: Sequence[Scene]) -> dict[str, object]:
    """The limits are read from their labelled boxes. Scenes that the network for zones and plates saw are left out."""
    marked, plain = [], []
    for scene, box, truth in mounted_signs(scenes, RECIPES / "gtsdb-mountings.csv"):
        [sign] = recogniser.recognise(read_image(scene.path), [box])
        if CATALOGUE[scene.signs[box]].kind == "limit":
            is_marked = truth.zone or truth.plate
            (marked if is_marked else plain).append(
                (sign.zone, sign.plate) == (truth.zone, truth.plate) if is_marked else sign.zone or sign.plate
            )
    return {"zones and plates flagged rightly": share(marked), "plain limits flagged": share(plain)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--validation", action="store_true")
    args = parser.parse_args()
    scenes = find_scenes(args.data / "GTSDB", "0-599")
    held_out = hold_out(scenes[:500])[1] if args.validation else scenes[500:]
    unseen_mountings = hold_out(scenes[230:500])[1] if args.validation else [*scenes[:230], *scenes[500:]]
    with Recogniser.load(args.model, backend="onnxruntime", precision=args.precision, threads=1) as recogniser:
        result = {
            "TT100K": china(recogniser.classifier, args.data / "TT100K"),
            "Sicily": sicily(recogniser, args.data / "Sicily"),
            "India": listed_limits(recogniser, args.data / "India"),
            "France": listed_limits(recogniser, args.data / "France"),
            "Lettering": lettering(recogniser, args.data / "Lettering"),
            "GTSRB": cut_boxes(recogniser.classifier, args.data / "GTSRB", args.validation),
            "GTSDB": scenes_in_colour_and_grey(recogniser, held_out) | mountings(recogniser, unseen_mountings),
        }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
