"""`edgecaps run --html` and `edgecaps eval --drive --html`"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from edgecaps.core.files.overwriting import refuse_foreign_file
from edgecaps.core.files.whole import move_aside
from edgecaps.core.units import Unit
from edgecaps.evaluation.drives.score import DriveScore
from edgecaps.evaluation.drives.truth import Truth
from edgecaps.reports.page import write_page
from edgecaps.reports.route_map import RouteMap
from edgecaps.reports.timeline import Timeline
from edgecaps.runtime import Event, Pipeline
from edgecaps.runtime.events import LatLon
from edgecaps.runtime.log_fields import Line
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import try_writing, writing
from edgecaps.runtime.outputs.history.history import History, picture_url
from edgecaps.runtime.outputs.history.itinerary import Clip, Itinerary, Route, Stretch
from edgecaps.runtime.outputs.history.words import OUTCOMES, clock, sign_words, speed_words, where_words

_COLOURS = ((30, "#7b2cbf"), (50, "#1f6fd2"), (80, "#0b8f6a"), (1000, "#5c6b00"))
"""On the map, each is for the limits up to its km/h."""
_UNKNOWN_COLOUR = "#9aa5b1"


class DriveReport(Output[None]):
    """It gathers a run's history, and writes the page when the run ends or is stopped."""

    is_a_record = True

    def __init__(self, path: Path, pipeline: Pipeline) -> None:
        refuse_foreign_file(path, "page")
        self._path = path
        self._pipeline = pipeline
        self._history = History(pipeline.rules.name, pipeline.rules.vehicle, has_pictures=True, keeps_all=False)
        self._failure: str | None = None

    def __str__(self) -> str:
        return f"The report {self._path}"

    def try_out(self) -> None:
        try_writing(self, self._path)
        if self._pipeline.is_live:  # now, or after a crash the last drive's report would pass for this one's
            with writing(self):
                move_aside(self._path)

    def select(self, event: Event) -> None:
        self._history.note(event)

    def note_failure(self, message: str) -> None:
        self._failure = message

    def write(self, item: None) -> None:
        return

    def close(self) -> None:
        pipeline = self._pipeline
        if not (self._history.version or pipeline.times.frames or self._failure):
            return
        ending = None
        if self._failure is not None:
            ending = f"The run failed, so this page ends early. {self._failure}"
        elif pipeline.stopping.is_set() and not pipeline.is_live:
            ending = "The run was stopped, so this page ends early."
        classifier = pipeline.recogniser.classifier
        with writing(self):
            origin = f"{classifier.folder.path}, {classifier.backend}"
            write_drive_page(self._path, self._history, origin, pipeline.names, ending)


def write_drive_page(
    path: Path,
    history: History,
    origin: str,
    sources: Sequence[str] = (),
    ending: str | None = None,
    truth: Truth | None = None,
    score: DriveScore | None = None,
) -> None:
    """`origin` says what made the results. `sources` give the order of clips that were worked on side by side."""
    drives = [drive for drive in history.drives.values() if drive.clips]
    sources = sources or [clip.source for drive in drives for clip in drive.clips]
    is_live = any(drive.began_unix_s is not None for drive in drives)
    ranks = {} if is_live else {name: at for at, name in enumerate(sources)}
    drives.sort(key=lambda drive: ranks.get(drive.clips[0].source, 0))

    def in_order(line: Line) -> tuple[int, float]:
        return ranks.get(line["source"], len(ranks)), line["time_s"]

    timeline = Timeline(drives, truth.limits if truth else ())
    positions = [sample.position for drive in drives for sample in drive.samples if sample.position]
    route_map = RouteMap(positions) if positions else None
    unit: Unit = next((drive.changes[0].line.get("unit", "km/h") for drive in drives if drive.changes), "km/h")
    stretches: list[dict[str, Any]] = []
    over_limit: list[dict[str, Any]] = []
    for drive in drives:
        route = Route(drive)
        stretches += [_card(one, drive, route, timeline, route_map) for one in drive.stretches()]
        for one in drive.over_limit():
            top_speed = speed_words(round(route.top_speed_kmh(one)), unit)
            over_limit.append(_card(one, drive, route, timeline, route_map) | {"top_speed": top_speed})
    signs = [
        {
            "where": where_words(sign.line),
            "sign": sign_words(sign.line),
            "outcome": "not reached" if sign.outcome == "ahead" else OUTCOMES[sign.outcome],
            "picture": picture_url(sign.sighting),
            "point": _point(sign.line, route_map),
        }
        for sign in sorted(history.signs, key=lambda sign: in_order(sign.line))
    ]
    write_page(
        path,
        "drive.html",
        title="edgecaps drive report",
        sources=sources,
        origin=origin,
        ending=ending,
        history=history,
        unit=unit,
        timeline=timeline,
        route_map=route_map,
        colours=_COLOURS,
        clock=clock,
        name_of=lambda source: Path(source).name or source,
        stretches=stretches,
        over_limit=over_limit,
        signs=signs,
        faults=[
            (fault, where_words(fault.line)) for fault in sorted(history.faults, key=lambda one: in_order(one.line))
        ],
        score=score,
        true_signs=[(one, _place_of(one.time_s, timeline.clips)) for one in score.sign_outcomes] if score else [],
    )


def _card(
    stretch: Stretch, drive: Itinerary, route: Route, timeline: Timeline, route_map: RouteMap | None
) -> dict[str, Any]:
    line, explanation, sighting = stretch.change
    clip = stretch.clip
    where = f"{clip.source}, {clock(stretch.start_s - clip.zero_s, 1)} to {clock(stretch.end_s - clip.zero_s, 1)}"
    if drive.began_unix_s is not None:
        where += f" (from {datetime.fromtimestamp(drive.began_unix_s + stretch.start_s):%H:%M:%S})"
    kmh = line["kmh"] or _COLOURS[-1][0]
    return {
        "explanation": explanation,
        "where": where,
        "seconds": stretch.seconds,
        "is_unknown": stretch.is_unknown,
        "sign": sighting and sign_words(sighting.sign.as_json()),
        "picture": picture_url(sighting),
        "bar": timeline.bar(stretch),
        "path": route_map and route_map.path(route.lines(stretch)),
        "colour": _UNKNOWN_COLOUR if stretch.is_unknown else next(colour for top, colour in _COLOURS if kmh <= top),
    }


def _point(sign: Line, route_map: RouteMap | None) -> tuple[float, float] | None:
    if route_map is None or "latitude" not in sign:
        return None
    return route_map.point(LatLon(sign["latitude"], sign["longitude"]))


def _place_of(time_s: float, clips: Sequence[Clip]) -> str:
    """Return a time of the drive as a clip and a time in it."""
    clip = next((clip for clip in reversed(clips) if clip.start_s <= time_s), clips[0])
    return f"{Path(clip.source).name}, {clock(time_s - clip.zero_s, decimals=1)}"
