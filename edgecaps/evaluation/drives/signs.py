"""Pairs the signs that a drive passed with the true ones."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edgecaps.evaluation.drives.shares import GRACE_S

MATCH_S = 3.0
"""An event belongs to a true sign that is passed within this time of it."""
SLOW_MATCH_M = 10.0
"""Or within this way, which is what the regulation allows below 20 km/h."""
_LONGEST_CREEP_S = 120.0


class Passing(NamedTuple):
    time_s: float
    class_id: int
    label: str


@dataclass(frozen=True)
class SignOutcome:
    """What became of one true sign, or of an event that has none."""

    time_s: float
    label: str
    outcome: Literal["right", "wrong", "missed", "doubled", "false"]
    read_as: str | None = None
    delay_s: float | None = None
    is_in_time: bool = False
    """Whether it was right within 2 s or 10 m, as points 4.1.4.1 and 4.2.4.1 of Annex I ask."""

    def in_words(self) -> str:
        if self.delay_s is None:
            return "missed" if self.outcome == "missed" else "passed, where the table has no sign"
        what = {"wrong": f"passed as {self.read_as}", "doubled": "passed a second time"}.get(self.outcome, "passed")
        is_too_late = self.outcome == "right" and not self.is_in_time
        return (
            f"{what}, {abs(self.delay_s):.1f} s {'before' if self.delay_s < 0 else 'after'} it"
            + ", too late" * is_too_late
        )


def sign_outcomes(
    passed: Sequence[Passing],
    signs: Sequence[tuple[float, int]],
    labels: Mapping[int, str],
    metres_at: Callable[[float], float] | None,
) -> list[SignOutcome]:
    """The nearest pairs of one class are made first."""

    def is_near(time_s: float, true_s: float, within_s: float) -> bool:
        if abs(time_s - true_s) <= within_s:
            return True
        return metres_at is not None and abs(metres_at(time_s) - metres_at(true_s)) <= SLOW_MATCH_M

    times_s = [time_s for time_s, _ in signs]
    pairs = []
    for event, (time_s, class_id, _) in enumerate(passed):
        first, last = (bisect.bisect(times_s, time_s + side * _LONGEST_CREEP_S) for side in (-1, 1))
        near = (sign for sign in range(first, last) if is_near(time_s, times_s[sign], MATCH_S))
        pairs += [(class_id != signs[sign][1], abs(time_s - times_s[sign]), event, sign) for sign in near]
    pairs.sort()

    outcomes: dict[int, SignOutcome] = {}
    claimed: set[int] = set()
    kinds: tuple[Literal["right", "doubled", "wrong"], ...] = ("right", "doubled", "wrong")
    for kind in kinds:
        for differs, _, event, sign in pairs:
            if event in outcomes or differs != (kind == "wrong") or (sign in claimed) != (kind == "doubled"):
                continue
            true_s, class_id = signs[sign]
            time_s, _, read_as = passed[event]
            is_in_time = kind == "right" and (time_s <= true_s or is_near(time_s, true_s, GRACE_S))
            outcomes[event] = SignOutcome(true_s, labels[class_id], kind, read_as, time_s - true_s, is_in_time)
            claimed.add(sign)
    false = [SignOutcome(one.time_s, one.label, "false") for at, one in enumerate(passed) if at not in outcomes]
    missed = [SignOutcome(one[0], labels[one[1]], "missed") for at, one in enumerate(signs) if at not in claimed]
    return sorted([*outcomes.values(), *false, *missed], key=lambda outcome: outcome.time_s)
