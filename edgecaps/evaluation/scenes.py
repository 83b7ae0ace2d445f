"""Precision, recall and AP on labelled road scenes, at IoU 0.5."""

import bisect
import collections
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Box, Floats
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import read_image
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.matching import (
    as_pairs,
    candidates_in,
    claims,
    counted,
    detector_card,
    hits,
    read_again,
    reported,
)
from edgecaps.evaluation.mistakes import Mistake, mistakes_in
from edgecaps.runtime import Recogniser, Sign
from edgecaps.runtime.recognition.recogniser import confidence, settle

THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_SIZES_PX = (16, 24, 32, 48)
_SIZE_NAMES = ("under 16 px", "16 to 23 px", "24 to 31 px", "32 to 47 px", "48 px or more")


class Found(NamedTuple):
    found: int
    signs: int


class Reports(NamedTuple):
    right: int
    wrong: int


@dataclass
class SceneResult:
    """What `evaluate_model` gives for road scenes. A share is None where there is nothing to count."""

    threshold: float
    ran_on: dict[str, str]
    scenes: int = 0
    signs: int = 0
    ignored: int = 0
    """How many labelled boxes count neither way."""
    ap50: float | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    by_threshold: dict[float, Reports] = field(default_factory=dict)
    """What `--threshold` would give."""
    by_size: dict[str, Found] = field(default_factory=dict)
    by_class: dict[str, Found] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """One for each scene that was left out."""

    @property
    def precision_at_iou50(self) -> float | None:
        right, wrong = self.by_threshold[self.threshold]
        return right / (right + wrong) if right + wrong else None

    @property
    def recall(self) -> float | None:
        return self.by_threshold[self.threshold].right / self.signs if self.signs else None

    @property
    def false_alarms_per_frame(self) -> float:
        return self.by_threshold[self.threshold].wrong / self.scenes

    def in_words(self) -> list[str]:
        return [
            f"{self.scenes} scenes with {self.signs} signs, right class at IoU 0.5: precision "
            f"{percent(self.precision_at_iou50)}, recall {percent(self.recall)}, AP {percent(self.ap50)}, "
            f"{self.false_alarms_per_frame:.3f} false alarms a frame"
        ]

    def as_json(self) -> dict[str, Any]:
        names = ("scenes", "signs", "precision_at_iou50", "recall", "ap50", "false_alarms_per_frame", "ignored")
        return {
            "images": self.scenes,
            **{name: getattr(self, name) for name in names},
            **self.ran_on,
            "threshold": self.threshold,
            "by_size": {size: counts._asdict() for size, counts in self.by_size.items()},
            "by_class": {label: counts._asdict() for label, counts in self.by_class.items()},
            "mistakes": [mistake.as_json() for mistake in self.mistakes],
            "faults": self.faults,
        }


def percent(share: float | None) -> str:
    return "not defined" if share is None else f"{share:.1%}"


def average_precision(scores: Floats, right: NDArray[np.bool_], signs: int) -> float:
    """Return the area under the upper envelope of the precision-recall curve, with all classes pooled."""
    right = right[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][right].sum() / max(signs, 1))


def evaluate_scenes(
    recogniser: Recogniser, scenes: Sequence[Scene], advance: Callable[[], None] = lambda: None
) -> SceneResult:
    """A report is right if its class is. Precision and recall are at the models' thresholds; AP looks below them."""
    tally = _Tally(recogniser, scenes)
    for scene in scenes:
        try:
            image = read_image(scene.path)
        except InputError as error:
            tally.result.faults.append(str(error))
        else:
            tally.add(scene, candidates_in(recogniser, image))
        advance()
    if not tally.result.scenes:
        raise InputError(f"No scene can be read. {tally.result.faults[0]}")
    return tally.finish()


class _Tally:
    def __init__(self, recogniser: Recogniser, scenes: Sequence[Scene]) -> None:
        card, backend = recogniser.classifier.card, recogniser.classifier.backend
        self._labels = dict(zip(card.class_ids, card.labels, strict=True))
        self._labelled = {class_id for scene in scenes for class_id in scene.signs.values()}
        if foreign := self._labelled - set(card.class_ids):
            raise InputError(
                f"The scenes have classes that this model does not, such as {min(foreign)}. Match them with --names."
            )
        self._detector = detector_card(recogniser)
        self._accepting_all = detector_card(recogniser, threshold=0)
        self._cards = {threshold: card.with_threshold(threshold) for threshold in sorted({*THRESHOLDS, card.threshold})}
        self._hits: dict[float, list[bool]] = {threshold: [] for threshold in self._cards}
        self._ranked: list[tuple[float, bool]] = []
        self._by_size: dict[str, list[bool]] = {name: [] for name in _SIZE_NAMES}
        self._by_class: dict[str, list[bool]] = collections.defaultdict(list)
        self.result = SceneResult(card.threshold, {"backend": backend.name, "precision": backend.precision})

    def add(self, scene: Scene, candidates: Sequence[Sign]) -> None:
        result = self.result
        found_at: dict[Box, float] = {}
        for threshold, card in self._cards.items():
            reports = counted(reported([read_again(sign, card) for sign in candidates], self._detector), scene)
            claimed = claims(as_pairs(reports), scene)
            self._hits[threshold] += [box is not None for box in claimed]
            if threshold < result.threshold:
                found_at |= {box: threshold for box in claimed if box is not None}
        reports = counted(reported(candidates, self._detector), scene)
        mistakes = mistakes_in(scene, candidates, reports, self._detector, self._labels, self._labelled, found_at)
        missed = {mistake.true_box_xyxy for mistake in mistakes}
        for box, class_id in scene.signs.items():
            size = _SIZE_NAMES[bisect.bisect_right(_SIZES_PX, max(box[2] - box[0], box[3] - box[1]))]
            self._by_size[size].append(box not in missed)
            self._by_class[self._labels[class_id]].append(box not in missed)
        ranked = counted(settle(candidates, self._accepting_all), scene)
        scores = [confidence(sign) for sign in ranked]
        self._ranked += zip(scores, hits(as_pairs(ranked), scene), strict=True)
        result.mistakes += mistakes
        result.scenes += 1
        result.signs += len(scene.signs)
        result.ignored += len(scene.ignored)

    def finish(self) -> SceneResult:
        result = self.result
        result.by_threshold = {at: Reports(sum(some), some.count(False)) for at, some in self._hits.items()}
        result.by_size = {name: Found(sum(some), len(some)) for name, some in self._by_size.items() if some}
        result.by_class = {name: Found(sum(some), len(some)) for name, some in sorted(self._by_class.items())}
        if result.signs:
            scores, right = np.array(self._ranked, float).reshape(-1, 2).T
            result.ap50 = average_precision(scores, right.astype(bool), result.signs)
        return result
