"""What the classifier says about one crop."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

from edgecaps.core.arrays import Floats, Marks
from edgecaps.core.errors import BackendError
from edgecaps.core.model.cards import ClassifierCard, Meaning
from edgecaps.core.model.catalogue import UNKNOWN, Kind
from edgecaps.core.units import Unit, to_kmh
from edgecaps.runtime.log_fields import Line, Log, as_line

Refusal = Literal["threshold", "rival", "unreadable"]
"""Only the first depends on the threshold."""

TOP = 3
_NO_MEANING = Meaning()
_IF_IN_MILES = Log(only_if=lambda prediction: prediction.unit != "km/h")


class Candidate(NamedTuple):
    """One class and its score."""

    class_id: Annotated[int, Log()]
    label: Annotated[str, Log()]
    score: Annotated[float, Log(digits=5)]


@dataclass(slots=True)
class Prediction:
    """The classifier's answer for one crop: a class with its label and score, or unknown."""

    class_id: Annotated[int | None, Log()]
    """It is None when the crop is unknown."""
    label: Annotated[str, Log()]
    score: Annotated[float, Log(digits=5)]
    scores: Floats = field(repr=False, compare=False)
    """One score for each of the model's classes, in its order."""
    card: ClassifierCard = field(repr=False, compare=False)
    _meaning: Meaning = field(default=_NO_MEANING, repr=False, compare=False)
    unit: Annotated[Unit, _IF_IN_MILES] = "km/h"
    """The unit of the numbers on signs in this country."""

    @property
    def kind(self) -> Annotated[Kind, Log(is_new=True)]:
        """What the sign means for the speed limit. An unknown crop is of the kind "other"."""
        return self._meaning.kind

    @property
    def posted(self) -> Annotated[int | None, _IF_IN_MILES]:
        """The number on a limit or on its end."""
        return self._meaning.kmh

    @property
    def kmh(self) -> Annotated[int | None, Log(is_new=True)]:
        """That number in km/h."""
        return None if self.posted is None else to_kmh(self.posted, self.unit)

    @property
    def likeliest_kind(self) -> Kind:
        """The kind of the best class, whether or not the crop was rejected."""
        return self.card.meanings[int(self.scores.argmax())].kind

    @property
    def is_unreadable_limit(self) -> bool:
        """Whether its best class is that of limits whose number cannot be read."""
        return self.card.meanings[int(self.scores.argmax())].is_unreadable_limit

    @property
    def top(self) -> Annotated[list[Candidate], Log()]:
        """The best classes, best first, whether or not the crop was rejected."""
        best = np.argsort(-self.scores, kind="stable")[:TOP]
        return [Candidate(self.card.class_ids[at], self.card.labels[at], float(self.scores[at])) for at in best]

    @property
    def leniency(self) -> float:
        """The share of its trained value to which the threshold has been lowered."""
        return self.card.leniency

    def as_unknown(self) -> "Prediction":
        return Prediction(None, UNKNOWN, self.score, self.scores, self.card, unit=self.unit)

    def in_unit(self, unit: Unit) -> "Prediction":
        return self if unit == self.unit else replace(self, unit=unit)

    def as_json(self) -> Line:
        return as_line(self)


def has_rival(scores: Floats, card: ClassifierCard) -> Marks:
    """Whether a second class is likely too, along the last axis. A sign with a number is then unknown."""
    rivals: Marks = (scores >= card.rival_threshold).sum(-1) > 1
    return rivals


def refusal(scores: Floats, card: ClassifierCard) -> Refusal | None:
    """Return why one crop's scores give unknown, or None if they do not."""
    at = int(scores.argmax())
    meaning = card.meanings[at]
    if meaning.is_unreadable_limit:
        return "unreadable"
    if meaning.kmh is not None and has_rival(scores, card):
        return "rival"
    return "threshold" if scores.item(at) < card.threshold else None


def predictions_from_scores(scores: Floats, card: ClassifierCard) -> list[Prediction]:
    """Return a prediction for each row of scores. Raises BackendError if a score is not a number."""
    predictions = []
    for number, at in enumerate(scores.argmax(1).tolist()):
        row, meaning = scores[number], card.meanings[at]
        score = row.item(at)
        if score != score:  # argmax finds a NaN first
            raise BackendError("The network gave a score that is not a number. Use another --precision or --backend.")
        if refusal(row, card):
            predictions.append(Prediction(None, UNKNOWN, score, row, card))
        else:
            predictions.append(Prediction(card.class_ids[at], card.labels[at], score, row, card, meaning))
    return predictions
