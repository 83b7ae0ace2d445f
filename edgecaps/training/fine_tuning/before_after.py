"""The table with which fine-tuning ends, and its gate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Table

from edgecaps.core.errors import GateError
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.matching import outcomes
from edgecaps.models.network import Network
from edgecaps.runtime import Recogniser
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.training.classifier.losses import NO_CLASS
from edgecaps.training.fine_tuning.task import KeepingTask
from edgecaps.training.loop.run import scores_of

_TOLERATED_LOSS, _Z = 0.01, 1.645
"""A loss is clear if it is over this share with 95% confidence, by McNemar's test."""
_COLLAPSE_NEEDS = 8


class Comparison(NamedTuple):
    what: str
    before: NDArray[np.bool_]
    after: NDArray[np.bool_]
    """Whether each model does right by each case."""

    def is_a_clear_loss(self) -> bool:
        lost, gained = int((self.before & ~self.after).sum()), int((~self.before & self.after).sum())
        return lost - gained - _Z * math.sqrt(lost + gained) > _TOLERATED_LOSS * len(self.before)


def compare_classifiers(
    task: KeepingTask, source: ClassifierCard, network: Network, card: ClassifierCard
) -> list[Comparison]:
    """Return three rows, and one more for each class that has collapsed."""

    def right(name: str) -> list[NDArray[np.bool_]]:
        crops, targets = task.trials[name]
        wanted = [None if at == NO_CLASS else card.class_ids[at] for at in targets.tolist()]
        readings = (
            predictions_from_scores(scores_of(model, crops), its_card) if len(crops) else []
            for model, its_card in ((task.original, source), (network, card))
        )
        return [np.array([p.class_id == n for p, n in zip(read, wanted, strict=True)], bool) for read in readings]

    (before, after), drawn = right("drawn"), task.trials["drawn"].targets
    left_alone = ~np.isin(drawn, list(task.brought))
    rows = [
        Comparison("Your held-out crops: right and accepted", *right("own")),
        Comparison("Classes that you did not bring, drawn: right and accepted", before[left_alone], after[left_alone]),
        Comparison("False alarms: non-signs and look-alikes refused", *right("non-signs")),
    ]
    for at in np.unique(drawn[left_alone]).tolist():
        row = Comparison(f"The class '{card.labels[at]}', drawn", before[drawn == at], after[drawn == at])
        rows += [row] if row.before.sum() >= max(_COLLAPSE_NEEDS, 2 * row.after.sum() + 1) else []
    return rows


def compare_detectors(before: Recogniser, after: Recogniser, held_out: Sequence[Scene]) -> list[Comparison]:
    both = [[outcomes(recogniser, scene) for scene in held_out] for recogniser in (before, after)]
    found = (np.array([is_found for signs, _ in results for is_found in signs], bool) for results in both)
    clean = (np.array([false_alarms == 0 for _, false_alarms in results], bool) for results in both)
    return [Comparison("Signs of held-out scenes: found", *found), Comparison("Scenes without a false alarm", *clean)]


def report_and_gate(rows: Sequence[Comparison], console: Console) -> list[dict[str, object]]:
    """Show the table, and return it for the model's card. Raises GateError on a clear loss."""
    table, kept = Table("", "cases", "before", "after", box=None), [row for row in rows if len(row.before)]
    for row in kept:
        table.add_row(row.what, str(len(row.before)), f"{row.before.mean():.1%}", f"{row.after.mean():.1%}")
    console.print(table, markup=False, soft_wrap=False)
    if losses := [row.what for row in kept if row.is_a_clear_loss()]:
        raise GateError(
            f"Fine-tuning made the model clearly worse ({'; '.join(losses)}), so no model was written. Check that "
            "each label is right, and that no new class is one that the model has under another name. If so, lower "
            "--learning-rate."
        )
    return [{"what": r.what, "cases": len(r.before), "before": r.before.mean(), "after": r.after.mean()} for r in kept]
