"""Limits, their causes and the fates of signs in plain words. The terminal, the live page and the report share them.

They are made from the lines of a run log, so that a log reads as its run did.
"""

from datetime import datetime
from typing import NamedTuple

from edgecaps.core.units import Unit, from_kmh, to_kmh
from edgecaps.runtime.events import Cause, Health
from edgecaps.runtime.log_fields import Line
from edgecaps.runtime.outputs.history.sightings import Outcome

_CAUSES: dict[Cause, str] = {
    "start": "no limit has been passed yet",
    "sign": "from the sign {sign}",
    "zone": "in the zone of the sign {sign}",
    "plate": "after the sign {sign}, whose plate may mean others",
    "end": "after the sign {sign}",
    "zone_end": "after the end of a zone",
    "town": "in a town",
    "town_end": "after the end of a town",
    "motorway": "on a motorway",
    "motorway_end": "after the end of a motorway",
    "play_street": "in a play street",
    "play_street_end": "after the end of a play street",
    "unreadable": "a limit went by that was too small, too hidden or too seldom read to be sure of",
    "conflict": "different limits stood side by side",
    "camera_fault": "{camera} missed some road, and no limit has been passed since",
    "timeout": "there has been no sign for a long way",
    "stopped": "the run has ended",
    "vanished": "after the sign {sign}, which may not have been passed, or not be for us",
    "turn": "after a turn into another road",
    "restored": "kept from the last run, which ended standing",
    "map": "from the map",
}
_BY_RULES = {"end", "zone_end", "town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end"}
_MAY_ONLY_CHANGE_A_CONDITION = ("plate", "end", "turn")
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
FAULTS: dict[Health, str] = {
    "stalled": "no new frame came",
    "frozen": "the picture was frozen",
    "blocked": "the picture was black, covered or blinded",
    "disconnected": "the camera was disconnected",
    "no_boxes": "no boxes came from the detector",
    "no_motion": "no speed came that could be believed",
    "no_yaw_rate": "no yaw rate came",
}


class Explanation(NamedTuple):
    limit: str
    why: str
    condition: str = ""
    track_id: int | None = None
    """That of the sign which set the number, if one did."""

    def __str__(self) -> str:
        return f"{self.limit}: {self.why}" + (f"; {self.condition}" if self.condition else "")


class Explainer:
    """Follows one drive's limit. A sign with a condition leaves the number, and its reason, as they were."""

    def __init__(self, country: str | None, vehicle: str) -> None:
        is_a_code = country is not None and len(country) == 2
        self._rules = f"the rules of {country}" if is_a_code else "your rules" if country else None
        self._vehicle = vehicle
        self._latest: tuple[Line, Explanation] | None = None

    def explain(self, limit: Line, camera: str = "the camera") -> Explanation:
        """`limit` has the fields of a `limit` line."""
        unit = limit.get("unit", "km/h")
        conditional_kmh = limit["conditional_kmh"]
        condition = f"{speed_words(conditional_kmh, unit)} if its plate applies" if conditional_kmh else ""
        words = limit["state"] if limit["kmh"] is None else speed_words(limit["kmh"], unit)
        explanation = Explanation(words, self._why(limit, camera), condition, limit.get("track_id"))
        if self._latest is not None and _has_only_a_new_condition(self._latest[0], limit):
            explanation = self._latest[1]._replace(condition=condition)
        self._latest = limit, explanation
        return explanation

    def _why(self, limit: Line, camera: str) -> str:
        cause, kmh, posted = limit["cause"], limit["kmh"], limit.get("posted")
        is_unknown = limit["state"] == "unknown"
        if cause == "map" and is_unknown:
            return "the map's limit has stopped coming"
        sign = f"\u201c{limit['label']}\u201d" if limit.get("label") not in (None, "unknown") else "that went by"
        why = _CAUSES[cause].format(sign=sign, camera=camera)
        if is_unknown:
            return f"{why}; --country would give its limit" if cause in _BY_RULES and self._rules is None else why
        if self._rules is not None and cause in {*_BY_RULES, "turn"}:
            return f"{why}, by {self._rules}" + (f" for class {self._vehicle}" if self._vehicle != "M1" else "")
        if posted is not None and kmh is not None and kmh != to_kmh(posted, limit.get("unit", "km/h")):
            return f"{why}, which means {kmh} km/h for class {self._vehicle} by {self._rules}"
        return f"{why}, kept down to what is sure" if cause == "map" and kmh and posted is None else why


def _has_only_a_new_condition(before: Line, after: Line) -> bool:
    is_the_same_number = (before["state"], before["kmh"]) == (after["state"], after["kmh"])
    has_a_condition = before["conditional_kmh"] or after["conditional_kmh"]
    return bool(is_the_same_number and has_a_condition and after["cause"] in _MAY_ONLY_CHANGE_A_CONDITION)


def speed_words(kmh: int, unit: Unit) -> str:
    return f"{from_kmh(kmh, unit)} mph ({kmh} km/h)" if unit == "mph" else f"{kmh} km/h"


def sign_words(sign: Line) -> str:
    """`sign` has the fields of a `sign` line."""
    words: str = "a limit that was not read for sure" if sign["class_id"] is None else sign["label"]
    if sign.get("posted") is not None:
        words += " mph"
    if sign.get("zone"):
        words += ", a zone"
    if sign.get("plate"):
        words += (
            ", with a plate" if sign.get("plate_kind") in (None, "other") else f", with a plate ({sign['plate_kind']})"
        )
    return words


def clock(time_s: float, decimals: int = 0) -> str:
    """Return minutes and seconds, as a player shows them."""
    minutes, seconds = divmod(round(max(time_s, 0), decimals), 60)
    return f"{minutes:.0f}:{seconds:0{3 + decimals if decimals else 2}.{decimals}f}"


def where_words(line: Line) -> str:
    """Return a line's clip or camera with the time in it, and for a camera the time of day too."""
    time_s = line["clip_time_s"] if "clip_time_s" in line else line["time_s"]
    where = f"{line['source']}, {clock(time_s, decimals=1)}"
    return f"{where} ({datetime.fromisoformat(line['time']).astimezone():%H:%M:%S})" if "time" in line else where
