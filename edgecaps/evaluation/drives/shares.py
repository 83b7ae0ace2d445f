"""The share of a drive over which its limit was right, too high, too low or unknown."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edgecaps.evaluation.drives.truth import LimitValue

GRACE_S = 2.0
"""This near a true change, the limit before it and the limit after it both count as right."""


@dataclass(frozen=True)
class Shares:
    """How the limit did over the part of a drive that had a true limit, or a wrong one."""

    total: float
    """That part, in seconds or in metres."""
    right: float
    too_high: float
    """A limit where the table says unknown counts as too high."""
    too_low: float
    unknown: float

    def __str__(self) -> str:
        return (
            f"{self.right:.1%} right, {self.too_high:.2%} too high, {self.too_low:.2%} too low, "
            f"{self.unknown:.1%} unknown"
        )


def changes_followed(
    given: Sequence[tuple[float, LimitValue]], true: Sequence[tuple[float, LimitValue]]
) -> tuple[int, int]:
    """Return how often the true limit changes, and how many of those changes are followed within `GRACE_S`."""
    pairs = itertools.pairwise([(0, "unknown"), *true])
    changes = [(at_s, value) for (_, before), (at_s, value) in pairs if value != before and at_s > 0]
    return len(changes), sum(value in _between(given, at_s, at_s + GRACE_S) for at_s, value in changes)


def _between(limits: Sequence[tuple[float, LimitValue]], from_s: float, to_s: float) -> list[LimitValue]:
    """Return the limits that hold at some time in this span, in order."""
    first, last = (bisect.bisect_right(limits, time_s, key=lambda pair: pair[0]) for time_s in (from_s, to_s))
    return [limits[at][1] if at >= 0 else "unknown" for at in range(first - 1, last)]


def score_limits(
    given: Sequence[tuple[float, LimitValue]],
    true: Sequence[tuple[float, LimitValue]],
    seconds: float,
    progress_at: Callable[[float], float],
) -> Shares:
    """Return the shares of the drive's progress, which is time or distance, with each kind of answer.

    A stretch where the table says unknown, as after an end sign, is left out unless a limit is given there.
    """
    edges = {0.0, seconds, *(time_s for time_s, _ in given)}
    edges |= {time_s + shift for time_s, _ in true for shift in (-GRACE_S, 0, GRACE_S)}
    totals = dict.fromkeys(("right", "too_high", "too_low", "unknown"), 0.0)
    for start_s, end_s in itertools.pairwise(sorted(edge for edge in edges if 0 <= edge <= seconds)):
        middle_s = (start_s + end_s) / 2
        [ours] = _between(given, middle_s, middle_s)
        [theirs] = _between(true, middle_s, middle_s)
        is_right = ours in _between(true, middle_s - GRACE_S, middle_s + GRACE_S)
        has_begun = bool(true) and middle_s > true[0][0]
        if theirs == "unknown" and (ours == "unknown" or is_right or not has_begun):
            continue
        if ours == "unknown":
            outcome = "unknown"
        elif is_right:
            outcome = "right"
        else:
            outcome = "too_high" if _rank(ours) > _rank(theirs) else "too_low"
        totals[outcome] += progress_at(end_s) - progress_at(start_s)
    total = sum(totals.values())
    return Shares(total, **{outcome: amount / max(total, 1e-9) for outcome, amount in totals.items()})


def _rank(value: LimitValue) -> float:
    return value if isinstance(value, int) else {"unknown": 0, "unlimited": math.inf}[value]
