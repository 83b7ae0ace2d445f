"""A whole drive against a table of its true signs and limits."""

import bisect
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edgecaps.core.cards import ClassifierCard
from edgecaps.core.errors import InputError
from edgecaps.core.tables import Row, parse_rows, read_lines
from edgecaps.runtime import Event, FrameResult, LimitEvent, PassedEvent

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
class DriveScore:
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


def read_truth(path: Path, card: ClassifierCard) -> Truth:
    """Read rows of time_s, sign and limit. Raises InputError for a row that cannot be understood."""
    classes = {label.casefold(): n for label, n in zip(card.labels, card.class_ids, strict=True)}
    classes = {str(class_id): class_id for class_id in card.class_ids} | classes
    signs, limits = [], list[tuple[float, LimitValue]]()
    for row in parse_rows(read_lines(path), str(path), _COLUMNS):
        time_s, name, limit = _seconds(row), row.cells.get("sign", ""), row.cells.get("limit", "").casefold()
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


def _seconds(row: Row) -> float:
    """A time is seconds, or is written as a player shows it, such as 1:02.5. Here 1.250 can only be a fraction."""
    try:
        parts = [float(part.replace(",", ".")) for part in row.text("time_s").split(":")]
        if len(parts) > 3 or not all(0 <= part < 1e7 for part in parts):
            raise ValueError
    except ValueError:
        raise InputError(f"{row.place}: time_s is {row.text('time_s')!r}. Give seconds, or minutes:seconds.") from None
    return sum(part * 60.0**place for place, part in enumerate(reversed(parts)))


def score_drive(events: Iterable[Event], truth: Truth) -> DriveScore:
    """Score the `passed` and `limit` events of one recording."""
    passed, limits, seconds = [], list[tuple[float, LimitValue]](), 0.0
    for event in events:
        if isinstance(event, FrameResult):
            seconds = event.time_s
        elif isinstance(event, PassedEvent) and event.prediction.class_id is not None:
            passed.append((event.time_s, event.prediction.class_id))
        elif isinstance(event, LimitEvent):
            limits.append((event.time_s, event.kmh or event.state))
    if (last_s := max(time_s for time_s, _ in (*truth.signs, *truth.limits, (0, 0)))) > seconds + MATCH_S:
        raise InputError(
            f"The table goes on to {last_s:g} s, and the video ends at {seconds:.1f} s. Give its own table."
        )
    right, wrong, doubled, false = _count_events(passed, truth.signs)
    shares = _time_by_outcome(limits, truth.limits, seconds)
    known_s = sum(shares.values())
    changes = [
        pair
        for before, pair in itertools.pairwise([(0, "unknown"), *truth.limits])
        if pair[1] != before[1] and pair[0] > 0
    ]
    return DriveScore(
        seconds=seconds,
        signs=len(truth.signs),
        right=right,
        missed=len(truth.signs) - right - wrong,
        wrong=wrong,
        doubled=doubled,
        false=false,
        false_per_hour=false * 3600 / max(seconds, 1e-9),
        limit_seconds=known_s,
        limit_right=shares["right"] / max(known_s, 1e-9),
        limit_wrong=shares["wrong"] / max(known_s, 1e-9),
        limit_unknown=shares["unknown"] / max(known_s, 1e-9),
        changes=len(changes),
        changes_in_time=sum(value in _between(limits, at_s, at_s + GRACE_S) for at_s, value in changes),
    )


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


def _time_by_outcome(
    given: Sequence[tuple[float, LimitValue]], true: Sequence[tuple[float, LimitValue]], seconds: float
) -> dict[str, float]:
    """Return the seconds with the right limit, a wrong one and none.

    Where the table says unknown, as after an end sign, saying so earns nothing, and giving a limit is wrong.
    """
    edges = {0.0, seconds, *(time_s for time_s, _ in given)}
    edges |= {time_s + shift for time_s, _ in true for shift in (-GRACE_S, 0, GRACE_S)}
    totals = dict.fromkeys(("right", "wrong", "unknown"), 0.0)
    for start_s, end_s in itertools.pairwise(sorted(edge for edge in edges if 0 <= edge <= seconds)):
        middle_s = (start_s + end_s) / 2
        [ours], [theirs] = _between(given, middle_s, middle_s), _between(true, middle_s, middle_s)
        is_right = ours in _between(true, middle_s - GRACE_S, middle_s + GRACE_S)
        if theirs != "unknown" or (ours != "unknown" and not is_right and true and middle_s > true[0][0]):
            totals["unknown" if ours == "unknown" else "right" if is_right else "wrong"] += end_s - start_s
    return totals
