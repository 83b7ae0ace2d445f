"""Two models on the same pictures: what each gains and loses, and whether the difference is more than chance."""

import collections
import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.catalogue import sign_named
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.crops import Z_95, classify_files
from edgecaps.evaluation.matching import IOU, claims, is_ignored, overlaps
from edgecaps.runtime import Classifier, Recogniser

Report = tuple[Box, int]
"""A box, and its class by the new model's ids."""
Verdict = Literal["better", "worse", "no clear difference"]


@dataclass(frozen=True)
class Case:
    """A labelled sign, or a place where a model reports one that is not there. None stands for no sign."""

    path: Path
    box_xyxy: Box | None
    """It is None for a whole crop."""
    truth: str | None
    new: str | None
    old: str | None
    origin: str
    """The scene or the physical sign. Cases of one origin go wrong together, so they count as one piece of evidence."""

    @property
    def gain(self) -> int:
        """1 if only the new model is right, -1 if only the old one is, and else 0."""
        return (self.new == self.truth) - (self.old == self.truth)

    def as_json(self) -> dict[str, Any]:
        return {"path": str(self.path), "box": self.box_xyxy, "truth": self.truth, "new": self.new, "old": self.old}


@dataclass
class Comparison:
    """What `evaluate_model` gives with `against`. A mistake is a sign that is missed or misread, or a false report."""

    cases: list[Case]
    left_out: int = 0
    """How many labelled signs are of a class that only one of the models knows."""
    faults: list[str] = field(default_factory=list)
    """One for each picture that could not be read."""

    @property
    def signs(self) -> int:
        return sum(case.truth is not None for case in self.cases)

    @property
    def new_mistakes(self) -> int:
        return sum(case.new != case.truth for case in self.cases)

    @property
    def old_mistakes(self) -> int:
        return sum(case.old != case.truth for case in self.cases)

    @property
    def gained(self) -> list[Case]:
        return [case for case in self.cases if case.gain > 0]

    @property
    def lost(self) -> list[Case]:
        return [case for case in self.cases if case.gain < 0]

    @property
    def fewer_mistakes_ci95(self) -> tuple[float, float]:
        """The interval of how many fewer mistakes the new model makes. This is McNemar's test, taken by origin."""
        gains = collections.Counter[str]()
        for case in self.cases:
            gains[case.origin] += case.gain
        # The added 1 is the usual correction for counts, without which 4 to 0 would already be clear.
        reach = Z_95 * math.hypot(*gains.values()) + 1
        return gains.total() - reach, gains.total() + reach

    @property
    def verdict(self) -> Verdict:
        """How the new model does beside the old one."""
        least, most = self.fewer_mistakes_ci95
        if least > 0:
            return "better"
        return "worse" if most < 0 else "no clear difference"

    def in_words(self) -> list[str]:
        least, most = self.fewer_mistakes_ci95
        lines = [
            f"{self.signs:,} signs: the new model makes {self.new_mistakes:,} mistakes, and the old one "
            f"{self.old_mistakes:,}",
            f"It mends {len(self.gained):,} and adds {len(self.lost):,} (95% interval of the net gain: "
            f"{math.floor(least):+,} to {math.ceil(most):+,})",
            "The difference could be chance"
            if self.verdict == "no clear difference"
            else f"The new model is {self.verdict} by more than chance",
        ]
        if self.left_out:
            lines.append(f"Left out: {self.left_out:,} signs of classes that only one model knows")
        return lines

    def as_json(self) -> dict[str, Any]:
        names = ("signs", "new_mistakes", "old_mistakes", "fewer_mistakes_ci95", "verdict", "left_out", "faults")
        changes = {"gained": self.gained, "lost": self.lost}
        return {name: getattr(self, name) for name in names} | {
            name: [case.as_json() for case in cases] for name, cases in changes.items()
        }


def shared_classes(new: ClassifierCard, old: ClassifierCard) -> dict[int, int]:
    """Return the new model's id for each of the old one's classes that it has too. Labels match, whatever the ids."""
    new_ids = {sign_named(label) or label: class_id for class_id, label in zip(new.class_ids, new.labels, strict=True)}
    old_ids = {sign_named(label) or label: class_id for class_id, label in zip(old.class_ids, old.labels, strict=True)}
    shared = {old_id: new_ids[name] for name, old_id in old_ids.items() if name in new_ids}
    if not shared:
        raise InputError("The two models have no label in common. Give --against a model of the same classes.")
    return shared


