"""Steps one drive's limit: it gathers the signs of one place from all cameras, and forgets after a long way."""

import math
from collections.abc import Sequence

from edgecaps.runtime.drive.limit.machine import Forgetting, Limit, PassedSign, Passing, Turn, step
from edgecaps.runtime.drive.limit.rules import Rules
from edgecaps.runtime.drive.tuning import SAME_PLACE_M, USUAL_SPEED_M_S
from edgecaps.runtime.events import IgnoredEvent, PassedEvent


class LimitKeeper:
    def __init__(self, rules: Rules, forget_after_s: float, limit: Limit) -> None:
        self.limit = limit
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
        self.limit = step(self._before_place, Passing(self._place_signs), self._rules)
        if any(sign.kind not in self._rules.silent_boards for sign in signs):
            self._last_sign_m = distance_m

    def interrupt(self, happening: Forgetting | Turn) -> None:
        self.limit = step(self.limit, happening, self._rules)
        self.leave_place()

    def leave_place(self) -> None:
        """The next sign stands somewhere else, however short the way to it."""
        self._place_m = -math.inf

    def drive_to(self, distance_m: float) -> None:
        if self._last_sign_m is None:
            self._last_sign_m = distance_m
        elif abs(distance_m - self._last_sign_m) > self._forget_after_m:
            self.interrupt(Forgetting("timeout"))
            self._last_sign_m = distance_m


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
