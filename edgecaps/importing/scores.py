"""How a user's output becomes scores from 0 to 1, and the threshold that suits them."""

from typing import Literal, NamedTuple

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import InputError

OutputKind = Literal["scores", "logits", "capsules"]

SAME_SCORE = 1e-4
"""No score of the imported network may differ from the original's by more."""
USUAL_THRESHOLD = 0.5
_USUAL_SCORES = (0.25, 0.75)
"""The usual threshold suits a network whose wrong classes score below the first, and whose surest answer the second."""
_HEADROOM = 2
"""Where nothing bounds a capsule's length, the scores leave room for this many times the longest that was seen."""


class Scoring(NamedTuple):
    kind: OutputKind
    classes: int
    longest: float = 1.0
    """The length of a class capsule that scores 1."""

    @classmethod
    def of(cls, outputs: Floats, classes: int, given: OutputKind | None) -> "Scoring":
        """`outputs` are the network's, as (crop, class) or (crop, class, value)."""
        if outputs.ndim not in (2, 3) or outputs.shape[1] != classes:
            raise InputError(
                f"There are {classes} labels, and the network's first output has the shape {outputs.shape[1:]} for an "
                "image. It must have a score, a logit or a capsule for each label."
            )
        if not np.isfinite(outputs).all():
            raise InputError("The network's first output is not always finite. Check its weights, mean and std.")
        are_scores = outputs.min() >= 0 and outputs.max() <= 1 + SAME_SCORE
        found: OutputKind = "capsules" if outputs.ndim == 3 else "scores" if are_scores else "logits"
        if given not in (None, found) and (found, given) != ("scores", "logits"):
            raise InputError(f"The network gives {found} by its shape and values, and not {given}. Leave out `gives`.")
        return cls(given or found, classes, _longest(outputs) if found == "capsules" else 1.0)

    def scores(self, outputs: Floats) -> Floats:
        if self.kind == "capsules":
            return np.asarray(np.linalg.norm(outputs, axis=2) / self.longest)
        if self.kind == "scores":
            return outputs
        powers = np.exp(outputs - outputs.max(1, keepdims=True))
        return np.asarray(powers / powers.sum(1, keepdims=True))


def _longest(capsules: Floats) -> float:
    longest_seen = float(np.linalg.norm(capsules, axis=2).max())
    if longest_seen <= 1 + SAME_SCORE:
        return 1.0
    if np.abs(capsules).max() <= 1 + SAME_SCORE:  # each value was squashed alone
        return float(np.sqrt(capsules.shape[2]))
    return _HEADROOM * longest_seen


def fitting_threshold(scores: Floats) -> float:
    """Return the usual threshold, or the middle of the network's scores if they do not span it.

    A softmax over ten capsules' lengths, for one, can never score over 0.23.
    """
    wrong_class = float(np.median(np.sort(scores, axis=1)[:, :-1]))
    surest = float(scores.max())
    if wrong_class <= _USUAL_SCORES[0] and surest >= _USUAL_SCORES[1]:
        return USUAL_THRESHOLD
    return round((wrong_class + surest) / 2, 4)