def compare_on_crops(new: Classifier, old: Classifier, crops: CropSet, advance: Callable[[], None]) -> Comparison:
    """A crop is right if it is accepted as its class. An answer that only one model could give is still wrong."""
    card = new.card
    shared = shared_classes(card, old.card)
    labels = dict(zip(card.class_ids, card.labels, strict=True))
    truths = [card.class_ids[at] for at in crops.indices(card.class_ids, card.labels, card.keeps_classes)]
    answers = zip(classify_files(new, crops.paths), classify_files(old, crops.paths), strict=True)
    comparison = Comparison([])
    for path, track, truth, (after, before) in zip(crops.paths, crops.tracks(), truths, answers, strict=True):
        advance()
        if isinstance(after, InputError) or isinstance(before, InputError):
            comparison.faults.append(str(after))
        elif truth not in shared.values():
            comparison.left_out += 1
        else:
            new_label = None if after.class_id is None else after.label
            old_label = None if before.class_id is None else before.label
            if before.class_id in shared:
                old_label = labels[shared[before.class_id]]
            comparison.cases.append(Case(path, None, labels[truth], new_label, old_label, f"{truth} {track}"))
    return _unless_empty(comparison)


def compare_on_scenes(
    new: Recogniser, old: Recogniser, scenes: Sequence[Scene], advance: Callable[[], None]
) -> Comparison:
    card = new.classifier.card
    shared = shared_classes(card, old.classifier.card)
    labels = {n: label for n, label in zip(card.class_ids, card.labels, strict=True) if n in shared.values()}
    comparison = Comparison([])
    for scene in scenes:
        advance()
        try:
            image = read_image(scene.path)
        except InputError as error:
            comparison.faults.append(str(error))
            continue
        after = [(s.box_xyxy, n) for s in new.recognise(image) if (n := s.prediction.class_id) in labels]
        before = [(s.box_xyxy, shared[n]) for s in old.recognise(image) if (n := s.prediction.class_id) in shared]
        comparable = with_only(scene, labels)
        comparison.left_out += len(scene.signs) - len(comparable.signs)
        comparison.cases += cases_in(comparable, after, before, labels)
    return _unless_empty(comparison)


def with_only(scene: Scene, class_ids: Collection[int]) -> Scene:
    """Return the scene with its signs of other classes ignored."""
    signs = {box: class_id for box, class_id in scene.signs.items() if class_id in class_ids}
    return dataclasses.replace(scene, signs=signs, ignored=[*scene.ignored, *(scene.signs.keys() - signs.keys())])


def cases_in(
    scene: Scene, new: Sequence[Report], old: Sequence[Report], labels: Mapping[int, str], least_iou: float = IOU
) -> Iterator[Case]:
    """Yield a case for each sign and for each false report. A misread sign is both, as in precision and recall."""
    found_by_new, new_false = _judged(new, scene, least_iou)
    found_by_old, old_false = _judged(old, scene, least_iou)
    origin = str(scene.path)
    for box, class_id in scene.signs.items():
        label = labels[class_id]
        after, before = (label if box in found else None for found in (found_by_new, found_by_old))
        yield Case(scene.path, box, label, after, before, origin)
    for box, class_id in new_false:
        shares = overlaps(box, [other for other, _ in old_false])
        same = old_false.pop(int(shares.argmax())) if shares.max(initial=0) >= least_iou else None
        yield Case(scene.path, box, None, labels[class_id], labels[same[1]] if same else None, origin)
    for box, class_id in old_false:
        yield Case(scene.path, box, None, None, labels[class_id], origin)


def _judged(reports: Sequence[Report], scene: Scene, least_iou: float) -> tuple[set[Box | None], list[Report]]:
    """Return the labelled boxes that the reports find, and the reports that are false."""
    counted = [report for report in reports if not is_ignored(report[0], scene, least_iou)]
    claimed = claims(counted, scene, least_iou)
    return set(claimed), [report for report, box in zip(counted, claimed, strict=True) if box is None]


def _unless_empty(comparison: Comparison) -> Comparison:
    if not comparison.cases and (comparison.faults or comparison.left_out):
        cause = comparison.faults[0] if comparison.faults else "Give data of classes that both models know."
        raise InputError(f"Nothing can be compared. {cause}")
    return comparison
