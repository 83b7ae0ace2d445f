"""When the vehicle goes by each sign of one source."""

import math
from collections.abc import Sequence

from edgecaps.runtime.events import Frame, Header, PassedEvent, Sign
from edgecaps.runtime.limit.approach import Approach
from edgecaps.runtime.limit.road_motion import RoadMotion

_SAME_PLACE_WIDTHS, _SAME_SIZE = 0.6, 1.5
"""A new track continues a sign if it starts this near it, at about its size. Tracks part when the reading changes."""
_JOIN_WITHIN_S = 0.7
_HIDDEN_S = 3.0
"""A sign may be hidden for this long and come back."""
_SHORTEST_WAIT_S, _LONGEST_WAIT_S = 0.3, 1.8
"""A sign that has surely gone is passed at its time of contact, but within these times of its last sighting."""
_SURELY_GONE_S, _FARTHEST_CONTACT_S = 1.5, 8.0
"""A sign that is lost this long before contact has surely gone, and one lost earlier than the second is not passed."""
_TOO_NEAR_TO_STOP_S = 1.0
"""A sign leaves the picture some 8 m ahead. If that is less than this away, only an emergency stop ends before it."""
_TOGETHER_S, _TOGETHER_SHARE = 0.6, 0.25
"""Times of contact this near, plus this share of the time that was extrapolated, are one place along the road."""
_MOSTLY = 0.75
_MOST_APPROACHES = 256


class Passings:
    def __init__(self) -> None:
        self._approaches: list[Approach] = []
        self._road = RoadMotion()
        self._places, self._last_s = 0, math.inf

    def update(
        self, header: Header, frame: Frame, signs: Sequence[Sign], confirmed: Sequence[Sign]
    ) -> list[PassedEvent]:
        """Take a frame's tracked signs and those that it confirms. Return the signs that the vehicle has now passed."""
        passed = self._due(header, frame.time_s, {sign.track_id for sign in signs})
        by_track = {track_id: approach for approach in self._approaches for track_id in approach.track_ids}
        seen: list[Approach] = []
        # Signs that were read come first, then those whose track is known.
        for sign in sorted(signs, key=lambda sign: (sign.track_id not in by_track, sign.prediction.class_id is None)):
            approach = by_track.get(sign.track_id)
            if approach is None or approach in seen:
                approach = self._continued_by(sign, frame.time_s, seen)
            elif sign.prediction.class_id is None and _is_led_astray(approach, sign, frame.time_s):
                continue  # clutter near a sign that is hidden or gone
            if approach is None and _is_worth_following(sign) and len(self._approaches) < _MOST_APPROACHES:
                self._approaches.append(approach := Approach())
            if approach is not None:
                approach.add(frame, sign)
                approach.is_confirmed |= any(other.track_id == sign.track_id for other in confirmed)
                seen.append(approach)
        self._watch_road(frame, [a for a in seen if a.is_confirmed and not a.rides_along])
        return passed

    def finish(self, header: Header) -> list[PassedEvent]:
        """At the end of a recording, return the signs that were gone by then and only waited for their moment."""
        gone = [a for a in self._approaches if header.time_s - a.last.time_s >= _SHORTEST_WAIT_S]
        self._approaches = [approach for approach in gone if not approach.is_paused_at(header.time_s)]
        return self._due(header, math.inf, set())

    def _continued_by(self, sign: Sign, time_s: float, seen: Sequence[Approach]) -> Approach | None:
        fitting = (
            approach for approach in self._approaches if approach not in seen and _continues(approach, sign, time_s)
        )
        return max(fitting, key=lambda approach: len(approach.sightings), default=None)

    def _watch_road(self, frame: Frame, in_view: Sequence[Approach]) -> None:
        """Mark the signs that keep their distance while the road goes by, and time a stop just short of a sign."""
        frame_s, self._last_s = max(frame.time_s - self._last_s, 0), frame.time_s
        slow = [approach for approach in in_view if approach.contact_s() > _FARTHEST_CONTACT_S]
        leaving = [a for a in self._approaches if a.is_confirmed and a.left_the_picture() and _may_stop_before(a)]
        pace = self._road.pace(frame) if slow or leaving else None
        for approach in leaving:
            approach.note_pace(pace, frame.time_s, frame_s)
        for approach in slow if pace is not None else ():
            votes = approach.road_votes
            votes.append(pace == "driving")
            approach.rides_along = sum(votes) >= _MOSTLY * (votes.maxlen or 0) and approach.keeps_its_distance()

    def _due(self, header: Header, now_s: float, track_ids: set[int | None]) -> list[PassedEvent]:
        """Remove the signs that are gone, and return an event for each that was passed, place by place."""
        gone = [
            a for a in self._approaches if now_s - a.last.time_s >= _SHORTEST_WAIT_S and not a.track_ids & track_ids
        ]
        due = [approach for approach in gone if now_s - approach.last.time_s - approach.stood_s >= _wait_s(approach)]
        dropped, events = [approach for approach in due if not _is_passable(approach)], []
        self._approaches = [approach for approach in self._approaches if approach not in dropped]
        for first in sorted((approach for approach in due if approach not in dropped), key=_passing_s):
            if first not in self._approaches:
                continue
            together = [a for a in self._approaches if a is first or (_is_passable(a) and _are_together(first, a))]
            # Wait for the other side of the road, or one of two different limits would hold for a moment.
            if any(approach not in gone or approach.is_paused_at(now_s) for approach in together):
                continue
            self._places += 1
            for approach in together:
                self._approaches.remove(approach)
                if (reading := approach.reading()) is not None:
                    last, prediction = approach.last.sign, reading.sign.prediction
                    track_id = reading.sign.track_id or 0
                    events.append(
                        PassedEvent(header, track_id, last.box_xyxy, prediction, *reading.mounting, self._places)
                    )
        return events


