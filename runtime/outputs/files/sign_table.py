"""One row for each sign, and a picture of it: `--csv` and `--thumbnails`."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from edgecaps.core.files.whole import write_whole
from edgecaps.core.image.reading import natural_order
from edgecaps.runtime.drive.tuning import HIDDEN_S
from edgecaps.runtime.events import Event, FrameResult, IgnoredEvent, PassedEvent
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import GrowingFile, check_free, try_writing, writing
from edgecaps.runtime.outputs.history.sightings import Sighting, Sightings

COLUMNS = (
    *("source", "time_s", "class_id", "label", "kmh", "score", "thumbnail", "zone", "plate", "plate_kind"),
    *("outcome", "passed_s", "latitude", "longitude"),
)
_GONE_S = HIDDEN_S + 0.5
"""A sign that has not been seen for this long has gone for good, even if it gets no outcome."""
_LONGEST_SIDE_PX = 256
_NAME_BYTES = 90
"""For the clip and for the label. With the time and a scratch file's affixes, a name stays under 255 bytes."""


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


class SignTable(Output[list[Sighting]]):
    """Rows are written as their signs go, or their drive ends. After recordings, it is sorted by clip and time."""

    is_a_record = True

    def __init__(self, path: Path | None, thumbnails: Path | None, is_live: bool, has_outcomes: bool) -> None:
        """With `has_outcomes`, each sign is passed or ignored at some time, and its row waits for that."""
        if path is not None:
            check_free(path, "table of signs", keep_earlier=is_live)
        self._path = path
        self._thumbnails = thumbnails
        self._is_live = is_live
        self._has_outcomes = has_outcomes
        self._sightings = Sightings(_LONGEST_SIDE_PX)
        self._waiting: list[Sighting] = []
        self._has_begun = False
        self._file: GrowingFile | None = None
        self._has_heading = False
        self._lines: list[tuple[list[str | int], float, bytes]] = []

    def __str__(self) -> str:
        return f"The table of signs in {self._path or self._thumbnails}"

    def try_out(self) -> None:
        if self._path is not None:
            try_writing(self, self._path)
        if self._thumbnails is not None:
            try_writing(self, self._thumbnails / "sign.jpg")

    def select(self, event: Event) -> list[Sighting] | None:
        if isinstance(event, PassedEvent | IgnoredEvent):
            sighting = self._sightings.of(event)
            sighting.ending = event  # all else in a row is what the `sign` event said
            return self._take(lambda row: row is sighting) or None
        self._waiting += self._sightings.note(event)
        if not isinstance(event, FrameResult):
            return None

        def has_gone(row: Sighting) -> bool:
            is_long_unseen = row.header.source == event.source and event.time_s - row.seen_s > _GONE_S
            return row.outcome == "photographed" or (is_long_unseen and not self._has_outcomes)

        rows = self._take(has_gone)
        is_first = not self._has_begun
        self._has_begun = True
        return rows if rows or is_first else None

    def select_end(self, source: str) -> list[Sighting] | None:
        """A sign in one clip of a longer drive may be passed in the next."""
        return self._take(lambda row: row.header.source == source and row.header.clip_time_s is None) or None

    def write(self, item: list[Sighting]) -> None:
        with writing(self):
            if self._path is not None and self._file is None:
                self._file = GrowingFile(self._path, "table of signs", keep_earlier=self._is_live)
            if self._file is not None and not self._has_heading:
                self._file.append(_line(COLUMNS))
                self._has_heading = True
            for row in item:
                self._write_row(row)

    def tick(self) -> None:
        if self._file is not None:
            with writing(self):
                self._file.sync_if_due()

    def close(self) -> None:
        try:
            if rows := self._take(lambda row: True):
                self.write(rows)
            if self._file is not None and self._file.is_regular and self._lines:
                with writing(self):
                    lines = [line for *_, line in sorted(self._lines)]
                    write_whole(self._file.path.resolve(), b"".join([_line(COLUMNS), *lines]))
        finally:
            file, self._file = self._file, None
            if file is not None:
                with writing(self):
                    file.close()

    def _take(self, is_done: Callable[[Sighting], bool]) -> list[Sighting]:
        done = [dataclasses.replace(row) for row in self._waiting if is_done(row)]
        self._waiting = [row for row in self._waiting if not is_done(row)]
        return done

    def _write_row(self, row: Sighting) -> None:
        """A row is written even if its thumbnail cannot be."""
        thumbnail = ""
        try:
            thumbnail = self._save_thumbnail(row)
        finally:
            if self._file is not None:
                line = _line(_cells(row, thumbnail))
                self._file.append(line)
                if not self._is_live:
                    self._lines.append((natural_order(Path(row.header.source)), row.header.time_s, line))

    def _save_thumbnail(self, row: Sighting) -> str:
        """Return the new file's path. A file that is there with another picture is left alone."""
        if self._thumbnails is None or (data := row.jpeg()) is None:
            return ""
        clip = _for_a_file_name(Path(row.header.source).stem)
        stem = f"{clip}_{row.header.time_s:08.2f}_{_for_a_file_name(row.sign.prediction.label)}"
        paths = (self._thumbnails / f"{stem}{f'_{count}' if count > 1 else ''}.jpg" for count in itertools.count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == data)
        write_whole(path, data)
        return str(path)


def _cells(row: Sighting, thumbnail: str) -> list[object]:
    sign, prediction = row.sign, row.sign.prediction
    where = [as_text(row.header.source), f"{row.header.time_s:.3f}"]
    what = [prediction.class_id, as_text(prediction.label), prediction.kmh, f"{prediction.score:.3f}"]
    return [*where, *what, as_text(thumbnail), int(sign.zone), int(sign.plate), sign.plate_kind, *_ending(row)]


def _ending(row: Sighting) -> list[object]:
    if not isinstance(row.ending, PassedEvent):
        return [None if row.ending is None else row.ending.reason, None, None, None]
    outcome = "unreadable" if row.ending.prediction.class_id is None else "passed"
    position = [f"{degrees:.6f}" for degrees in row.ending.position or ()]
    return [outcome, f"{row.ending.time_s:.3f}", *(position or (None, None))]


def _for_a_file_name(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text).encode()[:_NAME_BYTES].decode(errors="ignore")


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")
