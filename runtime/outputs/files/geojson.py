"""The signs and the route for a map: `--geojson`."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgecaps.core.files.whole import move_aside, write_whole
from edgecaps.runtime.drive.limit.rules import Rules
from edgecaps.runtime.events import Event
from edgecaps.runtime.log_fields import Line
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import check_free, try_writing, writing
from edgecaps.runtime.outputs.history.history import History
from edgecaps.runtime.outputs.history.itinerary import Route, Stretch

_DIGITS = 6
"""Of a degree, which is a tenth of a metre."""

log = logging.getLogger(__name__)


class GeoJson(Output[None]):
    """It is written when the run ends or is stopped."""

    is_a_record = True

    def __init__(self, path: Path, rules: Rules, is_live: bool) -> None:
        check_free(path, "GeoJSON file", keep_earlier=is_live)
        self._path = path
        self._is_live = is_live
        self._history = History(rules.name, rules.vehicle, has_pictures=False, keeps_all=True)

    def __str__(self) -> str:
        return f"The map {self._path}"

    def try_out(self) -> None:
        try_writing(self, self._path)
        if self._is_live:
            with writing(self):
                move_aside(self._path)

    def select(self, event: Event) -> None:
        self._history.note(event)

    def write(self, item: None) -> None:
        return

    def close(self) -> None:
        if not self._history.drives:
            return
        features = list(_features(self._history))
        if not features:
            log.warning("%s is empty, since no positions came. Give --motion GPX, NMEA or a topic of fixes.", self)
        collection = {"type": "FeatureCollection", "name": "edgecaps", "features": features}
        with writing(self):
            write_whole(self._path, json.dumps(collection).encode() + b"\n")


def _features(history: History) -> Iterator[dict[str, Any]]:
    for sign in history.signs:
        if "latitude" in sign.line:
            yield _feature("Point", [sign.line["longitude"], sign.line["latitude"]], sign.line)
    for drive in history.drives.values():
        route = Route(drive)
        for stretch in (*drive.stretches(), *drive.over_limit()):
            for line in route.lines(stretch):
                points = [[round(point.longitude, _DIGITS), round(point.latitude, _DIGITS)] for point in line]
                yield _feature("LineString", points, _properties(stretch, route))


def _properties(stretch: Stretch, route: Route) -> Line:
    """They are the fields of the line that began it, with the stretch's own clip and times."""
    own = {
        "source": stretch.clip.source,
        "start_s": round(stretch.start_s - stretch.clip.zero_s, 3),
        "end_s": round(stretch.end_s - stretch.clip.zero_s, 3),
        "why": stretch.change.explanation.why,
        "top_speed_kmh": round(route.top_speed_kmh(stretch), 1),
    }
    return {key: value for key, value in stretch.change.line.items() if key != "clip_time_s"} | own


def _feature(kind: str, coordinates: list[Any], properties: Line) -> dict[str, Any]:
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
