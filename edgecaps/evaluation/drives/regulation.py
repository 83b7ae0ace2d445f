"""The verdict of the real-world driving test in Annex I of Regulation (EU) 2021/1958, points 3.4.2.5.2 and 4.3."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from edgecaps.evaluation.drives.progress import Progress
from edgecaps.evaluation.drives.shares import Shares, score_limits
from edgecaps.evaluation.drives.truth import LimitValue, Road, Truth

_LEAST_RIGHT, _LEAST_RIGHT_ON_EACH_ROAD = 0.9, 0.8
_LEAST_SHARE_OF_EACH_ROAD, _LEAST_SHARE_IN_DARKNESS = 0.25, 0.15
_TEST_KM, _SHORTENED_TEST_KM = 400, 300
_LAST_KM, _STEADY_WITHIN = 50, 0.05
"""By agreement, a shortened test counts if its running share varied by no more than this over its last kilometres."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Verdict:
    passes: bool
    """Whether the limit was right over 90% of the distance, and over 80% on each kind of road that was driven."""
    counts: bool
    """Whether the route is long and varied enough for that to count."""
    failures: list[str]
    objections: list[str]
    """Why it does not pass, and why the route does not count."""
    by_road: dict[str, Shares]
    in_darkness: Shares | None

    def in_words(self) -> list[str]:
        parts = {**self.by_road, **({"In darkness": self.in_darkness} if self.in_darkness else {})}
        lines = [f"{name.capitalize()}, {shares.total / 1000:.2f} km: {shares}" for name, shares in parts.items()]
        result = "pass" if self.passes else f"fail, since {'; '.join(self.failures)}"
        lines.append(f"Against the 90% and 80% of Regulation 2021/1958: {result}")
        if not self.counts:
            lines.append(f"This route does not count as its test: {'; '.join(self.objections)}")
        return lines


def judge(limits: Sequence[tuple[float, LimitValue]], truth: Truth, metres: Progress, overall: Shares) -> Verdict:
    end_s = float(metres.times_s[-1])
    failures = []
    if overall.right + _ROUNDING < _LEAST_RIGHT:
        failures.append(f"it is right over {overall.right:.1%} of the distance")
    objections = _on_length(limits, truth, metres, overall)
    by_road: dict[str, Shares] = {}
    for road in get_args(Road) if truth.roads else ():
        shares = score_limits(limits, truth.limits, end_s, metres.only_while(truth.roads, road))
        if shares.total:
            by_road[road] = shares
            if shares.right + _ROUNDING < _LEAST_RIGHT_ON_EACH_ROAD:
                failures.append(f"it is right over {shares.right:.1%} of the {road} distance")
        if (share := _share(shares, overall)) < _LEAST_SHARE_OF_EACH_ROAD:
            objections.append(f"{share:.0%} of it is {road}, where {_LEAST_SHARE_OF_EACH_ROAD:.0%} must be")
    if not truth.roads:
        objections.append("the table has no column road")
    dark = score_limits(limits, truth.limits, end_s, metres.only_while(truth.darkness, True))
    if (share := _share(dark, overall)) < _LEAST_SHARE_IN_DARKNESS:
        objections.append(f"{share:.0%} of it is marked dark, where {_LEAST_SHARE_IN_DARKNESS:.0%} must be")
    elif share > 1 - _ROUNDING:
        objections.append("none of it is in daylight")
    return Verdict(not failures, not objections, failures, objections, by_road, dark if dark.total else None)


def _share(part: Shares, overall: Shares) -> float:
    return part.total / overall.total + _ROUNDING if overall.total else 0.0


def _on_length(
    limits: Sequence[tuple[float, LimitValue]], truth: Truth, metres: Progress, overall: Shares
) -> list[str]:
    km = overall.total / 1000
    if round(km) >= _TEST_KM:
        return []
    objection = f"it has {km:.1f} km with a true limit, where {_TEST_KM} are needed"
    if km <= _SHORTENED_TEST_KM:
        return [objection]
    marks_s = np.interp(metres.total - 1000 * np.arange(0, _LAST_KM + 1, 2), metres.amounts, metres.times_s)
    running = [score_limits(limits, truth.limits, mark_s, metres).right for mark_s in marks_s]
    is_steady = max(abs(share - overall.right) for share in running) <= _STEADY_WITHIN
    return (
        [f"{objection}, though its last {_LAST_KM} km are steady enough to end by agreement"]
        if is_steady
        else [objection]
    )
