"""The limit in force as a pure step from a state and an input to a state. It starts unknown, and never guesses."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from edgecaps.core.catalogue import Kind
from edgecaps.runtime.limit.rules import Area, Rules
from edgecaps.runtime.log_lines import Cause, LimitState

_BOARD_ORDER: tuple[Kind, ...] = ("play_street_end", "motorway_end", "town_end", "town", "motorway", "play_street")
"""On one pole, what ends is left before what begins is entered."""


class PassedSign(NamedTuple):
    kind: Kind | Literal["unreadable"]
    kmh: int | None = None
    zone: bool = False
    plate: bool = False
    track_id: int | None = None


class Passing(NamedTuple):
    """The signs that stand at one place along the road: on one pole, on both sides, or on a gantry."""

    signs: tuple[PassedSign, ...]


class Forgetting(NamedTuple):
    """Signs may have gone by unseen."""

    cause: Literal["camera_fault", "timeout"]


@dataclass(frozen=True)
class Limit:
    state: LimitState = "unknown"
    kmh: int | None = None
    conditional_kmh: int | None = None
    """A limit whose plate restricts it to some vehicles, hours or weather."""
    cause: Cause = "start"
    track_id: int | None = None
    area: Area | None = None
    zone_kmh: int | None = None
    """These two say what holds once a posted limit ends."""

    @property
    def value(self) -> tuple[LimitState, int | None, int | None]:
        """What a vehicle acts on. The limit has changed when this has."""
        return self.state, self.kmh, self.conditional_kmh


def step(limit: Limit, happening: Passing | Forgetting, rules: Rules) -> Limit:
    """Return the limit after a happening. The order of the signs within one passing does not matter."""
    if isinstance(happening, Forgetting):
        return Limit(cause=happening.cause)
    signs = sorted(happening.signs, key=lambda sign: (sign.kmh or 0, sign.zone, sign.plate, sign.track_id or 0))
    for kind in _BOARD_ORDER:
        if board := next((sign for sign in signs if sign.kind == kind), None):
            limit = _after_board(limit, board, rules)
    for sign in signs:
        if sign.kind == "end":
            limit = _after_end(limit, sign, rules)
    limit = _after_limits(limit, [sign for sign in signs if sign.kind == "limit"])
    if unreadable := next((sign for sign in signs if sign.kind == "unreadable"), None):
        return Limit(cause="unreadable", track_id=unreadable.track_id, area=limit.area)
    return limit


def _implied(
    limit: Limit, rules: Rules, cause: Cause, sign: PassedSign, place: Literal["play_street"] | None = None
) -> Limit:
    """Return what the rules give where no limit is posted."""
    after = Limit(cause=cause, track_id=sign.track_id, area=limit.area, zone_kmh=limit.zone_kmh)
    if place is None and limit.zone_kmh is not None and rules.limits:
        return replace(after, state="limit", kmh=limit.zone_kmh)
    if (where := place or limit.area) is None or (implied := rules.limits.get(where)) is None:
        return after
    return replace(after, state="unlimited" if implied.kmh is None else "limit", kmh=implied.kmh)


def _leaving(rules: Rules, sign: Literal["town_end", "motorway_end", "zone_end"]) -> Limit:
    return Limit(area=rules.after[sign].area if sign in rules.after else None)


def _after_board(limit: Limit, sign: PassedSign, rules: Rules) -> Limit:
    match sign.kind:
        case "town" | "motorway":
            return _implied(Limit(area=sign.kind), rules, sign.kind, sign)
        case "town_end" | "motorway_end":
            return _implied(_leaving(rules, sign.kind), rules, sign.kind, sign)
        case "play_street":
            return _implied(limit, rules, sign.kind, sign, place="play_street")
    return _implied(limit, rules, "play_street_end", sign)


def _after_end(limit: Limit, sign: PassedSign, rules: Rules) -> Limit:
    ends_only_the_condition = sign.kmh is not None and limit.kmh != sign.kmh == limit.conditional_kmh
    if sign.plate or (ends_only_the_condition and not sign.zone):
        return replace(limit, conditional_kmh=None, cause="end", track_id=sign.track_id)
    if sign.zone or (sign.kmh is not None and sign.kmh == limit.zone_kmh):
        return _implied(_leaving(rules, "zone_end"), rules, "zone_end", sign)
    return _implied(limit, rules, "end", sign)


def _after_limits(limit: Limit, signs: list[PassedSign]) -> Limit:
    conditional = [sign for sign in signs if sign.plate]
    conditions = {sign.kmh for sign in conditional}
    # A plate may be hidden on one side of the road. A number that has one anywhere is not the main limit.
    main = [sign for sign in signs if sign.kmh not in conditions]
    if len({sign.kmh for sign in main}) > 1:
        limit = Limit(cause="conflict", track_id=main[0].track_id, area=limit.area)
    elif main:
        sign = main[-1]
        # A higher limit cannot stand inside a zone, so the zone's end has been missed.
        still_in_zone = limit.zone_kmh if (sign.kmh or 0) <= (limit.zone_kmh or 0) else None
        zone_kmh = sign.kmh if sign.zone else still_in_zone
        limit = Limit("limit", sign.kmh, None, "zone" if sign.zone else "sign", sign.track_id, limit.area, zone_kmh)
    if conditional:
        limit = replace(limit, conditional_kmh=conditional[0].kmh if len(conditions) == 1 else None)
        return limit if main else replace(limit, cause="plate", track_id=conditional[0].track_id)
    return limit
