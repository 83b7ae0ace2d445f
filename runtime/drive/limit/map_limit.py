"""How the limit of the user's own map and that of the signs make one.

| The signs say                                     | In force                                           |
| ------------------------------------------------- | -------------------------------------------------- |
| Nothing: at the start, after a turn or a timeout  | The map's                                          |
| A number that was passed                          | That, even if it is higher                         |
| What the rules give, after an end or a turn       | The lower of the two                               |
| Nothing, after a fault or a sign in doubt         | The map's, but no more than the last limit known   |

When the map's value changes to one below the limit in force, a sign has been missed, and the map takes over.
"""

import math
from dataclasses import replace

from edgecaps.core.units import from_kmh
from edgecaps.runtime.drive.limit.machine import Limit
from edgecaps.runtime.drive.limit.rules import Rules
from edgecaps.runtime.events import Cause

_LOST_AFTER_S = 2.5
"""A map that is asked every two seconds is still coming."""
_POSTED: tuple[Cause, ...] = ("sign", "zone", "town", "play_street", "restored")
_IN_DOUBT: tuple[Cause, ...] = ("camera_fault", "vanished", "unreadable", "conflict", "plate")


class MapLimit:
    def __init__(self, rules: Rules, by_signs: Limit) -> None:
        self._rules = rules
        self._kmh = 0.0
        """Its present value, or 0 if it has none."""
        self._last_kmh = 0.0
        """The last value that it had."""
        self._heard_s = -math.inf
        self._is_overruled = by_signs.cause in _POSTED
        self._ceiling_kmh = math.inf

    def hear(self, kmh: float, time_s: float, by_signs: Limit) -> bool:
        """Take the map's value. Return whether it has just changed to one below a known limit of the signs."""
        in_force = self.fused(by_signs)
        has_changed = self._last_kmh not in (0, kmh) and kmh != 0
        self._kmh = kmh
        self._last_kmh = kmh or self._last_kmh
        self._heard_s = time_s
        if not has_changed or by_signs.state == "unknown":
            return False
        return _rank(self._as_limit(kmh, by_signs)) < _rank(in_force)

    def lapse(self, time_s: float) -> None:
        if time_s - self._heard_s > _LOST_AFTER_S:
            self._kmh = 0

    def follow(self, before: Limit, after: Limit, doubtful_kmh: float = math.inf) -> None:
        """Note a step of the signs' limit, with the lowest number of any signs in doubt that caused it."""
        is_only_a_condition = after.cause == "plate" and after.conditional_kmh is not None and after.kmh == before.kmh
        if is_only_a_condition or (after == before and after.cause not in _IN_DOUBT):
            return
        if after.cause in _IN_DOUBT:
            in_force = self.fused(before)
            last_known_kmh = self._ceiling_kmh if in_force.state == "unknown" else _rank(in_force)
            self._ceiling_kmh = min(last_known_kmh, doubtful_kmh)
            self._is_overruled = False
        else:
            by_rules = after.surroundings.speed(self._rules) if after.cause == "turn" else None
            self._ceiling_kmh = by_rules.kmh if by_rules and by_rules.kmh else math.inf
            self._is_overruled = after.cause in _POSTED and after.state != "unknown"

    def fused(self, by_signs: Limit) -> Limit:
        if not self._kmh:
            has_stopped = self._last_kmh and by_signs.cause == "start"
            return replace(by_signs, cause="map") if has_stopped else by_signs
        if self._is_overruled and by_signs.state != "unknown":
            return by_signs
        by_map = self._as_limit(self._kmh, by_signs)
        if _rank(by_map) > self._ceiling_kmh:
            by_map = replace(by_map, state="limit", kmh=int(self._ceiling_kmh), posted=None)
        return by_map if by_signs.state == "unknown" or _rank(by_map) < _rank(by_signs) else by_signs

    def _as_limit(self, kmh: float, by_signs: Limit) -> Limit:
        """The vehicle's class caps it, as it does a sign."""
        limit = replace(by_signs, cause="map", track_id=None, label=None)
        if math.isfinite(kmh):
            speed = self._rules.speed_after(from_kmh(kmh, self._rules.unit), by_signs.surroundings.area)
            return replace(limit, state="limit", kmh=speed.kmh, posted=speed.posted)
        if math.isfinite(self._rules.highest_kmh):
            return replace(limit, state="limit", kmh=int(self._rules.highest_kmh), posted=None)
        return replace(limit, state="unlimited", kmh=None, posted=None)


def _rank(limit: Limit) -> float:
    return limit.kmh or math.inf
