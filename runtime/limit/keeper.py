"""Feeds one vehicle's state machine from the events of its sources, and reports each change."""

import math
from collections.abc import Sequence

from edgecaps.runtime.events import Event, FrameResult, Header, LimitEvent, PassedEvent
from edgecaps.runtime.limit.machine import Forgetting, Limit, PassedSign, Passing, step
from edgecaps.runtime.limit.rules import Rules

BLIND_S = 1.2
"""On a motorway a sign is readable for about this long, so a longer time without a picture may hide one."""
FORGET_AFTER_S = 300.0
"""After this long without any sign, the vehicle has probably turned off the road that the limit was for."""
_SAME_PLACE_S = 0.7
"""Signs that two cameras pass within this time stand at one place."""
_BLACK, _BLACK_TEST_STEP_PX = 12, 24
"""A recording does not say when its lens was covered. A frame with no pixel above this level shows nothing."""


class LimitKeeper:
    def __init__(self, rules: Rules, forget_after_s: float = FORGET_AFTER_S) -> None:
        self._rules, self._forget_after_s = rules, forget_after_s
        self._limit, self._has_started = Limit(), False
        self._picture_s: dict[str, float] = {}
        self._sign_s = self._passed_s = -math.inf
        self._passed_by = ""
        self._before_passing: tuple[Limit, Passing] = (self._limit, Passing(()))

    def with_changes(self, header: Header, events: Sequence[Event]) -> list[Event]:
        """Take one turn of a source, even an empty one, and return its events with any change of the limit.

        The change comes before the frame's result, so that no output takes a new frame to confirm the old limit.
        """
        before = self._limit
        passed = [event for event in events if isinstance(event, PassedEvent)]
        for place in dict.fromkeys(event.place for event in passed):
            self._pass(header, [event for event in passed if event.place == place])
        self._watch(header, next((event for event in events if isinstance(event, FrameResult)), None), bool(passed))
        if not self._has_started and events:
            self._has_started = True
            return [*events, self._event(header)]
        if self._limit.value == before.value:
            return list(events)
        return [*passed, self._event(header), *(event for event in events if not isinstance(event, PassedEvent))]

    def _pass(self, header: Header, events: Sequence[PassedEvent]) -> None:
        signs = tuple(
            PassedSign(
                "unreadable" if e.prediction.class_id is None else e.prediction.kind,
                e.prediction.kmh,
                e.zone,
                e.plate,
                e.track_id,
            )
            for e in events
        )
        limit = self._limit
        if header.source != self._passed_by and header.time_s - self._passed_s < _SAME_PLACE_S:
            limit, signs = self._before_passing[0], self._before_passing[1].signs + signs
        self._before_passing, self._passed_s, self._passed_by = (limit, Passing(signs)), header.time_s, header.source
        self._limit, self._sign_s = step(limit, Passing(signs), self._rules), header.time_s

    def _watch(self, header: Header, result: FrameResult | None, has_passed: bool) -> None:
        """Forget the limit if a sign may have gone by unseen."""
        source, now_s = header.source, header.time_s
        picture_s = self._picture_s.get(source, math.inf)
        # What another camera has passed since this one went blind still holds.
        is_covered = not has_passed and self._passed_by != source and self._passed_s > picture_s
        if now_s - picture_s > BLIND_S and not is_covered:
            self._limit, self._passed_s = step(self._limit, Forgetting("camera_fault"), self._rules), -math.inf
        if result is not None:
            if result.frame.image_bgr[::_BLACK_TEST_STEP_PX, ::_BLACK_TEST_STEP_PX].max() > _BLACK or result.signs:
                self._picture_s[source] = now_s
            if any(sign.prediction.class_id is not None for sign in result.signs):
                self._sign_s = now_s
        if now_s - self._sign_s > self._forget_after_s and self._limit != Limit(cause=self._limit.cause):
            self._limit = step(self._limit, Forgetting("timeout"), self._rules)

    def _event(self, header: Header) -> LimitEvent:
        limit = self._limit
        return LimitEvent(header, limit.state, limit.kmh, limit.conditional_kmh, limit.cause, limit.track_id)
