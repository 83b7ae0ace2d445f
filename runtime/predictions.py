"""What the classifier says about one crop."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import BackendError
from edgecaps.core.folder import Card
from edgecaps.core.labels import UNKNOWN

TOP = 3


class Candidate(NamedTuple):
    class_id: int
    label: str
    score: float


@dataclass(slots=True)
class Prediction:
    class_id: int | None
    """None when the best score is below the model's threshold."""
    label: str
    score: float
    scores: Floats = field(repr=False, compare=False)
    """One for each of the model's classes, in its order."""
    _card: Card = field(repr=False, compare=False)

    @property
    def top(self) -> list[Candidate]:
        """The best classes, best first, whether or not the crop was rejected."""
        best = np.argsort(-self.scores, kind="stable")[:TOP]
        return [Candidate(self._card.class_ids[at], self._card.labels[at], float(self.scores[at])) for at in best]

    def as_json(self) -> dict[str, Any]:
        top = [{"class_id": class_id, "label": label, "score": round(score, 5)} for class_id, label, score in self.top]
        return {"class_id": self.class_id, "label": self.label, "score": round(self.score, 5), "top": top}


def predictions_from_scores(scores: Floats, card: Card) -> list[Prediction]:
    predictions, threshold = [], card.threshold
    for number, at in enumerate(scores.argmax(1).tolist()):
        row = scores[number]
        score = row.item(at)
        if score >= threshold:
            predictions.append(Prediction(card.class_ids[at], card.labels[at], score, row, card))
        elif score < threshold:
            predictions.append(Prediction(None, UNKNOWN, score, row, card))
        else:  # argmax finds a NaN first
            raise BackendError("The network gave a score that is not a number. Use another --precision or --backend.")
    return predictions
