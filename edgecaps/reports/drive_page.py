"""`edgecaps run --html` and `edgecaps eval --drive --html`"""

import time
from pathlib import Path

from edgecaps.core.files.overwriting import refuse_foreign_file
from edgecaps.core.files.whole import move_aside
from edgecaps.evaluation.drives import DriveScore, Truth
from edgecaps.reports.page import write_page
from edgecaps.reports.timeline import Timeline
from edgecaps.runtime import Event, Pipeline, Problem
from edgecaps.runtime.events import Header
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import try_writing, writing
from edgecaps.runtime.outputs.history import History, picture_url
from edgecaps.runtime.outputs.words import OUTCOMES, cause_words, limit_words, sign_words


class DriveReport(Output[None]):
    """It gathers a run's history, and writes the page when the run ends or is stopped."""

    is_a_record = True

    def __init__(self, path: Path, pipeline: Pipeline) -> None:
        refuse_foreign_file(path, "page")
        self._path = path
        self._pipeline = pipeline
        self._history = History()

    def __str__(self) -> str:
        return f"The report {self._path}"

    def try_out(self) -> None:
        try_writing(self, self._path)
        if self._pipeline.is_live:  # now, or after a crash the last drive's report would pass for this one's
            with writing(self):
                move_aside(self._path)

    def select(self, event: Event) -> None:
        self._history.note(event)

    def write(self, item: None) -> None:
        return

    def close(self) -> None:
        if self._history.version or self._history.spans or self._pipeline.times.frames:
            with writing(self):
                write_drive_page(self._path, self._history, self._pipeline)


def write_drive_page(
    path: Path, history: History, pipeline: Pipeline, truth: Truth | None = None, score: DriveScore | None = None
) -> None:
    # Recordings may have been worked on side by side, and are listed in the order in which they were given.
    place = {name: at for at, name in enumerate(pipeline.names)}

    def in_order(header: Header) -> tuple[int, float]:
        return 0 if pipeline.has_one_drive else place.get(header.source, len(place)), header.time_s

    has_country = bool(pipeline.rules.name)
    changes = [
        {
            "where": _where(event.header),
            "limit": limit_words(event),
            "conditional_kmh": event.conditional_kmh,
            "why": cause_words(event.cause, event.state == "unknown", has_country, event.source),
            "sign": sighting and sign_words(sighting.sign),
            "picture": picture_url(sighting),
        }
        for event, sighting in sorted(history.changes, key=lambda change: in_order(change.event.header))
        if event.cause != "start"
    ]
    signs = [
        {
            "where": _where(sighting.header),
            "sign": sign_words(sighting.sign),
            "outcome": "not reached" if sighting.outcome == "ahead" else OUTCOMES[sighting.outcome],
            "picture": picture_url(sighting),
        }
        for sighting in sorted(history.signs, key=lambda sighting: in_order(sighting.header))
    ]
    faults = [
        (*_where(event.header), event.message if isinstance(event, Problem) else event.state.replace("_", " "))
        for event in sorted(history.faults, key=lambda event: in_order(event.header))
    ]
    card = pipeline.recogniser.classifier.card
    labels = dict(zip(card.class_ids, card.labels, strict=True))
    true_rows = [(time_s, labels[class_id], "") for time_s, class_id in truth.signs] if truth else []
    true_rows += [(time_s, "", str(value)) for time_s, value in truth.limits] if truth else []
    write_page(
        path,
        "drive.html",
        title="edgecaps drive report",
        sources=pipeline.names,
        model=pipeline.recogniser.classifier,
        rules=pipeline.rules,
        timeline=Timeline(history, pipeline.names, truth.limits if truth else ()),
        clock=_clock,
        changes=changes,
        signs=signs,
        sign_count=history.sign_count,
        faults=faults,
        score=score,
        true_rows=[(_clock(time_s), *rest) for time_s, *rest in sorted(true_rows)],
    )


def _where(header: Header) -> tuple[str, str]:
    if header.unix_time_s is None:
        return header.source, _clock(header.time_s, decimals=1)
    return header.source, f"{_clock(header.time_s)} ({time.strftime('%H:%M:%S', time.localtime(header.unix_time_s))})"


def _clock(time_s: float, decimals: int = 0) -> str:
    """Return minutes and seconds, as a player shows them."""
    minutes, seconds = divmod(round(max(time_s, 0), decimals), 60)
    return f"{minutes:.0f}:{seconds:0{3 + decimals if decimals else 2}.{decimals}f}"
