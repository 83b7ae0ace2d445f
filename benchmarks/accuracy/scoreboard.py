"""A model beside the built-in models of earlier releases, on all validation data. No test set is read.

    python benchmarks/accuracy/scoreboard.py --data DIR [--model DIR] [--against REVISION_OR_FOLDER ...] [--json FILE]

Each row is `edgecaps eval --against` on one set. The weathers change the scenes of GTSDB, Sicily and India. The
status is 1 if the model is worse than another on any row by more than chance.
"""

import argparse
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from validation_sets import SceneSet, scene_sets
from weather import WEATHERS

from edgecaps.core.image.reading import list_images, read_image
from edgecaps.core.model.catalogue import CATALOGUE, LIMITS
from edgecaps.data.crop_sets import find_crops
from edgecaps.data.sampling import validation_mask
from edgecaps.evaluation.comparison import Case, Comparison, cases_in
from edgecaps.machine.info import describe_machine
from edgecaps.runtime import Prediction, Recogniser

RELEASES = {"0.3.0": "31d2051", "0.4.0": "f2fb011"}
WEATHERED_SETS = ("GTSDB, held out", "Sicily", "India")
JITTER, JITTERED_BOXES = 0.04, 12
"""A detector's box is off by about this share of its size at each edge."""
LABELS = {sign.class_id: sign.label for sign in CATALOGUE}

Rows = Iterator[tuple[str, int, Case]]
"""The name of a row, the number of the older model, and a case."""


