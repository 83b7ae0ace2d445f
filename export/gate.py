"""The accuracy gate: is a graph or an engine faithful to its source?"""

import math
from dataclasses import dataclass

import numpy as np

from edgecaps.core.arrays import Floats, Ints, Marks
from edgecaps.core.model.cards import Card, ClassifierCard, DetectorCard
from edgecaps.core.model.cells import CELL_VALUES, LOGIT
from edgecaps.core.model.folder import Precision

MAX_DROP = 0.002
_Z = 1.645
"""One-sided 95%. Only the crops on which the two differ carry noise, so this is McNemar's test."""
_MEAN_SCORE_ERROR = {"fp32": 0.0005, "fp16": 0.005, "int8": 0.03}
"""Top-1 can survive a shift of the scores. The unknown threshold cannot."""
COLLAPSE_NEEDS = 4
_CLEAR_LEAD = 0.1
_MOST_CHANGED = 0.05
"""The share of answers that may change. Top-1 can hold while wrong answers become right and right ones wrong."""
_CELL_ERROR = 0.15
_CELL_AGREEMENT = 0.95


@dataclass(frozen=True)
class Verdict:
    agreement: float
    score_error: float
    """The mean change in the scores that matter: each crop's best class, or the cells that hold a sign."""
    top1: float | None
    source_top1: float | None
    faults: tuple[str, ...]
    tested: frozenset[int] = frozenset()
    """The positions of the classes that had enough clear examples to be missed if they collapsed."""


def judge(source: Floats, candidate: Floats, targets: Ints | None, card: Card, precision: Precision) -> Verdict:
    """`targets` are positions among the card's classes. Without them, the source's clear answers stand in."""
    if not np.isfinite(candidate).all():
        return Verdict(0.0, 1.0, None, None, ("it gives scores that are not finite",))
    if isinstance(card, DetectorCard):
        return _judge_cells(source, candidate, card, precision)
    return _judge_classes(source, candidate, targets, card, precision)


def _judge_classes(
    source: Floats, candidate: Floats, targets: Ints | None, card: ClassifierCard, precision: Precision
) -> Verdict:
    rows, expected, answers = np.arange(len(source)), source.argmax(1), candidate.argmax(1)
    error = float(np.abs(source - candidate)[rows, expected].mean())
    faults = _score_faults(error, precision)
    counted = _are_clear(source, card) if targets is None else np.ones(len(source), bool)
    truth = (expected if targets is None else targets)[counted]
    was_right, is_right = expected[counted] == truth, answers[counted] == truth
    lost, gained = int((was_right & ~is_right).sum()), int((~was_right & is_right).sum())
    if lost - gained - _Z * math.sqrt(lost + gained) > MAX_DROP * len(truth):
        faults.append(
            f"top-1 falls by {(lost - gained) / len(truth) * 100:.2f} points, where {MAX_DROP * 100} is allowed"
        )
    changed = int((expected != answers)[counted].sum())
    if changed - _Z * math.sqrt(changed) > _MOST_CHANGED * len(truth):
        faults.append(f"{changed / len(truth):.0%} of the answers change, where {_MOST_CHANGED:.0%} may")
    before, after = (np.bincount(truth[right], minlength=len(card.labels)) for right in (was_right, is_right))
    for at in np.flatnonzero((before >= COLLAPSE_NEEDS) & (2 * after < before)):
        faults.append(f"the class '{card.labels[at]}' collapses from {before[at]} right to {after[at]}")
    top1, source_top1 = (None if targets is None else float(right.mean()) for right in (is_right, was_right))
    tested = frozenset(np.flatnonzero(before >= COLLAPSE_NEEDS).tolist())
    return Verdict(float((expected == answers).mean()), error, top1, source_top1, tuple(faults), tested)


def _are_clear(scores: Floats, card: ClassifierCard) -> Marks:
    """Mark the crops whose best class leads clearly. An imported network's scores may span less than 0 to 1."""
    ranked = np.sort(scores, 1)
    span = card.leniency if card.architecture.is_imported else 1.0
    return ranked[:, -1] - ranked[:, -2] > _CLEAR_LEAD * span


def is_barely_trained(scores: Floats, targets: Ints | None, card: Card) -> bool:
    """Whether a classifier is at chance, or has no clear answer for most crops."""
    if not isinstance(card, ClassifierCard):
        return False
    if targets is not None and is_at_chance(scores, targets):
        return True
    return bool(_are_clear(scores, card).mean() < 0.5)


def is_at_chance(scores: Floats, targets: Ints) -> bool:
    """Whether the answers are not clearly better than always naming the most frequent class."""
    chance = np.bincount(targets).max() / len(targets)
    margin = 2 * _Z * math.sqrt(chance * (1 - chance) / len(targets))
    return bool(chance + margin < 1 and (scores.argmax(1) == targets).mean() <= chance + margin)


def _judge_cells(source: Floats, candidate: Floats, card: DetectorCard, precision: Precision) -> Verdict:
    """Compare the score and the box of every cell in which either sees a sign, and always of the likeliest cells."""
    before, after = (card.as_scores(cells).reshape(-1, CELL_VALUES) for cells in (source, candidate))
    likeliest = np.maximum(before[:, LOGIT], after[:, LOGIT])
    seen = likeliest >= min(card.threshold, np.partition(likeliest, -len(source))[-len(source)])
    errors = np.abs(before[seen] - after[seen])
    agreement, error = float((errors.max(1) < _CELL_ERROR).mean()), float(errors[:, LOGIT].mean())
    faults = _score_faults(error, precision)
    if agreement < _CELL_AGREEMENT:
        faults.append(f"only {agreement:.1%} of the cells that hold a sign agree, where {_CELL_AGREEMENT:.0%} must")
    return Verdict(agreement, error, None, None, tuple(faults))


def _score_faults(error: float, precision: Precision) -> list[str]:
    allowed = _MEAN_SCORE_ERROR[precision]
    return [f"scores move by {error:.4f} on average, where {allowed} is allowed"] if error > allowed else []
