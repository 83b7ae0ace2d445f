"""`edgecaps eval --html` on road scenes."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import cv2

from edgecaps.core.image.crops import cut_box, resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.evaluation.mistakes import Cause, Mistake
from edgecaps.evaluation.scenes import SceneResult, percent
from edgecaps.reports.page import jpeg_url, refusal_words, write_page
from edgecaps.runtime.predictions import refusal

_CONTEXT = 0.6
"""A box is shown with this much of its size around it."""
_MOST_PICTURES, _MOST_SCENES = 2000, 200
"""These keep a page under about 25 MB. Further mistakes are listed without a picture, and scenes as links to files."""
_CROP_PX, _SCENE_PX = 128, 960
_LABELLED_BGR, _FOUND_BGR = (0, 220, 255), (255, 80, 200)

_TEACH_CLASSIFIER = "edgecaps train --from builtin --data YOUR_TRAINING_SCENES -o mine"
_TEACH_DETECTOR = "edgecaps train --from builtin --arch detector --scenes YOUR_TRAINING_SCENES -o my-detector"
_CAUSES: dict[Cause, tuple[str, str, str | None]] = {
    "misread": ("Misread", "Check the label. If it is right, fine-tune the classifier", _TEACH_CLASSIFIER),
    "badly_boxed": ("Badly boxed", "Check the label's box. If it is right, fine-tune the detector", _TEACH_DETECTOR),
    "refused": ("Refused by the classifier", "Fine-tuning the classifier may teach it others", _TEACH_CLASSIFIER),
    "under_joint_threshold": ("Under the joint threshold", "Fine-tuning may make it surer", _TEACH_CLASSIFIER),
    "no_box": (
        "No box",
        "Signs under 16 px need more pixels. For larger ones, fine-tune the detector",
        _TEACH_DETECTOR,
    ),
    "false_alarm": ("False alarms", "Look for signs that have no label, and label them", None),
    "unlabelled_class": (
        "Reports of classes that this set never labels",
        "They may well be right, and count against precision until they are labelled",
        None,
    ),
}
"""Each cause's title, and a remedy besides the threshold with its command."""


def write_scenes_page(
    path: Path, result: SceneResult, subject: str, ignored_classes: Mapping[str, int], joint_threshold: float
) -> None:
    by_cause = {cause: [one for one in result.mistakes if one.cause == cause] for cause in get_args(Cause)}
    for mistakes in by_cause.values():  # the largest misses and the surest false reports say most
        mistakes.sort(key=lambda one: one.box_xyxy[2] - one.box_xyxy[0] if one.true_label else one.joint_score or 0)
        mistakes.reverse()
    crops, scenes = _pictures([one for mistakes in by_cause.values() for one in mistakes])
    causes = [
        {
            "key": cause,
            "title": _CAUSES[cause][0],
            "lower": _lower_threshold(mistakes, result),
            "remedy": _CAUSES[cause][1],
            "command": _CAUSES[cause][2],
            "mistakes": [
                {**one.as_json(), **crops[id(one)], "box": one.box_xyxy, "why": _why_refused(one)} for one in mistakes
            ],
        }
        for cause, mistakes in by_cause.items()
        if mistakes
    ]
    thresholds = [
        (
            f"{threshold:.2f}" + " (in use)" * (threshold == result.threshold),
            percent(right / (right + wrong) if right + wrong else None),
            percent(right / result.signs if result.signs else None),
            right,
            wrong,
        )
        for threshold, (right, wrong) in result.by_threshold.items()
    ]
    write_page(
        path,
        "scenes.html",
        title="edgecaps evaluation",
        result=result,
        subject=subject,
        ignored_classes=ignored_classes,
        joint_threshold=joint_threshold,
        percent=percent,
        causes=causes,
        scenes=scenes,
        thresholds=thresholds,
        by_size=[(name, signs, found, percent(found / signs)) for name, (found, signs) in result.by_size.items()],
        by_class=[
            (label, signs, found, percent(found / signs))
            for label, (found, signs) in sorted(result.by_class.items(), key=lambda row: row[1].found / row[1].signs)
        ],
    )


def _why_refused(mistake: Mistake) -> str | None:
    if mistake.sign is None or mistake.cause != "refused":
        return None
    prediction = mistake.sign.prediction
    reason = refusal(prediction.scores, prediction.card)
    return reason and refusal_words(reason, prediction.card)


def _lower_threshold(mistakes: Sequence[Mistake], result: SceneResult) -> dict[str, float] | None:
    """Return the highest threshold that finds at least half of those that any threshold finds, and what it does."""
    thresholds = sorted((one.found_at_threshold for one in mistakes if one.found_at_threshold), reverse=True)
    if not thresholds:
        return None
    threshold = thresholds[(len(thresholds) - 1) // 2]
    return {
        "threshold": threshold,
        "finds": sum(other >= threshold for other in thresholds),
        "costs": result.by_threshold[threshold].wrong - result.by_threshold[result.threshold].wrong,
    }


def _pictures(mistakes: Sequence[Mistake]) -> tuple[dict[int, dict[str, Any]], list[dict[str, str]]]:
    """Return each mistake's picture and link by its id, and the scenes that those links lead to."""
    crops: dict[int, dict[str, Any]] = {
        id(one): {"picture": None, "link": one.path.absolute().as_uri()} for one in mistakes
    }
    by_scene = collections.defaultdict(list)
    for one in mistakes[:_MOST_PICTURES]:
        by_scene[one.path].append(one)
    scenes: list[dict[str, str]] = []
    for path, its_mistakes in by_scene.items():
        image = read_image(path)
        line_px = max(1, max(image.shape) // _SCENE_PX)
        for one in its_mistakes:
            for box, colour in ((one.true_box_xyxy, _LABELLED_BGR), (one.found_box_xyxy, _FOUND_BGR)):
                if box is not None:
                    cv2.rectangle(image, (box[0] - 2, box[1] - 2), (box[2] + 1, box[3] + 1), colour, line_px)
        for one in its_mistakes:
            crops[id(one)]["picture"] = jpeg_url(resize_crop(cut_box(image, one.box_xyxy, _CONTEXT), _CROP_PX))
            if len(scenes) < _MOST_SCENES:
                crops[id(one)]["link"] = f"#scene-{len(scenes)}"
        if len(scenes) < _MOST_SCENES:
            scale = min(1, _SCENE_PX / max(image.shape))
            size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
            scenes.append(
                {"name": str(path), "picture": jpeg_url(cv2.resize(image, size, interpolation=cv2.INTER_AREA))}
            )
    return crops, scenes