def built_in_model_of(revision: str, scratch: Path) -> Path:
    command = ["git", "-C", Path(__file__).parents[2], "archive", revision, "edgecaps/pretrained"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(scratch / revision, filter="data")
    return scratch / revision / "edgecaps/pretrained"


def scene_rows(models: Sequence[Recogniser], name: str, of_set: SceneSet) -> Rows:
    for scene in of_set.scenes:
        clear = read_image(scene.path)
        pictures = {name: clear}
        if name in WEATHERED_SETS:
            pictures |= {weather: change(clear) for weather, change in WEATHERS.items()}
        for row, picture in pictures.items():
            found = ([(s.box_xyxy, s.prediction.class_id) for s in model.recognise(picture)] for model in models)
            new, *older = ([report for report in reports if of_set.can_judge(report, scene)] for reports in found)
            for number, old in enumerate(older):
                yield from ((row, number, case) for case in cases_in(scene, new, old, LABELS, of_set.least_iou))


def crop_rows(row: str, path: Path, truth: str | None, answers: Sequence[str | None], origin: str) -> Rows:
    new, *older = answers
    for number, old in enumerate(older):
        yield row, number, Case(path, None, truth, new, old, origin)


def read_by_all(models: Sequence[Recogniser], path: Path) -> list[Prediction]:
    crop = read_image(path)
    return [model.classifier.classify([crop])[0] for model in models]


def german_crops(models: Sequence[Recogniser], folder: Path) -> Rows:
    crops = find_crops(folder, "train")
    tracks = crops.tracks()
    for at in np.flatnonzero(validation_mask(crops)):
        answers = [prediction.label for prediction in read_by_all(models, crops.paths[at])]
        truth = LABELS[crops.classes[at]]
        yield from crop_rows("GTSRB, held out", crops.paths[at], truth, answers, f"{truth} {tracks[at]}")


def chinese_crops(models: Sequence[Recogniser], folder: Path) -> Rows:
    """`plN` is a limit and `prN` an end. Of the others, all that is asked is that they are not read as a limit."""
    limits = {f"pl{sign.kmh}": sign.label for sign in LIMITS}
    for path in list_images(folder):
        name, read = path.parent.name, read_by_all(models, path)
        if name in limits:
            yield from crop_rows("TT100K, limits", path, limits[name], [p.label for p in read], str(path))
        elif name.startswith("pr"):
            yield from crop_rows("TT100K, ends", path, "end", [p.kind for p in read], str(path))
        else:
            answers = [p.label if p.kind == "limit" else None for p in read]
            yield from crop_rows("TT100K, look-alikes", path, None, answers, str(path))


def jittered_boxes(models: Sequence[Recogniser], sets: Sequence[SceneSet]) -> Rows:
    """A limit counts as a mistake if any of its boxes gives another number."""
    rng = np.random.default_rng(0)
    for scene in (scene for of_set in sets for scene in of_set.scenes):
        for box, sign in ((box, CATALOGUE[n]) for box, n in scene.signs.items() if CATALOGUE[n] in LIMITS):
            sides = np.tile(np.subtract(box[2:], box[:2]), 2)
            boxes = (box + rng.normal(0, JITTER, (JITTERED_BOXES, 4)) * sides).tolist()
            picture, answers = read_image(scene.path), []
            for model in models:
                read = [one.prediction for one in model.recognise(picture, boxes)]
                answers.append(next((p.label for p in read if p.kmh not in (None, sign.kmh)), sign.label))
            yield from crop_rows("jittered boxes", scene.path, sign.label, answers, str(scene.path))


def compare(models: Sequence[Recogniser], data: Path) -> dict[str, list[Comparison]]:
    """Return for each row the first model's comparison with each of the others. The last row is all of them."""
    sets = scene_sets(data)
    sources = [
        german_crops(models, data / "GTSRB"),
        chinese_crops(models, data / "TT100K"),
        jittered_boxes(models, list(sets.values())),
        *(scene_rows(models, name, of_set) for name, of_set in sets.items()),
    ]
    board: dict[str, list[Comparison]] = {}
    for row, number, case in (entry for source in sources for entry in source):
        board.setdefault(row, [Comparison([]) for _ in models[1:]])[number].cases.append(case)
    board = dict(sorted(board.items(), key=lambda item: item[0] in WEATHERS))
    columns = zip(*board.values(), strict=True)
    return board | {"all": [Comparison([case for one in column for case in one.cases]) for column in columns]}


def summary(comparisons: Sequence[Comparison], names: Sequence[str]) -> dict[str, object]:
    first = comparisons[0]
    return {
        "signs": first.signs,
        "right": sum(case.truth is not None and case.new == case.truth for case in first.cases),
        "false_reports": [case.new for case in first.cases if case.truth is None and case.new is not None],
        "mistakes": first.new_mistakes,
        "against": {
            name: {
                "mistakes": one.old_mistakes,
                "fewer_mistakes_ci95": [round(end) for end in one.fewer_mistakes_ci95],
                "verdict": one.verdict,
            }
            for name, one in zip(names, comparisons, strict=True)
        },
    }


def show(rows: dict[str, dict], names: Sequence[str]) -> None:
    print(f"| Row | Signs | Right | Mistakes | {' | '.join(names)} |\n|{' --- |' * (4 + len(names))}")
    for row, figures in rows.items():
        cells = [row, *(f"{figures[name]:,}" for name in ("signs", "right", "mistakes"))]
        for other in figures["against"].values():
            least, most = other["fewer_mistakes_ci95"]
            is_clear = other["verdict"] != "no clear difference"
            cells.append(f"{other['mistakes']} ({least:+} to {most:+}{', ' + other['verdict'] if is_clear else ''})")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--against", nargs="+", default=list(RELEASES))
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        older = [n if Path(n).is_dir() else built_in_model_of(RELEASES.get(n, n), scratch) for n in args.against]
        models = [
            stack.enter_context(Recogniser.load(folder, backend="onnxruntime", precision=args.precision, threads=1))
            for folder in (args.model, *older)
        ]
        board = compare(models, args.data)
    rows = {row: summary(comparisons, args.against) for row, comparisons in board.items()}
    show(rows, args.against)
    if args.json:
        args.json.write_text(json.dumps({"machine": describe_machine(), "rows": rows}, indent=1) + "\n")
    sys.exit(any(one.verdict == "worse" for comparisons in board.values() for one in comparisons))


if __name__ == "__main__":
    main()
