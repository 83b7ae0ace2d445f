"""Limits, their causes and the fates of signs in plain words, for the terminal and the pages."""

from edgecaps.core.units import from_kmh
from edgecaps.runtime.drive.limit.machine import Limit
from edgecaps.runtime.events import Cause, LimitEvent, Sign
from edgecaps.runtime.outputs.sightings import Outcome
from edgecaps.runtime.outputs.status import Status

_CAUSES: dict[Cause, str] = {
    "start": "no limit has been passed yet",
    "sign": "from a sign",
    "zone": "in a zone",
    "plate": "after a sign with a plate under it",
    "end": "after the end of a limit",
    "zone_end": "after the end of a zone",
    "town": "in a town",
    "town_end": "after the end of a town",
    "motorway": "on a motorway",
    "motorway_end": "after the end of a motorway",
    "play_street": "in a play street",
    "play_street_end": "after the end of a play street",
    "unreadable": "a limit could not be read",
    "conflict": "different limits stood side by side",
    "camera_fault": "{camera} missed some road, and no limit has been passed since",
    "timeout": "there has been no sign for a long way",
    "stopped": "the run has ended",
    "vanished": "after a sign that may not have been passed, or not be for us",
    "turn": "after a turn into another road",
    "restored": "kept from the last run, which ended standing",
}
_NEED_RULES = {"end", "zone_end", "town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end"}
OUTCOMES: dict[Outcome, str] = {
    "ahead": "ahead",
    "passed": "passed",
    "photographed": "in a photograph",
    "moving": "ignored: it moved with the traffic",
    "side_road": "ignored: it faces another road",
    "reflection": "ignored: it is a reflection",
    "vanished": "in doubt: it may not have been passed, or not be for us",
    "replaced": "another reading of this sign took its place",
    "gap": "ignored: the camera missed some road after it",
}


def limit_words(limit: Limit | LimitEvent | Status) -> str:
    if limit.kmh is None:
        return limit.state
    if limit.unit == "mph":
        return f"{from_kmh(limit.kmh, limit.unit)} mph ({limit.kmh} km/h)"
    return f"{limit.kmh} km/h"


def cause_words(cause: Cause, is_unknown: bool, has_country: bool, camera: str = "the camera") -> str:
    words = _CAUSES[cause].replace("{camera}", camera)
    if is_unknown and cause in _NEED_RULES and not has_country:
        return f"{words}; --country would give its limit"
    return words


def sign_words(sign: Sign) -> str:
    words = "a limit that could not be read" if sign.prediction.class_id is None else sign.prediction.label
    if sign.prediction.posted is not None and sign.prediction.unit == "mph":
        words += " mph"
    if sign.zone:
        words += ", a zone"
    if sign.plate:
        words += ", with a plate" if sign.plate_kind == "other" else f", with a plate ({sign.plate_kind})"
    return words
