"""Whether the vehicle is over the limit, by points 3.2.4 and 3.5.2.1 of Annex I of Regulation (EU) 2021/1958."""

from edgecaps.runtime.events import Stage

_TOLERANCE_KMH = 1.0
"""A speed within this much over the limit counts as equal to it."""
_SECOND_STAGE_AFTER_S = {1.0: 6.0, 1.1: 5.0, 1.2: 4.0, 1.3: 3.0}
"""For each multiple of the limit, how long the vehicle may go at least that fast before the second stage."""
_EXACT = 1e-9
"""Keeps 1.1 times 50 from being more than 55."""


class SpeedWarning:
    def __init__(self) -> None:
        self.stage: Stage = 0
        self._since_s: dict[float, float] = {}

    def update(self, time_s: float, speed_kmh: float | None, limit_kmh: int | None) -> None:
        """The first stage comes at once. The second lasts until the vehicle is no longer over the limit."""
        if speed_kmh is None or limit_kmh is None or abs(speed_kmh) <= limit_kmh + _TOLERANCE_KMH:
            self.stage = 0
            self._since_s = {}
            return
        reached = [multiple for multiple in _SECOND_STAGE_AFTER_S if abs(speed_kmh) + _EXACT >= multiple * limit_kmh]
        self._since_s = {multiple: self._since_s.get(multiple, time_s) for multiple in reached}
        is_due = any(
            time_s - since_s + _EXACT >= _SECOND_STAGE_AFTER_S[multiple] for multiple, since_s in self._since_s.items()
        )
        self.stage = 2 if is_due or self.stage == 2 else 1
