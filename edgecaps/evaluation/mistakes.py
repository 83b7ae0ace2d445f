"""Why each sign of a scene was missed, and each report was wrong."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from edgecaps.core.arrays import Box
from edgecaps.core.model.cards import DetectorCard
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.matching import IOU, as_pairs, claims, overlaps
from edgecaps.runtime import Sign
from edgecaps.runtime.recognition.recogniser import confidence, least_joint_score

Cause = Literal[
    "misread", "badly_boxed", "refused", "under_joint_threshold", "no_box", "false_alarm", "unlabelled_class"
]
_SAME_SIGN_IOU = 0.2
"""A box that overlaps a sign this much is a bad box of it, and no unrelated one."""


@dataclass(frozen=True)
class Mistake:
    """A sign that was missed, a report that was wrong, or both at once."""

    cause: Cause
    path: Path
    true_box_xyxy: Box | None
    true_label: str | None
    sign: Sign | None
    """The detector's box there and its reading, if there was one."""
    joint_score: float | None
    found_at_threshold: float | None = None
    """The highest of the lower thresholds at which the sign is found."""

    @property
    def found_box_xyxy(self) -> Box | None:
        return None if self.sign is None else self.sign.box_xyxy

    @property
    def box_xyxy(self) -> Box:
        box = self.true_box_xyxy or self.found_box_xyxy
        assert box is not None
        return box

    def as_json(self) -> dict[str, Any]:
        sign = self.sign
        return {
            "cause": self.cause,
            "path": str(self.path),
            "true_box_xyxy": self.true_box_xyxy,
            "true_label": self.true_label,
            "box_xyxy": self.found_box_xyxy,
            "read_as": sign and sign.prediction.top[0].label,
            "score": sign and round(sign.prediction.score, 4),
            "detector_score": sign and round(sign.detector_score or 0, 4),
            "joint_score": self.joint_score and round(self.joint_score, 4),
            "found_at_threshold": self.found_at_threshold,
        }


def mistakes_in(
    scene: Scene,
    candidates: Sequence[Sign],
    reports: Sequence[Sign],
    card: DetectorCard,
    labels: Mapping[int, str],
    labelled_classes: Collection[int],
    found_at: Mapping[Box, float],
) -> list[Mistake]:
    """`reports` are those of the `candidates` that were accepted."""
    claimed = claims(as_pairs(reports), scene)
    wrong = [sign for sign, truth in zip(reports, claimed, strict=True) if truth is None]
    boxed = [sign for sign in candidates if (sign.detector_score or 1) >= card.threshold]
    mistakes = []
    for box, class_id in scene.signs.items():
        if box in claimed:
            continue
        if (sign := _nearest(box, wrong, _SAME_SIGN_IOU)) is not None:
            wrong.remove(sign)
            cause: Cause = "badly_boxed" if sign.prediction.class_id == class_id else "misread"
        else:
            sign = _nearest(box, boxed, IOU) or _nearest(box, boxed, _SAME_SIGN_IOU)
            cause = _why_not_reported(box, sign, card)
        joint_score = None if sign is None else confidence(sign)
        mistakes.append(Mistake(cause, scene.path, box, labels[class_id], sign, joint_score, found_at.get(box)))
    for sign in wrong:
        cause = (
            "false_alarm"
            if not labelled_classes or sign.prediction.class_id in labelled_classes
            else "unlabelled_class"
        )
        mistakes.append(Mistake(cause, scene.path, None, None, sign, confidence(sign)))
    return mistakes


def _nearest(box: Box, signs: Sequence[Sign], least_iou: float) -> Sign | None:
    shares = overlaps(box, [sign.box_xyxy for sign in signs])
    return signs[int(shares.argmax())] if shares.max(initial=0) >= least_iou else None


def _why_not_reported(box: Box, sign: Sign | None, card: DetectorCard) -> Cause:
    if sign is None:
        return "no_box"
    if overlaps(box, [sign.box_xyxy])[0] < IOU:
        return "badly_boxed"
    if sign.prediction.class_id is None:
        return "refused"
    # One that passes both thresholds has lost to a surer box around it or within it.
    is_weak = confidence(sign) < least_joint_score(card, sign.prediction.leniency)
    return "under_joint_threshold" if is_weak else "badly_boxed"
