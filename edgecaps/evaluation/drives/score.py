"""All figures of one drive."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from edgecaps.core.errors import InputError
from edgecaps.evaluation.drives.progress import Progress
from edgecaps.evaluation.drives.regulation import Verdict, judge
from edgecaps.evaluation.drives.shares import GRACE_S, Shares, changes_followed, score_limits
from edgecaps.evaluation.drives.signs import MATCH_S, Passing, SignOutcome, sign_outcomes
from edgecaps.evaluation.drives.truth import LimitValue, Truth
from edgecaps.runtime.outputs.history.history import History
from edgecaps.runtime.outputs.history.itinerary import Sample
from edgecaps.runtime.outputs.history.words import clock

_LEAST_WITH_MOTION = 0.95
"""With a speed for less of the drive than this, a share of its distance would be that of another drive."""
_MOST_NAMED_SIGNS = 20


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
    """What could not be used of the video or the motion."""
    sign_outcomes: list[SignOutcome]
    """Each true sign with its delay and outcome, and each event that has no true sign."""
    verdict: Verdict | None
    """That of Regulation 2021/1958. It needs the vehicle's motion too."""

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
        lines.append(f"{self.changes_in_time} of its {self.changes} changes were followed within {GRACE_S:g} s")
        return lines + (self.verdict.in_words() if self.verdict else [])

    def mistakes_in_words(self) -> list[str]:
        mistakes = [one for one in self.sign_outcomes if not one.is_in_time]
        lines = [f"{clock(one.time_s, 1)} {one.label}: {one.in_words()}" for one in mistakes[:_MOST_NAMED_SIGNS]]
        more = len(mistakes) - len(lines)
        return lines + ([f"and {more} more, which --json and --html list"] if more else [])


def score_drive(
    history: History, truth: Truth, labels: Mapping[int, str], speeds: Sequence[Sample] | None = None
) -> DriveScore:
    """Score the one drive of a history. `speeds` take the place of those that it has itself."""
    if not history.drives:
        raise InputError("There is no drive to score. Give a video, a folder of clips, a bag, or the log of a run.")
    [drive] = history.drives.values()
    if not drive.has_frames:  # then the log's last line need not be the drive's end
        drive.reach("", max(truth.last_s, speeds[-1].time_s if speeds else 0))
    end_s = drive.clips[-1].end_s
    if truth.last_s > end_s + MATCH_S:
        raise InputError(
            f"The table goes on to {truth.last_s:g} s, and the drive ends at {end_s:.1f} s. Give its own table."
        )
    faults = [fault.words for fault in history.faults if fault.line["type"] == "error"]
    seconds = Progress.in_seconds(drive.clips)
    metres, covered = seconds.in_metres(drive.samples if speeds is None else speeds)
    lacks_motion = any(fault.line.get("state") == "no_motion" for fault in history.faults)
    if covered < _LEAST_WITH_MOTION and (covered or lacks_motion or speeds is not None):
        faults.append(
            f"The motion covers {covered:.0%} of the drive, so there is no share of distance and no verdict. Give "
            "--motion for all of it, on the drive's clock."
        )
    way = metres if covered >= _LEAST_WITH_MOTION else None

    lines = (sign.line for sign in history.signs if sign.outcome == "passed" and sign.line["class_id"] is not None)
    passed = [Passing(line["time_s"], line["class_id"], line["label"]) for line in lines]
    outcomes = sign_outcomes(passed, truth.signs, labels, way)
    counts = collections.Counter(one.outcome for one in outcomes)
    limits: list[tuple[float, LimitValue]] = [
        (line["time_s"], line["kmh"] or line["state"]) for line, _, _ in drive.changes
    ]
    by_time = score_limits(limits, truth.limits, end_s, seconds)
    by_distance = None if way is None else score_limits(limits, truth.limits, end_s, way)
    changes, changes_in_time = changes_followed(limits, truth.limits)
    return DriveScore(
        seconds=seconds.total,
        signs=len(truth.signs),
        right=counts["right"],
        missed=counts["missed"],
        wrong=counts["wrong"],
        doubled=counts["doubled"],
        false=counts["false"],
        false_per_hour=counts["false"] * 3600 / max(seconds.total, 1e-9),
        limit_seconds=by_time.total,
        limit_right=by_time.right,
        limit_wrong=by_time.too_high + by_time.too_low,
        limit_unknown=by_time.unknown,
        changes=changes,
        changes_in_time=changes_in_time,
        faults=faults,
        by_time=by_time,
        by_distance=by_distance,
        sign_outcomes=outcomes,
        verdict=judge(limits, truth, way, by_distance) if way and by_distance and by_distance.total else None,
    )