def _is_worth_following(sign: Sign) -> bool:
    """Most of the detector's boxes are clutter that neither model believes in."""
    return sign.prediction.class_id is not None or (sign.detector_score or 1) >= 0.4


def _continues(approach: Approach, sign: Sign, time_s: float) -> bool:
    x1, y1, x2, y2 = sign.box_xyxy
    size = math.sqrt((x2 - x1) * (y2 - y1))
    is_near = math.dist(approach.expected(time_s), ((x1 + x2) / 2, (y1 + y2) / 2)) < _SAME_PLACE_WIDTHS * size
    is_soon = time_s - approach.last.time_s <= _JOIN_WITHIN_S
    return is_soon and is_near and 1 / _SAME_SIZE < size / approach.last.size < _SAME_SIZE


def _is_led_astray(approach: Approach, sign: Sign, time_s: float) -> bool:
    """Whether the tracker gave this box to a sign that matters, though it lies off that sign's course."""
    if not approach.is_confirmed:  # its course is less sure, so it is guarded only once it is lost
        is_lost = time_s - approach.last.time_s >= _SHORTEST_WAIT_S
        if not (is_lost and any(sighting.may_be_limit for sighting in approach.sightings)):
            return False
    return not _continues(approach, sign, time_s)


def _contact_s(approach: Approach) -> float:
    """At a walking pace a sign hardly grows, so only its leaving the picture says that it is being passed."""
    contact_s = approach.contact_s()
    return _SURELY_GONE_S if contact_s > _FARTHEST_CONTACT_S and approach.crept_out() else contact_s


def _may_stop_before(approach: Approach) -> bool:
    return _TOO_NEAR_TO_STOP_S < _contact_s(approach) <= _FARTHEST_CONTACT_S


def _wait_s(approach: Approach) -> float:
    contact_s = _contact_s(approach)
    if contact_s <= _SURELY_GONE_S or (contact_s <= _FARTHEST_CONTACT_S and approach.left_the_picture()):
        return min(max(contact_s, _SHORTEST_WAIT_S), _LONGEST_WAIT_S)
    return min(contact_s, _HIDDEN_S if approach.is_confirmed else _JOIN_WITHIN_S)


def _is_passable(approach: Approach) -> bool:
    farthest_s = _FARTHEST_CONTACT_S if approach.is_confirmed else _HIDDEN_S
    return not approach.rides_along and _contact_s(approach) <= farthest_s and approach.reading() is not None


def _passing_s(approach: Approach) -> float:
    return approach.last.time_s + approach.stood_s + _contact_s(approach)


def _are_together(first: Approach, second: Approach) -> bool:
    slack_s = _TOGETHER_S + _TOGETHER_SHARE * min(_contact_s(first), _contact_s(second))
    return abs(_passing_s(first) - _passing_s(second)) <= slack_s
