"""A whole drive against a table of its true signs and limits."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.runtime import Event, FrameResult, LimitEvent, PassedEvent, Problem

GRACE_S = 2.0
"""This near a true change, the limit before it and the limit after it both count as right."""
MATCH_S = 3.0
"""An event belongs to a true sign that is passed within this time of it."""
_COLUMNS = {"time_s": ("time_s", "time", "seconds"), "sign": ("sign", "label", "class"), "limit": ("limit", "kmh")}
_WORDS = ("unknown", "unlimited")

LimitValue = int | str
"""A number of km/h, "unknown" or "unlimited"."""


class Truth(NamedTuple):
    signs: Sequence[tuple[float, int]]
    """When the vehicle passes each sign, and its class id."""
    limits: Sequence[tuple[float, LimitValue]]
    """When each limit comes into force, in order."""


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


@dataclass(frozen=True)
class DriveScore:
    """What `evaluate_model` gives for a drive."""

    seconds: float
    signs: int
    right: int
    missed: int
    wrong: int
    doubled: int
    false: int
    false_per_hour: float
    limit_seconds: float
    """For how long there was a true limit, or a wrong one. The three shares are of this time."""
    limit_right: float
    limit_wrong: float
    limit_unknown: float
    changes: int
    changes_in_time: int
    """How many of the true limit's changes were followed within `GRACE_S`."""
    by_time: Shares
    by_distance: Shares | None
    """It needs the vehicle's motion."""
    faults: list[str]
    """What could not be used of the video."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def in_words(self) -> list[str]:
        lines = [
            f"{self.signs} signs in {self.seconds:.0f} s: {self.right} right, {self.missed} missed, {self.wrong} "
            f"wrong; {self.doubled} doubled and {self.false} false events ({self.false_per_hour:.1f} an hour)",
            f"Of the {self.by_time.total:.0f} s with a true limit: {self.by_time}",
        ]
        if self.by_distance is not None:
            lines.append(f"Of its {self.by_distance.total / 1000:.2f} km: {self.by_distance}")
        return [*lines, f"{self.changes_in_time} of its {self.changes} changes were followed within {GRACE_S:g} s"]


def read_truth(path: Path, card: ClassifierCard) -> Truth:
    """Read rows of time_s, sign and limit. Raises InputError for a row that cannot be understood."""
    classes = {label.casefold(): n for label, n in zip(card.labels, card.class_ids, strict=True)}
    classes = {str(class_id): class_id for class_id in card.class_ids} | classes
    signs, limits = [], list[tuple[float, LimitValue]]()
    for row in parse_rows(read_lines(path), str(path), _COLUMNS):
        time_s = row.seconds("time_s")
        name = row.cells.get("sign", "")
        limit = row.cells.get("limit", "").casefold()
        if name and (name := " ".join(name.replace("_", " ").split()).casefold()) not in classes:
            raise InputError(
                f"{row.place}: the model has no sign {name!r}. Give a label such as {card.labels[0]!r}, or an id."
            )
        signs += [(time_s, classes[name])] if name else []
        if limit and limit not in _WORDS:
            limits.append((time_s, row.whole_number("limit")))
        elif limit:
            limits.append((time_s, limit))
    if not signs and not limits:
        raise InputError(f"{path} names no sign and no limit. Add rows of time_s, sign and limit.")
    return Truth(sorted(signs), sorted(limits, key=lambda pair: pair[0]))


def score_drive(events: Iterable[Event], truth: Truth, metres_at: Callable[[float], float] | None = None) -> DriveScore:
    """Score the `passed` and `limit` events of one recording. `metres_at` gives the distance driven by a time."""
    passed = []
    faults = []
    limits: list[tuple[float, LimitValue]] = []
    seconds = 0.0
    for event in events:
        if isinstance(event, FrameResult):
            seconds = event.time_s
        elif isinstance(event, PassedEvent) and event.prediction.class_id is not None:
            passed.append((event.time_s, event.prediction.class_id))
        elif isinstance(event, Problem):
            faults.append(event.message)
        elif isinstance(event, LimitEvent):
            limits.append((event.time_s, event.kmh or event.state))
    if (last_s := max(time_s for time_s, _ in (*truth.signs, *truth.limits, (0, 0)))) > seconds + MATCH_S:
        raise InputError(
            f"The table goes on to {last_s:g} s, and the video ends at {seconds:.1f} s. Give its own table."
        )
    right, wrong, doubled, false = _count_events(passed, truth.signs)
    by_time = score_limits(limits, truth.limits, seconds, float)
    changes, changes_in_time = changes_followed(limits, truth.limits)
    return DriveScore(
        seconds=seconds,
        signs=len(truth.signs),
        right=right,
        missed=len(truth.signs) - right - wrong,
        wrong=wrong,
        doubled=doubled,
        false=false,
        false_per_hour=false * 3600 / max(seconds, 1e-9),
        limit_seconds=by_time.total,
        limit_right=by_time.right,
        limit_wrong=by_time.too_high + by_time.too_low,
        limit_unknown=by_time.unknown,
        changes=changes,
        changes_in_time=changes_in_time,
        faults=faults,
        by_time=by_time,
        by_distance=None if metres_at is None else score_limits(limits, truth.limits, seconds, metres_at),
    )


def changes_followed(
    given: Sequence[tuple[float, LimitValue]], true: Sequence[tuple[float, LimitValue]]
) -> tuple[int, int]:
    """Return how often the true limit changes, and how many of those changes are followed within `GRACE_S`."""
    pairs = itertools.pairwise([(0, "unknown"), *true])
    changes = [(at_s, value) for (_, before), (at_s, value) in pairs if value != before and at_s > 0]
    return len(changes), sum(value in _between(given, at_s, at_s + GRACE_S) for at_s, value in changes)


def _count_events(passed: Sequence[tuple[float, int]], signs: Sequence[tuple[float, int]]) -> tuple[int, int, int, int]:
    """Return how many events are right, wrong, doubled and false. The nearest pairs of one class are made first."""
    times_s = [time_s for time_s, _ in signs]
    pairs = sorted(
        (class_id != signs[sign][1], abs(time_s - times_s[sign]), event, sign)
        for event, (time_s, class_id) in enumerate(passed)
        for sign in range(bisect.bisect_left(times_s, time_s - MATCH_S), bisect.bisect_right(times_s, time_s + MATCH_S))
    )
    outcomes: dict[int, str] = {}
    claimed: set[int] = set()
    for outcome in ("right", "doubled", "wrong"):
        for differs, _, event, sign in pairs:
            if (
                event not in outcomes
                and differs == (outcome == "wrong")
                and (sign in claimed) == (outcome == "doubled")
            ):
                outcomes[event] = outcome
                claimed.add(sign)
    right, wrong, doubled = (list(outcomes.values()).count(name) for name in ("right", "wrong", "doubled"))
    return right, wrong, doubled, len(passed) - len(outcomes)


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
