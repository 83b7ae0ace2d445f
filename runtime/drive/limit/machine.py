"""The limit in force, as a pure step from a state and a happening to a state.

It starts unknown and never guesses. Doubt never leaves the higher number standing: it gives the lower one, or unknown.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from edgecaps.core.model.catalogue import Kind
from edgecaps.core.model.mountings import PlateKind
from edgecaps.core.units import Unit, to_kmh
from edgecaps.runtime.drive.limit.rules import Area, Rules, Speed
from edgecaps.runtime.events import Cause, LimitState

_BOARD_ORDER: tuple[Kind, ...] = ("play_street_end", "motorway_end", "town_end", "town", "motorway", "play_street")
"""On one pole, what ends is left before what begins is entered."""
_NO_LIMIT_KMH = 1000
"""How an unlimited road compares with numbers."""


class PassedSign(NamedTuple):
    kind: Kind | Literal["unreadable"]
    posted: int | None = None
    zone: bool = False
    plate_kind: PlateKind | None = None
    track_id: int | None = None
    label: str | None = None
    has_vanished: bool = False
    """Whether it is in doubt: neither surely ours and passed, nor ruled out."""


class Passing(NamedTuple):
    """The signs that stand at one place along the road: on one pole, on both sides, or on a gantry."""

    signs: tuple[PassedSign, ...]


class Forgetting(NamedTuple):
    """Signs may have gone by unseen."""

    cause: Literal["camera_fault", "timeout"]


class Outdated(NamedTuple):
    """The map shows a lower limit, whose sign was missed."""


class Turn(NamedTuple):
    """The vehicle has turned into another road."""


class Surroundings(NamedTuple):
    """What says which limit holds once a posted one ends."""

    area: Area | None = None
    zone: Speed | None = None
    may_be_in_a_town: bool = False
    """Whether this motorway began in a town, and so may end in it too."""

    def speed(self, rules: Rules) -> Speed | None:
        """Return what holds here without a posted limit, if that is known."""
        return self.zone or rules.implied.get(self.area or "")


@dataclass(frozen=True)
class Limit:
    state: LimitState = "unknown"
    kmh: int | None = None
    """The limit for this vehicle."""
    conditional_kmh: int | None = None
    """A limit that a plate restricts to other vehicles, some hours, wet roads or an exit."""
    cause: Cause = "start"
    track_id: int | None = None
    label: str | None = None
    """These two name the sign that caused it, if one did."""
    posted: int | None = None
    """The number on the sign or in the law, in `unit`. A lorry's `kmh` may be lower."""
    unit: Unit = "km/h"
    surroundings: Surroundings = Surroundings()  # noqa: RUF009  (a tuple)
    ends_at_a_turn: bool = False
    last_known_kmh: int | None = None
    """The last limit that was known on this drive, even if it has been forgotten since."""

    @property
    def value(self) -> tuple[LimitState, int | None, int | None]:
        """What a vehicle acts on."""
        return self.state, self.kmh, self.conditional_kmh


def step(limit: Limit, happening: Passing | Forgetting | Outdated | Turn, rules: Rules) -> Limit:
    """Return the limit after a happening. The order of the signs within one passing does not matter."""
    if isinstance(happening, Forgetting):
        after = Limit(cause=happening.cause)
    elif isinstance(happening, Outdated):
        after = _unknown("map", None, limit.surroundings)
    elif isinstance(happening, Turn):
        after = _after_turn(limit, rules)
    else:
        after = _after_passing(limit, happening.signs, rules)
    last_known_kmh = limit.last_known_kmh if after.state == "unknown" else after.kmh or _NO_LIMIT_KMH
    return replace(after, unit=rules.unit, last_known_kmh=last_known_kmh)


