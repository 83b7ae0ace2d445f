"""Steps one drive's limit: it gathers the signs of one place from all cameras, and forgets after a long way."""

import math
from collections.abc import Sequence

from edgecaps.runtime.drive.limit.machine import Forgetting, Limit, Outdated, PassedSign, Passing, Turn, step
from edgecaps.runtime.drive.limit.map_limit import MapLimit
from edgecaps.runtime.drive.limit.rules import Rules
from edgecaps.runtime.drive.tuning import SAME_PLACE_M, USUAL_SPEED_M_S
from edgecaps.runtime.events import IgnoredEvent, PassedEvent

_MAP_ERROR_M = 40.0
"""A map that changes within this way after a sign speaks of that very sign, which overrules it."""


class LimitKeeper:
    def __init__(self, rules: Rules, forget_after_s: float, limit: Limit) -> None:
        self.limit = limit
        """What the signs alone give."""
        self.in_force = limit
        """That, together with any map."""
        self._map = MapLimit(rules, limit)
        self._rules = rules
        self._forget_after_m = forget_after_s * USUAL_SPEED_M_S
        self._last_sign_m: float | None = None
        # The place that was passed last, since another track or camera may yet add a sign to it.
        self._place_m = -math.inf
        self._place_signs: tuple[PassedSign, ...] = ()
        self._before_place = self.limit

    def go_by(self, events: Sequence[PassedEvent | IgnoredEvent], distance_m: float) -> None:
        """Take the outcomes at one place. Those that were passed or have vanished count."""
        counted = [event for event in events if isinstance(event, PassedEvent) or event.reason == "vanished"]
        signs = tuple(sign for sign in map(_as_passed_sign, counted) if sign.kind != "other")
        if not signs:
            return
        if abs(distance_m - self._place_m) > SAME_PLACE_M:
            self._place_m = distance_m
            self._place_signs = ()
            self._before_place = self.limit
        self._place_signs += signs
        numbers = [sign.posted for sign in signs if sign.kind == "limit" and sign.posted is not None]
        lowest = self._rules.speed_after(min(numbers), self.limit.surroundings.area).kmh if numbers else None
        self._become(step(self._before_place, Passing(self._place_signs), self._rules), lowest or math.inf)
        if any(sign.kind not in self._rules.silent_boards for sign in signs):
            self._last_sign_m = distance_m

    def interrupt(self, happening: Forgetting | Outdated | Turn) -> None:
        self._become(step(self.limit, happening, self._rules))
        self.leave_place()

    def hear_map(self, kmh: float, time_s: float, distance_m: float) -> None:
        is_lower = self._map.hear(kmh, time_s, self.limit)
        is_at_the_last_sign = abs(distance_m - self._place_m) < _MAP_ERROR_M
        if is_lower and not is_at_the_last_sign:
            self.interrupt(Outdated())
        self.in_force = self._map.fused(self.limit)

    def leave_place(self) -> None:
        """The next sign stands somewhere else, however short the way to it."""
        self._place_m = -math.inf

    def drive_to(self, distance_m: float, time_s: float) -> None:
        self._map.lapse(time_s)
        self.in_force = self._map.fused(self.limit)
        if self._last_sign_m is None:
            self._last_sign_m = distance_m
        elif abs(distance_m - self._last_sign_m) > self._forget_after_m:
            self.interrupt(Forgetting("timeout"))
            self._last_sign_m = distance_m

    def _become(self, limit: Limit, lowest_sign_kmh: float = math.inf) -> None:
        self._map.follow(self.limit, limit, lowest_sign_kmh)
        self.limit = limit
        self.in_force = self._map.fused(limit)


def _as_passed_sign(event: PassedEvent | IgnoredEvent) -> PassedSign:
    prediction = event.prediction
    return PassedSign(
        kind="unreadable" if prediction.class_id is None else prediction.kind,
        posted=prediction.posted,
        zone=event.zone,
        plate_kind=event.plate_kind,
        track_id=event.track_id,
        label=prediction.label,
        has_vanished=isinstance(event, IgnoredEvent),
    )
