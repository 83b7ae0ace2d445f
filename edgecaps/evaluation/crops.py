"""Accuracy on labelled crops."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Floats, Ints
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.data.crop_sets import CropSet
from edgecaps.runtime.predictions import Prediction, Refusal, refusal
from edgecaps.runtime.recognition.classifier import Classifier

CLASSIFIER_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""Reports show what each of these would give."""
Z_95 = 1.96


def classify_files(classifier: Classifier, paths: Sequence[Path]) -> Iterator[Prediction | InputError]:
    """Yield each file's prediction, or why it could not be read. One full-size image is held at a time."""
    step = classifier.backend.max_batch
    for start in range(0, len(paths), step):
        crops, errors = [], {}
        for at, path in enumerate(paths[start : start + step]):
            try:
                crops.append(classifier.resize([read_image(path)])[0])
            except InputError as error:
                errors[at] = error
        predictions = iter(classifier.predict(np.stack(crops)) if crops else ())
        yield from (errors.get(at) or next(predictions) for at in range(len(crops) + len(errors)))


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    """Return the 95% interval. It treats images as independent, which pictures of one sign are not, so it is narrow."""
    centre = (right + Z_95**2 / 2) / (count + Z_95**2)
    half = Z_95 * math.sqrt(right * (count - right) / count + Z_95**2 / 4) / (count + Z_95**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


@dataclass(frozen=True)
class CropResults:
    """What `evaluate_model` gives for crops.

    The arrays have an entry for each image that could be read. Classes are positions in the card's labels.
    """

    card: ClassifierCard
    data: str
    paths: list[Path]
    truths: Ints
    answers: Ints
    scores: Floats
    accepted: NDArray[np.bool_]
    refusals: list[Refusal | None]
    faults: list[str]
    """One for each image that was left out."""
    ran_on: dict[str, str]
    origins: Mapping[Path, str]
    """For a crop that was cut out of a scene, that scene and its place there."""

    @property
    def top1(self) -> float:
        return float((self.truths == self.answers).mean())

    @functools.cached_property
    def has_rival(self) -> NDArray[np.bool_]:
        """Whether each is unknown at any threshold."""
        return np.array([reason not in (None, "threshold") for reason in self.refusals])

    def accepted_at(self, threshold: float) -> NDArray[np.bool_]:
        return (self.scores >= threshold) & ~self.has_rival

    def in_words(self) -> list[str]:
        summary = self.as_json()
        low, high = summary["top1_ci95"]
        return [
            self.data,
            f"top-1 {self.top1:.2%} (95% interval {low:.2%} to {high:.2%}), {summary['errors']} errors",
            f"{summary['accepted']:.2%} accepted at the threshold {summary['threshold']:.2f}, "
            f"{summary['wrong_and_accepted']} of them wrong",
        ]

    def as_json(self) -> dict[str, Any]:
        right, accepted = self.truths == self.answers, self.accepted
        classes = len(self.card.labels)
        counts, hits = np.bincount(self.truths, minlength=classes), np.bincount(self.truths[right], minlength=classes)
        return {
            "data": self.data,
            "images": len(right),
            "top1": self.top1,
            "top1_ci95": wilson_interval(int(right.sum()), len(right)),
            "errors": int((~right).sum()),
            "threshold": self.card.threshold,
            "accepted": float(accepted.mean()),
            "wrong_and_accepted": int((accepted & ~right).sum()),
            "unreadable": len(self.faults),
            **self.ran_on,
            "classes": [
                {"class_id": class_id, "label": label, "images": int(count), "top1": float(hit / count)}
                for class_id, label, count, hit in zip(self.card.class_ids, self.card.labels, counts, hits, strict=True)
                if count
            ],
        }


def evaluate_crops(classifier: Classifier, crops: CropSet, advance: Callable[[], None] = lambda: None) -> CropResults:
    card = classifier.card
    targets = crops.indices(card.class_ids, card.labels, card.keeps_classes)
    read, answers, scores, accepted, refusals, unreadable = [], [], [], [], [], []
    for at, result in enumerate(classify_files(classifier, crops.paths)):
        if isinstance(result, InputError):
            unreadable.append(str(result))
        else:
            read.append(at)
            answers.append(result.scores.argmax())
            scores.append(result.score)
            accepted.append(result.class_id is not None)
            refusals.append(refusal(result.scores, card))
        advance()
    if not read:
        raise InputError(f"No image in {crops.folder} can be read. {unreadable[0]}")
    paths = [crops.paths[at] for at in read]
    ran_on = {"backend": classifier.backend.name, "precision": classifier.backend.precision}
    columns = (np.array(targets)[read], np.array(answers), np.array(scores), np.array(accepted))
    return CropResults(card, crops.description, paths, *columns, refusals, unreadable, ran_on, crops.origins)