def _after_passing(limit: Limit, signs: Sequence[PassedSign], rules: Rules) -> Limit:
    signs = [sign for sign in signs if sign.kind != "other" and sign.kind not in rules.silent_boards]
    signs.sort(key=lambda sign: (sign.posted or 0, sign.zone, sign.plate_kind or "", sign.track_id or 0))
    conditional = [sign for sign in signs if _is_conditional(sign, rules)]
    # A plate may be hidden or misread on one side of the road, and then the other side speaks for both.
    with_plates = {(sign.kind, sign.posted) for sign in signs if sign.plate_kind is not None}
    conditions = {(sign.kind, sign.posted) for sign in conditional}
    binding = [sign for sign in signs if (sign.kind, sign.posted) not in conditions]
    is_for_lorries = {(sign.kind, sign.posted) for sign in binding if sign.plate_kind == "lorries"}
    sure = [s for s in binding if not s.has_vanished and (s.kind, s.posted) not in with_plates - is_for_lorries]
    doubtful = [sign for sign in binding if (sign.kind, sign.posted) not in {(s.kind, s.posted) for s in sure}]
    if any(sign.kind == "limit" and sign.plate_kind == "lorries" for sign in sure):
        # The other limits at this place are for cars.
        sure = [sign for sign in sure if sign.kind != "limit" or sign.plate_kind == "lorries"]

    after = _after_signs(limit, sure, rules)
    with_a_plate = [sign for sign in doubtful if not sign.has_vanished]
    if with_a_plate:
        highest_kmh = limit.last_known_kmh if after.state == "unknown" else after.kmh or _NO_LIMIT_KMH
        after = _after_doubtful_signs(after, doubtful, highest_kmh or math.inf, rules)
    elif doubtful:  # they may not be ours at all, and so never turn unknown into a number
        after = _after_doubtful_signs(after, doubtful, 0 if after.state == "unknown" else after.kmh or math.inf, rules)
    return _after_conditions(after, conditional, rules, names_the_cause=not binding)


def _is_conditional(sign: PassedSign, rules: Rules) -> bool:
    return sign.plate_kind in ("hours", "wet", "arrow") or (sign.plate_kind == "lorries" and not rules.is_heavy)


def _after_signs(limit: Limit, signs: Sequence[PassedSign], rules: Rules) -> Limit:
    for kind in _BOARD_ORDER:
        if board := next((sign for sign in signs if sign.kind == kind), None):
            limit = _after_board(limit, board, rules)
    if ends := [sign for sign in signs if sign.kind == "end"]:
        limit = _after_ends(limit, ends, rules)
    if limits := [sign for sign in signs if sign.kind == "limit"]:
        limit = _after_limits(limit, limits, rules)
    if unreadable := next((sign for sign in signs if sign.kind == "unreadable"), None):
        limit = _unknown("unreadable", unreadable, limit.surroundings)
    return limit


def _after_doubtful_signs(limit: Limit, signs: Sequence[PassedSign], highest_kmh: float, rules: Rules) -> Limit:
    """They may or may not be meant for us. So they count only if they raise nothing."""
    if_meant = _after_signs(limit, signs, rules)
    cause: Cause = "vanished" if any(sign.has_vanished for sign in signs) else "plate"
    if if_meant.state == "limit" and (if_meant.kmh or 0) <= highest_kmh:
        return if_meant if if_meant.value == limit.value else replace(if_meant, cause=cause)
    is_same_area = if_meant.surroundings.area == limit.surroundings.area
    return _unknown(cause, signs[0], limit.surroundings if is_same_area else Surroundings(zone=limit.surroundings.zone))


def _after_conditions(limit: Limit, signs: Sequence[PassedSign], rules: Rules, names_the_cause: bool) -> Limit:
    if not signs:
        return limit
    numbers = [sign.posted for sign in signs if sign.kind == "limit" and sign.posted is not None]
    conditional_kmh = rules.speed_after(min(numbers), limit.surroundings.area).kmh if numbers else None
    limit = replace(limit, conditional_kmh=conditional_kmh)
    if not names_the_cause:
        return limit
    return replace(limit, cause="plate" if numbers else "end", track_id=signs[0].track_id, label=signs[0].label)


def _after_board(limit: Limit, sign: PassedSign, rules: Rules) -> Limit:
    match sign.kind:
        case "town":
            return _implied(sign.kind, sign, Surroundings("town"), rules)
        case "motorway":
            in_a_town = limit.surroundings.area == "town" or limit.surroundings.may_be_in_a_town
            return _implied(sign.kind, sign, Surroundings("motorway", may_be_in_a_town=in_a_town), rules)
        case "motorway_end" if limit.surroundings.may_be_in_a_town:
            return _unknown(sign.kind, sign, Surroundings())
        case "town_end" | "motorway_end":
            return _implied(sign.kind, sign, Surroundings(rules.after.get(sign.kind)), rules)
        case "play_street":
            return _at(rules.implied.get(sign.kind), sign.kind, sign, _in_a_town(limit.surroundings))
    return _implied("play_street_end", sign, _in_a_town(limit.surroundings), rules)


def _after_ends(limit: Limit, signs: Sequence[PassedSign], rules: Rules) -> Limit:
    zone = limit.surroundings.zone
    for sign in signs:
        if sign.zone or (zone is not None and sign.posted == zone.posted):
            is_rural = _is_above_towns(sign.posted, rules)
            area = limit.surroundings.area if is_rural else rules.after.get("zone_end")
            return _implied("zone_end", sign, Surroundings(None if is_rural and area == "town" else area), rules)
    for sign in signs:
        kmh = None if sign.posted is None else rules.speed_after(sign.posted, limit.surroundings.area).kmh
        ends_only_the_condition = kmh is not None and kmh == limit.conditional_kmh != limit.kmh
        if not ends_only_the_condition:
            return _implied("end", sign, limit.surroundings, rules)
    return replace(limit, conditional_kmh=None, cause="end", track_id=signs[0].track_id, label=signs[0].label)


def _after_limits(limit: Limit, signs: Sequence[PassedSign], rules: Rules) -> Limit:
    sign = signs[-1]
    if sign.posted is None or any(other.posted != sign.posted for other in signs):
        return _unknown("conflict", signs[0], limit.surroundings)
    area, zone, _ = limit.surroundings
    speed = rules.speed_after(sign.posted, area)
    if sign.zone:
        in_the_zone = Surroundings(area, speed)
        return _at(speed, "zone", sign, in_the_zone if _is_above_towns(sign.posted, rules) else _in_a_town(in_the_zone))
    if zone is not None and sign.posted > (zone.posted or 0):
        zone = None  # a higher limit cannot stand inside a zone, so the zone's end has been missed
    return replace(_at(speed, "sign", sign, limit.surroundings._replace(zone=zone)), ends_at_a_turn=True)


def _after_turn(limit: Limit, rules: Rules) -> Limit:
    """A posted limit ends, and so does a motorway. A zone or a town stays."""
    area, zone, _ = limit.surroundings
    if area != "motorway" and not limit.ends_at_a_turn:
        return limit if limit.conditional_kmh is None else replace(limit, conditional_kmh=None, cause="turn")
    surroundings = Surroundings(None if area == "motorway" else area, zone)
    after = _at(surroundings.speed(rules), "turn", None, surroundings)
    is_no_higher = after.kmh is not None and limit.kmh is not None and after.kmh <= limit.kmh
    return after if is_no_higher else _unknown("turn", None, surroundings)


def _is_above_towns(posted: int | None, rules: Rules) -> bool:
    """A zone with such a number lies in the country, as the Dutch ones of 60 do."""
    town = rules.implied.get("town")
    return town is not None and to_kmh(posted or 0, rules.unit) > (town.kmh or math.inf)


def _in_a_town(surroundings: Surroundings) -> Surroundings:
    """Most zones, and all play streets, lie in towns, so any other area was wrong."""
    return surroundings if surroundings.area is None else surroundings._replace(area="town")


def _implied(cause: Cause, sign: PassedSign, surroundings: Surroundings, rules: Rules) -> Limit:
    """Return what the rules give where no limit is posted."""
    area, zone, _ = surroundings
    if zone is not None and rules.implied:
        return _at(zone, cause, sign, surroundings)
    if cause.endswith("end") and cause in rules.implied:
        return replace(_at(rules.implied[cause], cause, sign, surroundings), ends_at_a_turn=True)
    return _at(rules.implied.get(area or ""), cause, sign, surroundings)


def _at(speed: Speed | None, cause: Cause, sign: PassedSign | None, surroundings: Surroundings) -> Limit:
    limit = _unknown(cause, sign, surroundings)
    if speed is None:
        return limit
    return replace(limit, state="unlimited" if speed.kmh is None else "limit", kmh=speed.kmh, posted=speed.posted)


def _unknown(cause: Cause, sign: PassedSign | None, surroundings: Surroundings) -> Limit:
    limit = Limit(cause=cause, surroundings=surroundings)
    return limit if sign is None else replace(limit, track_id=sign.track_id, label=sign.label)
